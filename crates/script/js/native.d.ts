/** The functions that the binary supplies. They check their own arguments, and take options as JSON. */
declare const $native: Pick<import("chainwake").Store, "get" | "insert" | "upsert" | "remove" | "find" | "count"> &
  Record<"on" | "onBatch" | "onBlock" | "onOperation" | "onSetup" | "onSubmission" | "onTimer", (name: string, options: string, handler: unknown) => void> &
  Record<"call" | "emit" | "track" | "schedule" | "chain" | "block" | "decodeAbi", (name: string, options: string) => unknown> &
  Record<"keccak256" | "encodeText" | "decodeText" | "checksum", (text: string) => string> & {
    encodeAbi(types: string, values: string): string;
    log(level: "debug" | "info" | "warn" | "error", text: string): void;
  };

/** Those of a running test. Each answers with JSON. */
declare const $stage: Record<"emit" | "mine" | "mockCall" | "operate" | "submit", (name: string, options: string) => string>;

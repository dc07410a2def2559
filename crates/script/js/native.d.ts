/** The functions that the binary supplies. They check their own arguments. */
declare const $native: Pick<import("chainwake").Store, "get" | "insert" | "upsert" | "remove" | "find" | "count"> & {
  on(name: string, handler: unknown): void;
  onSetup(handler: unknown): void;
  log(level: "debug" | "info" | "warn" | "error", text: string): void;
};

// How values cross to the binary and back.

import { BigDecimal } from "chainwake/decimal";

const DIGITS = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));
const NUMBERS = new Set(["nonce", "status", "logIndex", "transactionIndex"]);
const BIGINTS = /^(value|l1Fee)$|gas/i;

export const toHex = (bytes: Uint8Array): string => `0x${Array.from(bytes, (byte) => DIGITS[byte]).join("")}`;

export const fromHex = (hex: string): Uint8Array =>
  Uint8Array.from({ length: hex.length / 2 - 1 }, (_, at) => parseInt(hex.slice(2 * at + 2, 2 * at + 4), 16));

/** Options and arguments. `undefined` becomes null, so that a slip is refused and not ignored. */
export function toJson(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) => {
    if (typeof item === "bigint") return String(item);
    return item instanceof Uint8Array ? toHex(item) : (item ?? null);
  });
}

/** A timer's payload, which keeps its bigints, dates and decimals. */
export function writePayload(payload: unknown): string {
  return JSON.stringify([payload], function (this: Record<string, unknown>, key: string, item: unknown): unknown {
    const original = this[key];
    if (typeof original === "bigint") return { $bigint: String(original) };
    if (original instanceof Date) return { $date: original.getTime() };
    if (original instanceof BigDecimal) return { $decimal: String(original) };
    if (original instanceof Map || original instanceof Set || typeof original === "function") {
      throw new TypeError("a payload holds JSON, bigints, dates and decimals, and no Map, Set or function");
    }
    return item;
  });
}

function revive(_key: string, item: { $bigint?: string; $date?: number; $decimal?: string } | null): unknown {
  if (item?.$bigint !== undefined) return BigInt(item.$bigint);
  if (item?.$decimal !== undefined) return BigDecimal(item.$decimal);
  return item?.$date === undefined ? item : new Date(item.$date);
}

export const readPayload = (text: string): unknown => (JSON.parse(text, revive) as unknown[])[0];

/** A transaction or a receipt, whose numbers are in hex. */
export function readRecord(text: string): unknown {
  return JSON.parse(text, (key, item: unknown) => {
    if (key === "blockHash") return undefined;
    if (typeof item !== "string") return item;
    if (NUMBERS.has(key)) return Number(item);
    return BIGINTS.test(key) ? BigInt(item) : item;
  });
}

// Hashing, ABI coding and checksums. Bytes are 0x strings.

import { toHex, toJson } from "chainwake/json";

const hexOf = (bytes: string | Uint8Array): string => (bytes instanceof Uint8Array ? toHex(bytes) : String(bytes));
const listOf = (types: string | readonly string[]): string => [types].flat().join(",");

/** The hash of bytes. For text, use `keccak256(textToHex(text))`. */
export const keccak256 = (bytes: string | Uint8Array): string => $native.keccak256(hexOf(bytes));

/** Text as UTF-8. */
export function textToHex(text: string): string {
  if (typeof text !== "string") throw new TypeError(`expected a string, got ${typeof text}`);
  return $native.encodeText(text);
}

/** UTF-8 as text, without the zeros that pad a `bytes32`. */
export const hexToText = (bytes: string | Uint8Array): string =>
  $native.decodeText(hexOf(bytes).replace(/(?:00)+$/, ""));

/** An address in the mixed case of EIP-55. */
export const checksumAddress = (address: string): string => $native.checksum(String(address));

/** Solidity's `abi.encode`, with types such as `"address to, uint256[] amounts"`. */
export function encodeAbi(types: string | readonly string[], values: readonly unknown[]): string {
  return $native.encodeAbi(listOf(types), toJson(values));
}

/** Solidity's `abi.decode`. The list also has each value under its name. */
export function decodeAbi<Values = unknown[]>(types: string | readonly string[], bytes: string | Uint8Array): Values {
  return $native.decodeAbi(listOf(types), hexOf(bytes)) as Values;
}

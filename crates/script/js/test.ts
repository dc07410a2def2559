// The module "chainwake/test": what a project's `*.test.ts` files import.

import type { Block, Chains, Events, Functions, Part, Receipt, Store, SubmissionStatus, Transaction } from "chainwake";
import { BigDecimal } from "chainwake/decimal";
import { toJson } from "chainwake/json";
import { context } from "chainwake/prelude";

/** The binary reads this. */
export const $tests: { name: string; body: () => void | Promise<void> }[] = [];

/** Each test starts from empty tables, after `onSetup`. */
export function test(name: string, body: () => void | Promise<void>): void {
  if (typeof body !== "function") throw new TypeError("a test needs a name and a function");
  $tests.push({ name: String(name), body });
}

/** The rows, as handlers see them. */
export const store: Store = context.store;

function perform<Result>(action: keyof typeof $stage, name: string, options: object): Result {
  if (typeof $stage === "undefined") throw new Error(`\`${action}\` works only inside a test`);
  return JSON.parse($stage[action](name, toJson(options))) as Result;
}

/** Mines a block with this one event, 12 seconds after the last, and runs its handlers. */
export function emit<Name extends keyof Events>(
  name: Name,
  args: Part<Events[Name], "args">,
  options: {
    address?: string;
    chain?: keyof Chains;
    transaction?: Partial<Transaction>;
    receipt?: Partial<Receipt>;
  } = {},
): { id: string; block: Block } {
  return perform("emit", name, { ...options, args });
}

/** Mines empty blocks, 12 seconds apart unless `seconds` says otherwise, and gives the last. */
export function mine(options: { blocks?: number; seconds?: number; chain?: keyof Chains } = {}): Block {
  return perform("mine", "", options);
}

/** Mines a block with this one Graphene operation. */
export function operate(type: string, value: object, options: { chain?: keyof Chains } = {}): Block {
  return perform("operate", type, { ...options, value });
}

/** Mines a block, and calls `onSubmission` once, as if the submission stood there. */
export function submit(
  kind: string,
  submission: {
    hash: string;
    data: unknown;
    status?: SubmissionStatus;
    final?: boolean;
    from?: string;
    chain?: keyof Chains;
    events?: { [Name in keyof Events]: { name: Name; args: Part<Events[Name], "args">; address?: string } }[keyof Events][];
  },
): void {
  perform("submit", kind, submission);
}

/** Makes calls of a function give this result from now on. An `Error` makes them revert. */
export function mockCall<Name extends keyof Functions>(
  name: Name,
  result: Part<Functions[Name], "mock"> | Error,
  only: { address?: string; args?: Part<Functions[Name], "args"> } = {},
): void {
  perform("mockCall", name, { ...only, ...(result instanceof Error ? { revert: result.message } : { result }) });
}

/** One text for equal values, which is also what a failure shows. */
function show(value: unknown): string {
  if (typeof value === "bigint") return `${value}n`;
  if (value instanceof BigDecimal) return `BigDecimal(${value})`;
  if (value instanceof Date) return `Date(${value.toJSON()})`;
  if (value instanceof Map || value instanceof Set) return `${value.constructor.name}(${show([...value])})`;
  if (Array.isArray(value)) return `[${value.map(show).join(", ")}]`;
  if (typeof value !== "object" || value === null) return typeof value === "string" ? JSON.stringify(value) : String(value);
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return `{ ${entries.map(([key, item]) => `${key}: ${show(item)}`).toSorted().join(", ")} }`;
}

/** What `value` has under the keys of `pattern`. */
function pick(value: unknown, pattern: unknown): unknown {
  if (Array.isArray(value) && Array.isArray(pattern)) return value.map((item, at) => pick(item, pattern[at]));
  if (typeof value !== "object" || value === null || Object.getPrototypeOf(pattern ?? 0) !== Object.prototype) return value;
  const entries = Object.entries(pattern as object);
  return Object.fromEntries(entries.map(([key, inner]) => [key, pick((value as Record<string, unknown>)[key], inner)]));
}

function thrownBy(work: unknown): string | undefined {
  if (typeof work !== "function") throw new TypeError("`toThrow` needs a function to call");
  try {
    work();
  } catch (error) {
    return String(error);
  }
  return undefined;
}

export interface Matchers {
  toBe(wanted: unknown): void;
  toEqual(wanted: unknown): void;
  /** Compares only the fields that `wanted` has. */
  toMatchObject(wanted: object): void;
  toBeDefined(): void;
  toBeUndefined(): void;
  toBeNull(): void;
  toHaveLength(length: number): void;
  toBeGreaterThan(least: number | bigint): void;
  toBeLessThan(most: number | bigint): void;
  toContain(item: unknown): void;
  toThrow(part?: string | RegExp): void;
}

function matchers(value: unknown, should: boolean): Matchers {
  const check = (holds: boolean, wanted: string, found: unknown): void => {
    if (holds !== should) throw new Error(`expected ${should ? "" : "not "}${wanted}, got ${show(found)}`);
  };
  const toBe = (wanted: unknown): void => check(Object.is(value, wanted), show(wanted), value);
  const equal = (found: unknown, wanted: unknown): void => check(show(found) === show(wanted), show(wanted), found);
  return {
    toBe,
    toEqual: (wanted) => equal(value, wanted),
    toMatchObject: (wanted) => equal(pick(value, wanted), wanted),
    toBeDefined: () => check(value !== undefined, "a value", value),
    toBeUndefined: () => toBe(undefined),
    toBeNull: () => toBe(null),
    toHaveLength: (length) => check((value as unknown[] | undefined)?.length === length, `${length} items`, value),
    toBeGreaterThan: (least) => check((value as number) > least, `more than ${least}`, value),
    toBeLessThan: (most) => check((value as number) < most, `less than ${most}`, value),
    toContain: (item) => check((value as unknown[] | undefined)?.includes(item) ?? false, `to find ${show(item)}`, value),
    toThrow: (part = "") => {
      const thrown = thrownBy(value);
      check(thrown !== undefined && (typeof part === "string" ? thrown.includes(part) : part.test(thrown)), `an error with ${part}`, thrown);
    },
  };
}

export function expect(value: unknown): Matchers & { not: Matchers } {
  return { ...matchers(value, true), not: matchers(value, false) };
}

// The module "chainwake": what handlers import.

import type { Block, Event, Header, RawBlock, Receipt, Transaction } from "chainwake/chain";
import { readPayload, toJson } from "chainwake/json";
import type { Store } from "chainwake/store";

export * from "chainwake/abi";
export type * from "chainwake/chain";
export * from "chainwake/decimal";
export type * from "chainwake/store";
export * from "chainwake/where";

// The generated types fill these in from the project's config.
export interface Events extends Record<never, never> {}
export interface Functions extends Record<never, never> {}
export interface Contracts extends Record<never, never> {}
export interface Chains extends Record<never, never> {}

/** One property of what the generated types say about a name. */
export type Part<Described, Key extends string> = Described extends Record<Key, infer Found> ? Found : never;

/** Each method takes a message, or an object of fields and then a message. */
export type Logger = Record<"trace" | "debug" | "info" | "warn" | "error" | "fatal", (...parts: unknown[]) => void>;

export interface CallOptions<Args> {
  /** By default the event's own contract, or the one address in the config. */
  address?: string;
  args?: Args;
  /** In `onBatch`, the block to call at. */
  block?: Header;
}

export interface Context {
  store: Store;
  log: Logger;
  /** The name of the chain that is being handled. */
  readonly chain: string;
  /** The block that is being handled. */
  readonly block: Block;
  /** Calls `"Contract.function"` at the end of this block. It throws if the call reverts. */
  call<Name extends keyof Functions>(
    name: Name,
    options?: CallOptions<Part<Functions[Name], "args">>,
  ): Promise<Part<Functions[Name], "result">>;
  /** Indexes a contract at this address, from the start of this block on. */
  track(contract: keyof Contracts, address: string): void;
  /** Runs the timer in the first later block that is at or past this height, or this time in milliseconds. */
  schedule(name: string, due: { block: number | bigint } | { time: number | bigint | Date }, payload?: unknown): void;
  /** Sends JSON to the sink of this topic, once this block is final. A bigint becomes a string. */
  emit(topic: string, payload: unknown): void;
}

export interface Operation<Value = Record<string, any>> {
  id: string;
  chain: string;
  /** Such as `"vote"`. */
  type: string;
  /** Its fields, as the node gives them. */
  value: Value;
  /** Golos does not give it. */
  transactionId: string | undefined;
  block: Block;
}

export type SubmissionStatus = "pending" | "succeeded" | "reverted" | "replaced" | "dropped";

export type SubmissionEvent = {
  [Name in keyof Events]: { name: Name; id: string; address: string; logIndex: number; args: Part<Events[Name], "args"> };
}[keyof Events];

export interface Submission<Data = unknown> {
  chain: string;
  hash: string;
  kind: string;
  /** Any JSON, as it was submitted. */
  data: Data;
  /** The sender, once a node has shown the transaction. */
  from: string | null;
  status: SubmissionStatus;
  final: boolean;
  /** The block that decided it. */
  block: Block | null;
  /** The transaction that used its nonce. */
  replacedBy: string | null;
  /** What the transaction emitted from the project's contracts. */
  events: SubmissionEvent[];
}

export interface BatchContext extends Omit<Context, "block"> {
  blocks: RawBlock[];
  isHead: boolean;
}

export interface EventOptions<Filter> {
  /** Indexed arguments, each with a value or a list of them. A list of such objects matches any. */
  where?: Filter | Filter[];
  transaction?: boolean;
  receipt?: boolean;
}

type Done = void | Promise<void>;
type Extras<Options> = (Options extends { transaction: true } ? { transaction: Transaction } : unknown) &
  (Options extends { receipt: true } ? { receipt: Receipt } : unknown);

/** The event that a handler of this name gets. */
export type EventOf<Name extends keyof Events> = Event<Part<Events[Name], "args">>;

function checked<Handler>(handler: Handler): Handler {
  if (typeof handler !== "function") throw new TypeError("the last argument must be the handler, a function");
  return handler;
}

/** Runs `handler` for each log of `"Contract.Event"`, in chain order. */
export function on<Name extends keyof Events>(name: Name, handler: (event: EventOf<Name>, ctx: Context) => Done): void;
export function on<Name extends keyof Events, const Options extends EventOptions<Part<Events[Name], "where">>>(
  name: Name,
  options: Options,
  handler: (event: EventOf<Name> & Extras<Options>, ctx: Context) => Done,
): void;
export function on(name: unknown, ...rest: unknown[]): void {
  $native.on(String(name), toJson(rest.length > 1 ? rest[0] : {}), checked(rest.at(-1)));
}

/** Runs `handler` for runs of blocks with their raw logs, as Subsquid's processor does. */
export function onBatch(handler: (ctx: BatchContext) => Done): void {
  $native.onBatch("", "", checked(handler));
}

/** Runs `handler` once, before the first block of an empty index. */
export function onSetup(handler: (ctx: Omit<Context, "block" | "call" | "emit">) => Done): void {
  $native.onSetup("", "", checked(handler));
}

/** Runs `handler` at the end of each block whose height is a multiple of `every`. */
export function onBlock(
  options: { chain?: keyof Chains; every?: number },
  handler: (block: Block, ctx: Context) => Done,
): void {
  $native.onBlock("", toJson(options), checked(handler));
}

/** Runs `handler` when a timer of this name is due, before the events of that block. */
export function onTimer<Payload>(name: string, handler: (payload: Payload, ctx: Context) => Done): void {
  checked(handler);
  $native.onTimer(String(name), "", (payload: string, ctx: Context) => handler(readPayload(payload) as Payload, ctx));
}

/** Runs `handler` when a submission of this kind is accepted, and at each change of its `status` or `final`. */
export function onSubmission<Data>(kind: string, handler: (submission: Submission<Data>, ctx: Context) => Done): void {
  $native.onSubmission(String(kind), "", checked(handler));
}

/** Runs `handler` for each operation of this type on Golos, Hive or Steem. `"*"` is every type. */
export function onOperation<Value = Operation["value"]>(
  type: string,
  handler: (operation: Operation<Value>, ctx: Context) => Done,
): void {
  $native.onOperation(String(type), "", checked(handler));
}

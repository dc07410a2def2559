// Runs before the project's code: makes `ctx` and `console` from the native functions.

import type { Block, Context, Entity, Logger, Store } from "chainwake";
import { globals } from "chainwake/globals";
import { toJson, writePayload } from "chainwake/json";

export { BigDecimal } from "chainwake/decimal";
export { readRecord } from "chainwake/json";
export { keepShapes } from "chainwake/shapes";

type Level = Parameters<typeof $native.log>[0];

function readable(_key: string, item: unknown): unknown {
  if (item instanceof Map || item instanceof Set) return [...item];
  return typeof item === "bigint" || item instanceof Error ? String(item) : item;
}

function show(value: unknown): string {
  if (typeof value !== "object" || value === null || value instanceof Error) return String(value);
  try {
    return JSON.stringify(value, readable);
  } catch {
    return "[an object that contains itself]";
  }
}

const print =
  (level: Level) =>
  (...parts: unknown[]): void =>
    $native.log(level, parts.map(show).join(" "));

/** Subsquid's logger takes the fields first, and they read better last. */
const report =
  (level: Level) =>
  (...parts: unknown[]): void =>
    print(level)(...(parts.length === 2 && typeof parts[0] === "object" ? parts.toReversed() : parts));

const log: Logger = {
  trace: report("debug"),
  debug: report("debug"),
  info: report("info"),
  warn: report("warn"),
  error: report("error"),
  fatal: report("error"),
};

function required<E extends Entity>(row: E | undefined, entity: { name: string }): E {
  if (row === undefined) throw new Error(`no ${entity.name} matches`);
  return row;
}

const { get, insert, upsert, remove, find, count } = $native;
const store: Store = {
  get,
  insert,
  upsert,
  save: upsert,
  remove,
  find,
  findBy: (entity, where) => find(entity, { where }),
  findOne: get,
  findOneBy: (entity, where) => get(entity, { where }),
  findOneOrFail: (entity, options) => required(get(entity, options), entity),
  findOneByOrFail: (entity, where) => required(get(entity, { where }), entity),
  count,
  countBy: (entity, where) => count(entity, { where }),
};

/** A mistake in the call itself is thrown at once, so that `.catch()` for a revert does not hide it. */
function call(name: string, options: object = {}): Promise<unknown> {
  if (Array.isArray(options)) throw new TypeError("a call's arguments go in `{ args: […] }`");
  try {
    return Promise.resolve($native.call(String(name), toJson(options)));
  } catch (error) {
    if ((error as Error).name !== "CallError") throw error;
    return Promise.reject(error);
  }
}

function schedule(name: string, due: { block?: unknown; time?: unknown }, payload?: unknown): void {
  const { block, time } = due ?? {};
  const given = block ?? time;
  const target = ["number", "bigint"].includes(typeof given) || given instanceof Date ? Number(given) : NaN;
  if (!(target >= 0) || (block !== undefined && time !== undefined)) {
    throw new TypeError("a timer is due at `{ block: height }` or at `{ time: milliseconds }`");
  }
  // As milliseconds these are in the first years of the seventies, and as seconds they are of our time.
  if (time !== undefined && target >= 1e9 && target < 1e11) throw new RangeError("`time` is in milliseconds, not seconds");
  const whole = Math.min(Math.ceil(time === undefined ? target : target / 1000), Number.MAX_SAFE_INTEGER);
  const timer = `{"block":${time === undefined ? whole : null},"seconds":${whole},"payload":${writePayload(payload)}}`;
  $native.schedule(String(name), timer);
}

/** Frozen, because every event shares it. */
export const context: Context = Object.freeze({
  store: Object.freeze(store),
  log: Object.freeze(log),
  get chain(): string {
    return $native.chain("", "") as string;
  },
  get block(): Block {
    return $native.block("", "") as Block;
  },
  call: call as Context["call"],
  track: (contract: string, address: string): void => void $native.track(String(contract), String(address)),
  schedule,
  emit: (topic: string, payload: unknown): void => void $native.emit(String(topic), toJson(payload)),
});

// oxlint-disable-next-line no-extend-native -- it would be stored as `{}`
Object.defineProperty(Promise.prototype, "toJSON", {
  value(): never {
    throw new TypeError("it holds a promise; is an `await` missing?");
  },
});

const info = print("info");
Object.assign(globalThis, globals, {
  console: { debug: print("debug"), log: info, info, dir: info, table: info, warn: print("warn"), error: print("error") },
});

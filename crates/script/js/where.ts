// Conditions for `find` and `count`, under the names that TypeORM gives them.

/** A test of a field of type `T`. */
export interface Operator<T> {
  readonly $operator: string;
  readonly operands: readonly (T | Operator<T> | null)[];
}

function operator<T>($operator: string, operands: readonly (T | Operator<T> | null)[]): Operator<T> {
  if (!Array.isArray(operands)) throw new TypeError(`${$operator} takes an array`);
  return { $operator, operands };
}

export const Equal = <T>(value: T): Operator<T> => operator<T>("Equal", [value]);
export const IsNull = <T>(): Operator<T> => operator<T>("Equal", [null]);
export const In = <T>(values: readonly T[]): Operator<T> => operator<T>("In", values);
export const LessThan = <T>(value: T): Operator<T> => operator<T>("LessThan", [value]);
export const LessThanOrEqual = <T>(value: T): Operator<T> => operator<T>("LessThanOrEqual", [value]);
export const MoreThan = <T>(value: T): Operator<T> => operator<T>("MoreThan", [value]);
export const MoreThanOrEqual = <T>(value: T): Operator<T> => operator<T>("MoreThanOrEqual", [value]);
/** Both ends are included. */
export const Between = <T>(from: T, to: T): Operator<T> => And(MoreThanOrEqual(from), LessThanOrEqual(to));
export const Not = <T>(condition: T | Operator<T>): Operator<T> => operator<T>("Not", [condition]);
export const And = <T>(...conditions: Operator<T>[]): Operator<T> => operator<T>("And", conditions);
export const Or = <T>(...conditions: Operator<T>[]): Operator<T> => operator<T>("Or", conditions);
export const Contains = (text: string): Operator<string> => operator("Contains", [text]);
export const StartsWith = (text: string): Operator<string> => operator("StartsWith", [text]);
export const EndsWith = (text: string): Operator<string> => operator("EndsWith", [text]);
/** The list holds all of these. */
export const ArrayContains = <T>(items: readonly T[]): Operator<T> => operator<T>("ArrayContains", items);
/** The list holds one of these. */
export const ArrayOverlap = <T>(items: readonly T[]): Operator<T> => operator<T>("ArrayOverlap", items);

// Exact decimal numbers, with the method names of Subsquid's BigDecimal.

export type DecimalLike = BigDecimal | string | number | bigint;

const SYNTAX = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,4}))?$/i;
const DIVISION_PLACES = 40;

const powerOfTen = (exponent: number): bigint => 10n ** BigInt(exponent);
const magnitude = (value: bigint): bigint => (value < 0n ? -value : value);

/** Halves go away from zero. */
function divideRounded(dividend: bigint, divisor: bigint): bigint {
  const quotient = (2n * magnitude(dividend) + magnitude(divisor)) / (2n * magnitude(divisor));
  return dividend < 0n === divisor < 0n ? quotient : -quotient;
}

/** `digits / 10 ** scale`. Only `div`, `round` and `toFixed` ever round. */
class Decimal {
  private readonly digits: bigint;
  private readonly scale: number;

  constructor(digits: bigint, scale: number) {
    this.digits = scale < 0 ? digits * powerOfTen(-scale) : digits;
    this.scale = Math.max(scale, 0);
  }

  static from(value: DecimalLike, decimals: number): Decimal {
    if (value instanceof Decimal) return decimals === 0 ? value : new Decimal(value.digits, value.scale + decimals);
    if (typeof value === "bigint") return new Decimal(value, decimals);
    const match = SYNTAX.exec(String(value));
    if (match === null) throw new TypeError(`${JSON.stringify(String(value))} is not a decimal number`);
    const [, sign, whole, fraction = "", exponent = "0"] = match;
    return new Decimal(BigInt(`${sign}${whole}${fraction}`), fraction.length - Number(exponent) + decimals);
  }

  private digitsAt(scale: number): bigint {
    return scale === this.scale ? this.digits : this.digits * powerOfTen(scale - this.scale);
  }

  plus(value: DecimalLike): Decimal {
    const other = Decimal.from(value, 0);
    const scale = Math.max(this.scale, other.scale);
    return new Decimal(this.digitsAt(scale) + other.digitsAt(scale), scale);
  }

  minus(value: DecimalLike): Decimal {
    return this.plus(Decimal.from(value, 0).neg());
  }

  times(value: DecimalLike): Decimal {
    const other = Decimal.from(value, 0);
    return new Decimal(this.digits * other.digits, this.scale + other.scale);
  }

  /** Rounded to `places` after the point. */
  div(value: DecimalLike, places: number = DIVISION_PLACES): Decimal {
    const other = Decimal.from(value, 0);
    if (other.digits === 0n) throw new RangeError("division by zero");
    const dividend = this.digits * powerOfTen(other.scale + places);
    return new Decimal(divideRounded(dividend, other.digits * powerOfTen(this.scale)), places);
  }

  pow(exponent: number): Decimal {
    if (exponent < 0) return Decimal.from(1n, 0).div(this.pow(-exponent));
    return new Decimal(this.digits ** BigInt(exponent), this.scale * exponent);
  }

  round(places: number = 0): Decimal {
    return this.div(1n, places);
  }

  neg(): Decimal {
    return new Decimal(-this.digits, this.scale);
  }

  abs(): Decimal {
    return new Decimal(magnitude(this.digits), this.scale);
  }

  cmp(value: DecimalLike): -1 | 0 | 1 {
    const difference = this.minus(value).digits;
    return difference === 0n ? 0 : difference < 0n ? -1 : 1;
  }

  eq(value: DecimalLike): boolean {
    return this.cmp(value) === 0;
  }

  lt(value: DecimalLike): boolean {
    return this.cmp(value) < 0;
  }

  lte(value: DecimalLike): boolean {
    return this.cmp(value) <= 0;
  }

  gt(value: DecimalLike): boolean {
    return this.cmp(value) > 0;
  }

  gte(value: DecimalLike): boolean {
    return this.cmp(value) >= 0;
  }

  toFixed(places: number): string {
    const { digits } = places === this.scale ? this : this.round(places);
    const text = String(magnitude(digits)).padStart(places + 1, "0");
    const unsigned = places === 0 ? text : `${text.slice(0, -places)}.${text.slice(-places)}`;
    return digits < 0n ? `-${unsigned}` : unsigned;
  }

  toString(): string {
    return this.scale === 0 ? String(this.digits) : this.toFixed(this.scale).replace(/\.?0+$/, "");
  }

  toJSON(): string {
    return this.toString();
  }

  toNumber(): number {
    return Number(this.toString());
  }

  /** `+` would join two texts and `<` would compare them, so both are refused. */
  valueOf(): never {
    throw new TypeError("a BigDecimal has no operators; use plus, minus, times, div, lt and gt");
  }
}

export type BigDecimal = Decimal;

interface BigDecimalConstructor {
  /** `value / 10 ** decimals`, so `BigDecimal(amount, 18)` turns wei into ether. */
  (value: DecimalLike, decimals?: number): BigDecimal;
  new (value: DecimalLike, decimals?: number): BigDecimal;
}

/** Works with or without `new`. */
export const BigDecimal = function (value: DecimalLike, decimals: number = 0): BigDecimal {
  return Decimal.from(value, Number(decimals));
} as BigDecimalConstructor;
BigDecimal.prototype = Decimal.prototype;

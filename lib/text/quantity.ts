/** The value of a quantity is `whole`.`fraction` × 10^`exponent` × 2^`binaryExponent`. */
export interface QuantityParts {
  isNegative: boolean;
  /** These are the digits before and after the point, as written. Kubernetes lets both be empty. */
  whole: string;
  fraction: string;
  exponent: number;
  binaryExponent: number;
}

const syntax = /^([+-]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|([numkMGTPE]?)|[eE]([+-]?\d{1,3}))$/;
const decimalPrefixes = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const binaryPrefixes = "KMGTPE";

/** Splits a Kubernetes quantity without rounding it, or returns undefined if the text is no quantity. */
export function splitQuantity(text: string): QuantityParts | undefined {
  const match = text === "" ? null : syntax.exec(text);
  if (!match) return undefined;
  const [, sign, whole = "", fraction = "", binary, decimal = "", power] = match;
  return {
    isNegative: sign === "-",
    whole,
    fraction,
    exponent: power ? Number(power) : 3 * decimalPrefixes.indexOf(decimal) - 9,
    binaryExponent: binary ? 10 * (binaryPrefixes.indexOf(binary) + 1) : 0,
  };
}

/** Parses a Kubernetes quantity, such as `2Gi`, `500M`, `1e9` or `100m`. The result may be negative or fractional. */
export function parseQuantity(text: string): number {
  const parts = splitQuantity(text);
  const size =
    parts && Number(`${parts.whole}.${parts.fraction}e${parts.exponent}`) * 2 ** parts.binaryExponent;
  if (!parts || size === undefined || !Number.isFinite(size))
    throw new Error("must be a quantity such as 512Mi, 2Gi or 1.5G");
  return parts.isNegative ? -size : size;
}

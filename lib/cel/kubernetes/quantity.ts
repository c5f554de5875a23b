import { splitQuantity } from "../../text/quantity.ts";
import { ExpressionError } from "../errors.ts";
import { overload } from "../functions/overload.ts";
import { OpaqueType, type Value } from "../values.ts";
import { orderingFunctions, parsingFunctions } from "./parsing.ts";

interface Quantity {
  /** Kubernetes rounds a quantity away from zero to billionths. */
  nanos: bigint;
  /** Kubernetes decides this by how the quantity was written: `1000m` and `1.5Gi` are no integers. */
  isInteger: boolean;
}

const quantityType = new OpaqueType<Quantity>("kubernetes.Quantity", ({ nanos }) => nanos.toString(16));
const billion = 10n ** 9n;
const maxNanos = (2n ** 63n - 1n) * billion;

function parse(text: string): Quantity {
  const parts = splitQuantity(text);
  if (!parts) {
    throw new ExpressionError(
      text !== "" && /^[+-]?(\d+(\.\d*)?|\.\d*)?([eEinumkKMGTP]*[+-]\d*|[eEinumkKMGTP]+\d*)$/.test(text)
        ? "unable to parse quantity's suffix"
        : "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'",
    );
  }
  const { isNegative, whole, fraction, exponent, binaryExponent } = parts;
  const digits = BigInt(whole + fraction) << BigInt(binaryExponent);
  const shift = 9 + exponent - fraction.length;
  const scale = 10n ** BigInt(Math.abs(shift));
  const exact = shift >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  const nanos = binaryExponent > 0 && exact > maxNanos ? maxNanos : exact;
  // Kubernetes keeps a quantity in an int64 only if its count of digits shows that it must fit.
  const digitCount = Math.max(whole.replace(/^0+/, "").length, 1) + fraction.length;
  const maxDigits = binaryExponent > 0 ? 14 - (3 * binaryExponent) / 10 : 18;
  return {
    nanos: isNegative ? -nanos : nanos,
    isInteger: exponent >= fraction.length && digitCount <= maxDigits && nanos <= maxNanos,
  };
}

function add(a: Quantity, b: Quantity, factor: bigint): Value {
  const nanos = a.nanos + factor * b.nanos;
  const fits = -maxNanos <= nanos && nanos <= maxNanos;
  return quantityType.wrap({ nanos, isInteger: a.isInteger && b.isInteger && fits });
}

const sign = (nanos: bigint): number => Math.sign(Number(nanos));

export const quantityFunctions = [
  ...parsingFunctions(["quantity", "isQuantity"], quantityType, parse),
  ...orderingFunctions(quantityType, (a, b) => sign(a.nanos - b.nanos)),
  // Kubernetes documents `sign` as a method, but defines it as a function.
  ...["sign", ".sign"].map((name) => overload(name, [quantityType], (_, { nanos }) => BigInt(sign(nanos)))),
  overload(".isInteger", [quantityType], (_, { isInteger }) => isInteger),
  overload(".asInteger", [quantityType], (_, { nanos, isInteger }) => {
    if (!isInteger) throw new ExpressionError("cannot convert value to integer");
    return nanos / billion;
  }),
  overload(".asApproximateFloat", [quantityType], (_, { nanos }) => Number(`${nanos}e-9`)),
  ...Object.entries({ ".add": 1n, ".sub": -1n }).flatMap(([name, factor]) => [
    overload(name, [quantityType, quantityType], (_, a, b) => add(a, b, factor)),
    overload(name, [quantityType, "int"], (_, a, b) =>
      add(a, { nanos: b * billion, isInteger: true }, factor),
    ),
  ]),
];

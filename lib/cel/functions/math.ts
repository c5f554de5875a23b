import { celUint, isCelUint } from "@bufbuild/cel";
import type { Budget } from "../budget.ts";
import { ExpressionError } from "../errors.ts";
import { toNumber, typeName, type Value } from "../values.ts";
import { type Overload, overload } from "./overload.ts";

function expectNumber(value: Value): number | bigint {
  const number = toNumber(value);
  if (number === undefined) throw new ExpressionError(`expected a number, but found ${typeName(value)}`);
  return number;
}

function extreme(beats: (a: number | bigint, b: number | bigint) => boolean) {
  return (operands: Value[], budget: Budget): Value => {
    const [first] = operands;
    const values = operands.length === 1 && Array.isArray(first) ? first : operands;
    budget.charge(values.length);
    let [best] = values;
    if (best === undefined) throw new ExpressionError("an empty list has no greatest or least number");
    for (const value of values) if (beats(expectNumber(value), expectNumber(best))) best = value;
    return best;
  };
}

/** These functions take one list of numbers, or any count of numbers. */
export const extremes = new Map([
  ["math.greatest", extreme((a, b) => a > b)],
  ["math.least", extreme((a, b) => a < b)],
]);

function toBits(value: Value): bigint {
  const number = expectNumber(value);
  if (typeof number === "number") throw new ExpressionError("expected an integer, but found double");
  return BigInt.asUintN(64, number);
}

function sameType(model: Value, bits: bigint): Value {
  return isCelUint(model) ? celUint(BigInt.asUintN(64, bits)) : BigInt.asIntN(64, bits);
}

function bitwise(name: string, combine: (a: bigint, b: bigint) => bigint): Overload {
  return overload(name, ["dyn", "dyn"], (_, a, b) => sameType(a, combine(toBits(a), toBits(b))));
}

function shift(name: string, move: (bits: bigint, count: bigint) => bigint): Overload {
  return overload(name, ["dyn", "int"], (_, value, count) => {
    if (count < 0n) throw new ExpressionError(`${name}() takes no negative count`);
    return sameType(value, move(toBits(value), count < 64n ? count : 64n));
  });
}

export const mathFunctions = [
  overload("math.ceil", ["double"], (_, x) => Math.ceil(x)),
  overload("math.floor", ["double"], (_, x) => Math.floor(x)),
  overload("math.trunc", ["double"], (_, x) => Math.trunc(x)),
  // Halves go away from zero, as in Go.
  overload("math.round", ["double"], (_, x) => Math.sign(x) * Math.round(Math.abs(x))),
  overload("math.isNaN", ["double"], (_, x) => Number.isNaN(x)),
  overload("math.isFinite", ["double"], (_, x) => Number.isFinite(x)),
  overload("math.isInf", ["double"], (_, x) => Math.abs(x) === Number.POSITIVE_INFINITY),
  overload("math.sqrt", ["dyn"], (_, x) => Math.sqrt(Number(expectNumber(x)))),
  overload("math.abs", ["dyn"], (_, x) => {
    if (x === -(2n ** 63n)) throw new ExpressionError("math.abs() overflows");
    const number = expectNumber(x);
    return number < 0 ? -number : x;
  }),
  overload("math.sign", ["dyn"], (_, x) => {
    const sign = Math.sign(Number(expectNumber(x)));
    return typeof x === "number" ? sign : sameType(x, BigInt(sign));
  }),
  overload("math.bitNot", ["dyn"], (_, x) => sameType(x, ~toBits(x))),
  bitwise("math.bitAnd", (a, b) => a & b),
  bitwise("math.bitOr", (a, b) => a | b),
  bitwise("math.bitXor", (a, b) => a ^ b),
  shift("math.bitShiftLeft", (bits, count) => bits << count),
  shift("math.bitShiftRight", (bits, count) => bits >> count),
];

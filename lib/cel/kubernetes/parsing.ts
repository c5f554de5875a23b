// Kubernetes gives each of its types a function that parses a string, and one that says whether it would parse.

import type { Budget } from "../budget.ts";
import { catchExpressionError, ExpressionError } from "../errors.ts";
import { type Overload, overload } from "../functions/overload.ts";
import type { OpaqueType, Value } from "../values.ts";

/** Parsing takes far longer than a step. */
const parseCost = 20;

/** `parse` throws an ExpressionError for a text that it refuses. */
export function parsingFunctions<T>(
  [name, testName]: [string, string],
  type: OpaqueType<T>,
  parse: (text: string, option?: boolean) => T,
  parameters: ["string"] | ["string", "bool"] = ["string"],
): Overload[] {
  const run = (budget: Budget, text: string, option?: boolean): Value => {
    budget.charge(parseCost + text.length);
    return type.wrap(parse(text, option));
  };
  const succeeds: typeof run = (...args) =>
    !(catchExpressionError(() => run(...args)) instanceof ExpressionError);
  return [overload(name, parameters, run), overload(testName, parameters, succeeds)];
}

/** `compare` returns -1, 0 or 1. */
export function orderingFunctions<T>(type: OpaqueType<T>, compare: (a: T, b: T) => number): Overload[] {
  return [
    overload(".compareTo", [type, type], (_, a, b) => BigInt(compare(a, b))),
    overload(".isLessThan", [type, type], (_, a, b) => compare(a, b) < 0),
    overload(".isGreaterThan", [type, type], (_, a, b) => compare(a, b) > 0),
  ];
}

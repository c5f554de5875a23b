// @bufbuild/cel supplies arithmetic, ordering, conversions, time and formatting.
import { type CelValue, celEnv, celList, celMap, isCelError, parse, plan } from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { isReflectMessage } from "@bufbuild/protobuf/reflect";
import type { Budget } from "../budget.ts";
import { ExpressionError } from "../errors.ts";
import { Optional, type Scalar, textLength, typeName, type Value } from "../values.ts";

const borrowed = new Set(["format", "trim", "strings.quote"]);
const environment = celEnv({ funcs: strings.filter(({ name }) => borrowed.has(name)) });
const readScope = plan(environment, parse("scope"));

const parsers = new Set(["int", "uint", "double", "duration", "timestamp"]);
const maxParsedLength = 1024;
/** Time zones and formatting go through Intl, which is slow to set up. */
const timeZoneCost = 500;
const formatCost = 100;
const timeCost = 20;

export const standardFunctions = [...environment.funcs];

/** Timestamps and durations work only while one of the library's own plans runs, as it does here. */
export function withStandardLibrary<T>(action: () => T): T {
  let result: T | undefined;
  const outcome = readScope({
    get scope() {
      result = action();
      return null;
    },
  });
  if (isCelError(outcome)) throw outcome.cause;
  return result as T;
}

/** Returns undefined if the function takes no such operands. */
export function callStandard(
  name: string,
  isMethod: boolean,
  operands: Value[],
  budget: Budget,
): Value | undefined {
  if (operands.some((operand) => operand instanceof Optional)) return undefined;
  chargeExtra(name, operands, budget);
  const values = operands.map(toLibrary);
  const target = isMethod ? values.shift() : undefined;
  const result = environment.funcs.find(name)?.call(0, target, values);
  if (isCelError(result)) throw new ExpressionError(result.message.slice(0, 200));
  // Whatever returns a list or a map has an overload of our own.
  return result as Scalar | undefined;
}

function toLibrary(value: Value): CelValue {
  if (Array.isArray(value)) return celList(value as CelValue[]);
  return value instanceof Map ? celMap(value as Map<string, CelValue>) : (value as Scalar);
}

function chargeExtra(name: string, [first = null, second = null]: Value[], budget: Budget): void {
  budget.charge(2);
  if (parsers.has(name)) {
    if (textLength(first) > maxParsedLength)
      throw new ExpressionError(`${name}() takes at most ${maxParsedLength} characters`);
    budget.charge(timeCost + textLength(first));
  } else if (name === "format" || name === "strings.quote") {
    budget.charge(textLength(first) + (Array.isArray(second) ? formatCost * second.length : 0));
    chargeFormatting(second, budget);
  } else if (isReflectMessage(first) || isReflectMessage(second)) {
    budget.charge(typeof second === "string" ? timeZoneCost : timeCost);
  }
}

function chargeFormatting(value: Value, budget: Budget): void {
  budget.charge(isReflectMessage(value) ? timeCost : 2 + textLength(value));
  if (Array.isArray(value) || value instanceof Map) for (const item of value) chargeFormatting(item, budget);
}

/** Returns a negative number, zero or a positive number, by CEL's `<`. */
export function compare(a: Value, b: Value, budget: Budget): number {
  budget.chargeText(Math.min(textLength(a), textLength(b)));
  const isPlain = typeof a === typeof b && typeof a !== "object";
  const less = (left: Value, right: Value): boolean => {
    const answer = isPlain
      ? (left as string) < (right as string)
      : callStandard("_<_", false, [left, right], budget);
    if (typeof answer === "boolean") return answer;
    throw new ExpressionError(`cannot order ${typeName(a)} and ${typeName(b)}`);
  };
  budget.charge(1);
  return less(a, b) ? -1 : Number(less(b, a));
}

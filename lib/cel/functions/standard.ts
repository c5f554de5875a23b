// @bufbuild/cel supplies arithmetic, ordering, conversions, time and formatting.
import { type CelValue, celEnv, celList, celMap, isCelError, objectType, parse, plan } from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { isReflectMessage } from "@bufbuild/protobuf/reflect";
import type { Budget } from "../budget.ts";
import { ExpressionError } from "../errors.ts";
import { Opaque, Optional, type Scalar, textLength, typeName, type Value } from "../values.ts";

const borrowed = new Set(["format", "trim", "strings.quote"]);
const environment = celEnv({ funcs: strings.filter(({ name }) => borrowed.has(name)) });
const readScope = plan(environment, parse("scope"));

/** These functions parse a string into the given type. */
const conversions = new Map([
  ...["bool", "int", "uint", "double"].map((name): [string, string] => [name, name]),
  ["duration", "google.protobuf.Duration"],
  ["timestamp", "google.protobuf.Timestamp"],
]);
const maxParsedLength = 1024;
/** Time zones and formatting go through Intl, which is slow to set up. */
const timeZoneCost = 500;
export const formatCost = 100;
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
  if (name === "type" && operands[0] instanceof Opaque) return objectType(operands[0].typeName);
  if (operands.some((operand) => operand instanceof Optional || operand instanceof Opaque)) return undefined;
  chargeExtra(name, operands, budget);
  const values = operands.map(toLibrary);
  const target = isMethod ? values.shift() : undefined;
  const result = environment.funcs.find(name)?.call(0, target, values);
  if (isCelError(result)) {
    const message = result.message.slice(0, 200);
    throw new ExpressionError(message, translateFailure(name, operands[0] ?? null, message));
  }
  // Whatever returns a list or a map has an overload of our own.
  return result as Scalar | undefined;
}

/** Puts a failure of @bufbuild/cel in the words of cel-go. */
function translateFailure(name: string, operand: Value, message: string): string {
  if (message.endsWith("by zero")) return name === "_/_" ? "division by zero" : "modulus by zero";
  if (conversions.has(name) && typeof operand === "string") return describeFailedConversion(name);
  if (message.startsWith("int overflow")) return "integer overflow";
  return message.startsWith("uint overflow") ? "unsigned integer overflow" : message;
}

export function describeFailedConversion(name: string): string {
  return `type conversion error from 'string' to '${conversions.get(name)}'`;
}

function toLibrary(value: Value): CelValue {
  if (Array.isArray(value)) return celList(value as CelValue[]);
  return value instanceof Map ? celMap(value as Map<string, CelValue>) : (value as Scalar);
}

function chargeExtra(name: string, [first = null, second = null]: Value[], budget: Budget): void {
  budget.charge(2);
  if (conversions.has(name)) {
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

export function chargeFormatting(value: Value, budget: Budget): void {
  budget.charge(isReflectMessage(value) ? timeCost : 2 + textLength(value));
  if (Array.isArray(value) || value instanceof Map) for (const item of value) chargeFormatting(item, budget);
}

/** Returns -1, 0 or 1, by CEL's `<`. */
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

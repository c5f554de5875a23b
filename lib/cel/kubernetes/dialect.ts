// Kubernetes prints and parses some values differently from @bufbuild/cel, and policies' messages show it.
import { isCelType, isCelUint } from "@bufbuild/cel";
import { isReflectMessage } from "@bufbuild/protobuf/reflect";
import type { Budget } from "../budget.ts";
import type { Dialect } from "../compile.ts";
import { ExpressionError } from "../errors.ts";
import { type Overload, overload } from "../functions/overload.ts";
import {
  callStandard,
  chargeFormatting,
  describeFailedConversion,
  formatCost,
} from "../functions/standard.ts";
import { typeName, type Value } from "../values.ts";
import { isDateTime } from "./formats.ts";

/** An expression gets this budget where Kubernetes gives 1,000,000 units, which count fewer steps than ours. */
export const kubernetesEvaluationCost = 5_000_000;

/** This dialect is for expressions that a cluster has accepted, such as those of policies and CRDs. */
export const kubernetesDialect: Dialect = {
  name: "kubernetes",
  maxSourceLength: 100_000,
  functions: [
    overload(".format", ["string", "list"], format),
    overload("string", ["double"], (_, value) => printDouble(value)),
    overload("string", ["google.protobuf.Timestamp"], (budget, value) => print(value, budget)),
    strictConversion("int", /^[+-]?\d+$/),
    strictConversion("duration", /^[+-]?(0|((\d+(\.\d*)?|\.\d+)([nuµμm]?s|m|h))+)$/),
    strictConversion("timestamp", { test: isDateTime }),
    strictConversion("uint", /^\d+$/),
    strictConversion("double", /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$|^(NaN|[+-]?Infinity)$/i),
  ],
};

/** @bufbuild/cel parses as JavaScript does, which takes an empty string, `0x10` and the 30th of February. */
function strictConversion(name: string, syntax: Pick<RegExp, "test">): Overload {
  return overload(name, ["string"], (budget, text) => {
    if (syntax.test(text)) return callStandard(name, false, [text], budget) ?? null;
    throw new ExpressionError(describeFailedConversion(name));
  });
}

function format(budget: Budget, template: string, operands: Value[]): string {
  budget.charge(template.length + formatCost * operands.length);
  chargeFormatting(operands, budget);
  let next = 0;
  return template.replace(/%(?:\.(\d{1,2}))?(.?)/gs, (_, precision: string | undefined, verb: string) => {
    if (verb === "%") return "%";
    const value = operands[next++];
    if (value === undefined) throw new ExpressionError(`index ${next - 1} out of range`);
    return printClause(verb, Number(precision ?? 6), value, budget);
  });
}

const radixes: Record<string, number> = { b: 2, o: 8, d: 10, x: 16 };
const clauseRules: Record<string, string> = {
  d: "decimal clause can only be used on integers",
  f: "fixed-point clause can only be used on doubles",
};

function printClause(verb: string, precision: number, value: Value, budget: Budget): string {
  if (verb === "s") return print(value, budget);
  if (verb === "X") return printClause("x", precision, value, budget).toUpperCase();
  const integer = isCelUint(value)
    ? value.value
    : verb === "b" && typeof value === "boolean"
      ? BigInt(value)
      : value;
  if (typeof integer === "bigint" && verb in radixes) return integer.toString(radixes[verb]);
  if (verb === "x" && (typeof value === "string" || value instanceof Uint8Array))
    return Buffer.from(value).toString("hex");
  if (verb === "e" && typeof value === "number") return value.toExponential(precision);
  if (verb === "f" && typeof value === "number") {
    const digits = Math.min(precision, 20);
    const options = {
      minimumFractionDigits: digits,
      maximumFractionDigits: digits,
      roundingMode: "halfEven",
    };
    return value.toLocaleString("en-US", options as Intl.NumberFormatOptions);
  }
  const rule = clauseRules[verb] ?? `%${verb} does not take this type`;
  throw new ExpressionError(`error during formatting: ${rule}, was given ${typeName(value)}`);
}

function print(value: Value, budget: Budget): string {
  if (Array.isArray(value)) return `[${value.map((item) => printLiteral(item, budget)).join(", ")}]`;
  if (value instanceof Map) {
    const entries = [...value].map((entry) => entry.map((part) => printLiteral(part, budget)).join(":"));
    return `{${entries.sort().join(", ")}}`;
  }
  if (value === null) return "null";
  if (typeof value === "number") return printDouble(value);
  if (isCelType(value)) return value.name;
  const text = callStandard("string", false, [value], budget);
  // Go leaves out the zeros that end a fraction of a second.
  if (typeof text === "string")
    return isReflectMessage(value) ? text.replace(/(\.\d*[1-9])0+(?=[Zs]$)/, "$1") : text;
  throw new ExpressionError(`error during formatting: %s does not take ${typeName(value)}`);
}

/** Inside a list or a map, a value is printed much as it would be written in an expression. */
function printLiteral(value: Value, budget: Budget): string {
  if (typeof value === "number") return value.toFixed(6);
  const text = print(value, budget);
  if (typeof value === "string") return JSON.stringify(text);
  if (value instanceof Uint8Array) return `b${JSON.stringify(text)}`;
  return isReflectMessage(value) ? `${value.desc.name.toLowerCase()}("${text}")` : text;
}

/** Prints the shortest digits as Go's `%g` does. */
function printDouble(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "NaN" : `${value < 0 ? "-" : "+"}Inf`;
  const size = Math.abs(value);
  if (size === 0 || (size >= 1e-4 && size < 1e6)) return String(value);
  return value.toExponential().replace(/(?<=e[+-])\d$/, "0$&");
}

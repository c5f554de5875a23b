import { pluralize } from "../../text/plural.ts";
import type { Budget } from "../budget.ts";
import { ExpressionError, noSuchOverload, quoted } from "../errors.ts";
import { formatFunctions } from "../kubernetes/formats.ts";
import { networkFunctions } from "../kubernetes/network.ts";
import { quantityFunctions } from "../kubernetes/quantity.ts";
import { semverFunctions } from "../kubernetes/semver.ts";
import { urlFunctions } from "../kubernetes/url.ts";
import { textLength, typeName, type Value } from "../values.ts";
import { coreFunctions } from "./core.ts";
import { listFunctions } from "./lists.ts";
import { compileConstraint, compileRegex, matchingFunctions } from "./matching.ts";
import { extremes, mathFunctions } from "./math.ts";
import type { Overload, Signature } from "./overload.ts";
import { callStandard, standardFunctions } from "./standard.ts";
import { stringFunctions } from "./strings.ts";

export type Invoke = (operands: Value[], budget: Budget) => Value;

export const functionNamespaces = new Set([
  "base64",
  "cel",
  "format",
  "ip",
  "lists",
  "math",
  "optional",
  "sets",
  "strings",
]);

const overloads = [
  ...coreFunctions,
  ...listFunctions,
  ...matchingFunctions,
  ...mathFunctions,
  ...stringFunctions,
  ...formatFunctions,
  ...networkFunctions,
  ...quantityFunctions,
  ...semverFunctions,
  ...urlFunctions,
];

/** Prefers our overloads to the library's, and throws if none could ever fit. */
export function findFunction({ name, isMethod, count }: Signature, added: readonly Overload[]): Invoke {
  const extreme = extremes.get(name);
  if (extreme && count > 0) return extreme;
  const own = [...added, ...overloads].filter(
    (other) => other.name === (isMethod ? `.${name}` : name) && other.parameters.length === count,
  );
  const isStandard = standardFunctions.some(
    (other) =>
      other.name === name &&
      (other.target !== undefined) === isMethod &&
      other.arguments.length + Number(isMethod) === count,
  );
  if (own.length === 0 && !isStandard) {
    const given = count - Number(isMethod);
    throw new ExpressionError(
      `unknown ${isMethod ? "method" : "function"} ${quoted(name)} with ${pluralize(given, "argument")}`,
    );
  }
  return (operands, budget) => {
    for (const operand of operands) budget.chargeText(textLength(operand));
    const match = own.find((candidate) => accepts(candidate, operands));
    if (match) return match.run(budget, ...operands);
    const result = isStandard ? callStandard(name, isMethod, operands, budget) : undefined;
    if (result !== undefined) return result;
    const types = operands.map(typeName);
    throw new ExpressionError(
      `${quoted(name.replace(/[_@]/g, ""))} does not take (${types.join(", ")})`,
      describeMismatch(name, types),
    );
  };
}

/** How much cel-go says of operands that do not fit depends on how it defines the function. */
function describeMismatch(name: string, types: string[]): string {
  const isOperator = /^[_@!-]/.test(name);
  if (name === "size" || (name.startsWith("_") && ["null_type", "map"].includes(types[0] ?? "")))
    return `${noSuchOverload}: ${name}`;
  if (isOperator || ["contains", "endsWith", "matches", "startsWith"].includes(name)) return noSuchOverload;
  return `${noSuchOverload}: ${name}(${types.join(", ")})`;
}

function accepts({ parameters }: Overload, operands: Value[]): boolean {
  return operands.every((operand, i) => parameters[i] === "dyn" || parameters[i] === typeName(operand));
}

/** Throws if a function's second operand is a pattern or a constraint, and this text is not a valid one. */
export function checkLiteral(name: string, text: string, budget: Budget): void {
  if (["matches", "find", "findAll"].includes(name)) compileRegex(text, budget);
  if (name === "semverCheck") compileConstraint(text, budget);
}

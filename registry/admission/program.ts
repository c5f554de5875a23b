// This file runs the CEL of one policy on one write, in kube-apiserver's order and with its messages.
import type { Budget } from "../../lib/cel/budget.ts";
import { compileExpression, type Dialect } from "../../lib/cel/compile.ts";
import { catchExpressionError, ExpressionError, noSuchOverload } from "../../lib/cel/errors.ts";
import { fromJson } from "../../lib/cel/json.ts";
import { kubernetesDialect } from "../../lib/cel/kubernetes/dialect.ts";
import type { MapKey, Value } from "../../lib/cel/values.ts";
import { authorizerFunctions, buildAuthorizer } from "./authorizer-functions.ts";
import type { Failure, Outcome, ProgramInput } from "./expressions.ts";
import type { NamedExpression, Validation } from "./policy.ts";

type Bindings = Record<string, Value | ExpressionError>;

const names = ["object", "oldObject", "request", "params", "namespaceObject", "authorizer", "variables"];
const dialect: Dialect = {
  ...kubernetesDialect,
  name: "admission",
  functions: [...kubernetesDialect.functions, ...authorizerFunctions],
};
const maxMessageBytes = 5 * 1024;
const maxAnnotationLength = 10 * 1024;

/** The cluster accepted an expression that does not compile here. */
class UnsupportedError extends ExpressionError {}

/** A Scope evaluates expressions. It is also the map `variables`, which evaluates each variable when it is first read. */
class Scope extends Map<MapKey, Value> {
  readonly #bindings: Bindings;
  readonly #variables: NamedExpression[];
  readonly #budget: Budget;
  readonly #results = new Map<string, Value | ExpressionError>();

  constructor(bindings: Bindings, variables: NamedExpression[], budget: Budget) {
    super();
    this.#bindings = { ...bindings, variables: this };
    this.#variables = variables;
    this.#budget = budget;
  }

  /** Throws only when the whole budget is spent, or the cluster must be asked. */
  evaluate(source: string): Value | ExpressionError {
    const expression = catchExpressionError(() => compileExpression(source, names, dialect));
    if (expression instanceof ExpressionError)
      return new UnsupportedError(`Chandler cannot compile it: ${expression.message}`);
    try {
      return expression.run(this.#bindings, this.#budget);
    } catch (error) {
      if (error instanceof ExpressionError && !this.#budget.isSpent) return error;
      throw error;
    }
  }

  override get(key: MapKey): Value | undefined {
    const { name, expression } = this.#variables.find((variable) => variable.name === key) ?? {};
    if (name === undefined || expression === undefined) return undefined;
    if (!this.#results.has(name)) this.#results.set(name, this.evaluate(expression));
    const result = this.#results.get(name);
    if (!(result instanceof ExpressionError)) return result;
    throw new ExpressionError(`composited variable "${name}" fails to evaluate: ${result.kubernetesMessage}`);
  }
}

export function runProgram(input: ProgramInput, budget: Budget): Outcome {
  const { matchConditions = [], variables = [], validations = [], auditAnnotations = [] } = input.program;
  const json = {
    ...(JSON.parse(input.write) as object),
    params: input.params,
    namespaceObject: input.namespaceObject,
    authorizer: buildAuthorizer(input.requestResource, input.decisions),
  };
  const bindings = Object.fromEntries(fromJson(json) as Map<string, Value>);
  const scopeWith = (changes: Bindings): Scope => new Scope({ ...bindings, ...changes }, variables, budget);

  // kube-apiserver gives match conditions no namespace, and messages and annotations no authorizer.
  const conditions = scopeWith({ namespaceObject: null });
  const errors: Failure[] = [];
  for (const { expression } of matchConditions) {
    const value = conditions.evaluate(expression);
    if (value === false) return { isMatch: false, failures: [], annotations: [] };
    if (value !== true) errors.push(errorFailure(0, expression, value));
  }
  if (errors.length > 0) return { isMatch: true, failures: [aggregate(errors)], annotations: [] };

  const scope = scopeWith({});
  const reporting = scopeWith({ authorizer: new ExpressionError("no such attribute(s): authorizer") });
  return {
    isMatch: true,
    failures: validations.flatMap((validation, index): Failure[] => {
      const value = scope.evaluate(validation.expression);
      if (value === true) return [];
      if (value instanceof ExpressionError) return [errorFailure(index, validation.expression, value)];
      return [{ index, message: buildMessage(validation, reporting), reason: validation.reason }];
    }),
    annotations: auditAnnotations.map(({ key, valueExpression }) => {
      const value = reporting.evaluate(valueExpression) ?? "";
      if (typeof value === "string") return { key, value: value.trim().slice(0, maxAnnotationLength) };
      return { key, error: errorFailure(0, valueExpression, value).message };
    }),
  };
}

/** `result` is an error, or a value of the wrong type. */
function errorFailure(index: number, source: string, result: Value | ExpressionError): Failure {
  const why = result instanceof ExpressionError ? result.kubernetesMessage : noSuchOverload;
  const error = result instanceof UnsupportedError ? "unsupported" : "failed";
  return { index, message: `expression '${source}' resulted in error: ${why}`, error };
}

function aggregate(errors: Failure[]): Failure {
  const messages = [...new Set(errors.map(({ message }) => message))];
  return {
    index: 0,
    message: messages.length > 1 ? `[${messages.join(", ")}]` : messages.join(),
    error: errors.every(({ error }) => error === "unsupported") ? "unsupported" : "failed",
  };
}

/** A `messageExpression` that fails, or gives no single line of a sensible length, is passed over. */
function buildMessage({ expression, message, messageExpression }: Validation, scope: Scope): string {
  const value = messageExpression ? scope.evaluate(messageExpression) : "";
  const text = typeof value === "string" ? value.trim() : "";
  const isFit = Buffer.byteLength(text) <= maxMessageBytes && !text.includes("\n");
  return (isFit && text) || message?.trim() || `failed expression: ${expression.trim()}`;
}

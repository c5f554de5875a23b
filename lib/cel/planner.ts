// The Planner turns a syntax tree into steps. The planner of @bufbuild/cel cannot count cost, tell missing
// data from other errors, or handle optionals, so only that library's parser and functions are used.
import { CelScalar, celUint, listType, mapType, objectType } from "@bufbuild/cel";
import type { Budget } from "./budget.ts";
import { planComprehension } from "./comprehensions.ts";
import { ExpressionError, quoted } from "./errors.ts";
import { checkLiteral, findFunction, functionNamespaces } from "./functions/lookup.ts";
import type { Overload } from "./functions/overload.ts";
import { planMacro } from "./macros.ts";
import type { Scope, Step } from "./step.ts";
import {
  type Expr,
  identifierOf,
  isOptionalMark,
  type Node,
  readDottedName,
  readElement,
  readField,
  stringLiteralOf,
} from "./syntax.ts";
import { access, expectOptional, lookUp, type MapKey, Optional, toKey, type Value } from "./values.ts";

const maxTreeDepth = 250;

const { BOOL, BYTES, DOUBLE, DYN, INT, NULL, STRING, TYPE, UINT } = CelScalar;
const types = new Map<string, Value>(
  [
    ...[BOOL, BYTES, DOUBLE, INT, NULL, STRING, TYPE, UINT, listType(DYN), mapType(DYN, DYN)],
    ...["google.protobuf.Duration", "google.protobuf.Timestamp", "optional_type"].map((name) =>
      objectType(name),
    ),
  ].map((type) => [type.name, type]),
);

export class Planner implements Scope {
  constructor(
    readonly names: readonly string[],
    /** This budget pays for checking literal patterns and constraints. */
    private readonly budget: Budget,
    /** These functions come before those that every expression has. */
    private readonly functions: readonly Overload[],
    private readonly depth = 0,
  ) {}

  plan(expr: Expr | undefined, ...added: string[]): Step {
    if (this.depth === maxTreeDepth)
      throw new ExpressionError(`the expression nests more than ${maxTreeDepth} operations`);
    const inner = new Planner([...this.names, ...added], this.budget, this.functions, this.depth + 1);
    const step = inner.planNode(expr?.exprKind);
    return (frame) => {
      frame.budget.charge(1);
      return step(frame);
    };
  }

  private planNode(node: Expr["exprKind"] | undefined): Step {
    switch (node?.case) {
      case "constExpr": {
        const value = readConstant(node.value);
        return () => value;
      }
      case "identExpr":
        return this.planIdentifier(node.value.name);
      case "selectExpr":
        return this.planSelect(node.value);
      case "callExpr":
        return this.planCall(node.value);
      case "listExpr":
        return this.planList(node.value);
      case "structExpr":
        return this.planMap(node.value);
      case "comprehensionExpr":
        return planComprehension(node.value, this);
      default:
        throw new ExpressionError("syntax error: an operand is missing");
    }
  }

  private planIdentifier(name: string): Step {
    const place = this.names.lastIndexOf(name);
    if (place !== -1) {
      return ({ variables }) => {
        const value = variables[place] ?? null;
        if (value instanceof ExpressionError) throw value;
        return value;
      };
    }
    const type = types.get(name);
    if (type) return () => type;
    if (isOptionalMark(name)) throw new ExpressionError("syntax error: a ? is out of place");
    const known = this.names.filter((other) => !other.startsWith("@")).join(", ");
    throw new ExpressionError(`unknown variable ${quoted(name)}; known here: ${known || "none"}`);
  }

  private planSelect({ operand, field, testOnly }: Node<"selectExpr">): Step {
    const type = types.get(`${readDottedName(operand)}.${field}`);
    if (type) return () => type;
    const container = this.plan(operand);
    const { name, optional } = readField(field);
    if (!testOnly) return (frame) => access(container(frame), name, optional);
    return (frame) => {
      const value = container(frame);
      return lookUp(value instanceof Optional ? (value.value ?? null) : value, name) !== undefined;
    };
  }

  private planIndex([operand, index]: Expr[]): Step {
    const container = this.plan(operand);
    const { expr, optional } = readElement(index);
    const key = this.plan(expr);
    return (frame) => access(container(frame), toKey(key(frame), frame.budget), optional);
  }

  private planCall(call: Node<"callExpr">): Step {
    if (call.function === "_[_]") return this.planIndex(call.args);
    const qualifier = identifierOf(call.target);
    const isQualified =
      qualifier !== undefined && functionNamespaces.has(qualifier) && !this.names.includes(qualifier);
    const name = isQualified ? `${qualifier}.${call.function}` : call.function;
    const target = isQualified ? undefined : call.target;
    const operands = target ? [target, ...call.args] : call.args;
    const signature = { name, isMethod: target !== undefined, count: operands.length };
    const macro = planMacro(signature, operands, this);
    if (macro) return macro;

    const invoke = findFunction(signature, this.functions);
    const literal = stringLiteralOf(operands[1]);
    if (literal !== undefined) checkLiteral(name, literal, this.budget);
    const steps = operands.map((operand) => this.plan(operand));
    return (frame) => {
      const values = steps.map((step) => step(frame));
      return invoke(values, frame.budget);
    };
  }

  private planList({ elements }: Node<"listExpr">): Step {
    const items = elements
      .map(readElement)
      .map(({ expr, optional }) => ({ step: this.plan(expr), optional }));
    return (frame) =>
      items.map(({ step, optional }) => present(step(frame), optional)).filter((item) => item !== undefined);
  }

  private planMap({ messageName, entries }: Node<"structExpr">): Step {
    if (messageName !== "") throw new ExpressionError(`unknown type ${quoted(messageName)}`);
    const pairs = entries.map(({ keyKind, value }) => {
      const { expr, optional } = readElement(keyKind.case === "mapKey" ? keyKind.value : undefined);
      return { key: this.plan(expr), value: this.plan(value), optional };
    });
    return (frame) => {
      const map = new Map<MapKey, Value>();
      for (const pair of pairs) {
        const key = toKey(pair.key(frame), frame.budget);
        if (map.has(key)) throw new ExpressionError(`the map repeats the key ${quoted(String(key))}`);
        const value = present(pair.value(frame), pair.optional);
        if (value !== undefined) map.set(key, value);
      }
      return map;
    };
  }
}

/** An element written with `?` is left out if it has no value. */
function present(value: Value, optional: boolean): Value | undefined {
  return optional ? expectOptional(value).value : value;
}

function readConstant({ constantKind: constant }: Node<"constExpr">): Value {
  switch (constant.case) {
    case "int64Value":
      if (constant.value === BigInt.asIntN(64, constant.value)) return constant.value;
      throw new ExpressionError("an int literal does not fit in 64 bits");
    case "uint64Value":
      if (constant.value === BigInt.asUintN(64, constant.value)) return celUint(constant.value);
      throw new ExpressionError("a uint literal does not fit in 64 bits");
    case "boolValue":
    case "bytesValue":
    case "doubleValue":
    case "stringValue":
      return constant.value;
    default:
      return null;
  }
}

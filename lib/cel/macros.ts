// Macros bind a variable, or evaluate an operand only sometimes.
import { ExpressionError } from "./errors.ts";
import { sortByKeys } from "./functions/lists.ts";
import type { Signature } from "./functions/overload.ts";
import { attempt, type Frame, type Scope, type Step } from "./step.ts";
import { type Expr, identifierOf, type Node } from "./syntax.ts";
import { expectBool, expectOptional, Optional, typeName, type Value } from "./values.ts";

type Macro = (operands: Expr[], scope: Scope) => Step | undefined;

/** The parser expands `map`, `filter`, `all` and `exists` to loops that keep their result in this variable. */
const accumulator = "@result";

/** One operand that equals `decisive` settles the answer, even if the other fails. */
function logical(decisive: boolean): Macro {
  return (operands, scope) => {
    const tests = operands.map((operand): Step => {
      const step = scope.plan(operand);
      return (frame) => expectBool(step(frame));
    });
    return (frame) => {
      let failure: ExpressionError | undefined;
      for (const test of tests) {
        const value = attempt(test, frame);
        if (value === decisive) return decisive;
        if (value instanceof ExpressionError) failure ??= value;
      }
      if (failure) throw failure;
      return !decisive;
    };
  };
}

const conditional: Macro = ([condition, whenTrue, whenFalse], scope) => {
  const [test, yes, no] = [scope.plan(condition), scope.plan(whenTrue), scope.plan(whenFalse)];
  return (frame) => (expectBool(test(frame)) ? yes(frame) : no(frame));
};

const notStrictlyFalse: Macro = ([operand], scope) => {
  const step = scope.plan(operand);
  return (frame) => attempt(step, frame) !== false;
};

/** `map` and `filter` expand to `@result + [item]`. Copying the list at each turn would be quadratic. */
const append: Macro = ([left, right], scope) => {
  if (identifierOf(left) !== accumulator || right?.exprKind.case !== "listExpr") return undefined;
  const [result, item] = [scope.plan(left), scope.plan(right.exprKind.value.elements[0])];
  return (frame) => {
    const list = result(frame) as Value[];
    list.push(item(frame));
    return list;
  };
};

function fallback(pick: (optional: Optional, value: Value) => Value): Macro {
  return ([first, second], scope) => {
    const [preferred, otherwise] = [scope.plan(first), scope.plan(second)];
    return (frame) => {
      const optional = expectOptional(preferred(frame));
      return optional.value === undefined ? otherwise(frame) : pick(optional, optional.value);
    };
  };
}

/** Plans a body that sees one more variable. */
function lambda(
  variable: Expr | undefined,
  body: Expr | undefined,
  scope: Scope,
): (value: Value, frame: Frame) => Value {
  const name = identifierOf(variable);
  if (name === undefined) throw new ExpressionError("the first argument must be the name of a new variable");
  const step = scope.plan(body, name);
  return (value, frame) => {
    frame.variables[scope.names.length] = value;
    return step(frame);
  };
}

const bind: Macro = ([variable, initial, body], scope) => {
  const [value, apply] = [scope.plan(initial), lambda(variable, body, scope)];
  return (frame) => apply(value(frame), frame);
};

function mapOptional(wrap: (result: Value) => Optional): Macro {
  return ([target, variable, body], scope) => {
    const [optional, apply] = [scope.plan(target), lambda(variable, body, scope)];
    return (frame) => {
      const { value } = expectOptional(optional(frame));
      return value === undefined ? new Optional() : wrap(apply(value, frame));
    };
  };
}

const sortBy: Macro = ([target, variable, body], scope) => {
  const [list, sortKey] = [scope.plan(target), lambda(variable, body, scope)];
  return (frame) => {
    const items = [...iterate(list(frame))];
    return sortByKeys(
      items,
      items.map((item) => sortKey(item, frame)),
      frame.budget,
    );
  };
};

const macros = new Map<string, Macro>([
  ["_&&_/2", logical(false)],
  ["_||_/2", logical(true)],
  ["_?_:_/3", conditional],
  ["_+_/2", append],
  ["@not_strictly_false/1", notStrictlyFalse],
  ["cel.bind/3", bind],
  [".or/2", fallback((optional) => optional)],
  [".orValue/2", fallback((_, value) => value)],
  [".optMap/3", mapOptional((result) => new Optional(result))],
  [".optFlatMap/3", mapOptional(expectOptional)],
  [".sortBy/3", sortBy],
]);

export function planMacro({ name, isMethod }: Signature, operands: Expr[], scope: Scope): Step | undefined {
  return macros.get(`${isMethod ? "." : ""}${name}/${operands.length}`)?.(operands, scope);
}

export function planComprehension(loop: Node<"comprehensionExpr">, scope: Scope): Step {
  const { accuVar, iterVar } = loop;
  const range = scope.plan(loop.iterRange);
  const initial = scope.plan(loop.accuInit);
  const proceed = scope.plan(loop.loopCondition, accuVar, iterVar);
  const turn = scope.plan(loop.loopStep, accuVar, iterVar);
  const result = scope.plan(loop.result, accuVar);
  const place = scope.names.length;
  // Only `all` and `exists`, which can stop early, can also recover from an error.
  const recovers = loop.loopCondition?.exprKind.case !== "constExpr";
  return (frame) => {
    const items = iterate(range(frame));
    frame.variables[place] = initial(frame);
    for (const item of items) {
      frame.variables[place + 1] = item;
      if (proceed(frame) === false) break;
      frame.variables[place] = recovers ? attempt(turn, frame) : turn(frame);
    }
    return result(frame);
  };
}

function iterate(value: Value): Iterable<Value> {
  if (Array.isArray(value)) return value;
  if (value instanceof Map) return value.keys();
  throw new ExpressionError(`expected a list or a map, but found ${typeName(value)}`);
}

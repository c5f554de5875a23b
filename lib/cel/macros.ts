// Macros bind a variable, or evaluate an operand only sometimes.

import { iterate, twoVariableMacros } from "./comprehensions.ts";
import { sortByKeys } from "./functions/lists.ts";
import type { Signature } from "./functions/overload.ts";
import { attempt, decide, type Macro, planLambda, type Scope, type Step } from "./step.ts";
import { type Expr, identifierOf } from "./syntax.ts";
import { expectBool, expectOptional, Optional, type Value } from "./values.ts";

/** The parser expands `map`, `filter`, `all` and `exists` to loops that keep their result in this variable. */
const accumulator = "@result";

function logical(decisive: boolean): Macro {
  return (operands, scope) => {
    const tests = operands.map((operand): Step => {
      const step = scope.plan(operand);
      return (frame) => expectBool(step(frame));
    });
    return (frame) => decide(tests, decisive, frame);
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

const bind: Macro = ([variable, initial, body], scope) => {
  const [value, apply] = [scope.plan(initial), planLambda([variable], body, scope)];
  return (frame) => apply(frame, value(frame));
};

function mapOptional(wrap: (result: Value) => Optional): Macro {
  return ([target, variable, body], scope) => {
    const [optional, apply] = [scope.plan(target), planLambda([variable], body, scope)];
    return (frame) => {
      const { value } = expectOptional(optional(frame));
      return value === undefined ? new Optional() : wrap(apply(frame, value));
    };
  };
}

const sortBy: Macro = ([target, variable, body], scope) => {
  const [list, sortKey] = [scope.plan(target), planLambda([variable], body, scope)];
  return (frame) => {
    const items = [...iterate(list(frame))];
    return sortByKeys(
      items,
      items.map((item) => sortKey(frame, item)),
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
  ...twoVariableMacros,
]);

export function planMacro({ name, isMethod }: Signature, operands: Expr[], scope: Scope): Step | undefined {
  return macros.get(`${isMethod ? "." : ""}${name}/${operands.length}`)?.(operands, scope);
}

// The parser expands comprehensions with one variable to loops. Those with two variables arrive as calls.
import { ExpressionError, noSuchOverload, quoted } from "./errors.ts";
import { attempt, decide, type Frame, type Macro, planLambda, type Scope, type Step } from "./step.ts";
import type { Node } from "./syntax.ts";
import { expectBool, type MapKey, toKey, typeName, type Value } from "./values.ts";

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

export function iterate(value: Value): Iterable<Value> {
  if (Array.isArray(value)) return value;
  if (value instanceof Map) return value.keys();
  throw notIterable(value, (type) => `got '${type}', expected iterable type`);
}

function* iterateEntries(value: Value): Iterable<[MapKey, Value]> {
  if (value instanceof Map) yield* value;
  else if (Array.isArray(value)) for (const [index, item] of value.entries()) yield [BigInt(index), item];
  else throw notIterable(value, (type) => `unsupported comprehension range type: ${type}`);
}

function notIterable(value: Value, describe: (goType: string) => string): ExpressionError {
  const type = typeName(value);
  const goType = `types.${type.charAt(0).toUpperCase()}${type.slice(1).replace("_type", "")}`;
  return new ExpressionError(`expected a list or a map, but found ${type}`, describe(goType));
}

function quantifier(decisive: boolean): Macro {
  return ([target, key, value, predicate], scope) => {
    const [range, test] = [scope.plan(target), planLambda([key, value], predicate, scope)];
    function* tests(frame: Frame): Iterable<Step> {
      for (const entry of iterateEntries(range(frame))) yield () => expectBool(test(frame, ...entry));
    }
    return (frame) => decide(tests(frame), decisive, frame);
  };
}

/** Plans `target.name(key, value, [filter,] body)`. `collect` gets each key that passes, with the body's value. */
function transform(collect: (results: [MapKey, Value][], frame: Frame) => Value): Macro {
  return ([target, key, value, ...rest], scope) => {
    const range = scope.plan(target);
    const body = planLambda([key, value], rest.at(-1), scope);
    const filter = rest.length > 1 ? planLambda([key, value], rest[0], scope) : () => true;
    return (frame) => {
      const results: [MapKey, Value][] = [];
      for (const entry of iterateEntries(range(frame)))
        if (expectBool(filter(frame, ...entry))) results.push([entry[0], body(frame, ...entry)]);
      return collect(results, frame);
    };
  };
}

function mergeMaps(results: [MapKey, Value][], { budget }: Frame): Value {
  const merged = new Map<MapKey, Value>();
  for (const [, entries] of results) {
    if (!(entries instanceof Map))
      throw new ExpressionError(`expected a map, but found ${typeName(entries)}`, noSuchOverload);
    budget.charge(entries.size);
    for (const [key, value] of entries) {
      if (merged.has(toKey(key, budget))) {
        const message = `the map repeats the key ${quoted(String(key))}`;
        throw new ExpressionError(message, `insert failed: key ${key} already exists`);
      }
      merged.set(key, value);
    }
  }
  return merged;
}

const existsOne = transform((results) => results.filter(([, holds]) => expectBool(holds)).length === 1);
const transforms = {
  transformList: transform((results) => results.map(([, value]) => value)),
  transformMap: transform((results) => new Map(results)),
  transformMapEntry: transform(mergeMaps),
};

export const twoVariableMacros: [string, Macro][] = [
  [".all/4", quantifier(false)],
  [".exists/4", quantifier(true)],
  [".existsOne/4", existsOne],
  [".exists_one/4", existsOne],
  ...Object.entries(transforms).flatMap(([name, macro]) =>
    [4, 5].map((count): [string, Macro] => [`.${name}/${count}`, macro]),
  ),
];

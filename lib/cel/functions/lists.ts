import type { Budget } from "../budget.ts";
import { ExpressionError, noSuchOverload } from "../errors.ts";
import { equal, Optional, textLength, type Value } from "../values.ts";
import { type Overload, overload } from "./overload.ts";
import { callStandard, compare } from "./standard.ts";

/** Sorts each item by the key at the same index, and keeps the order of equal keys. */
export function sortByKeys(items: Value[], keys: Value[], budget: Budget): Value[] {
  budget.charge(items.length);
  return items
    .map((item, index) => ({ item, key: keys[index] ?? null }))
    .sort((a, b) => compare(a.key, b.key, budget))
    .map(({ item }) => item);
}

/** Strings, by far the commonest members, are found by hash. */
class ValueSet {
  private readonly strings = new Set<string>();
  private readonly others: Value[] = [];

  constructor(private readonly budget: Budget) {}

  add(values: Value[]): this {
    for (const value of values) {
      this.pay(value);
      if (isHashable(value)) this.strings.add(value);
      else this.others.push(value);
    }
    return this;
  }

  has(value: Value): boolean {
    this.pay(value);
    return isHashable(value)
      ? this.strings.has(value)
      : this.others.some((other) => equal(other, value, this.budget));
  }

  private pay(value: Value): void {
    this.budget.charge(1);
    this.budget.chargeText(textLength(value));
  }
}

/** V8 hashes very long strings by their length alone. */
function isHashable(value: Value): value is string {
  return typeof value === "string" && value.length < 16_000;
}

function containsAll(budget: Budget, list: Value[], wanted: Value[]): boolean {
  const members = new ValueSet(budget).add(list);
  return wanted.every((value) => members.has(value));
}

function flatten(budget: Budget, list: Value[], depth = 1n, flat: Value[] = []): Value[] {
  if (depth < 0n) throw new ExpressionError("flatten() takes no negative depth");
  budget.charge(list.length);
  for (const item of list) {
    if (Array.isArray(item) && depth > 0n) flatten(budget, item, depth - 1n, flat);
    else flat.push(item);
  }
  return flat;
}

function sum(budget: Budget, [first = 0n, ...rest]: Value[]): Value {
  budget.charge(rest.length);
  return rest.reduce<Value>((total, item) => {
    const result =
      textLength(total) > 0 || Array.isArray(total)
        ? undefined
        : callStandard("_+_", false, [total, item], budget);
    if (result === undefined)
      throw new ExpressionError("sum() takes numbers of one type, or durations", noSuchOverload);
    return result;
  }, first);
}

function extreme(name: string, sign: number): Overload {
  return overload(`.${name}`, ["list"], (budget, list) => {
    if (list.length === 0) throw new ExpressionError(`${name} called on empty list`);
    return list.reduce((best, item) => (compare(item, best, budget) === sign ? item : best));
  });
}

export const listFunctions = [
  overload(".sum", ["list"], sum),
  extreme("min", -1),
  extreme("max", 1),
  overload(".isSorted", ["list"], (budget, list) =>
    list.every((item, index) => index === 0 || compare(list[index - 1] ?? null, item, budget) <= 0),
  ),
  overload(".indexOf", ["list", "dyn"], (budget, list, value) =>
    BigInt(list.findIndex((item) => equal(item, value, budget))),
  ),
  overload(".lastIndexOf", ["list", "dyn"], (budget, list, value) =>
    BigInt(list.findLastIndex((item) => equal(item, value, budget))),
  ),
  overload("lists.range", ["int"], (budget, size) => {
    if (size < 0n) throw new ExpressionError("lists.range() takes no negative size");
    budget.charge(Number(size));
    return Array.from({ length: Number(size) }, (_, index) => BigInt(index));
  }),
  overload(".first", ["list"], (_, list) => new Optional(list[0])),
  overload(".last", ["list"], (_, list) => new Optional(list.at(-1))),
  overload(".slice", ["list", "int", "int"], (budget, list, start, end) => {
    if (start < 0n || start > end || end > list.length)
      throw new ExpressionError(`cannot slice ${start} to ${end} of ${list.length} elements`);
    budget.charge(Number(end - start));
    return list.slice(Number(start), Number(end));
  }),
  overload(".reverse", ["list"], (budget, list) => {
    budget.charge(list.length);
    return list.toReversed();
  }),
  overload(".flatten", ["list"], flatten),
  overload(".flatten", ["list", "int"], flatten),
  overload(".sort", ["list"], (budget, list) => sortByKeys(list, list, budget)),
  overload(".distinct", ["list"], (budget, list) => {
    const seen = new ValueSet(budget);
    return list.filter((item) => !seen.has(item) && seen.add([item]));
  }),
  overload("sets.contains", ["list", "list"], containsAll),
  overload(
    "sets.equivalent",
    ["list", "list"],
    (budget, a, b) => containsAll(budget, a, b) && containsAll(budget, b, a),
  ),
  overload("sets.intersects", ["list", "list"], (budget, a, b) => {
    const members = new ValueSet(budget).add(a);
    return b.some((value) => members.has(value));
  }),
];

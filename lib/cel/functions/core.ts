// This file holds the operators on lists and maps, and the functions of optionals.
import { objectType } from "@bufbuild/cel";
import { MissingDataError } from "../errors.ts";
import { equal, expectBool, expectOptional, Optional, toKey, toNumber, type Value } from "../values.ts";
import { overload } from "./overload.ts";

function isZero(value: Value): boolean {
  if (typeof value === "string" || Array.isArray(value) || value instanceof Uint8Array)
    return value.length === 0;
  if (value instanceof Map) return value.size === 0;
  return value === null || value === false || Number(toNumber(value)) === 0;
}

export const coreFunctions = [
  overload("!_", ["dyn"], (_, value) => !expectBool(value)),
  overload("_==_", ["dyn", "dyn"], (budget, a, b) => equal(a, b, budget)),
  overload("_!=_", ["dyn", "dyn"], (budget, a, b) => !equal(a, b, budget)),
  overload("_+_", ["list", "list"], (budget, a, b) => {
    budget.charge(a.length + b.length);
    return a.concat(b);
  }),
  overload("@in", ["dyn", "list"], (budget, value, list) => list.some((item) => equal(item, value, budget))),
  overload(
    "@in",
    ["dyn", "map"],
    (budget, key, map) => (typeof key !== "number" || Number.isInteger(key)) && map.has(toKey(key, budget)),
  ),
  overload("dyn", ["dyn"], (_, value) => value),

  overload("type", ["optional"], () => objectType("optional_type")),
  overload("optional.none", [], () => new Optional()),
  overload("optional.of", ["dyn"], (_, value) => new Optional(value)),
  overload("optional.ofNonZeroValue", ["dyn"], (_, value) => new Optional(isZero(value) ? undefined : value)),
  overload(".hasValue", ["optional"], (_, { value }) => value !== undefined),
  overload(".value", ["optional"], (_, { value }) => {
    if (value === undefined)
      throw new MissingDataError("the optional has no value", "optional.none() dereference");
    return value;
  }),
  ...["optional.unwrap", ".unwrapOpt"].map((name) =>
    overload(name, ["list"], (budget, list) => {
      budget.charge(list.length);
      return list.map((item) => expectOptional(item).value).filter((value) => value !== undefined);
    }),
  ),
];

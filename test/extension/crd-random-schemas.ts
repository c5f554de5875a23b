// These generators make a schema, a changed copy of it, and values that may fit either.
import fc from "fast-check";

const rules = (...texts) => texts.map((rule) => [{ rule }]);
const validations = "x-kubernetes-validations";
const preserve = "x-kubernetes-preserve-unknown-fields";

const scalars = {
  string: {
    values: ["", "a", "ab", "abc", "Z9", "日本語", "2024-02-29", "2024-02-29T10:00:00Z", "10.0.0.1"],
    keywords: {
      minLength: [0, 1, 3],
      maxLength: [1, 3, 40],
      pattern: ["^[a-z]*$", "a", "^\\d"],
      enum: [
        ["a", "ab"],
        ["a", "ab", "abc", ""],
      ],
      format: ["date", "date-time", "ipv4", "password", "made-up"],
      default: ["", "a"],
      example: ["x", "y"],
      nullable: [true],
      [validations]: rules("self.size() < 3", "self.startsWith('a')", "self != 'Z9'"),
    },
  },
  integer: {
    values: [-1, 0, 1, 2, 6, 2 ** 31],
    keywords: {
      type: ["number"],
      minimum: [0, 1],
      maximum: [2, 6],
      exclusiveMaximum: [true],
      multipleOf: [2, 6],
      format: ["int32", "int64"],
      default: [1, 2],
      not: [{ enum: [0] }],
      nullable: [true],
    },
  },
};

const keywordsOfLists = { minItems: [1, 2], maxItems: [1, 2], "x-kubernetes-list-type": ["atomic", "set"] };
const keywordsOfObjects = {
  required: [["a"], ["b"], ["a", "c"]],
  minProperties: [1],
  maxProperties: [1, 2],
  [preserve]: [true, true],
  "x-kubernetes-map-type": ["atomic"],
  default: [{}],
  oneOf: [[{ required: ["a"] }, { required: ["b"] }]],
  [validations]: rules("has(self.a)", "has(self.a) || !has(self.b)"),
};

export function randomCases(seed, count) {
  const draws = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 2000 * count });
  const pick = (items) => items[draws.pop() % items.length];
  const chance = (percent) => draws.pop() % 100 < percent;

  /** Returns the schema before and after, and a function that makes a value. */
  function node(depth) {
    const shape =
      depth === 0
        ? "object"
        : pick(depth > 1 ? ["string", "integer"] : ["string", "integer", "array", "map", "object"]);
    const [before, after] = [{}, {}];
    const both = (key, old, next = old) =>
      Object.assign(before, old && { [key]: old }) && Object.assign(after, next && { [key]: next });
    both("type", shape === "map" ? "object" : shape);
    let [keywords, value] = [scalars[shape]?.keywords, () => pick([null, ...scalars[shape].values])];
    if (shape === "array" || shape === "map") {
      const item = node(2);
      for (const schema of [item.before, item.after]) delete schema.default;
      both(shape === "map" ? "additionalProperties" : "items", item.before, item.after);
      const items = () => Array.from({ length: pick([0, 1, 2, 3]) }, item.value);
      keywords = shape === "map" ? { maxProperties: [1, 2] } : keywordsOfLists;
      value = shape === "map" ? () => Object.fromEntries(items().entries()) : items;
    } else if (shape === "object") {
      const children = ["a", "b", "c"].map((key) => [
        key,
        node(depth + 1),
        pick([...Array(9).fill("kept"), "added", "removed"]),
      ]);
      const properties = (side, skipped) =>
        Object.fromEntries(
          children.flatMap(([key, child, fate]) => (fate === skipped ? [] : [[key, child[side]]])),
        );
      both("properties", properties("before", "added"), properties("after", "removed"));
      keywords = keywordsOfObjects;
      value = () =>
        Object.fromEntries(
          [...children, ["extra", { value: () => 1 }]].flatMap(([key, child]) =>
            chance(55) ? [[key, child.value()]] : [],
          ),
        );
    }
    for (const [keyword, choices] of Object.entries(keywords)) {
      if (chance(10)) before[keyword] = after[keyword] = pick(choices);
      if (!chance(keyword in before ? 30 : 4)) continue;
      if (keyword in before && keyword !== "type" && chance(60)) delete after[keyword];
      else after[keyword] = pick(choices);
    }
    return { before, after, value };
  }

  return Array.from({ length: count }, () => {
    const { before, after, value } = node(0);
    return { before, after, values: Array.from({ length: 4 }, value) };
  });
}

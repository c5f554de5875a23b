// Seeded objects of any kind are made from its schema. Values come from small pools, so that writers collide.
import { createHash } from "node:crypto";

export function seededRandom(seed) {
  let draws = 0;
  const fraction = () => createHash("sha256").update(`${seed}/${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const chance = (probability) => fraction() < probability;
  return {
    chance,
    pick: (options) => options[Math.floor(fraction() * options.length)],
    /** Picks some of the options, in any order. */
    some: (options, probability = 0.5) =>
      options
        .filter(() => chance(probability))
        .map((option) => [fraction(), option])
        .sort(([a], [b]) => a - b)
        .map(([, option]) => option),
  };
}

const words = ["a", "b", "c"];
const isContainer = (value) => typeof value === "object" && value !== null;

/** `completeness` is the chance that a required field is given. */
export function randomValue(random, schema, completeness = 1) {
  const { pick, some, chance } = random;
  const part = (partSchema) => randomValue(random, partSchema, completeness);
  if (schema.enum) return pick(schema.enum);
  if (schema.format === "date-time") return pick(["2021-01-01T00:00:00Z", "2022-02-02T00:00:00Z"]);
  if (schema.type === "string") return pick(["a", ...words]);
  if (schema.type === "integer") return pick([0, 1, 2]);
  if (schema.type === "boolean") return chance(0.5);
  if (schema.type === "array") {
    const [key] = schema["x-kubernetes-list-map-keys"] ?? [];
    return some(words).map((word) => (key ? { ...part(schema.items), [key]: word } : part(schema.items)));
  }
  if (!schema.properties) {
    const member = () =>
      schema.additionalProperties
        ? part(schema.additionalProperties)
        : pick(["a", 1, ["a"], { b: pick(words) }]);
    return Object.fromEntries(some(words).map((word) => [word, member()]));
  }
  return Object.fromEntries(
    Object.entries(schema.properties)
      .filter(([name]) => chance(schema.required?.includes(name) ? completeness : 0.35))
      .map(([name, property]) => [name, part(property)]),
  );
}

export function randomMetadata({ pick, some, chance }) {
  const map = () => Object.fromEntries(some(words).map((word) => [word, pick(["1", "2"])]));
  const owner = (uid) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    name: pick(words),
    uid,
    ...(chance(0.2) && { controller: chance(0.7) }),
  });
  return {
    ...(chance(0.6) && { labels: map() }),
    ...(chance(0.2) && { annotations: map() }),
    ...(chance(0.3) && { finalizers: some(["test.dev/a", "test.dev/b", "test.dev/c"]) }),
    ...(chance(0.2) && { ownerReferences: some(words).map(owner) }),
  };
}

/** Lists each place in a value, as {parent, key, pointer}, but for those that say which object it is. */
export function placesIn(parent, sparedPart, prefix = "") {
  return Object.entries(parent).flatMap(([key, value]) => {
    const pointer = `${prefix}/${key.replaceAll("/", "~1")}`;
    if (/^\/(apiVersion|kind|metadata\/(?!labels|annotations|finalizers|ownerReferences).*)$/.test(pointer))
      return [];
    if (pointer === sparedPart) return [];
    const below = isContainer(value) ? placesIn(value, sparedPart, pointer) : [];
    return pointer === "/metadata" ? below : [{ parent, key, pointer }, ...below];
  });
}

/** Makes one mistake in an object: a null, a missing, unknown or repeated part, or a bad value. */
export function spoil({ pick }, object, sparedPart) {
  const place = pick(placesIn(object, sparedPart));
  if (!place) return;
  const { parent, key } = place;
  const value = parent[key];
  const isList = Array.isArray(parent);
  pick([
    () => (isList ? parent.push(value) : (parent.unknown = "a")),
    () => (isList ? parent.splice(key, 1) : delete parent[key]),
    () => (parent[key] = null),
    () => (parent[key] = typeof value === "string" ? pick(["", "not valid!", "x".repeat(70)]) : -1),
    () => (parent[key] = typeof value === "string" ? 7 : "a"),
  ])();
}

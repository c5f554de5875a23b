// Values come back as they were written, however large the number or the object.
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import fc from "fast-check";
import t from "tap";
import { setMemoryLimit } from "../../lib/memory/limit.ts";
import { storedKind } from "../../registry/generic/kind.ts";
import { encodeObject, StoredItem } from "../../registry/generic/reads/item.ts";
import { freeObject, optional } from "../../registry/generic/schema/fields.ts";
import { APPLY_PATCH, JSON_PATCH, MERGE_PATCH } from "../support/api.ts";
import { startWithKinds, testNames, testObject, testPath } from "../support/api-kinds.ts";
import { namesOf } from "../support/plain-server.ts";

// The cache of parsed objects gets 8 MiB.
setMemoryLimit(2 ** 28);
const things = storedKind({
  ...testNames("Thing", "things"),
  properties: { spec: optional(freeObject("Anything.")) },
  columns: [],
});
const path = testPath("things");
const { api } = await startWithKinds(t, [things]);
const json = (name, spec) => JSON.stringify(testObject(things, { name }, "SPEC")).replace('"SPEC"', spec);
const yaml = (name, spec) =>
  `apiVersion: ${things.apiVersion}\nkind: Thing\nmetadata: {name: ${name}}\nspec: ${spec}\n`;
const keys = (count, value) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`k${index}`, value]));

const { metadata } = await api.create(path, json("a", "{}"));
const writes = {
  create: (spec) => ["POST", "", json("b", spec)],
  "create in YAML": (spec) => ["POST", "", yaml("b", spec), "application/yaml"],
  update: (spec) => [
    "PUT",
    "/a",
    json("a", spec).replace('"a"', `"a","resourceVersion":"${metadata.resourceVersion}"`),
  ],
  "merge patch": (spec) => ["PATCH", "/a", `{"spec":${spec}}`, MERGE_PATCH],
  "JSON patch": (spec) => ["PATCH", "/a", `[{"op":"add","path":"/spec","value":${spec}}]`, JSON_PATCH],
  apply: (spec) => ["PATCH", "/b", json("b", spec), APPLY_PATCH],
  "apply in YAML": (spec) => ["PATCH", "/b", yaml("b", spec), APPLY_PATCH],
};

for (const [name, build] of Object.entries(writes)) {
  t.test(`in a ${name}, a large integer is kept exactly or refused with its path`, async (t) => {
    const send = (spec) => {
      const [method, suffix, body, type] = build(spec);
      return api.request(method, `${path}${suffix}?dryRun=All&fieldManager=a`, { body, type });
    };
    const field = `${name === "JSON patch" ? "[0].value" : "spec"}.ids[1].id`;
    for (const id of ["9007199254740993", "-9007199254740993", "9223372036854775807", "1".repeat(30)]) {
      const { status, body } = await send(`{"ids": [1, {"id": ${id}}]}`);
      t.strictSame([status, body.details.causes.map((cause) => cause.field)], [422, [field]], id);
      t.match(body.message, `Invalid value: ${id}: an integer beyond 2^53`);
    }
    // The third is how an earlier version stored the largest int64, and it must stay writable.
    for (const id of [
      "9007199254740991",
      "9007199254740992",
      "9223372036854776000",
      '"9007199254740993"',
      "0.1234567890123456",
    ])
      t.match((await send(`{"id": ${id}}`)).bytes.toString(), `"spec":{"id":${id}}`);
    const crd = await send('{"openAPIV3Schema": {"properties": {"a": {"maximum": 9223372036854775807}}}}');
    t.ok(crd.status < 300, "the bound of a CRD's schema is a double for Kubernetes too");
  });
}

t.test("a number that no double holds is refused, and not stored as null", async (t) => {
  for (const number of ["1e999", "9".repeat(2 ** 20)]) {
    const { status, body } = await api.request("POST", path, { body: json("b", `{"n":${number}}`) });
    t.match([status, body.details.causes], [422, [{ field: "spec.n", message: /^.{0,300}too large/ }]]);
  }
});

t.test("a large object reads like its JSON", async (t) => {
  const part = fc.oneof(
    fc.jsonValue(),
    fc.constantFrom("x".repeat(9000), keys(400, {}), Array(500).fill(1), [
      [],
      { '}":,\\': "x".repeat(20_000) },
      {},
    ]),
  );
  const key = fc.constantFrom("a", "b", "1", "__proto__", "constructor");
  const spec = fc.dictionary(key, fc.oneof(part, fc.dictionary(key, part)));
  for (const value of fc.sample(spec, { seed: 1, numRuns: 100 })) {
    const item = new StoredItem({
      key: "g/p/n/a",
      revision: 1,
      value: encodeObject(testObject(things, { name: "a" }, value)),
    });
    t.equal(JSON.stringify(item.object), item.json);
    t.equal(encodeObject(item.object, item), item.entry.value);
  }
});

t.test("holding many large objects holds little of them parsed", async (t) => {
  setFlagsFromString("--expose-gc");
  const heapUsed = () => (runInNewContext("gc")(), process.memoryUsage().heapUsed);
  const spec = { name: "small", values: keys(20_000, {}) };
  const value = encodeObject(testObject(things, { name: "a" }, spec));
  const before = heapUsed();
  const objects = Array.from(
    { length: 40 },
    () => new StoredItem({ key: "g/p/n/a", revision: 1, value }).object,
  );
  const held = heapUsed() - before;
  // Parsed whole, they take over 70 MiB.
  t.ok(held < 20 * 2 ** 20, `${held} bytes are held`);
  t.equal(JSON.stringify(objects[0].spec), JSON.stringify(spec));
});

t.test("an object with very many labels is selected, changed and deleted like any other", async (t) => {
  const labelled = testPath("things", "labelled");
  const select = async (selector) => namesOf(await api.get(`${labelled}?labelSelector=${selector}`));
  await api.create(labelled, testObject(things, { name: "few", labels: keys(2, "a") }));
  await api.create(
    labelled,
    testObject(things, { name: "many", labels: keys(5000, "a"), finalizers: ["a.dev/b"] }),
  );
  t.strictSame(
    [await select("k1=a"), await select("k4999=a"), await select("k1=b")],
    [["few", "many"], ["many"], []],
  );
  await api.patch(`${labelled}/many`, { metadata: { labels: { k1: "b" } } });
  t.strictSame(await select("k1=b"), ["many"]);
  t.equal(Object.keys((await api.delete(`${labelled}/many`)).metadata.labels).length, 5000);
  await api.patch(`${labelled}/many`, { metadata: { finalizers: null } });
  t.strictSame(await select("k1=b"), []);
});

t.test("a watch sends more initial objects than it reads at once", async (t) => {
  const many = testPath("things", "many");
  const names = Array.from({ length: 501 }, (_, index) => `t${1000 + index}`);
  for (let start = 0; start < names.length; start += 20)
    await Promise.all(
      names.slice(start, start + 20).map((name) => api.create(many, testObject(things, { name }))),
    );
  const watch = await api.watch(
    `${many}?sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true`,
  );
  await watch.until(({ type }) => type === "BOOKMARK");
  t.strictSame(
    watch.events.slice(0, -1).map(({ object }) => object.metadata.name),
    names,
  );
});

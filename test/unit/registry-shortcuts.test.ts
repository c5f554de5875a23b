// Each fast path gives what the plain way would.
import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import t from "tap";
import { cloneJson } from "../../lib/json/deep.ts";
import { stringifySorted } from "../../lib/json/sorted.ts";
import { repositories } from "../../registry/discovery/repository.ts";
import { encodeObject, StoredItem } from "../../registry/generic/reads/item.ts";
import { Snapshot } from "../../registry/generic/reads/snapshot.ts";
import { StoredCollection } from "../../registry/generic/reads/stored-collection.ts";
import { Registry } from "../../registry/generic/registry.ts";
import { Selection } from "../../registry/generic/selectors/selection.ts";
import { recordUpdate } from "../../registry/generic/writes/managed-fields/ownership.ts";
import { LevelLog } from "../../storage/level-log.ts";
import { packEntry, packingStartsAtBytes } from "../../storage/packed-entry.ts";
import { scratch } from "../support/environment.ts";
import { repository } from "../support/plain-server.ts";

t.test("cloneJson is a trip through JSON text", async (t) => {
  const odd = {
    at: new Date(0),
    gone: undefined,
    list: [undefined, Number.NaN],
    ...JSON.parse('{"__proto__":{"a":1}}'),
  };
  for (const value of [odd, ...fc.sample(fc.jsonValue(), { seed: 1, numRuns: 200 })])
    t.equal(JSON.stringify(cloneJson(value)), JSON.stringify(value));
  t.strictSame(Object.keys(cloneJson(odd)), ["at", "list", "__proto__"]);
  t.not(cloneJson(odd).list, odd.list);
});

t.test("stringifySorted sorts as text, however the keys came", async (t) => {
  t.equal(stringifySorted({ a: [{ b: 1, c: 2 }] }), '{"a":[{"b":1,"c":2}]}');
  t.equal(stringifySorted({ a: [{ c: 2, b: 1 }] }), '{"a":[{"b":1,"c":2}]}');
  t.equal(stringifySorted({ 10: 0, 9: 0 }), '{"10":0,"9":0}');
  t.equal(stringifySorted({ a: [2n ** 63n] }), '{"a":[9223372036854775808]}');
});

t.test("a list by label finds what a scan finds, also after history was dropped", async (t) => {
  const log = await LevelLog.open(scratch(), { ageMs: 60_000, bytes: 8 * 1024 });
  t.teardown(() => log.close());
  const kind = { group: "g", plural: "things", namespaced: true };
  const collection = new StoredCollection(kind, log);
  const write = fc.tuple(
    fc.constantFrom("a", "a-b"),
    fc.constantFrom("p", "q", "r"),
    fc.option(fc.dictionary(fc.constantFrom("x", "y"), fc.constantFrom("1", "2", "")), { nil: undefined }),
  );
  let found = 0;
  for (const writes of fc.sample(fc.array(write, { maxLength: 12 }), { seed: 1, numRuns: 40 })) {
    for (const [namespace, name, labels] of writes) {
      const key = `g/things/${namespace}/${name}`;
      const revision = log.get(key)?.revision ?? 0;
      if (labels) await log.put(key, encodeObject({ metadata: { namespace, name, labels } }), revision);
      else if (revision) await log.remove(key, revision);
    }
    for (const [namespace, selector] of [
      ["", "x=1"],
      ["a", "x in (2,1,2)"],
      ["", "y!=1,x="],
    ]) {
      const [snapshot, selection] = [new Snapshot(log), new Selection(namespace, selector)];
      const listed = (await collection.select(snapshot, selection, "", Infinity)).map(({ key }) => key);
      const scanned = [...snapshot.items(kind, "")].filter((item) => selection.matches(item));
      t.strictSame(
        listed,
        scanned.map(({ key }) => key),
      );
      found += listed.length;
    }
  }
  t.ok(found > 20);
});

t.test("a list by label shows its revision, although writes come while the index is built", async (t) => {
  const log = await LevelLog.open(scratch());
  t.teardown(() => log.close());
  const collection = new StoredCollection({ group: "g", plural: "things", namespaced: true }, log);
  const label = (name, x) => {
    const key = `g/things/a/${name}`;
    const value = encodeObject({ metadata: { namespace: "a", name, labels: { x } } });
    return log.put(key, value, log.get(key)?.revision ?? 0);
  };
  const list = async (snapshot) =>
    (await collection.select(snapshot, new Selection("", "x=1"), "", Infinity)).map(({ key }) => key);
  await Promise.all([label("leaves", "1"), label("joins", "2"), label("stays", "1")]);
  await Promise.all(Array.from({ length: 5000 }, (_, index) => label(`other-${index}`, "3")));
  const [first, second] = [list(new Snapshot(log)), list(new Snapshot(log))];
  await Promise.all([label("leaves", "2"), label("joins", "1")]);
  t.strictSame(await list(new Snapshot(log)), ["a/joins", "a/stays"]);
  for (const listed of [first, second]) t.strictSame(await listed, ["a/leaves", "a/stays"]);
});

t.test("a range that waits between entries shows its revision, or fails once that is dropped", async (t) => {
  const log = await LevelLog.open(scratch(), { ageMs: 60_000, bytes: 8 * 1024 });
  t.teardown(() => log.close());
  for (const key of ["b", "d", "f"]) await log.put(key, "old", 0);
  const [range, late] = [log.range(""), log.range("")];
  t.strictSame([range.next().value.key, late.next().value.key], ["b", "b"]);
  await Promise.all([log.put("a", "new", 0), log.put("c", "new", 0), log.remove("f", log.get("f").revision)]);
  t.strictSame(
    Array.from(range, ({ key, value }) => `${key} ${value}`),
    ["d old", "f old"],
  );
  for (let count = 0; count < 12; count++) await log.put(`z${count}`, "new", 0);
  t.throws(() => late.next(), { message: /not in the history/ });
});

t.test("a create owns the same fields whether or not its outline was seen before", async (t) => {
  const key = fc.constantFrom("a", "1:a", "a{", "}", "");
  const object = fc.record({
    metadata: fc.record(
      {
        labels: fc.dictionary(key, fc.string(), { maxKeys: 1 }),
        finalizers: fc.uniqueArray(key, { maxLength: 1 }),
      },
      { requiredKeys: [] },
    ),
    spec: fc.dictionary(key, fc.constantFrom(null, undefined, 1, {}, [], { a: 1 }, { a: {} }), {
      maxKeys: 1,
    }),
  });
  const fieldsOf = (kind, sent) => recordUpdate(kind, undefined, sent, { manager: "m" })?.[0].fieldsV1;
  const samples = fc.sample(object, { seed: 1, numRuns: 600 });
  t.strictSame(
    samples.map((sent) => fieldsOf(repositories, sent)),
    samples.map((sent, index) => fieldsOf({ ...repositories, kind: `Unseen${index}` }, sent)),
  );
});

t.test("listeners get a new object as it is stored, and it stays parsed only while it is used", async (t) => {
  const log = await LevelLog.open(scratch());
  t.teardown(() => log.close());
  const groups = [{ name: repositories.group, kinds: [repositories], subresources: [] }];
  const registry = await Registry.open({ log, groups, version: "test" });
  const heard = [];
  registry.onChange(repositories, (current) => heard.push(current));
  const create = (labels) => registry.create(repositories, repository("a", { namespace: "n", labels }));
  const outcomes = await Promise.allSettled([create({ is: "first" }), create({ is: "second" })]);
  t.match(outcomes, [{ status: "fulfilled" }, { status: "rejected" }]);
  await registry.create(repositories, repository("b", { namespace: "n" }));
  await nextTurn();
  const stored = registry.list(repositories);
  t.equal(JSON.stringify(heard), JSON.stringify(stored));
  t.not(heard[1], stored[1], "being written does not keep an object parsed");

  StoredItem.releaseIdle();
  registry.get(repositories, "n", "a");
  StoredItem.releaseIdle();
  t.equal(registry.get(repositories, "n", "a"), stored[0]);
  t.not(registry.get(repositories, "n", "b"), stored[1]);
});

t.test("a burst of reads keeps only the latest objects parsed, and those still in use", async (t) => {
  const entries = Array.from({ length: 10_000 }, (_, index) => ({
    key: `group/plural/n/${index}`,
    value: encodeObject(repository(String(index))),
    revision: index + 1,
  }));
  const read = (entry) => StoredItem.of(entry).object;
  const busy = read(entries[0]);
  const objects = entries.map((entry) => {
    read(entries[0]);
    return read(entry);
  });
  t.equal(read(entries[0]), busy);
  t.equal(read(entries.at(-1)), objects.at(-1));
  t.not(read(entries[1]), objects[1]);
  t.strictSame(read(entries[1]), objects[1]);
});

t.test("a packed entry reads as the one that it was made from", async (t) => {
  const piece = fc.oneof(
    fc.constantFrom("},", "}", ",", "\ud800"),
    fc.string({ unit: "binary", maxLength: 4 }),
  );
  const texts = fc.sample(fc.array(piece), { seed: 1, numRuns: 300 }).map((pieces) => pieces.join(""));
  const values = [...texts, ...[126, 127, 128, 129].map((count) => `${"a},".repeat(count)}b`)];
  let previous;
  const read = values.map(
    (value) => (previous = packEntry({ key: "k", value, revision: 1 }, previous)).value,
  );
  t.strictSame(read, values);
});

t.test("a log that is large enough to be packed serves, watches and reopens the same", async (t) => {
  const folder = scratch();
  let log = await LevelLog.open(folder);
  t.teardown(() => log.close());
  await log.put("filler", "x".repeat(packingStartsAtBytes), 0);
  const collection = new StoredCollection({ group: "g", plural: "things", namespaced: true }, log);
  const [first, second] = ["1", "2"].map((x) => encodeObject({ metadata: { labels: { x } }, spec: { x } }));
  const start = log.revision;
  const { revision } = await log.put("g/things/a/kept", first, 0);
  await log.put("g/things/a/kept", second, revision);
  await log.remove("g/things/a/gone", (await log.put("g/things/a/gone", first, 0)).revision);
  const readEvents = () =>
    log
      .changesAfter(start, 4)
      .flatMap((change) => collection.events(change, new Selection("")))
      .map(({ type, member }) => [type, member.entry.value]);
  const expected = [
    ["ADDED", first],
    ["MODIFIED", second],
    ["ADDED", first],
    ["DELETED", first],
  ];
  t.ok(log.get("g/things/a/kept").parts, "the entry is packed");
  t.strictSame(readEvents(), expected);
  await log.close();
  log = await LevelLog.open(folder);
  t.strictSame(readEvents(), expected);
});

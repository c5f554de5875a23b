// Each fast path gives what the plain way would.
import fc from "fast-check";
import t from "tap";
import { cloneJson } from "../../lib/json/deep.ts";
import { stringifySorted } from "../../lib/json/sorted.ts";
import { encodeObject } from "../../registry/generic/reads/item.ts";
import { Snapshot } from "../../registry/generic/reads/snapshot.ts";
import { StoredCollection } from "../../registry/generic/reads/stored-collection.ts";
import { Selection } from "../../registry/generic/selectors/selection.ts";
import { LevelLog } from "../../storage/level-log.ts";
import { scratch } from "../support/environment.ts";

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

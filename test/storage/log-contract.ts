// Every driver must pass these tests. `newLog(retention)` returns a function that opens and reopens a new log.
import assert from "node:assert/strict";
import fc from "fast-check";
import { CompactedError, StaleWriteError } from "../../storage/log.ts";

const forever = { ageMs: 3_600_000, bytes: 2 ** 30 };
const plain = (entries) => Array.from(entries, ({ key, value, revision }) => ({ key, value, revision }));

export async function logContract(t, newLog) {
  const opened = async (t, retention = forever) => {
    const log = await newLog(retention)();
    t.teardown(() => log.close());
    return log;
  };

  await t.test("a write is seen, by readers and listeners, only once it is acknowledged", async (t) => {
    const log = await opened(t);
    const heard = [];
    log.subscribe((changes) => heard.push(...changes.map(({ key }) => [key, log.get(key)?.value])));
    const writing = log.put("a", "1", 0);
    t.same([log.get("a"), heard], [undefined, []]);
    const entry = await writing;
    t.same([log.get("a"), log.revision, heard], [entry, entry.revision, [["a", "1"]]]);
  });

  await t.test("of rival writes to one key, exactly one wins", async (t) => {
    const log = await opened(t);
    const outcomes = await Promise.allSettled(
      Array.from({ length: 20 }, (_, index) => log.put("a", String(index), 0)),
    );
    const winners = outcomes.filter(({ status }) => status === "fulfilled");
    t.same(
      winners.map(({ value }) => value),
      [log.get("a")],
    );
    t.equal(outcomes.filter(({ reason }) => reason instanceof StaleWriteError).length, 19);
  });

  await t.test("concurrent writes share a commit", async (t) => {
    const log = await opened(t);
    let commits = 0;
    log.subscribe(() => commits++);
    await Promise.all(Array.from({ length: 100 }, (_, index) => log.put(`k${index}`, "v", 0)));
    t.ok(commits < 10, `${commits} commits`);
  });

  await t.test("history is compacted by size and by age, and the newest revision always stays", async (t) => {
    const bySize = await opened(t, { ...forever, bytes: 50_000 });
    const revisions = [0];
    for (let round = 0; round < 10; round++)
      revisions.push((await bySize.put("a", "x".repeat(20_000), revisions.at(-1))).revision);
    await bySize.compact();
    t.same(
      revisions.map((revision) => bySize.holds(revision)),
      [...Array(8).fill(false), true, true, true],
    );
    t.equal(bySize.usage.historyBytes, 2 * (20_000 + 1024));
    t.throws(() => bySize.changesAfter(revisions[1], 10), new CompactedError(revisions[1]));

    const byAge = await opened(t, { ...forever, ageMs: 0 });
    const first = await byAge.put("a", "1", 0);
    const second = await byAge.put("a", "2", first.revision);
    await byAge.compact();
    t.same(
      [byAge.holds(first.revision), byAge.holds(second.revision), plain(byAge.retained(""))],
      [false, true, [second]],
    );
  });

  await t.test("a key that returns after history has forgotten it is listed once", async (t) => {
    const log = await opened(t, { ...forever, ageMs: 0 });
    const keys = Array.from({ length: 40 }, (_, index) => `k${10 + index}`);
    await Promise.all(keys.map((key) => log.put(key, "v", 0)));
    const listed = () => Array.from(log.range(""), ({ key }) => key);
    await log.remove("k10", log.get("k10").revision);
    await log.put("k11", "w", log.get("k11").revision);
    await log.compact();
    t.same(listed(), keys.slice(1));
    await log.put("k10", "again", 0);
    t.same(listed(), keys);
  });

  await t.test("it agrees with a model, through compactions and restarts", async (t) => {
    const key = fc.constantFrom("a/1", "a/2", "a/é", "a-b/1", "b/1");
    const write = fc.record({
      key,
      value: fc.option(
        fc.string({ unit: "grapheme", maxLength: 6 }).map((text) => `${text}\n`),
        { freq: 3 },
      ),
      isStale: fc.boolean().chain((a) => fc.boolean().map((b) => a && b)),
    });
    const step = fc.oneof(
      { weight: 6, arbitrary: fc.uniqueArray(write, { selector: (one) => one.key, minLength: 1 }) },
      fc.constant("compact"),
      fc.constant("restart"),
    );
    const property = fc.asyncProperty(
      fc.array(step, { maxLength: 25, size: "max" }),
      fc.constantFrom(5000, 12_000, 2 ** 30),
      (steps, bytes) => checkAgainstModel(newLog({ ...forever, bytes }), steps, bytes === 2 ** 30),
    );
    await t.resolves(fc.assert(property, { seed: 20_261_225, numRuns: 40 }));
  });
}

async function checkAgainstModel(open, steps, keepsAll) {
  let log = await open();
  // The model keeps the whole state after each revision.
  const states = [{ revision: log.revision, entries: new Map() }];
  const advance = (revision, key, value) => {
    assert.ok(revision > states.at(-1).revision, "revisions rise");
    const entries = new Map(states.at(-1).entries);
    if (value) entries.set(key, { key, value, revision });
    else entries.delete(key);
    states.push({ revision, entries, key });
  };
  try {
    for (const step of steps) {
      if (step === "compact") await log.compact();
      else if (step === "restart") {
        await log.close();
        log = await open();
        advance(log.revision, "");
      } else {
        const { entries } = states.at(-1);
        const outcomes = await Promise.allSettled(
          step.map(({ key, value, isStale }) => {
            const expected = (entries.get(key)?.revision ?? 0) + Number(isStale);
            return value
              ? log.put(key, value, expected).then(({ revision }) => revision)
              : log.remove(key, expected);
          }),
        );
        for (const [index, { key, value, isStale }] of step.entries()) {
          if (isStale || (!value && !entries.has(key)))
            assert.ok(outcomes[index].reason instanceof StaleWriteError);
          else advance(outcomes[index].value, key, value);
        }
      }
      compare(log, states, keepsAll);
    }
  } finally {
    await log.close();
  }
}

function compare(log, states, keepsAll) {
  const current = [...states.at(-1).entries.values()];
  assert.equal(log.usage.objects, current.length);
  assert.equal(log.usage.objectBytes, current.map(({ key, value }) => key + value).join("").length);
  const oldest = states.findIndex(({ revision }) => log.holds(revision));
  assert.equal(log.revision, states.at(-1).revision);
  assert.ok(keepsAll ? oldest === 0 : oldest >= 0);
  assert.equal(log.holds(log.revision + 1), false);
  for (const { revision } of states.slice(0, oldest))
    assert.throws(() => log.get("a/1", revision), CompactedError);
  const held = states.slice(oldest);
  for (const [index, { revision: at, entries }] of held.entries()) {
    const sorted = [...entries.keys()].sort().map((key) => entries.get(key));
    assert.deepEqual(plain(log.range("", { at })), sorted);
    assert.deepEqual(
      plain(log.range("a/", { at, after: "a/1" })),
      sorted.filter(({ key }) => key.startsWith("a/") && key > "a/1"),
    );
    assert.deepEqual(log.get("b/1", at), entries.get("b/1"));
    assert.equal(log.revisionBefore(at), held[index - 1]?.revision);
    assert.equal(log.holds(at - 1), held[index - 1]?.revision === at - 1);
    assert.deepEqual(
      log.changesAfter(at, 3).map(({ revision, previous, current }) => [revision, previous, current]),
      held
        .slice(index + 1, index + 4)
        .map(({ revision, key, entries }, offset) => [
          revision,
          held[index + offset].entries.get(key),
          entries.get(key),
        ]),
    );
  }
  const revisionsOf = (entries) => new Set(Array.from(entries, ({ revision }) => revision));
  assert.deepEqual(
    revisionsOf(log.retained("")),
    revisionsOf(held.flatMap(({ entries }) => [...entries.values()])),
  );
}

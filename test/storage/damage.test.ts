// A damaged log is either served whole or refused untouched, and a salvage finds what is intact in it.
import assert from "node:assert/strict";
import {
  appendFileSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { basename, join, relative } from "node:path";
import { Level } from "level";
import t from "tap";
import { inspectFolder } from "../../storage/folder/inspect.ts";
import { encodeRecord, objectRecord } from "../../storage/folder/records.ts";
import { salvageLog } from "../../storage/folder/salvage.ts";
import { scanRecords } from "../../storage/folder/scan.ts";
import { LevelLog } from "../../storage/level-log.ts";
import { scanDatabase } from "../../storage/leveldb/database.ts";
import { scratch } from "../support/environment.ts";
import { copyFolder, flipBit, hashFiles, listLogFiles } from "../support/storage.ts";

let seed = 20_261_226;
/** This is the Park-Miller generator. */
function below(limit) {
  seed = (seed * 48_271) % 0x7fff_ffff;
  return Math.floor((seed / 0x7fff_ffff) * limit);
}
const refusal = /^the log in .* is damaged: .*run chandler check/;

const salvage = async (folder) => salvageLog(folder, await inspectFolder(folder), () => true);

async function readEntries(folder) {
  const log = await LevelLog.open(folder);
  await log.close();
  return [...log.range("")];
}

/** Writes, changes and removes objects over several runs, and returns the folder as a kill leaves it. */
async function writeFolder(runs) {
  const [live, snapshots, versions, lastRuns] = [scratch(), [], new Set(), new Map()];
  for (let run = 0; ; run++) {
    const log = await LevelLog.open(live);
    for (let batch = 0; batch < 30; batch++) {
      const keys = new Set(Array.from({ length: 1 + below(8) }, () => `kind/namespace/object-${below(400)}`));
      const write = async (key) => {
        const revision = log.get(key)?.revision ?? 0;
        lastRuns.set(key, run);
        if (revision && below(4) === 0) return log.remove(key, revision);
        // A few values span several blocks of the journal.
        const words = Array.from({ length: below(60) === 0 ? 9000 : 60 }, () => `wörd-${below(500)}`);
        versions.add(JSON.stringify(await log.put(key, JSON.stringify({ key, words }), revision)));
      };
      await Promise.all(Array.from(keys, write));
      if (batch % 10 === 5) snapshots.push(copyFolder(live));
    }
    const folder = run === runs - 1 && copyFolder(live);
    await log.close();
    if (folder) return { folder, snapshots, versions, lastRuns, entries: [...log.range("")] };
  }
}

/** Each damage is a name, the file that it harms, and the function that harms a copy of that file. */
function* listDamages({ folder, snapshots }) {
  const files = ["format", "head", ...readdirSync(join(folder, "log")).map((name) => `log/${name}`)];
  for (const file of files.filter((name) => !/LOCK|LOG/.test(name))) {
    const { size } = statSync(join(folder, file));
    const overwrite = (offset, fill) => (path) =>
      writeFileSync(path, readFileSync(path).fill(fill, offset, Math.min(size, offset + 512)));
    yield ["deleted", file, rmSync];
    yield ["emptied", file, (path) => truncateSync(path, 0)];
    yield ["extended", file, (path) => appendFileSync(path, "garbage".repeat(9))];
    yield ["cut by a byte", file, (path) => truncateSync(path, size - 1)];
    for (let round = 0; round < (size > 4096 ? 4 : 2); round++) {
      const [offset, nearEnd, bit] = [below(size), size - 1 - below(Math.min(size, 700)), below(8)];
      yield [`cut at ${offset}`, file, (path) => truncateSync(path, offset)];
      yield [`flipped at ${offset}`, file, (path) => flipBit(path, offset, bit)];
      yield [`flipped at ${nearEnd}`, file, (path) => flipBit(path, nearEnd, bit)];
      yield [`zeroed at ${offset}`, file, overwrite(offset, 0)];
    }
    for (const [index, snapshot] of snapshots.entries()) {
      const older = readdirSync(join(snapshot, file, "..")).find(
        (name) => shape(name) === shape(basename(file)),
      );
      if (older && index % 2 === 0)
        yield [
          `replaced from snapshot ${index}`,
          file,
          (path) => cpSync(join(snapshot, file, "..", older), path),
        ];
    }
  }
  yield ["deleted", "log", (path) => rmSync(path, { recursive: true })];
  for (const [index, snapshot] of snapshots.entries()) {
    if (index % 3 > 0) continue;
    const overlay = (path) => cpSync(join(snapshot, "log"), path, { recursive: true });
    yield [`overlaid with snapshot ${index}`, "log", overlay];
    yield [
      `replaced from snapshot ${index}`,
      "log",
      (path) => [rmSync(path, { recursive: true }), overlay(path)],
    ];
  }
}

const shape = (name) => name.replace(/\d+/, "");

/** Returns whether the log was refused. Throws if it lost a file or an object. */
async function openDamaged(written, copy) {
  const before = hashFiles(copy);
  const entries = await readEntries(copy).catch((error) => {
    assert.match(error.message, /run chandler check|run a newer Chandler/);
    assert.deepEqual(hashFiles(copy), before);
  });
  if (!entries) return true;
  assert.deepEqual(entries, written.entries);
  assert.deepEqual(await readEntries(copy), written.entries, "LevelDB's own recovery agrees");
  return false;
}

/** Checks that a salvage invents nothing and admits every loss, and returns the entries that it lacks. */
async function salvageDamaged(written, copy) {
  const { log, losses } = await salvage(copy);
  const found = [...log.range("")];
  for (const entry of found)
    assert.ok(written.versions.has(JSON.stringify(entry)), `${entry.key} was written so`);
  if (!losses) assert.deepEqual(found, written.entries);
  return written.entries.filter(({ key, revision }) => log.get(key)?.revision !== revision);
}

t.test("every damage is harmless or refused, and a salvage keeps what is intact", async (t) => {
  const counts = { served: 0, refused: 0 };
  const failures = [];
  // The second folder has been through a compaction. In the first, each run's writes are in a file of their own.
  for (const runs of [3, 7]) {
    const written = await writeFolder(runs);
    const files = [".ldb", ".log"].flatMap((suffix) => listLogFiles(written.folder, suffix));
    const filesByRun = files.map((path) => relative(written.folder, path));
    t.equal(files.length < runs, runs === 7);
    for (const [name, file, damage] of listDamages(written)) {
      const copy = copyFolder(written.folder);
      damage(join(copy, file));
      try {
        const isRefused = await openDamaged(written, copy);
        counts[isRefused ? "refused" : "served"]++;
        const isNewerFormat = file === "format" && name.startsWith("flipped");
        const lost = isRefused && !isNewerFormat ? await salvageDamaged(written, copy) : [];
        if (file !== "log" && !filesByRun.includes(file)) assert.deepEqual(lost, []);
        const bytes = file.endsWith(".log") && existsSync(join(copy, file)) && readFileSync(join(copy, file));
        for (const entry of lost) {
          assert.ok(
            !bytes || !bytes.includes(`${entry.key}${encodeLength(entry)}`, 0, "latin1"),
            `${entry.key} is intact`,
          );
          if (runs === 3 && file !== "log") assert.equal(filesByRun[written.lastRuns.get(entry.key)], file);
        }
        // A block of a table holds a few objects, and the journal loses only the record that was hit.
        if (name.startsWith("flipped")) assert.ok(lost.length <= (bytes ? 1 : 8), `${lost.length} lost`);
      } catch (error) {
        failures.push(`${runs} runs, ${file} ${name}: ${error.message.slice(0, 300)}`);
      }
      rmSync(copy, { recursive: true });
    }
  }
  t.same(failures, []);
  t.ok(counts.refused >= 200 && counts.served > 0, JSON.stringify(counts));
});

t.test("no damage to an older table hides a newer version from a salvage", async (t) => {
  const folder = scratch();
  // Each opening moves the writes of the run before it into a table.
  for (const value of ['"old"', '"new"']) {
    const log = await LevelLog.open(folder);
    await log.put("key", value, log.get("key")?.revision ?? 0);
    await log.close();
  }
  const older = listLogFiles(folder, ".ldb").find((path) => readFileSync(path).includes("old"));
  const salvaged = new Set();
  for (let offset = 0; offset < statSync(older).size; offset++) {
    flipBit(older, offset, 6);
    const values = new Map();
    scanRecords({ folder: join(folder, "log"), isSalvage: true }, ([key, record]) =>
      values.set(key, record?.value),
    );
    salvaged.add(values.get("o/key"));
    flipBit(older, offset, 6);
  }
  t.strictSame([...salvaged], ['"new"']);
});

/** Returns what follows an object's key in the journal: the length of its record, and the record. */
function encodeLength(entry) {
  const record = Buffer.from(encodeRecord(objectRecord(entry)));
  return Buffer.concat([Buffer.from([(record.length % 128) + 128, record.length >> 7]), record]).toString(
    "latin1",
  );
}

t.test("what is not damage", async (t) => {
  const { folder, entries, snapshots } = await writeFolder(2);
  const live = copyFolder(folder);
  const log = await LevelLog.open(live);
  const [journal] = listLogFiles(live, ".log");
  const [mark, start] = [readFileSync(join(live, "head")), statSync(journal).size];
  await log.put("unacknowledged", "x".repeat(70_000), 0);
  const { size } = statSync(journal);
  const tears = [1, 7, 8, 40_000, size - start - 1].map((kept) => (path) => truncateSync(path, start + kept));
  tears.push((path) => writeFileSync(path, readFileSync(path).fill(0, start, start + 4096)));
  for (const tear of tears) {
    const copy = copyFolder(live);
    writeFileSync(join(copy, "head"), mark);
    tear(listLogFiles(copy, ".log")[0]);
    t.same(await readEntries(copy), entries, "a torn write that was never acknowledged");
  }
  await log.close();
  t.ok((await readEntries(snapshots[3])).length > 0, "a whole folder from a snapshot");
});

t.test("damage that LevelDB has stored again under a valid checksum of its own is refused", async (t) => {
  const { folder, entries } = await writeFolder(1);
  const key = `o/${entries[5].key}`;
  const stale = encodeRecord(objectRecord({ ...entries[5], revision: 7 }));
  const oldestChange = async (db) => (await db.keys({ gt: "h/", limit: 1 }).all())[0];
  for (const [edit, cause, missingKeys] of [
    [
      async (db) => db.put(key, (await db.get(key)).replace("wörd", "ward")),
      /fails its checksum/,
      [entries[5].key],
    ],
    [(db) => db.del(key), /objects are not the \d+ that were written/, [entries[5].key]],
    [(db) => db.put(key, stale), /objects are not the \d+ that were written/, []],
    [async (db) => db.del(await oldestChange(db)), /history is not what was written/],
    [(db) => db.del("head"), /the log is gone/],
  ]) {
    const copy = copyFolder(folder);
    const db = new Level(join(copy, "log"));
    await edit(db);
    await db.compactRange("a", "z");
    await db.close();
    await t.rejects(LevelLog.open(copy), cause);
    t.same((await salvage(copy)).losses?.missingKeys, missingKeys);
  }
  const other = scratch();
  await readEntries(other);
  cpSync(join(folder, "head"), join(other, "head"));
  await t.rejects(LevelLog.open(other), refusal, "and so is the log of another folder");
});

t.test("the files read as LevelDB reads them, through compactions", async (t) => {
  const folder = scratch();
  const db = new Level(folder, { writeBufferSize: 2 ** 16, maxFileSize: 2 ** 20 });
  for (let round = 0; round < 300; round++) {
    const text = () => String.fromCodePoint(32 + below(9000)).repeat(below(10) ? 1 + below(40) : below(3000));
    const operation = () => ({
      type: below(5) ? "put" : "del",
      key: `k${below(2000)}`,
      value: text() + text(),
    });
    await db.batch(Array.from({ length: below(40) }, operation));
  }
  const expected = new Map(await db.iterator().all());
  await db.close();
  const [records, problems] = [[], []];
  const take = (record) => records.push({ ...record, value: record.value?.toString() });
  scanDatabase(folder, { take, report: (text) => problems.push(text) });
  const newest = new Map(
    records.sort((a, b) => a.sequence - b.sequence).map(({ key, value }) => [key, value]),
  );
  const present = [...newest].filter(([, value]) => value !== undefined);
  t.same([new Map(present), problems], [expected, []]);
});

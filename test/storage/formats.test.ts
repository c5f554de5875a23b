// What an earlier version stored still opens. scripts/make-storage-fixture.js made the fixtures.
import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { Level } from "level";
import t from "tap";
import { Etcd } from "../../storage/etcd/client.ts";
import { inspectFolder } from "../../storage/folder/inspect.ts";
import { folderFormat } from "../../storage/folder/layout.ts";
import { LevelLog } from "../../storage/level-log.ts";
import { discoveryPath } from "../support/api.ts";
import { chandlerBin, paths } from "../support/chandler.ts";
import { needs, projectRoot, scratch } from "../support/environment.ts";
import { etcdTools, startEtcd } from "../support/etcd.ts";
import { startPlain } from "../support/plain-server.ts";
import { attempt, run } from "../support/processes.ts";
import { copyFolder, flipBit, hashFiles, listLogFiles } from "../support/storage.ts";
import { readAnswers } from "../support/stored-answers.ts";

const fixtureOf = (format) => join(projectRoot, `test/fixtures/format-${format}`);
const serve = (dataDir) =>
  attempt(process.execPath, [chandlerBin, "serve", "--port", "0", "--data-dir", dataDir]);

const copyFixture = (format) => copyFolder(join(fixtureOf(format), "data"));

for (let format = 1; format <= folderFormat; format++) {
  const expected = JSON.parse(readFileSync(join(fixtureOf(format), "answers.json"), "utf8"));
  // Without controllers, nothing can be fetched again.
  const opened = async (t, flags) => {
    const { api } = await startPlain(t, {}, flags);
    t.strictSame(await readAnswers(api), expected);
    t.same(
      (await api.get(paths.discoveries)).items.map(({ metadata }) => metadata.name),
      ["kro-charts"],
    );
    await t.resolves(api.patch(`${paths.discoveries}/kro-charts`, { metadata: { labels: { a: "b" } } }));
    return api;
  };

  t.test(`a data folder of format ${format} opens, for one process at a time`, async (t) => {
    const dataDir = copyFixture(format);
    await opened(t, { dataDir });
    t.match(await serve(dataDir), {
      code: 1,
      stderr: /cannot open the log in .*: another process is using it/,
    });
  });

  t.test(`a backup of format ${format} restores`, async (t) => {
    const dataDir = scratch();
    await run(process.execPath, [
      chandlerBin,
      "restore",
      join(fixtureOf(format), "backup.tar.gz"),
      "--data-dir",
      dataDir,
    ]);
    await opened(t, { dataDir });
  });

  t.test(`a prefix in etcd of format ${format} opens`, needs({ tools: etcdTools }), async (t) => {
    const { servers } = await startEtcd(t);
    const client = new Etcd({ servers, prefix: "/chandler" });
    const pairs = JSON.parse(gunzipSync(readFileSync(join(fixtureOf(format), "etcd.json.gz"))));
    const steps = pairs.map(([key, base64]) => ({ put: { key, value: Buffer.from(base64, "base64") } }));
    await client.txn([], steps);
    client.close();
    const api = await opened(t, { etcdServers: servers });
    const { items } = await api.get(`${discoveryPath("other")}/discoveries`);
    t.same(
      items.map(({ metadata }) => [metadata.name, metadata.annotations.text.length]),
      [["large", 262_000]],
    );
  });
}

t.test("a data folder of a newer format is refused untouched", async (t) => {
  const dataDir = copyFixture(folderFormat);
  writeFileSync(join(dataDir, "format"), `${folderFormat + 1}\n`);
  const before = hashFiles(dataDir);
  t.match(await serve(dataDir), { code: 1, stderr: /records storage format \d+, .*: run a newer Chandler/ });
  t.same(hashFiles(dataDir), before);
});

t.test("a damaged folder of format 1 is refused untouched, and not migrated", async (t) => {
  for (const [damage, cause] of [
    [(folder) => rmSync(join(folder, "log/CURRENT")), /CURRENT is missing/],
    [(folder) => rmSync(listLogFiles(folder, ".log")[0]), /000003.log is missing/],
    [(folder) => flipBit(listLogFiles(folder, ".log")[0], 9000), /000003.log is unreadable/],
  ]) {
    const dataDir = copyFixture(1);
    damage(dataDir);
    const before = hashFiles(dataDir);
    await t.rejects(LevelLog.open(dataDir), cause);
    t.same(hashFiles(dataDir), before);
  }
});

t.test("a kill at any point of a first start or a migration loses nothing", async (t) => {
  // These objects take two batches to migrate.
  const large = copyFixture(1);
  const db = new Level(join(large, "log"));
  for (let index = 0; index < 5; index++)
    await db.put(`o/large/${index}`, `${index + 1}\n${"x".repeat(2 ** 20)}`);
  await db.close();
  const listRecords = ({ objects }) =>
    new Map(objects.map(({ key, header, value }) => [key, header + value]));

  for (const [folder, stagesDue] of [
    [scratch(), ["no format", "format 2"]],
    [large, ["format 1, unmigrated", "format 2, unmigrated", "format 2"]],
  ]) {
    const [expected, stages] = [listRecords(await inspectFolder(folder)), new Set()];
    const killAndCheck = async (moment) => {
      const copy = copyFolder(folder);
      const { code } = await attempt(process.execPath, [
        join(import.meta.dirname, "opener.js"),
        copy,
        moment,
      ]);
      assert.ok(code === 0 || code === "SIGKILL");
      const { format, head, unmigrated } = await inspectFolder(copy);
      assert.ok(format === 2 || !head, "a release that reads format 1 finds nothing that it does not know");
      stages.add(
        `${format ? `format ${format}` : "no format"}${unmigrated.length > 0 ? ", unmigrated" : ""}`,
      );
      await (await LevelLog.open(copy)).close();
      const migrated = await inspectFolder(copy);
      assert.deepEqual([migrated.format, migrated.problems, migrated.unmigrated], [2, [], []]);
      assert.deepEqual(listRecords(migrated), expected);
      rmSync(copy, { recursive: true });
      return code;
    };
    for (let changes = 1; (await killAndCheck(`${changes}`)) !== 0; changes++);
    // How many changes a run sees depends on the scheduler, so the counted kills may all miss this short stage.
    await killAndCheck("format");
    t.same(stages, new Set(stagesDue));
  }
});

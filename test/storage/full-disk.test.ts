// These tests fill a real file system.
import { randomBytes } from "node:crypto";
import { cpSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { openDataFolder } from "../../storage/data-folder.ts";
import { discoveryPath } from "../support/api.ts";
import { paths, startChandler } from "../support/chandler.ts";
import { projectRoot, until } from "../support/environment.ts";
import { discovery, namesOf } from "../support/plain-server.ts";
import { needsMounts, smallDisk } from "../support/storage.ts";
import { readAnswers } from "../support/stored-answers.ts";

const withMounts = await needsMounts();
const noise = (bytes) => randomBytes(bytes / 2).toString("hex");
const listEntries = (log) => [...log.range("")];

t.test(
  "a log that has filled its disk can be emptied, and then takes writes again",
  withMounts,
  async (t) => {
    const { folder } = await smallDisk(t, "24m");
    let storage = await openDataFolder(folder);
    const acknowledged = [];
    const fill = async () => {
      for (let index = 1000; index < 3000; index++)
        acknowledged.push(await storage.log.put(`k${index}`, noise(50_000), 0));
    };
    await t.rejects(fill(), /could not be written: .*; delete objects/);
    await storage.close();

    storage = await openDataFolder(folder);
    const { log, content } = storage;
    t.same(listEntries(log), acknowledged, "a restart finds exactly the acknowledged writes");
    await until("the disk to be full again", () =>
      log.put(noise(8), noise(50_000), 0).then(
        () => false,
        () => true,
      ),
    );
    await t.rejects(
      content.stage(async () => {}),
      /the disk is full/,
    );
    const start = log.revision;
    const entries = listEntries(log);
    for (const { key, value, revision } of entries.slice(0, 20))
      await log.put(key, value, revision, { isDeletion: true });
    for (const { key, revision } of listEntries(log)) await log.remove(key, revision);
    t.equal(log.changesAfter(start, 9999).length, entries.length + 20, "watchers miss no change");
    await log.compact();
    const written = await log.put("again", noise(4 * 2 ** 20), 0);
    await storage.close();
    storage = await openDataFolder(folder);
    t.same(listEntries(storage.log), [written]);
    await storage.close();
  },
);

t.test(
  "the first write after room is made succeeds, although a compaction had failed",
  withMounts,
  async (t) => {
    const disk = await smallDisk(t, "32m");
    const { log, close } = await openDataFolder(disk.folder);
    const entries = [];
    for (let index = 0; index < 100; index++) entries.push(await log.put(`k${index}`, noise(100_000), 0));
    // A compaction that ends meanwhile frees some space again.
    const refusal = await until("a refusal", () => {
      disk.fill();
      return log.put(noise(8), noise(100_000), 0).then(
        () => undefined,
        (error) => error,
      );
    });
    t.match(refusal.message, /No space left on device/);
    await log.remove(entries[0].key, entries[0].revision);
    await log.compact();
    await log.remove(entries[1].key, entries[1].revision);
    disk.free();
    await t.resolves(log.put("accepted", "v", 0));
    await close();
  },
);

t.test("a server starts on a full disk, serves reads and deletes, and recovers", withMounts, async (t) => {
  const disk = await smallDisk(t, "32m");
  let server = await startChandler({ dataDir: disk.folder, flags: ["--examples"] });
  t.teardown(() => server.stop("SIGKILL"));
  const path = `${discoveryPath("leaving")}/discoveries`;
  await server.api.create(path, discovery("held", { finalizers: ["example.com/hold"] }));
  for (const name of ["a", "b"]) await server.api.create(path, discovery(name));
  const answers = await readAnswers(server.api);
  // The other program takes what each start frees, too.
  for (let round = 0; round < 2; round++) {
    await server.process.stop("SIGKILL");
    disk.fill();
    server = await server.restart();
  }
  const { api } = server;
  t.strictSame(await readAnswers(api), answers);
  t.match((await api.request("POST", path, { body: discovery("new") })).body, {
    code: 507,
    message: /could not be written: .*; delete objects, or make room on the volume/,
  });
  await api.delete(path);
  t.same(namesOf(await api.get(path)), ["held"]);
  await api.patch(`${path}/held`, { metadata: { finalizers: null } });
  t.same(namesOf(await api.get(path)), []);
  await api.delete(`${paths.catalogs}/examples`);
  await t.resolves(api.gone(`${paths.catalogs}/examples`));
  t.match(server.process.stderr, "the disk is full; serving only reads and deletions");

  disk.free();
  await api.create(path, discovery("new"));
  server = await server.restart("SIGKILL");
  t.same(namesOf(await server.api.get(path)), ["new"]);
});

t.test(
  "a folder of format 1 has no reserve, and is read until there is room to migrate",
  withMounts,
  async (t) => {
    const disk = await smallDisk(t, "16m");
    cpSync(join(projectRoot, "test/fixtures/format-1/data"), disk.folder, { recursive: true });
    disk.fill();
    const { log, close } = await openDataFolder(disk.folder);
    const [first, ...others] = listEntries(log);
    t.equal(others.length, 4);
    await t.rejects(log.remove(first.key, first.revision), /could not be written: No space left on device/);
    disk.free();
    await log.remove(first.key, first.revision);
    await close();
    const again = await openDataFolder(disk.folder);
    t.same(listEntries(again.log), others);
    await again.close();
  },
);

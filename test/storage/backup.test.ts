import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import t from "tap";
import tar from "tar-stream";
import { checkBackup } from "../../storage/backup/read.ts";
import { restoreIntoEtcd } from "../../storage/backup/restore.ts";
import { writeBackup } from "../../storage/backup/write.ts";
import { ContentStore } from "../../storage/content-store.ts";
import { applyCatalog, catalogFolders, folderSource, packageOf, viewPath } from "../support/catalogs.ts";
import { chandlerBin, manifests, paths, startChandler, startInProcess } from "../support/chandler.ts";
import { needs, projectRoot, scratch, until } from "../support/environment.ts";
import { etcdTools, startEtcd } from "../support/etcd.ts";
import { startLoad } from "../support/load.ts";
import { startPlain } from "../support/plain-server.ts";
import { attempt, run } from "../support/processes.ts";
import { readAnswers } from "../support/stored-answers.ts";

const chandler = (...args) => attempt(process.execPath, [chandlerBin, ...args]);
const backUp = (server, file) => chandler("backup", file, "--kubeconfig", server.kubeconfig);
const sample = join(projectRoot, "test/fixtures/format-1/backup.tar.gz");

/** The server has no controllers or sources, so that every answer comes from what was restored. */
const serveRestored = (t, flags) => startPlain(t, {}, flags);

t.test(
  "a backup taken under writes restores whole",
  needs({ tools: [...etcdTools, "tar", "sha256sum"] }),
  async (t) => {
    const etcd = await startEtcd(t);
    const folders = catalogFolders();
    const source = await startChandler({ flags: ["--examples", "--source-root", folders.root] });
    t.teardown(() => source.stop());
    // The noise is larger than one request to etcd, in the log and in the content.
    const noise = () => randomBytes(2 ** 20).toString("hex");
    folders.write("large/catalog.json", [
      ...packageOf("large", ["1.0.0"]),
      { schema: "example.noise", name: "n", text: noise() },
    ]);
    await applyCatalog(source.api, "large", { source: folderSource("large") });
    const repositorySpec = {
      type: "CommonTransportFormat",
      filePath: "service-catalog/archive",
      free: noise(),
    };
    await source.api.create(
      paths.repositories,
      manifests.repository("large", { interval: "1h", repositorySpec }),
    );
    await source.api.ready(`${paths.repositories}/large`);
    const expected = await readAnswers(source.api);
    const readStream = async ({ api }) => (await api.request("GET", `${paths.catalogs}/large/all`)).bytes;
    const stream = await readStream(source);

    const file = join(scratch(), "my backup.tar.gz");
    const load = startLoad([source.api, source.api, source.api]);
    await load.more(150);
    const before = load.acknowledged.length;
    t.match(await backUp(source, file), {
      code: 0,
      stdout: /^Saved \d+ objects and \d+ content files, as of \S+, to .*my backup/,
    });
    await load.more(10);
    await load.stop();
    t.equal(statSync(file).mode & 0o777, 0o600);
    const { revision } = await checkBackup(file);
    const due = load.acknowledged.filter(({ resourceVersion }) => Number(resourceVersion) <= revision);
    t.ok(
      due.length >= before && due.length < load.acknowledged.length && load.failures.length === 0,
      "it falls amid the writes",
    );
    const identities = (list) =>
      list
        .map(({ name, uid }) => `${name} ${uid}`)
        .filter((text) => /^\d/.test(text))
        .sort();

    const unpacked = scratch();
    await run("tar", ["-xzf", file, "-C", unpacked]);
    t.match(
      await run("sha256sum", ["-c", "SHA256SUMS"], { cwd: unpacked }),
      /backup.json: OK/,
      "ordinary tools read it",
    );

    async function restores(t, from, target, flags, original) {
      const watched = [paths.discoveries, viewPath("bundles", "spec.catalog=examples")];
      const positions = await Promise.all(
        watched.map(async (path) => (await original.api.get(path)).metadata.resourceVersion),
      );
      t.match(await chandler("restore", from, ...target), {
        code: 0,
        stdout: /^Restored \d+ objects and \d+ content files/,
      });
      t.match(await chandler("restore", from, ...target), {
        code: 1,
        stderr: /is not empty: it holds \d+ objects/,
      });
      const restored = await serveRestored(t, flags);
      t.strictSame(await readAnswers(restored.api), expected);
      t.ok((await readStream(restored)).equals(stream));
      const objects = (await restored.api.get(paths.discoveries)).items.map(({ metadata }) => metadata);
      t.same(identities(objects), identities(due), "exactly the writes up to its revision, with their uids");
      t.ok(objects.every(({ resourceVersion }) => Number(resourceVersion) > revision));
      for (const [index, path] of watched.entries()) {
        const watch = await restored.api.watch(
          `${path}${index ? "&" : "?"}resourceVersion=${positions[index]}`,
        );
        await watch.ended;
        t.match(watch.events, [{ object: { code: 410 } }], "watchers must list again");
      }
      return restored;
    }

    const [dataDir, again] = [join(scratch(), "new"), join(scratch(), "again")];
    const onEtcd = await restores(
      t,
      file,
      ["--etcd-servers", etcd.servers.join()],
      { etcdServers: etcd.servers },
      source,
    );
    await restores(t, file, ["--data-dir", dataDir], { dataDir }, source);
    await t.test("and so does one from etcd", async (t) => {
      t.match(await backUp(onEtcd, file), { code: 0 });
      await restores(t, file, ["--data-dir", again], { dataDir: again }, onEtcd);
    });
  },
);

t.test("a damaged file is refused, and nothing is written", async (t) => {
  const whole = readFileSync(sample);
  const plain = gunzipSync(whole);
  const flipped = (bytes, at) => bytes.map((byte, index) => (index === at ? byte ^ 1 : byte));
  const edited = (from, to) => gzipSync(Buffer.from(plain.toString("latin1").replace(from, to), "latin1"));
  const file = join(scratch(), "backup");
  const refuses = (bytes, message, what) => {
    writeFileSync(file, bytes);
    return t.rejects(checkBackup(file), message, what);
  };
  for (let at = 20; at < whole.length; at += Math.floor(whole.length / 20)) {
    await refuses(whole.subarray(0, at), /is damaged/, `cut at ${at}`);
    await refuses(flipped(whole, at), /is damaged|is not a Chandler backup/, `flipped at ${at}`);
  }
  await refuses(whole.subarray(0, -1), /is damaged/, "the last byte missing");
  await refuses(
    edited("creationTimestamp", "creationTimestanp"),
    /do not match SHA256SUMS/,
    "an object edited",
  );
  await refuses(edited("olm.bundle", "olm.bungle"), /has another hash/, "content edited");
  await refuses(
    gzipSync(plain.subarray(0, plain.indexOf("SHA256SUMS"))),
    /ends before SHA256SUMS/,
    "cut between members",
  );
  await refuses(
    edited('"chandlerBackup":1', '"chandlerBackup":2'),
    /holds storage format 2.*run a newer Chandler/,
  );
  await refuses("", /is empty/, "an empty file");
  await refuses(gzipSync("x".repeat(2000)), /is not a Chandler backup/, "another archive");
  await refuses("kind: List\n", /is not a Chandler backup/, "text");

  writeFileSync(file, whole.subarray(0, -1));
  const dataDir = join(scratch(), "data");
  for (const [args, message] of [
    [[file, "--data-dir", dataDir], /is damaged/],
    [[`${file}.absent`, "--data-dir", dataDir], /cannot read .*no such file/],
    [[scratch(), "--data-dir", dataDir], /is not a regular file/],
    [
      [sample, "--data-dir", dataDir, "--max-unpacked-size", "10Ki"],
      /more than 10240 bytes.*--max-unpacked-size/,
    ],
    [[sample], /either --data-dir DIR or --etcd-servers URLS/],
  ])
    t.match(await chandler("restore", ...args), { code: 1, stderr: message });
  t.notOk(existsSync(dataDir));
});

t.test("a file that unpacks to too much is refused before it is unpacked", async (t) => {
  const file = join(scratch(), "backup");
  const plain = gunzipSync(readFileSync(sample));
  const pack = tar.pack();
  pack.entry({ name: `content/${"0".repeat(64)}`, size: 5 * 2 ** 30 }).on("error", () => {});
  const [header] = await once(pack, "data");
  writeFileSync(file, gzipSync(Buffer.concat([plain.subarray(0, plain.indexOf("log/000000")), header])));
  await t.rejects(checkBackup(file), /unpacks to more than 4294967296 bytes/, "by a member's header");
  writeFileSync(file, gzipSync(Buffer.concat([plain, Buffer.alloc(2 ** 22)])));
  await t.rejects(checkBackup(file, { maxBytes: 2 ** 20 }), /unpacks to more than/, "and by its padding");
});

t.test("a file whose checksums are right is refused if no server could have written it", async (t) => {
  const [file, content] = [join(scratch(), "backup"), await ContentStore.open(scratch())];
  const entry = { key: "group/plural//a", value: '{"metadata":{"name":"a"}}' };
  const check = async (change) => {
    const state = { version: "test", revision: 1, entries: [entry], digests: new Set(), ...change };
    await writeBackup(state, content, (bytes) => writeFile(file, bytes));
    return checkBackup(file);
  };
  t.match(await check({}), { revision: 1, entries: 1 });
  for (const revision of ["x", null, -1, 0.5, 2 ** 50, 1e30])
    await t.rejects(check({ revision }), /is damaged: backup.json has no usable revision/);
  for (const value of ["no JSON", "null", "{}", '{"metadata":{"name":"b"}}'])
    await t.rejects(check({ entries: [{ ...entry, value }] }), /no such object as its key group.plural..a/);
  await t.rejects(check({ entries: [entry, entry] }), /other numbers of objects and content files/);
});

t.test("a backup keeps its content from a sweep, until its reader leaves", async (t) => {
  const [bytes, content] = [randomBytes(2 ** 22), await ContentStore.open(scratch())];
  const digest = `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
  await content.stage(async (stage) => {
    await writeFile(join(stage.folder, "file"), bytes);
    await stage.commit(join(stage.folder, "file"), digest);
  });
  const isSwept = () => content.sweep(() => []).then(() => !existsSync(content.pathOf(digest)));
  const state = { version: "test", revision: 1, entries: [], digests: new Set([digest]) };
  await writeBackup(state, content, async (pieces) => {
    t.notOk(await isSwept());
    for await (const piece of pieces) if (piece.length > 2 ** 14) break;
  });
  await t.resolves(until("the content to be swept", isSwept));
});

t.test(
  "a store that a server merely started on counts as empty, once that has stopped",
  needs({ tools: etcdTools }),
  async (t) => {
    const etcd = await startEtcd(t);
    const dataDir = scratch();
    for (const [flags, target, inUse] of [
      [{ dataDir }, ["--data-dir", dataDir], /another process is using it/],
      [
        { etcdServers: etcd.servers },
        ["--etcd-servers", etcd.servers.join()],
        /is in use: stop every replica/,
      ],
    ]) {
      const empty = await serveRestored(t, flags);
      const { metadata } = await empty.api.get(paths.catalogs);
      t.match(await chandler("restore", sample, ...target), { code: 1, stderr: inUse });
      await empty.stop();
      t.match(await chandler("restore", sample, ...target), { code: 0 });
      const { api } = await serveRestored(t, flags);
      const watch = await api.watch(`${paths.catalogs}?resourceVersion=${metadata.resourceVersion}`);
      t.equal((await watch.until(() => true)).object.code, 410);
    }

    await t.test("and so does one whose restore was cut short, which no server starts on", async (t) => {
      const flags = { etcdServers: etcd.servers, etcdPrefix: "/cut" };
      await etcd.ctl("put", "/cut/now/head", '{"format":1,"commit":"x","floor":0,"restoring":true}');
      await etcd.ctl("put", "/cut/log/0000000000000001", '{"time":0,"key":"left/over","commit":"x"}\n{}');
      await t.rejects(startInProcess(flags), /a restore into \/cut\/ in etcd has not ended/);
      const target = { servers: etcd.servers, prefix: "/cut" };
      const { entries } = await restoreIntoEtcd(sample, target, { isData: () => true });
      t.equal((await etcd.keys("/cut/log/")).length, entries + 1);
      t.equal((await (await serveRestored(t, flags)).api.get(paths.catalogs)).items.length, 1);
    });
  },
);

t.test("a backup holds groups that are not served, and goes ahead without lost content", async (t) => {
  const dataDir = scratch();
  await chandler("restore", sample, "--data-dir", dataDir);
  const blobs = join(dataDir, "content/sha256");
  rmSync(join(blobs, readdirSync(blobs)[0]));
  const server = await serveRestored(t, { dataDir, groups: ["objectdeployment"] });
  const folder = scratch();
  const file = join(folder, "backup");
  t.match(await backUp(server, file), {
    code: 0,
    stdout: /4 objects and 1 content file,/,
    stderr: /lacks 1 content file/,
  });

  const saved = readFileSync(file);
  t.match(await backUp(server, folder), { code: 1, stderr: /is not a regular file/ });
  t.match(await backUp(server, join(folder, "absent/backup")), {
    code: 1,
    stderr: /cannot write .*no such file/,
  });
  await server.stop();
  t.match(await backUp(server, file), { code: 1, stderr: /cannot reach/ });
  t.same(
    [readdirSync(folder), readFileSync(file).equals(saved)],
    [["backup"], true],
    "a failure keeps the last backup",
  );
});

// Writes test/fixtures/format-N, for the storage format of this build. Run it once for each new format,
// after `npm run build:tests`. What is there already stays as its version wrote it.
import { cpSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { backupFormat } from "../dist/storage/backup/archive.js";
import { folderFormat } from "../dist/storage/folder/layout.js";
import { discoveryPath } from "../dist/test/support/api.js";
import { chandlerBin, paths, startChandler, startInProcess } from "../dist/test/support/chandler.js";
import { startEtcd } from "../dist/test/support/etcd.js";
import { specOf, startExtensionWorld } from "../dist/test/support/extensions.js";
import { discovery } from "../dist/test/support/plain-server.js";
import { run } from "../dist/test/support/processes.js";
import { releaseClient } from "../dist/test/support/releases.js";
import { readAnswers } from "../dist/test/support/stored-answers.js";

const fixture = join(import.meta.dirname, `../test/fixtures/format-${folderFormat}`);
const backup = join(fixture, "backup.tar.gz");
const chandler = (...args) => run(process.execPath, [chandlerBin, ...args]);
const stops = [];
const owner = { teardown: (stop) => stops.push(stop) };

/** Writes a data folder with the examples, a backup of it, and the answers that the server gave. */
async function writeFolder(target) {
  const server = await startChandler({ flags: ["--examples"] });
  // The history should hold a removal too.
  await server.api.delete(`${paths.discoveries}/images`);
  writeFileSync(join(fixture, "answers.json"), `${JSON.stringify(await readAnswers(server.api))}\n`);
  await chandler("backup", backup, "--kubeconfig", server.kubeconfig);
  await server.stop();
  // The fixture leaves out keys, indexes and LevelDB's diagnostics.
  const filter = (path) => !/(pki|reserve|kubeconfig|staging|\.index|LOG|LOCK)$/.test(path);
  cpSync(server.dataDir, target, { recursive: true, filter });
}

/** Writes the same objects as [key, value in base64] pairs of etcd, with a removal and a value in parts. */
async function writeEtcd(target) {
  const { servers, ctl } = await startEtcd(owner);
  await chandler("restore", backup, "--etcd-servers", servers.join());
  const { api, stop } = await startInProcess({ etcdServers: servers }, { reconcile: false });
  const path = `${discoveryPath("other")}/discoveries`;
  await api.create(path, discovery("large", { annotations: { text: "x".repeat(262_000) } }));
  await api.create(path, discovery("removed"));
  await api.delete(`${path}/removed`);
  await stop();
  const { kvs } = JSON.parse(await ctl("get", "--prefix", "/chandler/", "--write-out=json"));
  const pairs = kvs.map(({ key, value = "" }) => [atob(key).slice("/chandler/".length), value]);
  writeFileSync(target, gzipSync(JSON.stringify(pairs)));
}

/** Writes a backup from a cluster, with an installed extension whose catalog is gone, and a published release. */
async function writeCluster(target) {
  const world = await startExtensionWorld(owner, {
    flags: ["--groups", "catalog,discovery,objectdeployment,extension,release"],
  });
  await world.offer("stored", { "1.0.0": {} });
  await world.install("stored", specOf("stored"), "1.0.0");
  await world.api.delete(`${paths.catalogs}/stored`);
  const releases = releaseClient(world.api);
  await releases.addTarget(world.proxy.host);
  await releases.release("stored");
  await releases.ready("ReleaseBinding", "stored");
  await chandler("backup", target, "--kubeconfig", world.cluster.kubeconfig);
}

mkdirSync(fixture, { recursive: true });
const writers = { data: writeFolder, "etcd.json.gz": writeEtcd };
if (backupFormat === folderFormat) writers["cluster-backup.tar.gz"] = writeCluster;
for (const [name, write] of Object.entries(writers))
  if (!existsSync(join(fixture, name))) await write(join(fixture, name));
for (const stop of stops) await stop();

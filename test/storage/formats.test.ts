// What an earlier version stored still reads. scripts/make-storage-fixture.js made the fixtures.
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import t from "tap";
import { Etcd } from "../../storage/etcd/client.ts";
import { storageFormat } from "../../storage/storage.ts";
import { discoveryPath } from "../support/api.ts";
import { chandlerBin, paths } from "../support/chandler.ts";
import { needs, projectRoot, scratch } from "../support/environment.ts";
import { etcdTools, startEtcd } from "../support/etcd.ts";
import { startPlain } from "../support/plain-server.ts";
import { attempt, run } from "../support/processes.ts";
import { readAnswers } from "../support/stored-answers.ts";

const fixtureOf = (format) => join(projectRoot, `test/fixtures/format-${format}`);
const serve = (dataDir) =>
  attempt(process.execPath, [chandlerBin, "serve", "--port", "0", "--data-dir", dataDir]);

function copyFixture(format) {
  const dataDir = scratch();
  cpSync(join(fixtureOf(format), "data"), dataDir, { recursive: true });
  return dataDir;
}

for (let format = 1; format <= storageFormat; format++) {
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
  const dataDir = copyFixture(storageFormat);
  writeFileSync(join(dataDir, "format"), `${storageFormat + 1}\n`);
  const contents = () => readdirSync(dataDir, { recursive: true }).sort();
  const before = contents();
  t.match(await serve(dataDir), { code: 1, stderr: /records storage format \d+, .*: run a newer Chandler/ });
  t.same(contents(), before);
});

// These tests follow an operator from a refused start to a restored server.
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { chandlerBin, paths, startChandler } from "../support/chandler.ts";
import { scratch } from "../support/environment.ts";
import { discovery, namesOf, startPlain } from "../support/plain-server.ts";
import { attempt } from "../support/processes.ts";
import { copyFolder, flipBit, hashFiles, listLogFiles } from "../support/storage.ts";
import { readAnswers } from "../support/stored-answers.ts";

const chandler = (...args) => attempt(process.execPath, [chandlerBin, ...args]);

const server = await startChandler({ flags: ["--examples"] });
const answers = await readAnswers(server.api);
await server.stop();
const plain = await startPlain(t, {}, { dataDir: server.dataDir });
for (const name of ["before", "hit", "after", "deleted"])
  await plain.api.create(paths.discoveries, discovery(name, { annotations: { text: `text of ${name}` } }));
await plain.api.delete(`${paths.discoveries}/deleted`);
const names = namesOf(await plain.api.get(paths.discoveries));

t.test("a whole folder passes, also while its server runs", async (t) => {
  t.match(await chandler("check", "--data-dir", server.dataDir), {
    code: 0,
    stdout: /^The log is whole, with 8 intact objects.\nThe content is whole, with 2 intact files.\n$/,
  });
});

t.test("a damaged folder is refused, checked and salvaged without a change, and restores", async (t) => {
  const [folder, file, dataDir] = [copyFolder(server.dataDir), join(scratch(), "salvage"), scratch()];
  const [journal] = listLogFiles(folder, ".log");
  flipBit(journal, readFileSync(journal).indexOf("text of hit"));
  const before = hashFiles(folder);

  const { code, stderr } = await chandler("serve", "--port", "0", "--data-dir", folder);
  t.equal(code, 1);
  t.match(
    stderr.trimEnd().split("\n").at(-1),
    /is damaged: log\/\d+.log is unreadable from .*chandler check/,
  );
  const { stdout, ...salvage } = await chandler("check", "--data-dir", folder, "--salvage", file);
  t.same(salvage, { code: 1, stderr: "" });
  t.match(
    stdout,
    /What may be missing:\n {2}discovery.chandler.dev\/discoveries\/default\/hit has no intact version\n {2}any/,
  );
  t.match(stdout, /Salvaged 7 objects and 2 content files/);
  t.match(await chandler("restore", file, "--data-dir", folder), { code: 1, stderr: /is damaged/ });
  t.same(hashFiles(folder), before);

  t.match(await chandler("restore", file, "--data-dir", dataDir), { code: 0 });
  const { api } = await startPlain(t, {}, { dataDir });
  t.strictSame(await readAnswers(api), answers);
  t.same(
    namesOf(await api.get(paths.discoveries)),
    names.filter((name) => name !== "hit"),
  );
});

t.test("a check tells harmless damage from loss, and lists damaged content", async (t) => {
  const folder = copyFolder(server.dataDir);
  const blobs = readdirSync(join(folder, "content/sha256")).filter((name) => !name.endsWith(".index"));
  rmSync(join(folder, "log/CURRENT"));
  rmSync(join(folder, "content/sha256", blobs[0]));
  flipBit(join(folder, "content/sha256", blobs[1]), 9);
  const { code, stdout } = await chandler("check", "--data-dir", folder);
  t.equal(code, 1);
  t.match(stdout, "  log/CURRENT is missing\nNo object is missing or out of date.");
  t.match(stdout, `${blobs[1]} has another hash\n  content/sha256/${blobs[0]} is missing`);

  truncateSync(listLogFiles(folder, ".log")[0], 0);
  t.match(
    (await chandler("check", "--data-dir", folder)).stdout,
    /3 objects that nothing intact names\n {2}the writes after 2/,
  );
});

t.test("a check refuses what it cannot do", async (t) => {
  const [absent, link] = [join(scratch(), "absent"), join(scratch(), "link")];
  symlinkSync(join(server.dataDir, "log"), link);
  for (const [args, stderr] of [
    [[absent], /holds no log/],
    [[server.dataDir, "--salvage", join(link, "file")], /lies in the data folder/],
    [[server.dataDir, "--salvage", join(absent, "file")], /cannot write .*no such file/],
  ])
    t.match(await chandler("check", "--data-dir", ...args), { code: 1, stderr });
  t.notOk(existsSync(absent));
});

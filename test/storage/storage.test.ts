import { createHash } from "node:crypto";
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { ContentStore } from "../../storage/content-store.ts";
import { openDataFolder } from "../../storage/data-folder.ts";
import { LevelLog } from "../../storage/level-log.ts";
import { scratch, until } from "../support/environment.ts";
import { launch } from "../support/processes.ts";
import { logContract } from "./log-contract.ts";

const writerScript = join(import.meta.dirname, "writer.js");
const parseOutcomes = ({ stdout }) =>
  stdout
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

async function lostWrites(folder, acknowledged) {
  const log = await LevelLog.open(folder);
  await log.close();
  return acknowledged.filter(
    ({ key, revision }) => log.get(key)?.revision !== revision || !log.get(key).value.startsWith(key),
  );
}

t.test("the LevelDB log keeps the contract", (t) =>
  logContract(t, (retention) => {
    const folder = scratch();
    return () => LevelLog.open(folder, retention);
  }),
);

t.test("SIGKILL under concurrent writes loses no acknowledged write and reuses no revision", async (t) => {
  const folder = scratch();
  const acknowledged = [];
  for (let round = 0; round < 20; round++) {
    const writer = launch(process.execPath, [writerScript, folder, `round${round}`, "300"]);
    await until("some writes", () => parseOutcomes(writer).length > 10 * round);
    t.equal(await writer.stop("SIGKILL"), "SIGKILL");
    acknowledged.push(...parseOutcomes(writer));
  }
  t.same(await lostWrites(folder, acknowledged), []);
  t.same(
    acknowledged.filter(({ revision }, index) => !(revision > (acknowledged[index - 1]?.revision ?? 0))),
    [],
  );
});

t.test("a failed disk write is an error, and later writes are safe again", async (t) => {
  const folder = scratch();
  // The kernel refuses to let a file grow past the limit, as a full disk would.
  const writer = launch("sh", [
    "-c",
    'ulimit -f 1024 && exec "$@"',
    "sh",
    process.execPath,
    writerScript,
    folder,
    "full",
    "4000",
  ]);
  await until("writes after a failure", () => {
    const outcomes = parseOutcomes(writer);
    const failure = outcomes.findIndex(({ error }) => error);
    return failure >= 0 && outcomes.slice(failure).filter(({ revision }) => revision).length > 50;
  });
  await writer.stop("SIGKILL");
  const outcomes = parseOutcomes(writer);
  t.match(outcomes.find(({ error }) => error).error, /^the log could not be written: .*too large/i);
  t.same(
    await lostWrites(
      folder,
      outcomes.filter(({ revision }) => revision),
    ),
    [],
  );
});

t.test("a lost or rolled-back folder never reuses a revision", async (t) => {
  const [folder, backup] = [scratch(), scratch()];
  const burst = async () => {
    const log = await LevelLog.open(folder);
    const entries = await Promise.all(
      Array.from({ length: 5000 }, (_, index) => log.put(`${log.revision}/${index}`, "v", 0)),
    );
    await log.close();
    return entries.map(({ revision }) => revision);
  };
  const beforeBackup = await burst();
  cpSync(folder, backup, { recursive: true });
  const afterBackup = await burst();

  const restored = await LevelLog.open(backup);
  await restored.close();
  t.ok(restored.revision > afterBackup.at(-1));
  t.same([restored.holds(beforeBackup.at(-1)), restored.holds(afterBackup[0])], [true, false]);

  const last = (await burst()).at(-1);
  rmSync(folder, { recursive: true });
  t.ok((await burst())[0] > last);
});

t.test("a data folder", async (t) => {
  const folder = scratch();
  const { log } = await openDataFolder(folder);
  await t.rejects(openDataFolder(folder), /another process is using it/);
  await log.close();

  const contents = () => readdirSync(folder, { recursive: true }).sort();
  writeFileSync(join(folder, "format"), "3\n");
  const before = contents();
  await t.rejects(
    openDataFolder(folder),
    /records storage format 3, and this version reads format 2: run a newer Chandler/,
  );
  t.same(contents(), before, "of a newer format is left untouched");
});

t.test("the content store", async (t) => {
  const folder = scratch();
  const store = await ContentStore.open(folder);
  const digestOf = (text) => `sha256:${createHash("sha256").update(text).digest("hex")}`;
  const add = (text, whileStaged) =>
    store.stage(async (stage) => {
      writeFileSync(join(stage.folder, "file"), text);
      await stage.commit(join(stage.folder, "file"), digestOf(text));
      await whileStaged?.();
    });
  const read = (text) => store.use(digestOf(text), async (path) => readFileSync(path, "utf8"));
  const sweep = (...texts) => store.sweep(() => texts.map(digestOf));

  await add("staged", sweep);
  t.equal(await read("staged"), "staged", "keeps what is about to be published");
  await store.use(digestOf("staged"), () => sweep());
  t.equal(await read("staged"), "staged", "keeps what is being read");

  await add("needed");
  for (const text of ["needed", "staged"]) writeFileSync(store.indexPathOf(digestOf(text)), "index");
  await sweep("needed");
  await t.rejects(read("staged"), /is missing or corrupt/);
  t.equal(
    readdirSync(folder, { recursive: true }).length,
    4,
    "is left with two folders, one content and its index",
  );
  t.equal(readFileSync(store.indexPathOf(digestOf("needed")), "utf8"), "index");

  const lost = [];
  store.onLoss((digest) => lost.push(digest));
  t.equal(await read("needed"), "needed");
  writeFileSync(store.pathOf(digestOf("needed")), "altered");
  await t.rejects(read("needed"), /is missing or corrupt/);
  await t.rejects(
    store.use("sha256:../../etc", async () => {}),
    /is missing or corrupt/,
  );
  t.same(lost, [digestOf("needed"), "sha256:../../etc"]);
});

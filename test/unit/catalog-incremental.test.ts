// A load that reuses an earlier one, or that runs on several threads, gives what a plain full load gives.
import {
  copyFileSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import t from "tap";
import { findProblems } from "../../artifacts/formats/fbc/indexer.ts";
import { compileCatalog } from "../../artifacts/sources/fbc/compile.ts";
import { listCatalogFiles } from "../../artifacts/sources/fbc/files.ts";
import { indexStream } from "../../artifacts/sources/fbc/reindex.ts";
import { mebibyte, setMemoryLimit } from "../../lib/memory/limit.ts";
import { countLoadThreads } from "../../registry/catalog/load-memory.ts";
import { catalogFolders, documentsIn, packageOf, streamOf } from "../support/catalogs.ts";
import { scratch, until } from "../support/environment.ts";
import { compile, decodeIndex, indexVersion, sampleVersions } from "../support/fbc.ts";

function folderOf(files) {
  const { root, write } = catalogFolders();
  for (const [path, content] of Object.entries(files)) write(path, content);
  return root;
}

const outcomeOf = ({ all, digest, index, summary, problems }) => ({ all, digest, index, summary, problems });
const filesOf = ({ streamFile, indexFile }) => ({ streamFile, indexFile });
const threePackages = () =>
  Object.fromEntries(["a", "b", "c"].map((name) => [name, packageOf(name, ["1.0.0"])]));
// The files of this folder grow old enough to be known by their stamps while the other tests run.
const settling = folderOf(threePackages());

t.test("after any edits, additions, removals and renames, a reload equals a full load", async (t) => {
  const wrong = [];
  const problems = new Set();
  for (const seed of [1, 2, 3, 4]) {
    let [previous, known] = [undefined, []];
    for (const [step, files] of sampleVersions(seed, 30).entries()) {
      const folder = folderOf(files);
      const [full, reload] = await Promise.all([compile(folder), compile(folder, { previous })]);
      const checks = {
        "the same outcome": [outcomeOf(reload), outcomeOf(full)],
        "the index of the stream": [
          reload.index,
          decodeIndex(Buffer.concat(indexStream(reload.streamFile, indexVersion))),
        ],
        "the problems of the stream": [reload.problems, findProblems(documentsIn(reload.all))],
        "only new files are compiled": [
          reload.files.compiled,
          Object.values(files).filter((text) => !known.includes(text)).length,
        ],
      };
      for (const [check, [actual, expected]] of Object.entries(checks))
        if (!isDeepStrictEqual(actual, expected)) wrong.push({ seed, step, check });
      for (const problem of reload.problems) problems.add(problem);
      [previous, known] = [filesOf(reload), Object.values(files)];
    }
  }
  t.strictSame(wrong, []);
  for (const pattern of [
    /is repeated/,
    /has no bundle/,
    /no olm.package document declares/,
    /has no package/,
  ])
    t.match([...problems].join(), pattern, "the changes broke rules across files");
});

t.test("a lost or corrupt cache costs a full load, and nothing else", async (t) => {
  const [before, after] = [
    folderOf(threePackages()),
    folderOf({ ...threePackages(), d: packageOf("d", ["1.0.0"]) }),
  ];
  const expected = outcomeOf(await compile(after));
  const replaceIn = (file, from, to) =>
    writeFileSync(file, readFileSync(file, "latin1").replace(from, to), "latin1");
  const damages = {
    "no stream": ({ streamFile }) => rmSync(streamFile),
    "no index": ({ indexFile }) => rmSync(indexFile),
    "a cut stream": ({ streamFile }) => truncateSync(streamFile, 700),
    "a cut index": ({ indexFile }) => truncateSync(indexFile, 700),
    "an empty index": ({ indexFile }) => truncateSync(indexFile, 0),
    "a changed stream": ({ streamFile }) => replaceIn(streamFile, "c.v1.0.0", "c.v6.6.6"),
    "a changed package": ({ indexFile }) => replaceIn(indexFile, "c.v1.0.0", "c.v6.6.6"),
    "a changed build record": ({ indexFile }) => replaceIn(indexFile, '"bundles":1', '"bundles":7'),
    "an index that was built from the stream": ({ streamFile, indexFile }) =>
      writeFileSync(indexFile, Buffer.concat(indexStream(streamFile, indexVersion))),
    "an index of another version": async ({ indexFile }) =>
      copyFileSync(
        (await compileCatalog(before, { folder: scratch(), indexVersion: "other" })).indexFile,
        indexFile,
      ),
  };
  for (const [name, damage] of Object.entries(damages)) {
    const previous = filesOf(await compile(before));
    await damage(previous);
    const reload = await compile(after, { previous });
    t.strictSame([outcomeOf(reload), reload.files], [expected, { compiled: 4, reused: 0 }], name);
  }
});

t.test("several threads give the same outcome, and the first file's error", async (t) => {
  const files = Object.fromEntries(
    sampleVersions(5, 12).flatMap((version, step) =>
      Object.entries(version).map(([path, text]) => [`${step}/${path}`, text]),
    ),
  );
  const countThreads = () => 3;
  const folder = folderOf(files);
  t.strictSame(outcomeOf(await compile(folder, { countThreads })), outcomeOf(await compile(folder)));
  await t.rejects(compile(folderOf({ ...files, "0/0.json": "{", "9/z.json": "[" }), { countThreads }), {
    reason: "InvalidContent",
    message: "0/0.json: line 1",
  });
});

t.test("threads are used only for much work that fits the memory limit", async (t) => {
  t.teardown(() => setMemoryLimit());
  const many = Array(100).fill(mebibyte);
  setMemoryLimit(1024 * mebibyte);
  t.equal(countLoadThreads(many), Math.min(2, availableParallelism()));
  t.same([[], [1000, 1000], [100 * mebibyte, ...many]].map(countLoadThreads), [1, 1, 1]);
  setMemoryLimit(512 * mebibyte);
  t.equal(countLoadThreads(many), 1);
});

t.test("a change that keeps a file's size and modification time is seen", async (t) => {
  await until("the files to settle", () => listCatalogFiles(settling).every(({ stamp }) => stamp));
  const previous = filesOf(await compile(settling));
  const file = join(settling, "b");
  const { atime, mtime } = statSync(file);
  writeFileSync(file, streamOf(packageOf("b", ["7.0.0"])));
  utimesSync(file, atime, mtime);
  t.equal(listCatalogFiles(settling)[1].stamp, undefined, "a file that has just changed has no stamp");
  const reload = await compile(settling, { previous });
  t.strictSame(
    [outcomeOf(reload), reload.files],
    [outcomeOf(await compile(settling)), { compiled: 1, reused: 2 }],
  );
});

import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import t from "tap";
import { projectRoot, scratch } from "../support/environment.ts";
import { attempt } from "../support/processes.ts";

const layers = [
  ["cli"],
  ["server"],
  ["apiserver", "controllers"],
  ["registry"],
  ["storage", "cluster", "artifacts"],
  ["lib"],
];

/** Lints a tree in which each file imports one other, and returns the files that break the rule. */
async function findBreaches(rule, imports) {
  const root = scratch();
  cpSync(join(projectRoot, ".oxlintrc.json"), join(root, ".oxlintrc.json"));
  for (const [from, to] of imports) {
    mkdirSync(join(root, dirname(from)), { recursive: true });
    const path = relative(dirname(from), to).replace(/^(?!\.)/, "./");
    writeFileSync(join(root, from), `import type { A as B } from "${path}";\nexport type A = B[];\n`);
  }
  const { stdout } = await attempt(join(projectRoot, "node_modules/.bin/oxlint"), ["--format=json"], {
    cwd: root,
  });
  const breaches = JSON.parse(stdout).diagnostics.filter(({ code }) => code.includes(rule));
  return breaches.map(({ filename }) => filename).sort();
}

t.test("every source folder is in a layer", async (t) => {
  const { include } = JSON.parse(readFileSync(join(projectRoot, "tsconfig.json"), "utf8"));
  t.strictSame(include.toSorted(), [...layers.flat(), "bench", "scripts"].sort());
});

t.test("the linter allows imports from lower layers only", async (t) => {
  const depth = (folder) => layers.findIndex((layer) => layer.includes(folder));
  const pairs = layers
    .flat()
    .flatMap((from) => layers.flat().flatMap((to) => (from === to ? [] : [[from, to]])));
  const toImport = ([from, to]) => [`${from}/deep/${to}.ts`, `${to}/generic/a.ts`];
  const upward = pairs.filter(([from, to]) => depth(to) <= depth(from));
  t.strictSame(
    await findBreaches("no-restricted-imports", pairs.map(toImport)),
    upward.map((pair) => toImport(pair)[0]).sort(),
  );
});

t.test("a format imports no source, and the API server imports no group", async (t) => {
  const breaches = await findBreaches("no-restricted-imports", [
    ["artifacts/formats/ocm/source.ts", "artifacts/sources/oci/client.ts"],
    ["artifacts/formats/ocm/upward.ts", "registry/generic/kind.ts"],
    ["artifacts/sources/oci/format.ts", "artifacts/formats/oci/digest.ts"],
    ["apiserver/group.ts", "registry/a-new-group/group.ts"],
  ]);
  t.strictSame(breaches, [
    "apiserver/group.ts",
    "artifacts/formats/ocm/source.ts",
    "artifacts/formats/ocm/upward.ts",
  ]);
});

t.test("the linter refuses a cycle, even one of types", async (t) => {
  const cycle = [
    ["lib/a.ts", "lib/b.ts"],
    ["lib/b.ts", "lib/a.ts"],
  ];
  t.strictSame(await findBreaches("no-cycle", cycle), ["lib/a.ts", "lib/b.ts"]);
});

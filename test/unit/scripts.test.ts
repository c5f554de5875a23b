// The scripts that build the project and run its tests.
import { lstatSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import t from "tap";
import { projectRoot, scratch } from "../support/environment.ts";
import { attempt } from "../support/processes.ts";

function writeProject(files) {
  const root = scratch();
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  return root;
}

await t.test("the build removes output whose source is gone", async (t) => {
  const { removeStaleOutput } = await import(
    pathToFileURL(join(projectRoot, "scripts/stale-output.js")).href
  );
  const current = ["a/kept.ts", "dist/a/kept.js", "dist/.tsbuildinfo"];
  const clean = (paths) => {
    const root = writeProject(Object.fromEntries(paths.map((path) => [path, ""])));
    removeStaleOutput(join(root, "dist"), root, ["bundle"]);
    return readdirSync(join(root, "dist"), { recursive: true }).sort();
  };
  t.strictSame(clean(current), [".tsbuildinfo", "a", "a/kept.js"], "an unchanged build stays incremental");
  t.strictSame(clean([...current, "dist/a/moved.js", "dist/b/c/gone.js"]), ["a", "a/kept.js"]);
  t.strictSame(
    clean([...current, "dist/bundle/chunk.js", "dist/a/bundle/gone.js"]),
    ["a", "a/kept.js", "bundle", "bundle/chunk.js"],
    "the bundler's folder is left to it",
  );
});

await t.test("the build undoes npm's global link to a temporary clone, and no other", async (t) => {
  const { removeLinkToClone } = await import(pathToFileURL(join(projectRoot, "scripts/global-link.js")).href);
  const isLinkAfterBuildIn = (clone) => {
    const prefix = writeProject({ [`${clone}/package.json`]: "", "lib/node_modules/other": "" });
    const installed = join(prefix, "lib/node_modules/chandler");
    symlinkSync(join(prefix, clone), installed);
    removeLinkToClone(join(prefix, clone), "chandler", { npm_config_global_prefix: prefix });
    return lstatSync(installed).isSymbolicLink();
  };
  t.equal(isLinkAfterBuildIn("_cacache/tmp/git-clone1"), false);
  t.equal(isLinkAfterBuildIn("src/chandler"), true);
});

await t.test("a test run ends with its counts and a matching exit code", async (t) => {
  const bodies = {
    passes: 't.test("a", async (t) => { t.pass(); t.pass(); }); t.test("b", { skip: "no data" }, () => {});',
    fails: 't.test("a", async (t) => { t.pass(); t.fail(); t.fail(); });',
    "cannot-load": 'import "./missing.js";',
    dies: 't.pass(); t.end(); process.on("exit", () => process.kill(process.pid, "SIGKILL"));',
  };
  const files = Object.entries(bodies).flatMap(([name, body]) => [
    [`test/${name}.test.ts`, ""],
    [`dist/test/${name}.test.js`, `import t from "tap"; ${body}`],
  ]);
  const cwd = writeProject({ ...Object.fromEntries(files), "package.json": '{ "type": "module" }' });
  symlinkSync(join(projectRoot, "node_modules"), join(cwd, "node_modules"));
  const runTests = async (...paths) => {
    const script = join(projectRoot, "scripts/run-tests.js");
    const { code, stdout } = await attempt(process.execPath, [script, ...paths], { cwd, env: {} });
    return [code, stdout.trimEnd().split("\n").at(-1)];
  };
  t.strictSame(await runTests("test/passes.test.ts"), [0, "2 passed, 0 failed, 1 skipped"]);
  t.strictSame(await runTests("test/dies.test.ts"), [1, "1 passed, 1 failed, 0 skipped"]);
  t.strictSame(await runTests("test/typo"), [1, "0 passed, 1 failed, 0 skipped"]);
  t.strictSame(await runTests(), [1, "4 passed, 4 failed, 1 skipped"]);
});

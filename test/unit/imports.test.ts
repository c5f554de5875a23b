import { readFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { harness } from "../../bench/support.ts";
import { projectRoot } from "../support/environment.ts";
import { findBrokenReferences, readSources } from "./source-references.ts";

await t.test("every relative import and worker URL resolves in the source tree", async (t) => {
  const sources = readSources(projectRoot);
  t.hasProps(sources, ["cli/main.ts", "bench/main.ts", "scripts/start.js", "test/unit/imports.test.ts"]);
  t.strictSame(findBrokenReferences(sources), []);
});

// The benchmark imports test/support by computed paths, and declares the names that it expects there.
await t.test("the benchmark finds every name that it takes from the tests' harness", async (t) => {
  const source = readFileSync(join(projectRoot, "bench/support.ts"), "utf8");
  const declared = /^interface Harness \{$(.*?)^\}/ms.exec(source)[1].match(/(?<=^ {2})\w+/gm);
  t.hasProps(harness, declared);
});

await t.test("each form of reference is checked", async (t) => {
  const library = {
    "lib/a.ts": 'export const one = 1; export type Shape = {}; export * from "./b.ts";',
    "lib/b.ts": "export function two() {}",
  };
  const check = (path, text) => findBrokenReferences({ ...library, [path]: text });
  // Each row holds a file, a reference that works, and an edit that breaks the reference.
  const rows = [
    ["test/x.ts", 'import "../lib/a.ts";', "lib", "old"],
    ["test/x.ts", 'import { one, two as other } from "../lib/a.ts";', "two", "three"],
    ["test/x.ts", 'import { type Shape } from "../lib/a.ts";', "type ", ""],
    ["test/x.ts", 'import * as a from "../lib/a.ts";', "* as ", ""],
    ["test/x.ts", 'export { one } from "../lib/a.ts";', "one", "three"],
    ["test/x.ts", 'import("../lib/a.ts").then(() => {});', "lib", "old"],
    ["test/x.ts", 'const { one } = await import("../lib/a.ts");', "one", "three"],
    ["test/x.ts", '(await import("../lib/a.ts")).two();', "two", "three"],
    ["lib/x.ts", 'require("./a.js");', "a.js", "c.js"],
    ["lib/x.ts", '(require("./a.js") as Library).two();', "two", "three"],
    ["lib/x.ts", 'new URL("./a.js", import.meta.url);', "a.js", "c.js"],
    ["lib/x.ts", 'new URL("a.js", import.meta.url);', "a.js", "a.ts"],
    ["scripts/x.js", 'import { one } from "../dist/lib/a.js";', "lib", "old"],
    ["scripts/x.js", 'import { one } from "../dist/lib/a.js";', "dist/", ""],
  ];
  for (const [path, text, from, to] of rows) {
    t.strictSame(check(path, text), [], `accepts ${text}`);
    t.equal(check(path, text.replace(from, to)).length, 1, `refuses ${text.replace(from, to)}`);
  }
});

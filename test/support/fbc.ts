// These helpers compile file-based catalogs without a server, and make random changes to them.
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { compileCatalog } from "../../artifacts/sources/fbc/compile.ts";
import { decodeLines, readSeal } from "../../artifacts/sources/fbc/index-file.ts";
import { BlockReader } from "../../lib/files/blocks.ts";
import { packageOf, streamOf } from "./catalogs.ts";
import { scratch } from "./environment.ts";

export const indexVersion = "test";

/** Returns everything that reads can get from an index, with the sections of all packages joined. */
export function decodeIndex(bytes) {
  const file = new BlockReader(bytes);
  const seal = readSeal(file, indexVersion);
  const outlines = decodeLines(file.read(seal.outlines));
  const join = (section) => outlines.flatMap(({ blocks }) => decodeLines(file.read(blocks[section])));
  return {
    outlines,
    streamBytes: seal.streamBytes,
    documents: join("documents").sort((a, b) => a[3] - b[3]),
    ...Object.fromEntries(
      ["packages", "channels", "bundles", "searchText"].map((name) => [name, join(name)]),
    ),
  };
}

export async function compile(source, options) {
  const compiled = await compileCatalog(source, { folder: scratch(), indexVersion, ...options });
  const index = decodeIndex(readFileSync(compiled.indexFile));
  return { ...compiled, index, all: readFileSync(compiled.streamFile, "utf8") };
}

/** Any of these may land in any file, any number of times, which spreads packages and breaks rules across files. */
const documents = [
  ...["p", "q", "r"].flatMap((name) => [
    ...packageOf(name, ["1.0.0", "1.1.0"], { csv: { description: `The first ${name}.` } }),
    ...packageOf(name, ["1.1.0", "2.0.0"], {
      csv: { description: `The second ${name}.` },
      properties: [{ type: "olm.gvk", value: { group: "example.com", version: "v1", kind: name } }],
    }),
    {
      schema: "olm.deprecations",
      package: name,
      entries: [{ reference: { schema: "olm.bundle", name: `${name}.v1.1.0` }, message: "old" }],
    },
    { schema: "example.note", package: name },
  ]),
  { schema: "olm.bundle", name: "orphan" },
  { name: "no schema" },
];

const path = fc.constantFrom("a.json", "b/c.json", "b/d.yaml", "e.yaml", "f.json", "g/h/i.json");
const document = fc.constantFrom(...documents);
const wholePackage = fc.constantFrom("p", "s", "t").map((name) => packageOf(name, ["1.0.0", "3.0.0"]));
const change = fc.oneof(
  fc.record({ action: fc.constant("write"), path, content: fc.array(document, { maxLength: 6 }) }),
  fc.record({ action: fc.constant("write"), path, content: wholePackage }),
  fc.record({ action: fc.constant("append"), path, content: fc.tuple(document) }),
  fc.record({ action: fc.constantFrom("rename", "copy", "remove", "reverse"), path, to: path }),
);

/** Returns successive versions of a catalog. Each maps paths to texts, and differs in a file or two from the last. */
export function sampleVersions(seed, count) {
  const files = new Map([["z.json", packageOf("z", ["1.0.0"])]]);
  const steps = fc.sample(fc.array(change, { minLength: 1, maxLength: 3 }), { seed, numRuns: count });
  return steps.map((changes) => {
    for (const { action, path, to, content } of changes) {
      const held = files.get(path) ?? [];
      if (action === "rename" || action === "remove") files.delete(path);
      if (action === "rename" || action === "copy") files.set(to, held);
      if (action === "write") files.set(path, content);
      if (action === "append") files.set(path, [...held, ...content]);
      if (action === "reverse") files.set(path, held.toReversed());
    }
    const asYaml = (held) => held.map((one) => `---\n${JSON.stringify(one)}\n`).join("");
    return Object.fromEntries(
      [...files].map(([name, held]) => [name, name.endsWith(".yaml") ? asYaml(held) : streamOf(held)]),
    );
  });
}

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import t from "tap";
import { packageIcon } from "../../artifacts/formats/fbc/icon.ts";
import { findProblems } from "../../artifacts/formats/fbc/indexer.ts";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { fingerprintFolder, listCatalogFiles } from "../../artifacts/sources/fbc/files.ts";
import { indexStream } from "../../artifacts/sources/fbc/reindex.ts";
import { dataFolder, needs, scratch } from "../support/environment.ts";
import { compile, decodeIndex, indexVersion } from "../support/fbc.ts";

/** A value `{link}` makes a symbolic link. */
function folderOf(files) {
  const folder = scratch();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    if (typeof content.link === "string") symlinkSync(content.link, join(folder, path));
    else writeFileSync(join(folder, path), content);
  }
  return folder;
}

const indexCatalog = (file) => decodeIndex(Buffer.concat(indexStream(file, indexVersion)));
const pathsIn = (files) => listCatalogFiles(folderOf(files)).map(({ path }) => path);
const jsonLines = (documents) => documents.map((document) => JSON.stringify(document)).join("\n");
const indexOf = async (documents) => {
  const { index, summary, problems } = await compile(folderOf({ "c.json": jsonLines(documents) }));
  return { ...index, summary, problems };
};
const base64 = (text) => Buffer.from(text).toString("base64");

const pkg = (more) => ({ schema: "olm.package", name: "p", defaultChannel: "stable", ...more });
const channel = (entries, name = "stable") => ({ schema: "olm.channel", package: "p", name, entries });
const identity = (version, more) => ({ type: "olm.package", value: { packageName: "p", version, ...more } });
const bundle = (name, version, properties = [], more = {}) => ({
  schema: "olm.bundle",
  package: "p",
  name,
  image: "example.com/p:1",
  properties: [identity(version), ...properties],
  ...more,
});
const deprecations = (...entries) => ({
  schema: "olm.deprecations",
  package: "p",
  entries: entries.map(([schema, name, message]) => ({ reference: { schema, name }, message })),
});

t.test("real catalogs load, with every document unchanged", needs({ data: true }), async (t) => {
  const indexes = {};
  for (const name of ["community", "community-embedded", "gatekeeper", "securesign"]) {
    const folder = join(dataFolder, "olm/catalogs", name);
    const { digest, index, streamFile, all, summary, problems } = await compile(folder);
    const written = listCatalogFiles(folder).flatMap(({ path, realPath }) => {
      const text = readFileSync(realPath, "utf8");
      return path.endsWith(".json")
        ? JSON.parse(`[${text.replace(/^\}\s*\{/gm, "},{")}]`)
        : parseYamlDocuments(text);
    });
    const bytes = Buffer.from(all);
    const served = index.documents.map(([, , , offset, length]) =>
      JSON.parse(bytes.toString("utf8", offset, offset + length)),
    );
    t.ok(isDeepStrictEqual(served, written), `${name}: the same documents`);
    t.equal(digest, `sha256:${createHash("sha256").update(all).digest("hex")}`);
    t.equal(
      JSON.stringify(indexCatalog(streamFile)),
      JSON.stringify(index),
      `${name}: the same index from the stream`,
    );
    t.strictSame(problems, []);
    indexes[name] = { ...index, summary };
  }
  t.strictSame(indexes.community.summary, { packages: 14, channels: 46, bundles: 400 });
  t.match(indexes["community-embedded"].packages, [{ package: "kube-green", displayName: "kube-green" }]);
  t.ok(
    indexes["community-embedded"].bundles.every(({ installModes }) => installModes.includes("AllNamespaces")),
  );
});

t.test("every way of writing a file gives the same stream", async (t) => {
  const documents = [
    { schema: "x", b: { 9: 'é"}\\', 10: [] } },
    { schema: "y", a: 1 },
  ];
  const expected = '{"b":{"10":[],"9":"é\\"}\\\\"},"schema":"x"}\n{"a":1,"schema":"y"}\n';
  const [first, second] = documents.map((document) => JSON.stringify(document, null, 2));
  const yaml = "schema: x\nb:\n  9: é\"}\\\n  10: []\n---\nschema: 'y'\na: 1\n";
  for (const [form, content] of Object.entries({
    lines: jsonLines(documents),
    "pretty, with nothing between": first + second,
    "joined files with byte order marks": `\ufeff${first}\r\n\ufeff${second}\r\n`,
    "JSON as YAML documents": `${first}\n---\n${second}\n# end`,
    "flow style": `{schema: x, b: {9: 'é"}\\', 10: []}}\n--- {schema: 'y', a: 1}`,
    yaml,
    "empty documents": `# top\n---\n---\n${yaml}...\n---`,
    directive: `%YAML 1.1\n---\n${yaml}`,
    Windows: `\ufeff${yaml.replaceAll("\n", "\r\n")}`,
    "UTF-16": Buffer.from(`\ufeff${first}${second}`, "utf16le"),
  })) {
    t.equal((await compile(folderOf({ catalog: content, empty: "", blank: "\n \n" }))).all, expected, form);
  }
});

t.test("long integers and odd keys survive", async (t) => {
  const line = '{"__proto__":{"constructor":18446744073709551615},"n":-9007199254740993,"schema":"x"}\n';
  const yaml = "schema: x\n'n': -9007199254740993\n__proto__: {constructor: 18446744073709551615}";
  t.equal((await compile(folderOf({ a: line, b: yaml }))).all, line + line);
});

t.test("files are read in a fixed order, with progress", async (t) => {
  const progress = [];
  const folder = folderOf({ b: "Schema: x\nNAME: é", "a/z": "schema: x\npackage: p" });
  const { index } = await compile(folder, { onProgress: (done, total) => progress.push(`${done}/${total}`) });
  t.strictSame(index.documents, [
    ["x", "p", "", 0, 29],
    ["x", "", "é", 29, 27],
  ]);
  t.strictSame(progress, ["1/2", "2/2"]);
});

t.test("a parse error names the file and line", async (t) => {
  const good = '{\n  "schema": "x"\n}\n';
  const aliased = `---\na: &a ${"x".repeat(30_000)}\nb: [${Array(100).fill("*a").join()}]\n`;
  for (const [content, message] of [
    [`${good}{\n  "a": 1\n  "b": 2\n}`, "line 6: invalid JSON: Expected ',' or '}' after property value"],
    [`${good}{\n  "a": ]\n}\n`, "line 5: invalid JSON: Unexpected token ']'"],
    [`${good}{\n  "a": [1`, "line 5: invalid JSON"],
    [`${good}{"a":${"[".repeat(9999)}`, "line 4: nested more than 256 levels deep"],
    [`${good}oops`, "line 4: expected an object with a schema, but found text"],
    [`[${good}]`, "line 1: expected an object with a schema, but found a list"],
    ["a: 1\n---\nb: 1\n c: 2", "line 4: bad indentation"],
    ["{a: 1}\n---\n{a: *b}", "line 3: the alias *b names no anchor"],
    ["a: 1\n---\nname: 4.10", 'line 2: "name" of this document must be a string'],
    ["name: a\nName: b", 'line 1: the keys "name" and "Name" of this document differ only in case'],
    [Buffer.from("a: 1\nb: é\n", "latin1"), "line 2: the text is not UTF-8"],
    [`a: ${"x".repeat(33 * 1024 * 1024)}`, "line 1: the document does not end within 32 MiB"],
    [aliased.repeat(20), "aliases expand to too much data"],
  ]) {
    await t.rejects(compile(folderOf({ "p/c.yaml": content })), {
      reason: "InvalidContent",
      message: `p/c.yaml: ${message}`,
    });
  }
  await t.rejects(
    compile(folderOf({ "README.md": "Our catalog" })),
    /README.md: line 1: .*list it in .indexignore/,
  );
});

t.test(".indexignore works as in opm", async (t) => {
  const empty = (...paths) => Object.fromEntries(paths.map((path) => [path, ""]));
  t.strictSame(
    pathsIn({
      ".indexignore": "\ufeff# all but catalog files\r\n**/*\r\n!*.json\r\n!*.yaml\r\n**/objects/*.json\r\n",
      ...empty("README.md", "a.json", "b.JSON", "p/deep/c.yaml", "p/notes.txt", "p/objects/csv.json"),
    }),
    ["a.json", "p/deep/c.yaml"],
  );
  t.strictSame(
    pathsIn({
      ".indexignore": "*.md\n/top\ndocs/",
      "p/.indexignore": "!keep.md\n/old",
      ...empty(
        "top",
        "old",
        "keep.md",
        "docs/a",
        ".git/HEAD",
        "p/top",
        "p/old",
        "p/keep.md",
        "p/q/old",
        "q/docs",
      ),
    }),
    ["old", "p/keep.md", "p/q/old", "p/top", "q/docs"],
  );
});

t.test("links are followed inside the catalog only, and nothing is read twice", async (t) => {
  const volume = {
    "..2026_01_01/c.yaml": "",
    "..2026_01_01/p/d.yaml": "",
    "..2026_01_01/p/README": "",
    "..2026_01_01/.indexignore": "**/*\n!*.yaml",
    "..data": { link: "..2026_01_01" },
    ".indexignore": { link: "..data/.indexignore" },
    "c.yaml": { link: "..data/c.yaml" },
    p: { link: "..data/p" },
  };
  t.strictSame(pathsIn(volume), ["c.yaml", "p/d.yaml"]);
  t.strictSame(
    pathsIn({
      "a/x": "",
      "a/up": { link: ".." },
      "a/y": { link: "../b" },
      "b/back": { link: "../a" },
      c: { link: "a/x" },
    }),
    ["a/x"],
  );
  const outside = folderOf({ secret: "schema: x" });
  for (const link of [outside, join(outside, "secret"), "missing", "bad"]) {
    t.throws(() => pathsIn({ bad: { link } }), {
      message: "bad: the link leads to nothing inside the catalog",
    });
    t.strictSame(pathsIn({ bad: { link }, ".indexignore": "bad\n!other" }), []);
  }
  t.throws(
    () => pathsIn({ ".indexignore": { link: join(outside, "secret") } }),
    /nothing inside the catalog/,
  );
});

t.test("a pipe is never opened", needs({ tools: ["mkfifo"] }), async (t) => {
  const folder = folderOf({ a: "schema: x", link: { link: "pipe" } });
  execFileSync("mkfifo", [join(folder, "pipe"), join(folder, ".indexignore")]);
  t.equal((await compile(folder)).all, '{"schema":"x"}\n');
});

t.test("oversized folders are refused before they are read", async (t) => {
  const sparse = (...mebibytes) => {
    const folder = folderOf(Object.fromEntries(mebibytes.map((_, name) => [name, ""])));
    for (const [name, size] of mebibytes.entries()) truncateSync(join(folder, String(name)), size * 2 ** 20);
    return folder;
  };
  await t.rejects(compile(sparse(513)), /0: the file is larger than 512 MiB/);
  await t.rejects(compile(sparse(500, 500, 500, 500, 500)), /the catalog is larger than 2048 MiB/);
  t.throws(() => pathsIn({ [`${"d/".repeat(65)}a`]: "" }), /more than 64 folders deep/);
  t.throws(() => pathsIn({ ".indexignore": "a\n".repeat(1001) }), /more than 1000 patterns/);
  t.throws(() => pathsIn({ ".indexignore": "**/a/".repeat(4) }), /has \*\* more than 3 times/);
  t.throws(() => pathsIn({ ".indexignore": "#".repeat(70_000) }), /larger than 64 KiB/);
});

t.test("the fingerprint follows catalog files and .indexignore, and nothing else", async (t) => {
  const folder = folderOf({ a: "schema: x", ".indexignore": "*.md" });
  const changes = (path, content) => {
    const before = fingerprintFolder(folder);
    writeFileSync(join(folder, path), content);
    return fingerprintFolder(folder) !== before;
  };
  t.strictSame(
    [
      changes("b.md", "text"),
      changes("a", "schema: xy"),
      changes("b", ""),
      changes(".indexignore", "*.md\n*.txt"),
    ],
    [false, true, true, true],
  );
});

t.test("entries hold what the views show", async (t) => {
  const api = { group: "example.com", version: "v1", kind: "Widget" };
  const spec = {
    displayName: "P",
    provider: { name: "Example" },
    keywords: ["db", "db", ""],
    description: "## About\nRuns\nwidgets.\n\nAnd Gadgets.",
    installModes: [
      { type: "OwnNamespace", supported: false },
      { type: "AllNamespaces", supported: true },
    ],
  };
  const needed = { packageName: "q", versionRange: ">=1.0.0" };
  const catalog = (csv) => [
    bundle(
      "p.v2",
      "2.0.0+3",
      [
        csv,
        { type: "olm.gvk", value: api },
        { type: "olm.gvk", value: api },
        { type: "olm.gvk.required", value: { ...api, kind: "Gadget" } },
        { type: "olm.package.required", value: needed },
      ],
      {
        relatedImages: [
          { name: "", image: "example.com/a:1" },
          { name: "b", image: "example.com/b:1" },
        ],
      },
    ),
    bundle("p.v1", "1.0.0"),
    channel([{ name: "p.v1" }, { Name: "p.v2", REPLACES: "p.v1", skips: ["p.v0"], skipRange: "<2.0.0" }]),
    channel([{ name: "p.v1" }], "old"),
    pkg(),
    deprecations(
      ["olm.package", undefined, "Use q."],
      ["olm.channel", "old", "Closed."],
      ["olm.bundle", "p.v1", "Unsafe."],
    ),
  ];
  const index = await indexOf(catalog({ type: "olm.csv.metadata", value: spec }));
  t.strictSame(index.problems, []);
  t.strictSame(index.packages, [
    {
      package: "p",
      displayName: "P",
      description: "Runs widgets.",
      provider: "Example",
      keywords: ["db"],
      defaultChannel: "stable",
      latestVersion: "2.0.0+3",
      channels: [
        { name: "old", head: "p.v1", version: "1.0.0" },
        { name: "stable", head: "p.v2", version: "2.0.0+3" },
      ],
      providedAPIs: [api],
      deprecation: { message: "Use q." },
    },
  ]);
  t.strictSame(index.channels, [
    {
      package: "p",
      channel: "old",
      head: "p.v1",
      entries: [{ name: "p.v1", version: "1.0.0" }],
      deprecation: { message: "Closed." },
    },
    {
      package: "p",
      channel: "stable",
      head: "p.v2",
      entries: [
        { name: "p.v1", version: "1.0.0" },
        { name: "p.v2", version: "2.0.0+3", replaces: "p.v1", skips: ["p.v0"], skipRange: "<2.0.0" },
      ],
    },
  ]);
  t.strictSame(index.bundles.toReversed(), [
    {
      package: "p",
      bundle: "p.v1",
      version: "1.0.0",
      image: "example.com/p:1",
      channels: ["old", "stable"],
      deprecation: { message: "Unsafe." },
    },
    {
      package: "p",
      bundle: "p.v2",
      version: "2.0.0+3",
      release: "3",
      image: "example.com/p:1",
      channels: ["stable"],
      installModes: ["AllNamespaces"],
      providedAPIs: [api],
      requiredAPIs: [{ ...api, kind: "Gadget" }],
      requiredPackages: [needed],
      relatedImages: [{ image: "example.com/a:1" }, { name: "b", image: "example.com/b:1" }],
    },
  ]);
  t.strictSame(index.searchText, ["## about\nruns\nwidgets.\n\nand gadgets."]);

  for (const text of [
    JSON.stringify({ kind: "ClusterServiceVersion", spec }),
    `kind: ClusterServiceVersion\nspec: ${JSON.stringify(spec)}`,
  ]) {
    const embedded = await indexOf(catalog({ type: "olm.bundle.object", value: { data: base64(text) } }));
    t.strictSame([embedded.packages, embedded.bundles], [index.packages, index.bundles]);
  }
  const annotated = await indexOf(
    catalog({ type: "olm.csv.metadata", value: { ...spec, annotations: { description: "😀".repeat(200) } } }),
  );
  t.equal(annotated.packages[0].description, `${"😀".repeat(149)}…`);
});

t.test("each rule of opm validate has its problem", async (t) => {
  const [a, b, c] = [bundle("a", "1.0.0"), bundle("b", "2.0.0"), bundle("c", "3.0.0")];
  const valid = [pkg(), channel([{ name: "a" }]), a];
  const withBundle = (more) => [pkg(), channel([{ name: more.name ?? "a" }]), { ...a, ...more }];
  const inChannel = (entries, ...bundles) => [pkg(), channel(entries), ...bundles];
  const renamed = JSON.parse(JSON.stringify(valid).replaceAll('"p"', '"P_"'));
  for (const [documents, ...expected] of [
    [valid],
    [withBundle({ name: "p-v1.0.0-2", properties: [identity("1.0.0", { release: "2" })] })],
    [
      withBundle({
        image: "",
        properties: [identity("1.0.0"), { type: "olm.bundle.object", value: { data: "" } }],
      }),
    ],
    [[{ name: "x" }], 'document "x": has no schema'],
    [[{ schema: "olm.package" }], "olm.package: has no name"],
    [[{ schema: "olm.bundle", name: "x" }], 'olm.bundle "x": has no package'],
    [[{ schema: "custom", package: "q" }], 'package "q": is used, but no olm.package document declares it'],
    [
      [...valid, ...valid],
      'olm.package "p": is repeated',
      'olm.channel "stable" of package "p": is repeated',
      'olm.bundle "a" of package "p": is repeated',
    ],
    [renamed, "the name is not a DNS label"],
    [[pkg()], "has no channel", 'the default channel "stable" does not exist'],
    [
      [pkg({ defaultChannel: 4.1 }), ...valid.slice(1)],
      "defaultChannel must be a string",
      "has no defaultChannel",
    ],
    [inChannel([]), 'package "p", channel "stable": has no entries'],
    [inChannel([{ name: "a" }, { name: "a" }, {}], a), 'lists "a" more than once', "an entry has no name"],
    [inChannel([{ name: "a" }]), 'the entry "a" has no bundle'],
    [
      inChannel([{ name: "a", skips: [""], skipRange: "~1" }], a),
      "empty item in skips",
      'invalid version range "~1"',
    ],
    [
      inChannel([{ name: "a" }, { name: "b", skipRange: "<2.0.0" }], a, b),
      "has 2 heads, which nothing replaces or skips: a, b",
    ],
    [
      inChannel(
        [
          { name: "a", replaces: "b" },
          { name: "b", replaces: "a" },
        ],
        a,
        b,
      ),
      "has no head",
    ],
    [
      inChannel(
        [
          { name: "a", replaces: "b" },
          { name: "b", replaces: "a" },
          { name: "c", replaces: "b" },
        ],
        a,
        b,
        c,
      ),
      'cycle back to "b"',
    ],
    [
      inChannel([{ name: "a" }, { name: "b", replaces: "a" }, { name: "c", skips: ["b"] }], a, b, c),
      "nor skipped: a",
    ],
    [
      [...valid, bundle("b", "1.0.0")],
      'package "p", bundle "b": has the same version as "a"',
      "is in no channel",
    ],
    [withBundle({ properties: [] }), "needs one olm.package property, but has 0"],
    [withBundle({ properties: [identity("1.0.0"), identity("2.0.0")] }), "but has 2"],
    [
      withBundle({ properties: [identity("v1", { packageName: "q" })] }),
      'names the package "q"',
      '"v1" is not a semantic version',
    ],
    [withBundle({ properties: [identity("1.0.0", { release: "2" })] }), 'its name must be "p-v1.0.0-2"'],
    [
      withBundle({ properties: [identity("1.0.0+1", { release: "02" })] }),
      'the release "02" is not',
      "both a release and build metadata",
    ],
    [withBundle({ image: "" }), "has neither an image nor embedded objects"],
    [
      withBundle({ relatedImages: [{ image: "example.com/No Good" }] }),
      '"example.com/No Good" is not a valid image reference',
    ],
    [[...valid, deprecations(), deprecations()], 'olm.deprecations of package "p": is repeated'],
    [
      [...valid, deprecations(["olm.bundle", "a", "x"], ["olm.bundle", "a", ""])],
      "listed more than once",
      "has no message",
    ],
    [
      [
        ...valid,
        deprecations(
          ["olm.package", "p", "x"],
          ["olm.channel", "z", "x"],
          ["olm.bundle", "z", "x"],
          ["other", "", "x"],
        ),
      ],
      "must have no name",
      "names no channel",
      "names no bundle",
      "must have the schema",
    ],
  ]) {
    // A problem that contains the expected words is replaced by them, so that a diff shows only the others.
    const found = findProblems(documents)
      .filter((problem) => !problem.startsWith("the catalog has no packages"))
      .map((problem, i) => (problem.includes(expected[i]) ? expected[i] : problem));
    t.strictSame(found, expected, expected[0] ?? "no problem");
  }
  t.equal(findProblems([...Array(15).fill({}), ...inChannel(Array(15).fill({}))]).length, 20);
});

t.test("in a broken catalog the first duplicate and the highest head win", async (t) => {
  const index = await indexOf([
    pkg(),
    bundle("a", "1.10.0"),
    bundle("a", "0.1.0"),
    bundle("b", "1.9.0"),
    bundle("c", 3),
    channel([{ name: "b" }, { name: "a" }, { name: "c" }]),
    channel(
      [
        { name: "b", replaces: "a" },
        { name: "a", replaces: "b" },
      ],
      "cycle",
    ),
  ]);
  t.strictSame(
    index.bundles.map(({ version }) => version),
    ["1.10.0", "1.9.0", ""],
  );
  t.strictSame(
    index.channels.map(({ head }) => head),
    ["a", "a"],
  );
  t.equal(index.packages[0].latestVersion, "1.10.0");
});

t.test("any wrong value still gives well-typed entries with unique keys", async (t) => {
  const csv = {
    displayName: "P",
    keywords: ["k"],
    provider: { name: "x" },
    installModes: [{ type: "T", supported: true }],
  };
  const properties = ["olm.gvk", "olm.package.required", "olm.bundle.object"].map((type) => ({
    type,
    value: { kind: "K", data: "e30=" },
  }));
  const text = JSON.stringify([
    pkg({ description: "d" }),
    channel([{ name: "a", replaces: "b", skips: ["b"], skipRange: "<1.0.0" }, { name: "b" }]),
    bundle("a", "1.0.0", [{ type: "olm.csv.metadata", value: csv }], {
      relatedImages: [{ name: "n", image: "i" }],
    }),
    bundle("b", "0.1.0", properties),
    deprecations(["olm.bundle", "a", "m"]),
  ]);
  const onlyText = (value) =>
    typeof value === "object" && value !== null
      ? Object.values(value).every(onlyText)
      : typeof value === "string";
  const unique = (entries, key) =>
    new Set(entries.map((entry) => `${entry.package} ${entry[key]}`)).size === entries.length;
  const junk = fc.constantFrom(null, 1, true, "", "a", "__proto__", [], [null], [[1]], {}, { name: 1 });
  const file = join(scratch(), "all");
  const damages = fc.sample(fc.array(fc.tuple(fc.nat(90), junk), { minLength: 1, maxLength: 6 }), {
    seed: 1,
    numRuns: 1000,
  });
  const wrong = damages.filter((damage) => {
    const replacements = new Map(damage);
    let count = 0;
    const documents = JSON.parse(text, (key, value) =>
      replacements.has(++count) && key !== "" ? replacements.get(count) : value,
    );
    writeFileSync(file, `${jsonLines(documents)}\n`);
    const { packages, channels, bundles, searchText } = indexCatalog(file);
    return !(
      onlyText([packages, channels, bundles, searchText]) &&
      unique(packages, "package") &&
      unique(channels, "channel") &&
      unique(bundles, "bundle")
    );
  });
  t.strictSame(wrong, []);
});

t.test("a cut stream is not indexed", async (t) => {
  t.throws(() => indexCatalog(join(folderOf({ all: '{"schema":"x"}\n{"sch' }), "all")), /ends in the middle/);
});

t.test("an icon's media type is safe as a header", async (t) => {
  const icon = (mediatype) => packageIcon(pkg({ icon: { base64data: base64("<svg/>"), mediatype } }));
  t.strictSame(icon("image/svg+xml"), { mediaType: "image/svg+xml", data: Buffer.from("<svg/>") });
  t.equal(icon("text/html").mediaType, "application/octet-stream");
  t.equal(icon("image/png\r\nSet-Cookie: a=b").mediaType, "application/octet-stream");
  t.equal(packageIcon(pkg()), undefined);
  t.equal(packageIcon(pkg({ icon: { base64data: 1 } })), undefined);
});

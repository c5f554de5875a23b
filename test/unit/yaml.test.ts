import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import t from "tap";
import { ParseError, parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { decodeText } from "../../lib/text/decode.ts";
import { dataFolder, needs } from "../support/environment.ts";

function failure(text) {
  try {
    parseYamlDocuments(text);
  } catch (error) {
    if (error instanceof ParseError) return error;
    throw error;
  }
  return undefined;
}

t.test("gives the answers of sigs.k8s.io/yaml", needs({ data: true }), async (t) => {
  const lines = readFileSync(join(dataFolder, "yaml/scalars.jsonl"), "utf8").trim().split("\n");
  const wrong = lines
    .map((line) => JSON.parse(line))
    .filter((row) =>
      row.error ? !failure(row.yaml) : !isDeepStrictEqual(parseYamlDocuments(row.yaml), [row.json]),
    );
  t.ok(lines.length > 40);
  t.strictSame(wrong, []);
});

t.test("reads scalars, tags and merges as Go does", async (t) => {
  for (const [text, expected] of [
    ["[12e4567, -0x1f, 0755, 1_0.5, 1., +, .]", ["12e4567", -31, 493, 10.5, 1, "+", "."]],
    ["[!!int '7', !!float 1, !custom 7, !!null ~, '.inf']", [7, 1, "7", null, ".inf"]],
    ["{a: 1, <<: [{a: 2, b: 2}, {b: 3, c: 3}], c: 4}", { a: 2, b: 2, c: 4 }],
    ["'<<': 1", { "<<": 1 }],
    ["a:\n  b: [\n1,\n\t2\n]\n  c: 'x\ny'\n", { a: { b: [1, 2], c: "x y" } }],
  ]) {
    t.strictSame(parseYamlDocuments(text), [expected], text);
  }
  t.strictSame(parseYamlDocuments("9007199254740993", { exactIntegers: true }), [9007199254740993n]);
  t.strictSame(parseYamlDocuments("9007199254740993"), [9007199254740992]);
});

t.test("drops empty documents", async (t) => {
  t.strictSame(parseYamlDocuments("# note\n---\n---\na: 1\n...\n---\n# only this\n---\nb: 2\n---"), [
    { a: 1 },
    { b: 2 },
  ]);
  t.strictSame(parseYamlDocuments(""), []);
});

t.test("reads any JSON as JSON.parse does", async (t) => {
  const samples = fc.sample(fc.jsonValue({ stringUnit: "grapheme" }), { seed: 1, numRuns: 300 });
  const wrong = samples
    .map((value) => JSON.stringify([value], null, "\t"))
    .filter((text) => !isDeepStrictEqual(parseYamlDocuments(text), [JSON.parse(text)]));
  t.strictSame(wrong, []);
});

t.test("an alias is a copy, and merging __proto__ changes no prototype", async (t) => {
  const [{ a, b, c }] = parseYamlDocuments("a: &a {__proto__: {x: 1}}\nb: *a\nc: {<<: *a}");
  t.not(a, b);
  t.equal(JSON.stringify([b, c]), '[{"__proto__":{"x":1}},{"__proto__":{"x":1}}]');
  t.equal(c.x, undefined);
});

t.test("reports repeated keys, but not those that override a merge", async (t) => {
  const paths = [];
  const text = "a: 1\nspec:\n  ports:\n  - {name: x, name: z}\n  <<: {b: 1}\n  b: 2\na: 2";
  parseYamlDocuments(text, { onDuplicateKey: (path) => paths.push(path) });
  t.strictSame(paths, ["spec.ports[0].name", "a"]);
});

t.test("an error names its line and cause", async (t) => {
  const chain = (length, body) =>
    Array.from({ length }, (_, i) => `a${i}: &a${i} ${i === 0 ? "x" : body(`*a${i - 1}`)}`).join("\n");
  for (const [text, line, reason] of [
    ["a: 1\nb: .inf", 2, /no number \.inf/],
    ["a: 1\r\n---\r\nb: .NaN", 3, /no number \.NaN/],
    ["a: 1\n b: 2", 2, /indentation/],
    ["a:\u00a01\nb: 2", 2, /a colon and a plain space/],
    ["a: 1\nb: *c", 2, /names no anchor/],
    ["a: &a 1\n---\nb: *a", 3, /names no anchor/],
    ["a: &a\n  b: *a", 2, /contains itself/],
    ["a: 1\n~: 2", 2, /a key must be/],
    ["<<: 1", 1, /takes a mapping/],
    ["a: !!int x", 1, /not a valid !!int/],
    ["a: 'x\nb: 1\n", 3, /unexpected end|indentation/],
    [chain(12, (alias) => `[${Array(10).fill(alias).join(",")}]`), 7, /expand to too much/],
    [chain(300, (alias) => `[${alias}]`), 257, /more than 256 levels/],
    ["[".repeat(100_000), 1, /more than 256 levels/],
  ]) {
    t.match(failure(text), { line, reason }, JSON.stringify(text.slice(0, 30)));
  }
  t.equal(failure("[".repeat(256) + "]".repeat(256)), undefined);
});

t.test("decodes what Windows editors save", async (t) => {
  const marked = "\ufeffa: é😀";
  const littleEndian = Buffer.from(marked, "utf16le");
  for (const bytes of [Buffer.from(marked), littleEndian, Buffer.from(littleEndian).swap16()]) {
    t.equal(decodeText(bytes), "a: é😀");
  }
});

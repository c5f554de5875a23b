// Joins the program and its packages into a few files in dist/bundle/, and points the command at them.
// Node spends most of a start on finding and reading modules, and would otherwise load about a thousand.
// Tests and scripts import the files that tsc wrote, which stay as they are.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { build } from "esbuild";

const root = join(import.meta.dirname, "..");
const dist = resolve(root, process.argv[2] ?? "dist");
const outdir = join(dist, "bundle");
const main = join(root, "cli/main.ts");

const external = [
  // Level has a native part.
  "level",
  // These are large, and few runs need them.
  "@kubernetes/client-node",
  "@viz-js/viz",
  "protobufjs",
  // Fastify loads these only for features that Chandler does not use.
  "@fastify/ajv-compiler",
  "@fastify/fast-json-stringify-compiler",
  "light-my-request",
];

/** Imports end in .ts, so a relative path that ends in .js names a worker, or a module that is required late. */
const pathLiteral = /"(\.\.?\/[\w./-]+)\.js"/g;

const nameInBundle = (path) => relative(root, path).replace(/\.ts$/, "").replaceAll(sep, ".");

const sources = JSON.parse(readFileSync(join(root, "tsconfig.json"), "utf8"))
  .include.filter((folder) => folder !== "scripts" && folder !== "bench")
  .flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true }).map((name) => join(root, folder, name)),
  )
  .filter((path) => path.endsWith(".ts"));

// A module that is loaded by its path becomes an entry point, so that it shares the chunks of the others.
const entries = new Set([main]);
const texts = new Map();
for (const path of sources) {
  const text = readFileSync(path, "utf8").replace(pathLiteral, (literal, target) => {
    const entry = join(dirname(path), `${target}.ts`);
    if (!existsSync(entry)) return literal;
    entries.add(entry);
    return `"./${nameInBundle(entry)}.js"`;
  });
  texts.set(path, text);
}

const { outputFiles } = await build({
  absWorkingDir: root,
  entryPoints: [...entries].map((path) => ({ in: path, out: nameInBundle(path) })),
  outdir,
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  external,
  // Without this, a package may give a build for bundlers that differs from the one which Node and the tests load.
  conditions: [],
  // CommonJS packages require Node's own modules.
  banner: { js: 'const require = process.getBuiltinModule("module").createRequire(import.meta.url);' },
  plugins: [
    {
      name: "sources",
      setup: ({ onLoad }) =>
        onLoad({ filter: /\.ts$/ }, ({ path }) => ({ contents: texts.get(path), loader: "ts" })),
    },
  ],
  write: false,
});

const files = new Map(outputFiles.map(({ path, text }) => [path, text]));
files.set(join(dist, "cli/main.js"), `#!/usr/bin/env node\nimport "../bundle/${nameInBundle(main)}.js";\n`);
mkdirSync(outdir, { recursive: true });
// A server that runs from this folder may load a file at any time, so an unchanged one is left alone.
for (const [path, text] of files)
  if (!existsSync(path) || readFileSync(path, "utf8") !== text) writeFileSync(path, text);
for (const name of readdirSync(outdir)) if (!files.has(join(outdir, name))) rmSync(join(outdir, name));

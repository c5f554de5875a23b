// Writes test/fixtures/release-NAME, the record of what a release offers, which later builds may only add to.
// Run it after `npm run build:tests`. CHECKOUT is a built checkout of the release, by default this one.
import { mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parts } from "../dist/test/compatibility/surface.js";

const root = join(import.meta.dirname, "..");
const [name, checkout = root] = process.argv.slice(2);
if (!name) {
  console.error("usage: node scripts/record-release.js NAME [CHECKOUT]");
  process.exit(1);
}

const folder = join(root, `test/fixtures/release-${name}`);
mkdirSync(folder, { recursive: true });
for (const [part, { read }] of Object.entries(parts)) {
  const surface = await read(resolve(checkout, "dist/cli/main.js"));
  // Each entry takes one line, so that two records can be compared with diff.
  const lines = Object.keys(surface)
    .sort()
    .map((key) => `  ${JSON.stringify(key)}: ${JSON.stringify(surface[key])}`);
  writeFileSync(join(folder, `${part}.json`), `{\n${lines.join(",\n")}\n}\n`);
}

// Installs what the lockfile names, unless that is done already, and compiles the source into dist/.
import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { removeLinkToClone } from "./global-link.js";
import { removeStaleOutput } from "./stale-output.js";

const root = join(import.meta.dirname, "..");
const readJson = (path) => JSON.parse(readFileSync(join(root, path), "utf8"));
const run = (program, args) => execFileSync(program, args, { cwd: root, stdio: ["ignore", 2, 2] });

function isInstalled() {
  const { dependencies, devDependencies } = readJson("package.json");
  const locked = readJson("package-lock.json").packages;
  return Object.keys({ ...dependencies, ...devDependencies }).every((name) => {
    const manifest = `node_modules/${name}/package.json`;
    return (
      existsSync(join(root, manifest)) &&
      readJson(manifest).version === locked[`node_modules/${name}`].version
    );
  });
}

try {
  removeLinkToClone(root, readJson("package.json").name, process.env);
  // A global install of this package passes its settings on to this npm.
  const here = ["--global=false", "--location=project"];
  if (!isInstalled()) run("npm", ["ci", ...here, "--include=dev", "--ignore-scripts", "--no-audit"]);
  if (existsSync(join(root, "dist"))) removeStaleOutput(join(root, "dist"), root, ["bundle"]);
  // Checking the types takes most of the compiler's time, and `npm run typecheck` does that.
  run(process.execPath, ["node_modules/typescript/bin/tsc", "--noCheck", "--noResolve"]);
  run(process.execPath, ["scripts/bundle.js"]);
  const bin = join(root, readJson("package.json").bin.chandler);
  if (existsSync(bin)) chmodSync(bin, 0o755);
} catch (error) {
  console.error(`build failed: ${error.message}`);
  process.exit(1);
}

// The tests outside `npm test` install what they need themselves, and keep it for the next run.
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { scratch, toolPath } from "./environment.ts";
import { run } from "./processes.ts";

export const cacheFolder = join(homedir(), ".cache/chandler-tests");
mkdirSync(cacheFolder, { recursive: true });

export const slowly = { timeout: 1_200_000 };

/** Installs the Debian packages of these names, unless their programs of the same names are there. This needs root. */
export async function installPrograms(...names) {
  const missing = names.filter((name) => !toolPath(name));
  if (missing.length === 0) return;
  await run("apt-get", ["update"], slowly);
  await run("apt-get", ["install", "--yes", "--no-install-recommends", ...missing], slowly);
}

/** Returns a program of a Debian package. The package is only unpacked, since installing it would start a service. */
export async function unpackProgram(program, name) {
  const path = join(cacheFolder, name, "usr/bin", program);
  if (existsSync(path)) return path;
  const cwd = scratch();
  await run("apt-get", ["update"], slowly);
  await run("apt-get", ["download", name], { ...slowly, cwd });
  await run("dpkg-deb", ["--extract", readdirSync(cwd)[0], join(cacheFolder, name)], { ...slowly, cwd });
  return path;
}

/** Returns a folder that holds these packages of conda-forge, among them `program`. */
export async function installFromConda(program, packages) {
  const prefix = join(cacheFolder, program);
  const from = ["--override-channels", "--channel", "conda-forge"];
  if (!existsSync(join(prefix, "bin", program)))
    await run("micromamba", ["create", "--yes", "--prefix", prefix, ...from, ...packages], slowly);
  return prefix;
}

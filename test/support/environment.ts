// This file finds what the machine offers the tests: real programs, the shared data, scratch folders and ports.
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";

// Worker threads would each start tap's loader.
delete process.env.NODE_OPTIONS;

// Tests run from dist/test/.
export const projectRoot = join(import.meta.dirname, "../../..");
export const dataFolder = join(projectRoot, "../shared/data");

const searchPath = [join(projectRoot, ".tools/bin"), ...(process.env.PATH ?? "").split(delimiter)];

export function toolPath(name) {
  return searchPath.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

/** Returns options for `t.test` that skip it, with the reason, unless the programs (and the data) are there. */
export function needs({ tools = [], data = false }) {
  const missing = tools.filter((name) => !toolPath(name));
  if (missing.length > 0) {
    const reason = `needs ${missing.join(", ")}: see "Tests" in the README for how to get them`;
    if (process.env.CI === "true") throw new Error(reason);
    return { skip: reason };
  }
  return data && !existsSync(dataFolder) ? { skip: `needs the upstream samples in ${dataFolder}` } : {};
}

const scratchFolders = [];
process.on("exit", () => {
  for (const folder of scratchFolders) rmSync(folder, { recursive: true, force: true });
});

/** Makes an empty folder that goes when the test process ends. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "chandler-test-"));
  scratchFolders.push(folder);
  return folder;
}

export async function freePort() {
  const server = createServer();
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Resolves with the first truthy result of `probe`; a throw counts as "not yet". */
export async function until(what, probe, timeoutMs = 90_000) {
  const deadline = Date.now() + timeoutMs;
  for (let pause = 10; ; pause = Math.min(pause * 2, 250)) {
    let last;
    try {
      last = await probe();
      if (last) return last;
    } catch (error) {
      last = error;
    }
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${what}; last result: ${last}`);
    await delay(pause);
  }
}

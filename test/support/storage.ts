// These helpers copy, compare and confine data folders.
import { createHash } from "node:crypto";
import { cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratch, until } from "./environment.ts";
import { attempt, launch } from "./processes.ts";

/** The copy is what a kill would leave. LevelDB may compact meanwhile, and then the copy is made again. */
export function copyFolder(folder) {
  const describe = () =>
    readdirSync(folder, { recursive: true })
      .map((name) => `${name} ${statSync(join(folder, name), { throwIfNoEntry: false })?.size}`)
      .join();
  for (;;) {
    const [copy, before] = [scratch(), describe()];
    try {
      cpSync(folder, copy, { recursive: true, filter: (path) => !path.endsWith("/reserve") });
      if (describe() === before) return copy;
    } catch (error) {
      if (describe() === before) throw error;
    }
  }
}

/** Maps the path of each file below `folder` to the hash of its bytes. */
export function hashFiles(folder) {
  const names = readdirSync(folder, { recursive: true }).sort();
  const hash = (path) =>
    statSync(path).isFile() ? createHash("sha256").update(readFileSync(path)).digest("hex") : "folder";
  return Object.fromEntries(names.map((name) => [name, hash(join(folder, name))]));
}

export function flipBit(path, offset, bit = 0) {
  const bytes = readFileSync(path);
  bytes[offset] ^= 1 << bit;
  writeFileSync(path, bytes);
}

/** Returns the paths of LevelDB's journals or tables, oldest first. */
export const listLogFiles = (folder, suffix) =>
  readdirSync(join(folder, "log"))
    .filter((name) => name.endsWith(suffix))
    .sort()
    .map((name) => join(folder, "log", name));

/** Returns options for `t.test` that skip it where a process may not mount a file system of its own. */
export async function needsMounts() {
  const { code } = await attempt("unshare", ["-rm", "mount", "-t", "tmpfs", "tmpfs", scratch()]);
  return code === 0 ? {} : { skip: "needs unshare and user namespaces" };
}

/** Mounts a small file system that only a helper process and its path in /proc show. It ends with the test. */
export async function smallDisk(t, size) {
  const [mountPoint, script] = [
    scratch(),
    'mount -t tmpfs -o size="$1" tmpfs "$2" && echo mounted && exec sleep 900',
  ];
  const holder = launch("unshare", ["-rm", "sh", "-c", script, "sh", size, mountPoint]);
  t.teardown(() => holder.stop());
  await until("the mount", () => holder.stdout);
  const root = `/proc/${holder.child.pid}/root${mountPoint}`;
  const fillers = [];
  return {
    folder: join(root, "data"),
    /** Takes every free block, as another program on the volume would. */
    fill() {
      fillers.push(join(root, `filler-${fillers.length}`));
      try {
        for (;;) writeFileSync(fillers.at(-1), Buffer.alloc(2 ** 20), { flag: "a" });
      } catch (error) {
        if (error.code !== "ENOSPC") throw error;
      }
    },
    free() {
      for (const filler of fillers.splice(0)) rmSync(filler);
    },
  };
}

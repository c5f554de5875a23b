// This program opens a log, and kills itself once it has seen the folder change a given number of times.
// Given "format" for that number, it does so once the folder records format 2.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { LevelLog } from "../../storage/level-log.ts";

const [folder, changes] = process.argv.slice(2);
const states = new Set();

function watch() {
  const names = [folder, join(folder, "log")].flatMap((parent) =>
    statSync(parent, { throwIfNoEntry: false }) ? readdirSync(parent).map((name) => join(parent, name)) : [],
  );
  const files = names.filter((name) => !/(LOCK|LOG|LOG.old|reserve)$/.test(name));
  // A file that grows counts as changed once for each 2 MiB.
  const sizes = files.map((name) => Math.ceil(statSync(name, { throwIfNoEntry: false })?.size / 2 ** 21));
  states.add(`${files.join()} ${sizes.join()}`);
  const format = join(folder, "format");
  const isDue =
    changes === "format"
      ? names.includes(format) && readFileSync(format, "utf8") === "2\n"
      : states.size > Number(changes);
  if (isDue) process.kill(process.pid, "SIGKILL");
  setImmediate(watch);
}

watch();
await LevelLog.open(folder);
process.exit(0);

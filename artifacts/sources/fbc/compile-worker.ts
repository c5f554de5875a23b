// This worker helps one load of a catalog, and ends with it.
import { join } from "node:path";
import { threadId } from "node:worker_threads";
import { serveTasks } from "../../../lib/threads/serve-tasks.ts";
import { Compiler, type FileTask, type PackageTask } from "./compiler.ts";

let compiler: Compiler | undefined;
const compilerIn = (folder: string): Compiler =>
  (compiler ??= new Compiler(join(folder, `scratch-${threadId}`)));

export const tasks = {
  compileFile: ({ folder, task }: { folder: string; task: FileTask }) => compilerIn(folder).compileFile(task),
  compilePackage: ({ folder, task }: { folder: string; task: PackageTask }) =>
    compilerIn(folder).compilePackage(task),
};

serveTasks(tasks);

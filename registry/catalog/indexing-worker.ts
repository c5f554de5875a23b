import { indexCatalog } from "../../artifacts/sources/fbc/compile.ts";
import type { TaskContext } from "../../lib/threads/protocol.ts";
import { serveTasks } from "../../lib/threads/serve-tasks.ts";
import { encodeIndex } from "./index-file.ts";

export const tasks = {
  index: (allFile: string, { handOver }: TaskContext): Uint8Array[] =>
    handOver(encodeIndex(indexCatalog(allFile))),
};

serveTasks(tasks);

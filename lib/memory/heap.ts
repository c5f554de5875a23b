import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { memoryLimitError, memoryShare } from "./limit.ts";

let collectGarbage: (() => void) | undefined;

/**
 * Throws when this worker thread's live objects near the share of all workers. Work whose need is not known
 * beforehand calls this as it goes, so that it fails alone before any thread is evicted.
 */
export function checkHeap(what: string, dropCaches: () => void): void {
  const share = memoryShare("workers");
  if (getHeapStatistics().used_heap_size < share) return;
  dropCaches();
  // Node offers no call that collects garbage, but V8 gives one to contexts that are made under this flag.
  setFlagsFromString("--expose-gc");
  (collectGarbage ??= runInNewContext("gc") as () => void)();
  // Work that goes on with a nearly full share would collect again at every step.
  if (getHeapStatistics().used_heap_size > 0.75 * share) throw memoryLimitError(what);
}

// Not all memory can be counted beforehand: JSON of tiny objects parses to twenty times its size. So, as the
// kubelet evicts pods, the process ends worker threads before the kernel would end the process.
import { memoryLimit } from "./limit.ts";

export interface Evictable {
  /** Returns whether the thread has a task, and since when that has been so. */
  activity(): { isBusy: boolean; since: number };
  evict(): void;
}

const checkIntervalMs = 50;
/**
 * Each rule ends the threads that have been idle or busy for this long, at this fraction of the limit.
 * Its floor is the least resident memory since it last ended one, and so the part that it cannot free.
 */
const rules = [
  { isBusy: false, afterMs: 1000, fraction: 0.6, floor: Infinity },
  { isBusy: false, afterMs: 0, fraction: 0.75, floor: Infinity },
  // Short tasks, such as those of admission, are not the cause and are spared.
  { isBusy: true, afterMs: 200, fraction: 0.88, floor: Infinity },
];

const threads = new Set<Evictable>();
let timer: NodeJS.Timeout | undefined;
let evictions = 0;

/** Watches the thread until the returned function is called. */
export function allowEviction(thread: Evictable): () => void {
  threads.add(thread);
  timer ??= setInterval(evictUnderPressure, checkIntervalMs).unref();
  return () => {
    threads.delete(thread);
    if (threads.size > 0) return;
    clearInterval(timer);
    timer = undefined;
  };
}

/** Returns how many threads have been ended in the middle of a task. */
export function countEvictions(): number {
  return evictions;
}

function evictUnderPressure(): void {
  const [resident, limit] = [process.memoryUsage.rss(), memoryLimit()];
  for (const rule of rules) {
    rule.floor = Math.min(rule.floor, resident);
    // When stored data alone fills the limit, tasks may still take a tenth more, so that the data is served.
    if (resident < Math.max(rule.fraction * limit, rule.floor + limit / 10)) continue;
    for (const thread of threads) {
      const { isBusy, since } = thread.activity();
      if (isBusy !== rule.isBusy || performance.now() - since < rule.afterMs) continue;
      thread.evict();
      rule.floor = resident;
      if (isBusy) evictions++;
    }
  }
}

// Not all memory can be counted beforehand: JSON of tiny objects parses to twenty times its size. So, as the
// kubelet evicts pods, the process ends worker threads before the kernel would end the process.
import { memoryLimit } from "./limit.ts";

export interface Evictable {
  /** Returns whether the thread has a task, and since when that has been so. */
  activity(): { isBusy: boolean; since: number };
  evict(): void;
}

const checkIntervalMs = 50;
/** Each rule ends the threads that have been idle or busy for this long, at this fraction of the limit. */
const rules = [
  { isBusy: false, afterMs: 1000, fraction: 0.6 },
  { isBusy: false, afterMs: 0, fraction: 0.75 },
  // Short tasks, such as those of admission, are not the cause and are spared.
  { isBusy: true, afterMs: 200, fraction: 0.88 },
];

const threads = new Set<Evictable>();
let timer: NodeJS.Timeout | undefined;
let evictions = 0;
/** This is the least resident memory since the last eviction, which ending threads does not lower. */
let floor = Infinity;

/** Watches the thread until the returned function is called. */
export function allowEviction(thread: Evictable): () => void {
  threads.add(thread);
  floor = Math.min(floor, process.memoryUsage.rss());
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
  floor = Math.min(floor, resident);
  // When stored data alone fills the limit, ending threads would free nothing and leave that data unserved.
  if (resident < floor + limit / 10) return;
  for (const thread of threads) {
    const { isBusy, since } = thread.activity();
    const applies = (rule: (typeof rules)[number]): boolean =>
      rule.isBusy === isBusy && performance.now() - since >= rule.afterMs && resident >= rule.fraction * limit;
    if (!rules.some(applies)) continue;
    thread.evict();
    if (isBusy) evictions++;
    floor = resident;
  }
}

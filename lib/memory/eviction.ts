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
const idleRule = { fraction: 0.7, afterMs: 1000 };
/** Short tasks, such as those of admission, are not the cause and are spared. */
const busyRule = { fraction: 0.88, afterMs: 200 };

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
  // When stored data alone fills the limit, small tasks still run, so that the data is served.
  const haveTasksGrown = resident > floor + limit / 10;
  for (const thread of threads) {
    const { isBusy, since } = thread.activity();
    const { fraction, afterMs } = isBusy ? busyRule : idleRule;
    if (resident < fraction * limit || performance.now() - since < afterMs) continue;
    if (isBusy && !haveTasksGrown) continue;
    thread.evict();
    if (!isBusy) continue;
    evictions++;
    floor = resident;
  }
}

import { setImmediate as nextTurn } from "node:timers/promises";

const sliceMs = 3;
let sliceEnd = 0;

/** For a loop whose steps cost less than an await. */
export function isSliceOver(): boolean {
  return performance.now() >= sliceEnd;
}

/** Await this at each step of a long loop on the serving thread. Now and then it lets other requests run. */
export async function yieldToEventLoop(): Promise<void> {
  if (!isSliceOver()) return;
  await nextTurn();
  sliceEnd = performance.now() + sliceMs;
}

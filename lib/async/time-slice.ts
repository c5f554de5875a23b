import { setImmediate as nextTurn } from "node:timers/promises";

const sliceMs = 3;
let sliceEnd = 0;

/** A loop whose steps cost less than an await checks this before yielding. */
export function isSliceOver(): boolean {
  return performance.now() >= sliceEnd;
}

/** A long loop on the serving thread awaits this at each step, so that other requests can run. */
export async function yieldToEventLoop(): Promise<void> {
  if (!isSliceOver()) return;
  await nextTurn();
  sliceEnd = performance.now() + sliceMs;
}

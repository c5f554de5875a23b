// All long loops on the serving thread share one slice in each turn of the event loop. With a slice each,
// a request would wait longer the more of them there are.
const sliceMs = 3;
let sliceEnd = 0;
let nextSlice: NodeJS.Immediate | undefined;
/** A loop that has used up a slice goes to the back, so that none has to wait for the end of another. */
const waiting: (() => void)[] = [];

/** A loop whose steps cost less than an await checks this before yielding. */
export function isSliceOver(): boolean {
  return performance.now() >= sliceEnd;
}

/** A long loop on the serving thread awaits this at each step, so that other requests can run. */
export async function yieldToEventLoop(): Promise<void> {
  if (!isSliceOver()) return;
  await new Promise<void>((resume) => {
    waiting.push(resume);
    resumeOneLater();
  });
}

/** Each loop needs an immediate of its own, because only after that one has run is its cost known. */
function resumeOneLater(): void {
  nextSlice ??= setImmediate(() => {
    nextSlice = undefined;
    sliceEnd = performance.now() + sliceMs;
  });
  setImmediate(() => (isSliceOver() ? resumeOneLater() : waiting.shift()?.()));
}

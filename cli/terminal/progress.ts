import { isTerminal, paint } from "./style.ts";
import { safeLine } from "./text.ts";

const frames = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const frameMs = 100;
/** Work that ends sooner shows nothing. */
const quietMs = 300;
const eraseLine = "\r\x1b[K";

/** Shows a spinner on standard error, if that is a terminal. `work` must print nothing. */
export async function withProgress<T>(label: string | (() => string), work: () => Promise<T>): Promise<T> {
  const { stderr } = process;
  if (!isTerminal(stderr)) return work();
  const start = Date.now();
  let shown = 0;
  const timer = setInterval(() => {
    const elapsed = Date.now() - start;
    if (elapsed < quietMs) return;
    // A line that wraps could not be erased.
    const line =
      `${safeLine(typeof label === "string" ? label : label())} (${Math.floor(elapsed / 1000)}s)`.slice(
        0,
        (stderr.columns || 80) - 3,
      );
    stderr.write(`${eraseLine}${paint("cyan", frames.charAt(shown++ % frames.length), stderr)} ${line}`);
  }, frameMs);
  try {
    return await work();
  } finally {
    clearInterval(timer);
    if (shown > 0) stderr.write(eraseLine);
  }
}

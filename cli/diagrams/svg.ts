// Layout runs in a thread of its own, so that progress shows and a hopeless one can be given up.
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { withProgress } from "../terminal/progress.ts";
import type { Diagram } from "./diagram.ts";
import { toDot } from "./dot.ts";

const timeoutSeconds = 60;

export async function toSvg(diagram: Diagram): Promise<string> {
  const worker = new Worker(new URL("./layout-worker.js", import.meta.url), { workerData: toDot(diagram) });
  const signal = AbortSignal.timeout(timeoutSeconds * 1000);
  try {
    const [svg] = await withProgress("Laying out the graph", () => once(worker, "message", { signal }));
    return svg as string;
  } catch (error) {
    const why = signal.aborted ? `it took more than ${timeoutSeconds} seconds` : (error as Error).message;
    throw new Error(`cannot lay out the graph: ${why}; use -o dot with Graphviz, or -o tree`);
  } finally {
    await worker.terminate();
  }
}

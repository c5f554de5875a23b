import type { OciDescriptor } from "../../artifacts/formats/oci/manifest.ts";
import { pluralize } from "../../lib/text/plural.ts";
import { withProgress } from "../terminal/progress.ts";
import { isTerminal, tell } from "../terminal/style.ts";

/** Without a terminal, as in a pipeline's log, progress is a line this often. */
const logIntervalMs = 10_000;

export function formatSize(bytes: number): string {
  const power = [3, 2, 1].find((exponent) => bytes >= 1024 ** exponent);
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${"KMG"[power - 1]}iB` : `${bytes} B`;
}

export const totalSize = (blobs: Iterable<OciDescriptor>): number =>
  [...blobs].reduce((sum, { size }) => sum + size, 0);

function formatDuration(seconds: number): string {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** A report shows how a mirror is getting on, and collects the bundles that it leaves out. */
export class Report {
  /** This maps each bundle that is left out to the reason. */
  readonly leftOut = new Map<string, string>();
  readonly copied: OciDescriptor[] = [];
  readonly #inFlight = new Map<string, number>();
  #images = 0;
  #totalBytes = 0;

  leaveOut(bundle: string, reason: string): void {
    if (!this.leftOut.has(bundle)) this.leftOut.set(bundle, reason);
  }

  countImage(): void {
    this.#images++;
  }

  setCopied(digest: string, bytes: number): void {
    this.#inFlight.set(digest, bytes);
  }

  endBlob(blob: OciDescriptor, isCopied: boolean): void {
    this.#inFlight.delete(blob.digest);
    if (isCopied) this.copied.push(blob);
    else this.#totalBytes -= blob.size;
  }

  whileGathering<T>(work: () => Promise<T>): Promise<T> {
    return show(() => `Reading the bundles: ${pluralize(this.#images, "image")} so far`, work);
  }

  whileCopying(blobs: OciDescriptor[], work: () => Promise<void>): Promise<void> {
    this.#totalBytes = totalSize(blobs);
    const start = performance.now();
    const describe = (): string => {
      const done = [...this.#inFlight.values()].reduce((sum, bytes) => sum + bytes, totalSize(this.copied));
      const rate = (1000 * done) / (performance.now() - start);
      const pace =
        done > 0
          ? ` at ${formatSize(Math.ceil(rate))}/s, ${formatDuration((this.#totalBytes - done) / rate)} left`
          : "";
      return `Copied ${formatSize(done)} of ${formatSize(this.#totalBytes)}${pace}`;
    };
    return show(describe, work);
  }
}

async function show<T>(describe: () => string, work: () => Promise<T>): Promise<T> {
  if (isTerminal(process.stderr)) return withProgress(describe, work);
  const timer = setInterval(() => tell(describe()), logIntervalMs);
  return work().finally(() => clearInterval(timer));
}

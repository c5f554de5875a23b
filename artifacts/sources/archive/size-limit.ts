export function formatBytes(bytes: number): string {
  const units = [
    ["GiB", 2 ** 30],
    ["MiB", 2 ** 20],
    ["KiB", 2 ** 10],
  ] as const;
  const [unit, size] = units.find(([, size]) => bytes >= size && bytes % size === 0) ?? ["bytes", 1];
  return `${bytes / size} ${unit}`;
}

/** Several archives can share one limit on unpacked bytes. */
export class SizeLimit {
  readonly #maxBytes: number;
  #spent = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  spend(bytes: number): void {
    this.#spent += bytes;
    this.check(this.#spent);
  }

  /** Refuses a size that is past the limit by itself. */
  check(bytes: number): void {
    if (bytes > this.#maxBytes) {
      throw new Error(`the content unpacks to more than the limit of ${formatBytes(this.#maxBytes)}`);
    }
  }
}

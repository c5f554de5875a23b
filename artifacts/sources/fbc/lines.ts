// This file writes and reads the lines of a catalog's `all` stream or of a graph, synchronously.
import { createHash, type Hash } from "node:crypto";
import { readSync, writeFileSync } from "node:fs";

const chunkBytes = 1024 * 1024;
const newline = 0x0a;

/** A LineBuffer encodes lines into one buffer. `Buffer.from` would measure each first, and leave garbage. */
export class LineBuffer {
  readonly #buffer = Buffer.allocUnsafe(chunkBytes);
  #filled = 0;

  /** `write` must use the bytes at once. */
  constructor(private readonly write: (bytes: Buffer) => void) {}

  /** Returns the line's size in bytes, with its newline. */
  add(text: string): number {
    const mostBytes = 3 * text.length + 1;
    if (this.#filled + mostBytes > chunkBytes) this.flush();
    if (mostBytes > chunkBytes) {
      const line = Buffer.from(`${text}\n`);
      this.write(line);
      return line.length;
    }
    const start = this.#filled;
    this.#filled = this.#buffer.writeUInt8(newline, start + this.#buffer.write(text, start));
    return this.#filled - start;
  }

  flush(): void {
    this.write(this.#buffer.subarray(0, this.#filled));
    this.#filled = 0;
  }
}

/** A LineWriter writes lines to a file, and hashes them. */
export class LineWriter extends LineBuffer {
  readonly #hash: Hash;

  constructor(file: number) {
    const hash = createHash("sha256");
    super((bytes) => {
      hash.update(bytes);
      writeFileSync(file, bytes);
    });
    this.#hash = hash;
  }

  /** Writes the buffered lines, and returns the digest of the whole file. */
  end(): string {
    this.flush();
    return `sha256:${this.#hash.digest("hex")}`;
  }
}

/** Yields each whole line with its newline, without copying. Returns the bytes after the last newline. */
export function* splitLines(bytes: Buffer): Generator<Buffer, Buffer> {
  let start = 0;
  for (let end = bytes.indexOf(newline) + 1; end > 0; end = bytes.indexOf(newline, start) + 1) {
    yield bytes.subarray(start, end);
    start = end;
  }
  return bytes.subarray(start);
}

/** Yields each line of a file, with its newline. */
export function* readLines(file: number): Generator<Buffer, undefined> {
  const chunk = Buffer.alloc(chunkBytes);
  let pending: Buffer = Buffer.alloc(0);
  for (let size = readSync(file, chunk); size > 0; size = readSync(file, chunk))
    pending = yield* splitLines(Buffer.concat([pending, chunk.subarray(0, size)]));
  if (pending.length > 0) throw new Error("the stream ends in the middle of a document");
}

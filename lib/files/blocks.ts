// A block is a range of a file with a checksum, so that it can be read, and trusted, without the rest.
// Reads are synchronous: blocks are small, and the kernel's cache usually holds them.
import { fstatSync, readSync } from "node:fs";
import { crc32 } from "node:zlib";

export type Block = [offset: number, length: number, checksum: number];

export class DamagedBlockError extends Error {
  constructor() {
    super("a stored block does not match its checksum");
  }
}

/** All readers of a thread share this buffer, because new buffers would stay until a garbage collection. */
const shared = Buffer.allocUnsafe(256 * 1024);

export class BlockReader {
  readonly size: number;
  readonly #source: number | Buffer;

  /** The source is a file descriptor, or the bytes themselves. */
  constructor(source: number | Buffer) {
    this.#source = source;
    this.size = typeof source === "number" ? fstatSync(source).size : source.length;
  }

  /** Returns the block's bytes, which are valid only until this thread's next read. */
  read([offset, length, checksum]: Block): Buffer {
    const bytes = this.readUnchecked(offset, length);
    if (crc32(bytes) !== checksum) throw new DamagedBlockError();
    return bytes;
  }

  /** Returns bytes that are valid only until this thread's next read. */
  readUnchecked(offset: number, length: number): Buffer {
    if (offset < 0 || offset + length > this.size) throw new DamagedBlockError();
    const bytes = length <= shared.length ? shared.subarray(0, length) : Buffer.allocUnsafe(length);
    return this.fill(bytes, offset);
  }

  /** Fills `target` with the bytes from `offset` on, and returns it. */
  fill(target: Buffer, offset: number): Buffer {
    const source = this.#source;
    const count =
      typeof source === "number"
        ? readSync(source, target, 0, target.length, offset)
        : source.copy(target, 0, offset);
    if (count < target.length) throw new DamagedBlockError();
    return target;
  }
}

// A block is a range of a file with a checksum, so that it can be read, and trusted, without the rest.
// Reads are synchronous: blocks are small, and the kernel's cache usually holds them.
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { crc32 } from "node:zlib";

export type Block = [offset: number, length: number, checksum: number];

export class DamagedBlockError extends Error {
  constructor() {
    super("a stored block does not match its checksum");
  }
}

/**
 * All reads of a thread share this buffer. New buffers would stay until a garbage collection, and the allocator
 * would keep their memory after it. Pages that no read has reached take no memory.
 */
const shared = Buffer.allocUnsafe(2 * 1024 * 1024);

function borrowBuffer(length: number): Buffer {
  return length <= shared.length ? shared.subarray(0, length) : Buffer.allocUnsafe(length);
}

/** Returns a file's bytes, which are valid only until this thread's next read. */
export function readWholeFile(path: string): Buffer {
  const file = openSync(path, "r");
  try {
    const bytes = borrowBuffer(fstatSync(file).size);
    let filled = 0;
    for (let count = 1; count > 0 && filled < bytes.length; filled += count)
      count = readSync(file, bytes, filled, bytes.length - filled, filled);
    return bytes.subarray(0, filled);
  } finally {
    closeSync(file);
  }
}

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
    return this.fill(borrowBuffer(length), offset);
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

import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { Decompress } from "fzstd";
import { formatBytes, type SizeLimit } from "./size-limit.ts";

export type Chunks = AsyncIterable<Buffer>;

// Four bytes of zstd can stand for 128 KiB, so feeding it in small slices bounds each burst of output.
const ZSTD_SLICE_BYTES = 1024;
const MAX_ZSTD_WINDOW_BYTES = 128 * 1024 * 1024;

/** Returns up to `length` bytes from the start, and the whole stream again. */
export async function peek(source: Chunks, length: number): Promise<{ head: Buffer; whole: Chunks }> {
  const iterator = source[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < length) {
    const next = await iterator.next();
    if (next.done) break;
    head = Buffer.concat([head, next.value]);
  }
  async function* whole(): Chunks {
    try {
      yield head;
      yield* { [Symbol.asyncIterator]: () => iterator };
    } finally {
      await iterator.return?.();
    }
  }
  return { head: head.subarray(0, length), whole: whole() };
}

function corrupt(format: string, error: unknown): Error {
  return new Error(`the ${format} data is truncated or corrupt: ${(error as Error).message}`, {
    cause: error,
  });
}

async function* gunzip(source: Chunks): Chunks {
  try {
    // Errors surface through the iteration.
    yield* pipeline(Readable.from(source), createGunzip({ chunkSize: 64 * 1024 }), () => {});
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code?.startsWith("Z_") ? corrupt("gzip", error) : error;
  }
}

async function* unzstd(source: Chunks): Chunks {
  const blocks: Buffer[] = [];
  const decoder = new Decompress((block) => {
    // fzstd accepts windows of 2 GiB and has no option to cap them; this runs before it first fills one.
    const windowBytes = (decoder as unknown as { s?: { e?: number } }).s?.e ?? 0;
    if (windowBytes > MAX_ZSTD_WINDOW_BYTES) {
      throw new Error(`its window is larger than the limit of ${formatBytes(MAX_ZSTD_WINDOW_BYTES)}`);
    }
    blocks.push(Buffer.from(block));
  });
  const decode = (slice: Uint8Array, last: boolean): Buffer[] => {
    try {
      decoder.push(slice, last);
    } catch (error) {
      throw corrupt("zstd", error);
    }
    return blocks.splice(0);
  };
  for await (const chunk of source) {
    for (let start = 0; start < chunk.length; start += ZSTD_SLICE_BYTES) {
      yield* decode(chunk.subarray(start, start + ZSTD_SLICE_BYTES), false);
    }
  }
  yield* decode(new Uint8Array(), true);
}

export async function* limited(source: Chunks, limit: SizeLimit): Chunks {
  for await (const chunk of source) {
    limit.spend(chunk.length);
    yield chunk;
  }
}

/** Undoes gzip or zstd, going by the first bytes since media types are often wrong. Other data passes through. */
export async function* inflate(source: Chunks): Chunks {
  const { head, whole } = await peek(source, 4);
  const magic = head.toString("hex");
  if (magic.startsWith("1f8b08")) yield* gunzip(whole);
  else if (/^(28b52ffd|5.2a4d18)$/.test(magic)) yield* unzstd(whole);
  else yield* whole;
}

// An index file is a series of blocks, each preceded by its length. The last block holds a version and the hash
// of the others. The file is never read into one buffer, because the allocator would keep that much memory.
import { createHash } from "node:crypto";
import { open, writeFile } from "node:fs/promises";
import { ignoreMissing } from "./durable-files.ts";

const lengthBytes = 4;

export function writeBlocks(path: string, version: string, blocks: readonly Uint8Array[]): Promise<void> {
  function* framed(): Iterable<Uint8Array> {
    const hash = createHash("sha256");
    for (const block of blocks) {
      hash.update(encodeLength(block)).update(block);
      yield* [encodeLength(block), block];
    }
    const seal = Buffer.from(`${version} ${hash.digest("hex")}`);
    yield* [encodeLength(seal), seal];
  }
  return writeFile(path, framed());
}

/** Returns undefined unless the file was written under the same `version` and is undamaged. */
export async function readBlocks(path: string, version: string): Promise<Buffer[] | undefined> {
  const file = await open(path).catch(ignoreMissing);
  if (!file) return undefined;
  try {
    let { size: remaining } = await file.stat();
    const take = async (length: number): Promise<Buffer | undefined> => {
      if (length > remaining) return undefined;
      remaining -= length;
      return (await file.read(Buffer.alloc(length))).buffer;
    };
    const hash = createHash("sha256");
    const blocks: Buffer[] = [];
    for (;;) {
      const length = await take(lengthBytes);
      const block = length && (await take(length.readUInt32BE()));
      if (!block?.length) return undefined;
      if (remaining === 0)
        return block.toString() === `${version} ${hash.digest("hex")}` ? blocks : undefined;
      hash.update(encodeLength(block)).update(block);
      blocks.push(block);
    }
  } finally {
    await file.close();
  }
}

function encodeLength({ length }: Uint8Array): Buffer {
  const bytes = Buffer.alloc(lengthBytes);
  bytes.writeUInt32BE(length);
  return bytes;
}

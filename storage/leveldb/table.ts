// A table (*.ldb) holds blocks of sorted records, then a filter block, a block that points to the filter, an
// index of the record blocks, and a footer. Each block is followed by its compression type and a checksum.
import { Cursor, crc32c, hasChecksum, type Scan } from "./encoding.ts";
import { unpackSnappy } from "./snappy.ts";

interface Block {
  start: number;
  end: number;
}

const trailerBytes = 5;
const footerBytes = 48;
const magic = 0xdb4775248b80fb57n;
/** A key ends in one byte that says whether it has a value, and seven of sequence. */
const keySuffixBytes = 8;
/** The filter block ends in this byte, which no block of records does. */
const filterEnd = 11;

export function scanTable(bytes: Buffer, scan: Scan): void {
  const blocks = readIndex(bytes);
  if (!blocks) scan.report("is cut short, or its index is damaged");
  for (const block of blocks ?? (scan.isSalvage ? searchForBlocks(bytes) : [])) {
    const isSuspect = !isWhole(bytes, block);
    if (isSuspect) scan.report(`fails its checksum from byte ${block.start} to ${block.end}`);
    if (isSuspect && !scan.isSalvage) continue;
    try {
      readBlock(bytes, block, (key, value) => {
        const suffix = key.length - keySuffixBytes;
        scan.take({
          key: key.toString("utf8", 0, suffix),
          sequence: key.readUIntLE(suffix + 1, 6),
          value: key[suffix] ? value : undefined,
          isSuspect,
        });
      });
    } catch (error) {
      if (!isSuspect) throw error;
    }
  }
}

/** Returns the blocks of records, or undefined if anything that follows them is damaged. */
function readIndex(bytes: Buffer): Block[] | undefined {
  if (bytes.length < footerBytes || bytes.readBigUInt64LE(bytes.length - 8) !== magic) return undefined;
  const footer = new Cursor(bytes, bytes.length - footerBytes);
  const [pointer, index] = [readHandle(footer), readHandle(footer)];
  if (!isWhole(bytes, pointer) || !isWhole(bytes, index)) return undefined;
  const readHandles = (block: Block): Block[] => {
    const handles: Block[] = [];
    readBlock(bytes, block, (_, value) => handles.push(readHandle(new Cursor(value))));
    return handles;
  };
  return readHandles(pointer).every((filter) => isWhole(bytes, filter)) ? readHandles(index) : undefined;
}

function readHandle(cursor: Cursor): Block {
  const start = cursor.varint();
  return { start, end: start + cursor.varint() };
}

function isWhole(bytes: Buffer, { start, end }: Block): boolean {
  return end + trailerBytes <= bytes.length && hasChecksum(bytes, end + 1, crc32c(bytes, start, end + 1));
}

/** Finds the blocks without an index: each ends where a trailer holds the checksum of the bytes before it. */
function* searchForBlocks(bytes: Buffer): Iterable<Block> {
  for (let [start, end, crc] = [0, 0, 0]; end + trailerBytes <= bytes.length; end++) {
    crc = crc32c(bytes, end, end + 1, crc);
    if ((bytes[end] as number) > 1 || !hasChecksum(bytes, end + 1, crc)) continue;
    if (bytes[end] === 0 && bytes[end - 1] === filterEnd) return;
    yield { start, end };
    [start, end, crc] = [end + trailerBytes, end + trailerBytes - 1, 0];
  }
}

/** A key is stored as what it adds to the key before it. A list of offsets for seeking ends the block. */
function readBlock(bytes: Buffer, { start, end }: Block, take: (key: Buffer, value: Buffer) => void): void {
  const stored = bytes.subarray(start, end);
  const block = bytes[end] === 0 ? stored : unpackSnappy(stored);
  const offsetsStart = block.length - 4 * (block.readUInt32LE(block.length - 4) + 1);
  const cursor = new Cursor(offsetsStart < 0 ? block : block.subarray(0, offsetsStart));
  for (let key: Buffer = Buffer.alloc(0); !cursor.isDone; ) {
    const [shared, added, valueBytes] = [cursor.varint(), cursor.varint(), cursor.varint()];
    key = Buffer.concat([key.subarray(0, shared), cursor.take(added)]);
    take(key, cursor.take(valueBytes));
  }
}

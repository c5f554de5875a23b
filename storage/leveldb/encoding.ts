// This folder reads LevelDB's files without LevelDB, which cannot open a database without changing it: it
// skips what it cannot read, rewrites the rest and deletes the originals.

/** A LevelRecord is one put or, without a value, one deletion. Of a key's records, the highest sequence wins. */
export interface LevelRecord {
  key: string;
  sequence: number;
  /** These bytes are valid only while the record is being taken. */
  value: Buffer | undefined;
  /** A suspect record was read from bytes that fail LevelDB's checksum, so any part of it may be wrong. */
  isSuspect: boolean;
}

/** A Scan receives what a file holds. */
export interface Scan {
  /** A salvage also searches damaged bytes for records. */
  isSalvage: boolean;
  take(this: void, record: LevelRecord): void;
  report(this: void, problem: string): void;
}

/** A Cursor reads LevelDB's integers and strings, and throws a RangeError past the end of its bytes. */
export class Cursor {
  readonly #bytes: Buffer;
  #offset: number;

  constructor(bytes: Buffer, offset = 0) {
    this.#bytes = bytes;
    this.#offset = offset;
  }

  get offset(): number {
    return this.#offset;
  }

  get isDone(): boolean {
    return this.#offset >= this.#bytes.length;
  }

  varint(): number {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.#bytes[this.#offset++];
      if (byte === undefined) throw new RangeError("a number is cut short");
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  /** Reads `length` bytes, or as many as the next number says. */
  take(length: number = this.varint()): Buffer {
    if (!(length <= this.#bytes.length - this.#offset)) throw new RangeError("a string is cut short");
    this.#offset += length;
    return this.#bytes.subarray(this.#offset - length, this.#offset);
  }
}

/** The tables of CRC-32C, for four bytes at a time, lie one after another. Node has only CRC-32. */
const crcTables = new Int32Array(4 * 256);
for (let index = 0; index < crcTables.length; index++) {
  let crc = index < 256 ? index : (crcTables[index - 256] as number);
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
  crcTables[index] = crc;
}

/** Extends the CRC-32C `earlier` over the bytes from `start` to `end`. */
export function crc32c(bytes: Buffer, start: number, end: number, earlier = 0): number {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let crc = ~earlier;
  for (; start + 4 <= end; start += 4) {
    crc ^= view.getInt32(start, true);
    crc =
      (crcTables[768 + (crc & 255)] as number) ^
      (crcTables[512 + ((crc >>> 8) & 255)] as number) ^
      (crcTables[256 + ((crc >>> 16) & 255)] as number) ^
      (crcTables[crc >>> 24] as number);
  }
  for (; start < end; start++) crc = (crc >>> 8) ^ (crcTables[(crc ^ view.getUint8(start)) & 255] as number);
  return ~crc;
}

/** Reports whether the checksum at `offset` is `crc`, which LevelDB stores rotated and shifted. */
export function hasChecksum(bytes: Buffer, offset: number, crc: number): boolean {
  return bytes.readInt32LE(offset) === ((((crc >>> 15) | (crc << 17)) + 0xa282ead8) | 0);
}

// A journal (*.log) or MANIFEST is a series of frames, cut into fragments that stay within blocks of 32 KiB.
// A fragment is a checksum, a length of two bytes, a type and the data. Each frame of a journal is one batch.
import { Cursor, crc32c, hasChecksum, type LevelRecord, type Scan } from "./encoding.ts";

const blockBytes = 2 ** 15;
const headerBytes = 7;
const fragmentTypes = { whole: 1, first: 2, last: 4 };
const batchHeaderBytes = 12;
const putTag = 1;

export interface Frame {
  /** The frame's own bytes start at `start`. Those from `gapStart` up to there are damaged. */
  gapStart: number;
  start: number;
  data: Buffer;
}

export interface Frames {
  frames: Frame[];
  /** The bytes from here on hold no frame. A write that was cut short leaves such a tail. */
  tailStart: number;
  /** The tail is damaged if its first bad fragment has all its bytes. */
  isTailDamaged: boolean;
}

export function readFrames(bytes: Buffer): Frames {
  const frames: Frame[] = [];
  let fragments: Buffer[] | undefined;
  let [start, tailStart] = [0, 0];
  let isTailDamaged: boolean | undefined;
  for (let offset = 0; offset + headerBytes <= bytes.length; ) {
    const type = bytes[offset + 6] as number;
    const end = offset + headerBytes + bytes.readUInt16LE(offset + 4);
    const isPlausible = type >= fragmentTypes.whole && type <= fragmentTypes.last && end <= bytes.length;
    if (!isPlausible || !hasChecksum(bytes, offset, crc32c(bytes, offset + 6, end))) {
      isTailDamaged ??= end <= bytes.length && (type !== 0 || end > offset + headerBytes);
      fragments = undefined;
      offset++;
      continue;
    }
    if (type <= fragmentTypes.first) [start, fragments] = [offset, []];
    fragments?.push(bytes.subarray(offset + headerBytes, end));
    // The end of a block is left empty when no header fits there.
    const rest = blockBytes - (end % blockBytes);
    offset = rest < headerBytes ? end + rest : end;
    if (!fragments || (type !== fragmentTypes.whole && type !== fragmentTypes.last)) continue;
    frames.push({ gapStart: tailStart, start, data: Buffer.concat(fragments) });
    [tailStart, fragments, isTailDamaged] = [offset, undefined, undefined];
  }
  return { frames, tailStart, isTailDamaged: isTailDamaged ?? false };
}

/** A bad tail is not reported, since only the head mark can tell whether it held an acknowledged write. */
export function scanJournal(bytes: Buffer, scan: Scan): void {
  const { frames, tailStart } = readFrames(bytes);
  for (const { gapStart, start, data } of frames) {
    let sequence = Number(data.readBigUInt64LE());
    if (gapStart < start) scan.report(`is unreadable from byte ${gapStart} to ${start}`);
    if (scan.isSalvage) searchForPuts(stripHeaders(bytes, gapStart, start), sequence - 1, scan);
    for (const cursor = new Cursor(data, batchHeaderBytes); !cursor.isDone; )
      scan.take(readOperation(cursor, sequence++, false));
  }
  if (scan.isSalvage) searchForPuts(stripHeaders(bytes, tailStart, bytes.length), Infinity, scan);
}

function readOperation(cursor: Cursor, sequence: number, isSuspect: boolean): LevelRecord {
  const isPut = cursor.varint() === putTag;
  return { key: cursor.take().toString(), value: isPut ? cursor.take() : undefined, sequence, isSuspect };
}

/** Joins the data of a damaged range again, by dropping the header at the start of each block. */
function stripHeaders(bytes: Buffer, start: number, end: number): Buffer {
  const pieces: Buffer[] = [];
  while (start < end) {
    const blockEnd = start - (start % blockBytes) + blockBytes;
    pieces.push(bytes.subarray(start, Math.min(blockEnd, end)));
    start = blockEnd + headerBytes;
  }
  return Buffer.concat(pieces);
}

/** Tries every place where a put could start, since the lengths that lead from one to the next may be wrong. */
function searchForPuts(data: Buffer, sequence: number, scan: Scan): void {
  for (let offset = data.indexOf(putTag); offset >= 0; offset = data.indexOf(putTag, offset + 1)) {
    try {
      scan.take(readOperation(new Cursor(data, offset), sequence, true));
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
    }
  }
}

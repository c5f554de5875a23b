import { Cursor } from "./encoding.ts";

/** Three bytes of Snappy stand for at most 64. */
const maxRatio = 22;
/** Short runs are copied in words of this many bytes, and may overshoot by less than one word. */
const wordBytes = 4;

/** Nearly every block fits here, which spares allocating thousands of buffers. */
const scratch = Buffer.allocUnsafe(2 ** 16);

/**
 * Unpacks one Snappy block. The result is valid until the next call.
 * Damaged input gives wrong or fewer bytes, so that a salvage can search them.
 */
export function unpackSnappy(input: Buffer): Buffer {
  const cursor = new Cursor(input);
  const size = Math.min(cursor.varint(), input.length * maxRatio);
  const output = size + wordBytes <= scratch.length ? scratch : Buffer.allocUnsafe(size + wordBytes);
  const words = new DataView(output.buffer, output.byteOffset, output.length);
  let [read, written] = [cursor.offset, 0];
  while (read < input.length) {
    const tag = input[read++] as number;
    let length = (tag >>> 2) + 1;
    if ((tag & 3) === 0) {
      if (length > 60) {
        const lengthBytes = length - 60;
        length = input.readUIntLE(read, lengthBytes) + 1;
        read += lengthBytes;
      }
      if (length > size - written || length > input.length - read) break;
      if (length > 64) input.copy(output, written, read, read + length);
      else for (let at = 0; at < length; at++) output[written + at] = input[read + at] as number;
      read += length;
    } else {
      let distance = input[read++] as number;
      if ((tag & 3) === 1) {
        length = ((tag >>> 2) & 7) + 4;
        distance |= (tag >>> 5) << 8;
      } else {
        distance |= (input[read++] as number) << 8;
        // Snappy packs 64 KiB at a time, so the upper half of a four-byte distance is zero.
        if ((tag & 3) === 3) read += 2;
      }
      if (length > size - written) break;
      const from = written - distance;
      if (distance >= wordBytes && from >= 0)
        for (let at = 0; at < length; at += wordBytes)
          words.setInt32(written + at, words.getInt32(from + at, true), true);
      else for (let at = 0; at < length; at++) output[written + at] = output[from + at] ?? 0;
    }
    written += length;
  }
  return output.subarray(0, written);
}

/** Collects a stream, and throws an error with the message `tooLarge` as soon as it passes `maxBytes`. */
export async function readLimited(
  source: AsyncIterable<Buffer>,
  maxBytes: number,
  tooLarge: string,
): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of source) {
    size += chunk.length;
    if (size > maxBytes) throw new Error(tooLarge);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

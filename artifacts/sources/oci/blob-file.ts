import { createReadStream } from "node:fs";
import { open, rm } from "node:fs/promises";
import type { OciDescriptor } from "../../formats/oci/manifest.ts";
import type { RepositoryName } from "../../formats/oci/reference.ts";
import { type BlobSource, CorruptBlobError, verifyBlob } from "./blob.ts";

/** Completes `file`, which may hold the start of the blob from an earlier attempt, and verifies all of it. */
export async function downloadBlob(
  source: BlobSource,
  name: RepositoryName,
  blob: OciDescriptor,
  file: string,
  onBytes: (count: number) => void,
): Promise<void> {
  const handle = await open(file, "a");
  try {
    const { size } = await handle.stat();
    async function* chunks(): AsyncGenerator<Buffer> {
      if (size > 0) yield* createReadStream(file);
      if (size >= blob.size) return;
      for await (const chunk of source.blobChunks(name, blob, size)) {
        await handle.appendFile(chunk);
        yield chunk;
      }
    }
    for await (const chunk of verifyBlob(chunks(), blob, source.describe(name))) onBytes(chunk.length);
  } catch (error) {
    if (error instanceof CorruptBlobError || (await handle.stat()).size === 0) await rm(file);
    throw error;
  } finally {
    await handle.close();
  }
}

import { messageOf } from "../../../lib/errors/message.ts";
import { DigestVerifier } from "../../formats/oci/digest.ts";
import type { OciDescriptor } from "../../formats/oci/manifest.ts";
import type { RepositoryName } from "../../formats/oci/reference.ts";
import type { HttpResponse } from "../network/http-response.ts";

const MAX_RESUMES = 20;

/** Blobs are read from a registry or from an image layout. */
export interface BlobSource {
  /** Yields the unverified bytes of a blob from `start` on. */
  blobChunks(name: RepositoryName, blob: OciDescriptor, start?: number): AsyncIterable<Buffer>;
  /** Names the place that serves a repository, for messages. */
  describe(name: RepositoryName): string;
}

/** The bytes that arrived are not those that the manifest names, so none of them is worth keeping. */
export class CorruptBlobError extends Error {}

/** Passes the chunks on, but the last only if the size and the digest are right, so that no receiver gets a bad blob whole. */
export async function* verifyBlob(
  chunks: AsyncIterable<Buffer>,
  blob: OciDescriptor,
  origin: string,
): AsyncGenerator<Buffer> {
  const what = `blob ${blob.digest} from ${origin}`;
  const verifier = new DigestVerifier(blob.digest);
  const last: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > blob.size)
      throw new CorruptBlobError(`${what} is longer than the ${blob.size} bytes that its manifest states`);
    verifier.update(chunk);
    if (size < blob.size) yield chunk;
    else last.push(chunk);
  }
  if (size < blob.size) throw new CorruptBlobError(`${what} is truncated: got ${size} of ${blob.size} bytes`);
  try {
    verifier.verify(what);
  } catch (error) {
    throw new CorruptBlobError(messageOf(error));
  }
  yield* last;
}

/**
 * Yields a body from the byte `start`. When a connection breaks after it has brought new bytes, the rest is
 * requested with Range. `request` gives a response that begins at that offset (206) or at the first byte (200).
 */
export async function* readResuming(
  request: (offset: number) => Promise<HttpResponse>,
  start: number,
): AsyncGenerator<Buffer> {
  let offset = start;
  for (let resumes = 0; ; resumes++) {
    const requested = offset;
    const response = await request(requested);
    let position = response.status === 206 ? requested : 0;
    try {
      for await (const chunk of response.chunks()) {
        const fresh = chunk.subarray(Math.max(0, offset - position));
        position += chunk.length;
        offset += fresh.length;
        if (fresh.length > 0) yield fresh;
      }
      return;
    } catch (error) {
      if (offset === requested || resumes === MAX_RESUMES) throw error;
    }
  }
}

// etcd holds content in these keys (storage format 1):
//   content/<digest>/<id>  one upload: the number of its chunks, or nothing while it is under way
//   chunk/<id>/<n>         up to 1 MiB of it, gzipped
import { randomUUID } from "node:crypto";
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { EtcdError } from "./channel.ts";
import { type Etcd, put, retryTransient, type Step, under } from "./client.ts";
import { requestBytes } from "./records.ts";

export interface Upload {
  key: string;
  digest: string;
  id: string;
  /** The count is undefined until the upload is finished. */
  chunks: number | undefined;
  /** This revision changes with each chunk, and whenever the same content is stored again. */
  modified: number;
}

const chunkKey = (id: string, index: number): string => `chunk/${id}/${String(index).padStart(6, "0")}`;

export const isFinished = ({ chunks }: Upload): boolean => chunks !== undefined;

/** Lists the uploads of one digest, or of all digests. */
export async function listUploads(etcd: Etcd, of?: string): Promise<Upload[]> {
  const pairs = await retryTransient(() => etcd.read(under(of ? `content/${of}` : "content")));
  return pairs.map(({ key, value, modified }) => {
    const [, digest = "", id = ""] = key.split("/");
    return { key, digest, id, modified, chunks: value.length > 0 ? Number(value.toString()) : undefined };
  });
}

/** Marks a finished upload of this content as fresh, which delays its removal. Returns false if there is none. */
export async function refreshUpload(etcd: Etcd, digest: string): Promise<boolean> {
  for (const { key, chunks } of (await listUploads(etcd, digest)).filter(isFinished)) {
    const value = String(chunks);
    if ((await retryTransient(() => etcd.txn([{ key, value }], [put(key, value)]))).succeeded) return true;
  }
  return false;
}

export async function upload(etcd: Etcd, digest: string, bytes: AsyncIterable<Buffer>): Promise<void> {
  const id = randomUUID();
  const key = `content/${digest}/${id}`;
  const created = await retryTransient(async () => {
    const { results } = await etcd.txn([], [put(key, ""), { read: { key } }]);
    return results[1]?.pairs[0]?.created ?? 0;
  });
  const send = async (...steps: Step[]): Promise<void> => {
    if (!(await retryTransient(() => etcd.txn([{ key, created }], steps))).succeeded)
      throw new EtcdError(`the upload of ${digest} to etcd stalled, and was cleared away`, false);
  };
  let count = 0;
  for await (const slice of splitIntoChunks(bytes))
    await send({ put: { key: chunkKey(id, count++), value: await promisify(gzip)(slice) } }, put(key, ""));
  await send(put(key, String(count)));
}

/** Ends early at a chunk that is missing or damaged, so check the digest. */
export async function* download(etcd: Etcd, { id, chunks = 0 }: Upload): AsyncIterable<Buffer> {
  for (let index = 0; index < chunks; index++) {
    const [pair] = await retryTransient(() => etcd.read({ key: chunkKey(id, index) }));
    const slice =
      pair && (await promisify(gunzip)(pair.value, { maxOutputLength: requestBytes }).catch(() => {}));
    if (!slice) return;
    yield slice;
  }
}

/** Does nothing if the upload has changed since it was listed. */
export async function removeUpload(etcd: Etcd, { key, id, modified }: Upload): Promise<void> {
  await retryTransient(() =>
    etcd.txn([{ key, modified }], [{ remove: { key } }, { remove: under(`chunk/${id}`) }]),
  );
}

async function* splitIntoChunks(bytes: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  let slice = Buffer.allocUnsafe(requestBytes);
  let length = 0;
  for await (const piece of bytes) {
    for (let start = 0; start < piece.length; ) {
      const copied = piece.copy(slice, length, start);
      start += copied;
      length += copied;
      if (length < requestBytes) continue;
      yield slice;
      [slice, length] = [Buffer.allocUnsafe(requestBytes), 0];
    }
  }
  if (length > 0) yield slice.subarray(0, length);
}

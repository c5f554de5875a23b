import { createReadStream } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ContentStore, isDigest, type Stage } from "../content-store.ts";
import type { Log } from "../log.ts";
import type { Etcd } from "./client.ts";
import { download, isFinished, listUploads, refreshUpload, removeUpload, upload } from "./uploads.ts";

export interface EtcdContentOptions {
  etcd: Etcd;
  log: Log;
  /** An unneeded upload is removed only after this long, since another replica may be about to publish it. */
  graceMs: number;
}

/** EtcdContent keeps content in etcd, and copies it to a folder on first use. Either copy repairs the other. */
export class EtcdContent extends ContentStore {
  readonly #options: EtcdContentOptions;
  readonly #fetches = new Map<string, Promise<boolean>>();
  /** This records when each version of an upload was first found to be unneeded. */
  #unneededSince = new Map<string, number>();

  constructor(folder: string, options: EtcdContentOptions) {
    super(folder);
    this.#options = options;
  }

  override stage<T>(work: (stage: Stage) => Promise<T>): Promise<T> {
    return super.stage((local) =>
      work({
        folder: local.folder,
        commit: async (file, digest) => {
          await local.commit(file, digest);
          await this.#share(digest);
        },
      }),
    );
  }

  /** Throws when etcd cannot be asked: content that is out of reach is not lost. */
  override async isWhole(digest: string): Promise<boolean> {
    if (await super.isWhole(digest)) return true;
    if (!isDigest(digest)) return false;
    const fetch =
      this.#fetches.get(digest) ?? this.#fetch(digest).finally(() => this.#fetches.delete(digest));
    this.#fetches.set(digest, fetch);
    return fetch;
  }

  override async sweep(needed: () => Iterable<string>): Promise<void> {
    const { etcd, log, graceMs } = this.#options;
    await super.sweep(needed);
    const uploads = await listUploads(etcd);
    await log.sync();
    const lacking = new Set(needed());
    // The first finished upload of each needed digest is the one to keep.
    const unneeded = uploads.filter((one) => !(isFinished(one) && lacking.delete(one.digest)));
    const [earlier, now] = [this.#unneededSince, performance.now()];
    this.#unneededSince = new Map();
    for (const one of unneeded) {
      const version = `${one.key} ${one.modified}`;
      const since = earlier.get(version) ?? now;
      this.#unneededSince.set(version, since);
      if (now - since > graceMs) await removeUpload(etcd, one);
    }
    for (const digest of lacking) if (await super.isWhole(digest)) await this.#share(digest);
  }

  async #share(digest: string): Promise<void> {
    const { etcd } = this.#options;
    if (!(await refreshUpload(etcd, digest))) await upload(etcd, digest, readLazily(this.pathOf(digest)));
  }

  async #fetch(digest: string): Promise<boolean> {
    const { etcd } = this.#options;
    for (const found of (await listUploads(etcd, digest)).filter(isFinished)) {
      const isWhole = await super.stage(async (local) => {
        const file = join(local.folder, "download");
        await writeFile(file, download(etcd, found));
        await local.commit(file, digest);
        return super.isWhole(digest);
      });
      if (isWhole) return true;
      await removeUpload(etcd, found);
    }
    return false;
  }
}

/** Opens the file only once it is read. */
async function* readLazily(path: string): AsyncIterable<Buffer> {
  yield* createReadStream(path, { highWaterMark: 2 ** 19 });
}

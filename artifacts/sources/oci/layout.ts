import { randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { mkdir, readFile, rename, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { parseJsonObject } from "../../../lib/json/parse.ts";
import { assertDigest, DigestVerifier } from "../../formats/oci/digest.ts";
import {
  OCI_INDEX_TYPE,
  type OciDescriptor,
  type RawManifest,
  toRawManifest,
} from "../../formats/oci/manifest.ts";
import type { RepositoryName } from "../../formats/oci/reference.ts";
import type { BlobSource } from "./blob.ts";
import { downloadBlob } from "./blob-file.ts";

const REF_NAME = "org.opencontainers.image.ref.name";

/** An OCI image layout is a folder of blobs, which all of its repositories share. A file appears only when whole. */
export class ImageLayout implements BlobSource {
  constructor(readonly folder: string) {}

  describe(): string {
    return this.folder;
  }

  async manifest(_: RepositoryName, digest: string): Promise<RawManifest> {
    const bytes = await readFile(this.#pathOf(digest));
    new DigestVerifier(digest).update(bytes).verify(this.#pathOf(digest));
    return toRawManifest(digest, bytes);
  }

  blobChunks(_: RepositoryName, { digest }: OciDescriptor, start = 0): AsyncIterable<Buffer> {
    return createReadStream(this.#pathOf(digest), { start, highWaterMark: 256 * 1024 });
  }

  async hasBlob({ digest, size }: OciDescriptor): Promise<boolean> {
    return (await stat(this.#pathOf(digest)).catch(() => undefined))?.size === size;
  }

  /** Goes on from the bytes that an interrupted copy left in `partial`. */
  async addBlob(
    source: BlobSource,
    name: RepositoryName,
    blob: OciDescriptor,
    onBytes: (count: number) => void,
  ): Promise<void> {
    const file = this.#pathOf(blob.digest);
    const partial = join(this.folder, "partial", blob.digest.replace(":", "-"));
    for (const path of [file, partial]) await mkdir(dirname(path), { recursive: true });
    await downloadBlob(source, name, blob, partial, onBytes);
    await rename(partial, file);
  }

  addManifest({ digest, bytes }: RawManifest): Promise<void> {
    assertDigest(digest);
    return this.write(join("blobs", ...digest.split(":")), bytes);
  }

  /** Adds named manifests to index.json, in place of earlier entries of those names. */
  async addToIndex(named: Map<string, OciDescriptor>): Promise<void> {
    const text = await readFile(join(this.folder, "index.json")).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "ENOENT") throw error;
      return "{}";
    });
    const index = parseJsonObject(text, `index.json in ${this.folder}`) as { manifests?: OciDescriptor[] };
    const manifests = [
      ...(index.manifests ?? []).filter(({ annotations }) => !named.has(annotations?.[REF_NAME] ?? "")),
      ...[...named].map(([name, descriptor]) => ({ ...descriptor, annotations: { [REF_NAME]: name } })),
    ];
    await this.write("oci-layout", JSON.stringify({ imageLayoutVersion: "1.0.0" }));
    await this.write(
      "index.json",
      JSON.stringify({ ...index, schemaVersion: 2, mediaType: OCI_INDEX_TYPE, manifests }),
    );
  }

  /** Replaces a file of the folder in one step. */
  async write(path: string, content: string | Buffer): Promise<void> {
    const [file, partial] = [join(this.folder, path), join(this.folder, "partial", randomUUID())];
    for (const one of [file, partial]) await mkdir(dirname(one), { recursive: true });
    await writeFile(partial, content);
    await rename(partial, file);
  }

  #pathOf(digest: string): string {
    assertDigest(digest);
    return join(this.folder, "blobs", ...digest.split(":"));
  }
}

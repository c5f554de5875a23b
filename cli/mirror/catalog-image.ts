import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import tar from "tar-stream";
import { buildArtifact } from "../../artifacts/formats/oci/artifact.ts";
import { sha256Digest } from "../../artifacts/formats/oci/digest.ts";
import { toRawManifest } from "../../artifacts/formats/oci/manifest.ts";
import type { BlobSource } from "../../artifacts/sources/oci/blob.ts";
import type { CatalogPackage } from "./catalog-package.ts";
import { tagForDigest } from "./inventory.ts";
import type { Target } from "./target.ts";

/** Puts an image of the packages, which always has the same bytes for the same documents. Returns its path and digest. */
export async function putCatalogImage(
  target: Target,
  name: string,
  packages: CatalogPackage[],
): Promise<string> {
  const pack = tar.pack();
  for (const one of packages)
    pack.entry(
      { name: `configs/${one.name}/catalog.json`, mode: 0o644, mtime: new Date(0) },
      `${one.lines.join("\n")}\n`,
    );
  pack.finalize();
  const archive = await buffer(pack);
  const config = {
    os: "linux",
    architecture: "amd64",
    config: { Labels: { "operators.operatorframework.io.index.configs.v1": "/configs" } },
    rootfs: { type: "layers", diff_ids: [sha256Digest(archive)] },
  };
  const { digest, manifest, blobs } = buildArtifact(
    { mediaType: "application/vnd.oci.image.config.v1+json", bytes: Buffer.from(JSON.stringify(config)) },
    [{ mediaType: "application/vnd.oci.image.layer.v1.tar+gzip", bytes: gzipSync(archive) }],
  );

  // A source host has a dot or a port, or is localhost, so this path is no image's.
  const path = `catalogs/${name}`;
  for (const { mediaType, bytes } of blobs) {
    const blob = { mediaType, digest: sha256Digest(bytes), size: bytes.length };
    const source: BlobSource = {
      blobChunks: (_name, _blob, start) => Readable.from([bytes.subarray(start)]),
      describe: () => path,
    };
    if (!(await target.hasBlob(path, blob)))
      await target.putBlob(path, { source, name: { registry: "", repository: path }, blob, onProgress() {} });
  }
  // A cluster may still use an earlier digest, which its own tag keeps from being collected.
  for (const tag of [tagForDigest(digest), "latest"])
    await target.putManifest(path, toRawManifest(digest, manifest.bytes), tag);
  return `${path}@${digest}`;
}

import { sha256Digest } from "./digest.ts";
import { OCI_MANIFEST_TYPE } from "./manifest.ts";

export interface Blob {
  mediaType: string;
  bytes: Buffer;
}

/** An artifact is a manifest with the blobs that it names. */
export interface Artifact {
  digest: string;
  manifest: Blob;
  blobs: Blob[];
}

export function buildArtifact(config: Blob, layers: Blob[]): Artifact {
  const mediaType = OCI_MANIFEST_TYPE;
  const describe = (blob: Blob): object => ({
    mediaType: blob.mediaType,
    digest: sha256Digest(blob.bytes),
    size: blob.bytes.length,
  });
  const bytes = Buffer.from(
    JSON.stringify({ schemaVersion: 2, mediaType, config: describe(config), layers: layers.map(describe) }),
  );
  return { digest: sha256Digest(bytes), manifest: { mediaType, bytes }, blobs: [config, ...layers] };
}

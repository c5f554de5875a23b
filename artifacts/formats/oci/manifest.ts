import { isJsonObject, stringFields } from "../../../lib/json/object.ts";
import { parseJsonObject } from "../../../lib/json/parse.ts";

export interface OciDescriptor {
  mediaType: string;
  digest: string;
  size: number;
  annotations?: Record<string, string>;
  platform?: { os?: string; architecture?: string; variant?: string };
}

/** An image or artifact has `config` and `layers`, and an index has `manifests`. */
export interface OciManifest {
  mediaType?: string;
  artifactType?: string;
  config?: OciDescriptor;
  layers?: OciDescriptor[];
  manifests?: OciDescriptor[];
  /** A referrer, such as a signature, names the manifest that it is about. */
  subject?: OciDescriptor;
  annotations?: Record<string, string>;
}

export interface FetchedManifest {
  digest: string;
  manifest: OciManifest;
}

/** A copy of a manifest keeps its digest only if it has these very bytes. */
export interface RawManifest extends FetchedManifest {
  mediaType: string;
  bytes: Buffer;
}

/** The source answered, and does not have what was asked for. */
export class NotFoundError extends Error {}

export const OCI_MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json";
export const OCI_INDEX_TYPE = "application/vnd.oci.image.index.v1+json";
export const MANIFEST_MEDIA_TYPES = [
  OCI_MANIFEST_TYPE,
  OCI_INDEX_TYPE,
  "application/vnd.docker.distribution.manifest.v2+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
];

function parseDescriptor(value: unknown, field: string): OciDescriptor {
  const { mediaType, digest, size, annotations, platform } = isJsonObject(value) ? value : {};
  if (typeof digest !== "string" || typeof size !== "number" || !Number.isSafeInteger(size) || size < 0) {
    throw new Error(`the manifest's ${field} needs a digest and a size`);
  }
  return {
    mediaType: typeof mediaType === "string" ? mediaType : "",
    digest,
    size,
    ...(isJsonObject(annotations) && { annotations: stringFields(annotations) }),
    ...(isJsonObject(platform) && { platform: stringFields(platform) }),
  };
}

function parseDescriptors(value: unknown, field: string): OciDescriptor[] {
  if (!Array.isArray(value)) throw new Error(`the manifest's ${field} must be a list`);
  return value.map((item, index) => parseDescriptor(item, `${field}[${index}]`));
}

export function parseManifest(bytes: Uint8Array): OciManifest {
  const document = parseJsonObject(bytes, "the manifest");
  const { mediaType, artifactType, config, layers, manifests, subject, annotations } = document;
  if (document.schemaVersion === 1) {
    throw new Error("the manifest is in Docker's retired schema 1; push the image again with a current tool");
  }
  return {
    ...(typeof mediaType === "string" && { mediaType }),
    ...(typeof artifactType === "string" && { artifactType }),
    ...(config != null && { config: parseDescriptor(config, "config") }),
    ...(layers != null && { layers: parseDescriptors(layers, "layers") }),
    ...(manifests != null && { manifests: parseDescriptors(manifests, "manifests") }),
    ...(subject != null && { subject: parseDescriptor(subject, "subject") }),
    ...(isJsonObject(annotations) && { annotations: stringFields(annotations) }),
  };
}

/** Docker's manifests state their media type, and OCI's may leave it out. */
export function toRawManifest(digest: string, bytes: Buffer): RawManifest {
  const manifest = parseManifest(bytes);
  const mediaType = manifest.mediaType || (manifest.manifests ? OCI_INDEX_TYPE : OCI_MANIFEST_TYPE);
  return { digest, mediaType, bytes, manifest };
}

export function describeManifest({ mediaType, digest, bytes }: RawManifest): OciDescriptor {
  return { mediaType, digest, size: bytes.length };
}

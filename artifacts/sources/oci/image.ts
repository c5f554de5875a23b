import { Readable } from "node:stream";
import { isJsonObject, stringFields } from "../../../lib/json/object.ts";
import { parseJsonObject } from "../../../lib/json/parse.ts";
import type { OciDescriptor, OciManifest } from "../../formats/oci/manifest.ts";
import type { ImageReference } from "../../formats/oci/reference.ts";
import { type Chunks, inflate, peek } from "../archive/inflate.ts";
import { type Unpacker, unpack } from "../archive/unpacker.ts";
import type { OciClient } from "./client.ts";
import { fetchPlatformManifest } from "./platform.ts";

const MAX_CONFIG_BYTES = 8 * 1024 * 1024;
const MAX_LAYERS = 2000;
const TAR_BLOCK_BYTES = 512;
const TAR_MAGICS = ["ustar\0", "ustar "];
const TITLE = "org.opencontainers.image.title";
const IMAGE_CONFIG_TYPES = [
  "application/vnd.oci.image.config.v1+json",
  "application/vnd.docker.container.image.v1+json",
];

export interface PullOptions {
  /** The destination must be an empty or missing folder. */
  destination: string;
  /** Picks the folder to keep, from an image's labels or an artifact's annotations. By default all is kept. */
  subtree?: (labels: Record<string, string>, isArtifact: boolean) => string;
  /** The limit holds for all layers together, once they are inflated. */
  maxBytes?: number;
  /** Counts bytes as the registry sends them. */
  onProgress?: (bytesDone: number, bytesTotal: number) => void;
}

function imageConfig({ artifactType, config }: OciManifest): OciDescriptor | undefined {
  return !artifactType && config && IMAGE_CONFIG_TYPES.includes(config.mediaType) ? config : undefined;
}

function parseLabels(configBlob: Buffer): Record<string, string> {
  const { config } = parseJsonObject(configBlob, "the image's config");
  return stringFields(isJsonObject(config) && config.Labels);
}

function claimsTar({ mediaType }: OciDescriptor): boolean {
  return /\b(tar|tgz|gzip|zstd)\b/.test(mediaType);
}

async function addArtifactLayer(unpacker: Unpacker, layer: OciDescriptor, content: Chunks): Promise<void> {
  const title = layer.annotations?.[TITLE];
  if (!title) return unpacker.addArchive(Readable.from(content));
  if (!claimsTar(layer)) return unpacker.addFile(title, content);
  // oras gives plain files a tar media type too, so only the bytes can tell.
  const { head, whole } = await peek(inflate(content), TAR_BLOCK_BYTES);
  const isTar = TAR_MAGICS.includes(head.toString("latin1", 257, 263));
  return isTar ? unpacker.addArchive(Readable.from(whole)) : unpacker.addFile(title, whole);
}

/** Streams the files of an image or a plain artifact into a folder. */
export async function pullImage(
  client: OciClient,
  reference: ImageReference & { digest: string },
  { destination, subtree: chooseSubtree, maxBytes, onProgress }: PullOptions,
): Promise<void> {
  const manifest = await fetchPlatformManifest(client, reference, reference.digest);
  const config = imageConfig(manifest);
  const isImage = config !== undefined;
  const origin = isImage ? "the image" : "the artifact";
  const labels = config
    ? parseLabels(await client.blob(reference, config, MAX_CONFIG_BYTES))
    : manifest.annotations;
  const subtree = chooseSubtree?.(labels ?? {}, !isImage) ?? "/";

  const layers = (manifest.layers ?? []).filter(
    (layer) => isImage || claimsTar(layer) || layer.annotations?.[TITLE],
  );
  if (layers.length === 0)
    throw new Error(`${origin} has no layer that is a tar archive or a file with a title`);
  if (layers.length > MAX_LAYERS) throw new Error(`${origin} has more than ${MAX_LAYERS} layers`);

  const bytesTotal = layers.reduce((sum, { size }) => sum + size, 0);
  let bytesDone = 0;
  async function* counted(blob: Chunks): Chunks {
    for await (const chunk of blob) {
      bytesDone += chunk.length;
      onProgress?.(bytesDone, bytesTotal);
      yield chunk;
    }
  }

  await unpack({ destination, subtree, origin, isImage, maxBytes }, async (unpacker) => {
    for (const layer of layers) {
      const blob = await client.blobStream(reference, layer);
      try {
        if (isImage) await unpacker.addArchive(Readable.from(counted(blob)));
        else await addArtifactLayer(unpacker, layer, counted(blob));
      } finally {
        blob.destroy();
      }
    }
  });
}

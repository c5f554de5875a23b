import { createReadStream } from "node:fs";
import { mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { messageOf } from "../../../lib/errors/message.ts";
import { isJsonObject, stringFields } from "../../../lib/json/object.ts";
import { parseJsonObject } from "../../../lib/json/parse.ts";
import { assertDigest } from "../../formats/oci/digest.ts";
import type { OciDescriptor, OciManifest } from "../../formats/oci/manifest.ts";
import type { ImageReference, RepositoryName } from "../../formats/oci/reference.ts";
import { type Chunks, inflate, peek } from "../archive/inflate.ts";
import { formatBytes } from "../archive/size-limit.ts";
import { DEFAULT_MAX_BYTES, type Unpacker, unpack } from "../archive/unpacker.ts";
import { downloadBlob } from "./blob-file.ts";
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

/** The image is what its digest says and cannot be unpacked, so pulling it again will not help. */
export class UnpackError extends Error {}

export interface PullOptions {
  /** The destination must be an empty or missing folder. */
  destination: string;
  /** Picks the folder to keep, from an image's labels or an artifact's annotations. By default all is kept. */
  subtree?: (labels: Record<string, string>, isArtifact: boolean) => string;
  /** With this list, only these folders of the subtree are unpacked. */
  only?: string[];
  /** Layers are downloaded to this folder. If the download fails, they stay there for the next pull to resume. */
  layersFolder?: string;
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

/** Downloads and verifies each layer, and drops what the folder holds of other images. */
async function downloadLayers(
  client: OciClient,
  name: RepositoryName,
  layers: OciDescriptor[],
  folder: string,
  onProgress: PullOptions["onProgress"],
): Promise<void> {
  for (const file of await readdir(folder))
    if (!layers.some((layer) => fileNameOf(layer) === file)) await rm(join(folder, file));
  const bytesTotal = totalSize(layers);
  let bytesDone = 0;
  for (const layer of layers)
    await downloadBlob(client, name, layer, join(folder, fileNameOf(layer)), (count) => {
      bytesDone += count;
      onProgress?.(bytesDone, bytesTotal);
    });
}

function fileNameOf({ digest }: OciDescriptor): string {
  assertDigest(digest);
  return digest.replace(":", "-");
}

function totalSize(layers: OciDescriptor[]): number {
  return layers.reduce((sum, { size }) => sum + size, 0);
}

/** Puts the files of an image or a plain artifact into a folder. No layer is unpacked before all are verified. */
export async function pullImage(
  client: OciClient,
  reference: ImageReference & { digest: string },
  options: PullOptions,
): Promise<void> {
  const { destination, only, maxBytes = DEFAULT_MAX_BYTES, layersFolder = `${destination}.layers` } = options;
  const manifest = await fetchPlatformManifest(client, reference, reference.digest);
  const config = imageConfig(manifest);
  const isImage = config !== undefined;
  const origin = isImage ? "the image" : "the artifact";
  const labels = config
    ? parseLabels(await client.blob(reference, config, MAX_CONFIG_BYTES))
    : manifest.annotations;
  const subtree = options.subtree?.(labels ?? {}, !isImage) ?? "/";

  const layers = (manifest.layers ?? []).filter(
    (layer) => isImage || claimsTar(layer) || layer.annotations?.[TITLE],
  );
  if (layers.length === 0)
    throw new UnpackError(`${origin} has no layer that is a tar archive or a file with a title`);
  if (layers.length > MAX_LAYERS) throw new UnpackError(`${origin} has more than ${MAX_LAYERS} layers`);
  if (totalSize(layers) > maxBytes)
    throw new UnpackError(`${origin} is larger than the limit of ${formatBytes(maxBytes)}`);

  await mkdir(layersFolder, { recursive: true });
  const removeLayers = (): Promise<void> => rm(layersFolder, { recursive: true, force: true });
  try {
    await downloadLayers(client, reference, layers, layersFolder, options.onProgress);
  } catch (error) {
    const kept = options.layersFolder ? await readdir(layersFolder) : [];
    if (kept.length === 0) await removeLayers();
    throw error;
  }
  try {
    await unpack({ destination, subtree, only, origin, isImage, maxBytes }, async (unpacker) => {
      for (const layer of layers) {
        const file = createReadStream(join(layersFolder, fileNameOf(layer)), { signal: client.signal });
        const adding = isImage ? unpacker.addArchive(file) : addArtifactLayer(unpacker, layer, file);
        await adding.finally(() => file.destroy());
      }
    });
  } catch (error) {
    client.signal.throwIfAborted();
    // A system error, such as a full disk, is no fault of the image and may pass.
    throw (error as NodeJS.ErrnoException).syscall
      ? error
      : new UnpackError(messageOf(error), { cause: error });
  } finally {
    await removeLayers();
  }
}

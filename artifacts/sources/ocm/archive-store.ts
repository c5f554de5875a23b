// The Common Transport Format has an index of tags, and one flat folder of blobs and manifests.
import { inParallel } from "../../../lib/async/in-parallel.ts";
import { messageOf } from "../../../lib/errors/message.ts";
import { decodeText } from "../../../lib/text/decode.ts";
import { DigestVerifier } from "../../formats/oci/digest.ts";
import { type FetchedManifest, NotFoundError, parseManifest } from "../../formats/oci/manifest.ts";
import { Fields } from "../../formats/ocm/fields.ts";
import { type ArchiveLocation, componentPath } from "../../formats/ocm/repository-spec.ts";
import { resolveBelow } from "../source-root.ts";
import { FileTooLargeError, openArchiveFiles, type ReadFile } from "./archive-files.ts";
import type { ComponentStore } from "./store.ts";

const indexFile = "artifact-index.json";
const maxIndexBytes = 32 * 1024 ** 2;
const maxManifestBytes = 4 * 1024 ** 2;

/** An Index holds manifest digests by repository and tag. */
type Index = Map<string, Map<string, string>>;

async function openFiles(
  location: ArchiveLocation,
  sourceRoot: string | undefined,
  signal: AbortSignal,
): Promise<ReadFile> {
  if (sourceRoot === undefined) {
    throw new Error(
      "transport archives are read only below --source-root, and the server runs without that flag",
    );
  }
  return openArchiveFiles(await resolveBelow(sourceRoot, location.filePath), signal);
}

export interface BlobRequest {
  location: ArchiveLocation;
  sourceRoot?: string;
  digests: string[];
  maxBytes: number;
}

/** A BlobOutcome has neither bytes nor an error when the blob is too large. */
export interface BlobOutcome {
  bytes?: Uint8Array;
  error?: string;
}

/** Reads several blobs at once, because opening a tar reads all of it. */
export async function readArchiveBlobs(
  { location, sourceRoot, digests, maxBytes }: BlobRequest,
  signal: AbortSignal,
): Promise<BlobOutcome[]> {
  const read = await openFiles(location, sourceRoot, signal);
  return inParallel(digests, (digest) =>
    readBlob(read, digest, maxBytes).then(
      (bytes) => ({ bytes }),
      (error: unknown) => (error instanceof FileTooLargeError ? {} : { error: messageOf(error) }),
    ),
  );
}

export async function openArchive(
  location: ArchiveLocation,
  sourceRoot: string | undefined,
  signal: AbortSignal,
): Promise<ComponentStore> {
  const read = await openFiles(location, sourceRoot, signal);
  const index = parseIndex(await read(indexFile, maxIndexBytes));
  const findTags = (component: string): Map<string, string> => {
    const tags = index.get(componentPath(location, component));
    if (!tags) throw new NotFoundError("the archive has no such component");
    return tags;
  };
  const digestOfTag = async (component: string, tag: string): Promise<string> => {
    const digest = findTags(component).get(tag);
    if (!digest) throw new NotFoundError("the archive has no such version");
    return digest;
  };
  const manifest = async (digest: string): Promise<FetchedManifest> => ({
    digest,
    manifest: parseManifest(await readBlob(read, digest, maxManifestBytes)),
  });
  const prefix = componentPath(location, "");
  return {
    // The index has been read already, so nothing is left to check.
    check: async () => {},
    components: async () =>
      [...index.keys()].filter((path) => path.startsWith(prefix)).map((path) => path.slice(prefix.length)),
    tags: async (component) => [...findTags(component).keys()],
    digestOfTag,
    manifestByTag: async (component, tag) => manifest(await digestOfTag(component, tag)),
    manifest: (_component, entry) => manifest(entry.digest),
    blob: (_component, blob, maxBytes) => readBlob(read, blob.digest, maxBytes),
  };
}

function parseIndex(bytes: Buffer): Index {
  try {
    const document = new Fields(JSON.parse(decodeText(bytes)));
    if (document.written.schemaVersion !== 1) throw new Error("schemaVersion must be 1");
    const artifacts = document.list("artifacts", (artifact) => ({
      repository: artifact.text("repository"),
      tag: artifact.optionalText("tag"),
      digest: artifact.text("digest"),
    }));
    const index: Index = new Map();
    for (const { repository, tag, digest } of artifacts) {
      if (tag) index.set(repository, (index.get(repository) ?? new Map<string, string>()).set(tag, digest));
    }
    return index;
  } catch (error) {
    throw new Error(`${indexFile} is invalid: ${(error as Error).message}`, { cause: error });
  }
}

async function readBlob(read: ReadFile, digest: string, maxBytes: number): Promise<Buffer> {
  const verifier = new DigestVerifier(digest);
  const bytes = await read(`blobs/${digest.replace(":", ".")}`, maxBytes);
  verifier.update(bytes).verify("a blob of the archive");
  return bytes;
}

// The Common Transport Format has an index of tags, and one flat folder of blobs and manifests.
import { decodeText } from "../../../lib/text/decode.ts";
import { DigestVerifier } from "../../formats/oci/digest.ts";
import { type FetchedManifest, NotFoundError, parseManifest } from "../../formats/oci/manifest.ts";
import { Fields } from "../../formats/ocm/fields.ts";
import { type ArchiveLocation, componentPath } from "../../formats/ocm/repository-spec.ts";
import { resolveBelow } from "../source-root.ts";
import { openArchiveFiles, type ReadFile } from "./archive-files.ts";
import type { ComponentStore } from "./store.ts";

const indexFile = "artifact-index.json";
const maxIndexBytes = 32 * 1024 ** 2;
const maxManifestBytes = 4 * 1024 ** 2;

/** An Index holds manifest digests by repository and tag. */
type Index = Map<string, Map<string, string>>;

export async function openArchive(
  location: ArchiveLocation,
  sourceRoot: string | undefined,
  signal: AbortSignal,
): Promise<ComponentStore> {
  if (sourceRoot === undefined) {
    throw new Error(
      "transport archives are read only below --source-root, and the server runs without that flag",
    );
  }
  const read = await openArchiveFiles(await resolveBelow(sourceRoot, location.filePath), signal);
  const index = parseIndex(await read(indexFile, maxIndexBytes));
  const findTags = (component: string): Map<string, string> => {
    const tags = index.get(componentPath(location, component));
    if (!tags) throw new NotFoundError("the archive has no such component");
    return tags;
  };
  const manifest = async (digest: string): Promise<FetchedManifest> => ({
    digest,
    manifest: parseManifest(await readBlob(read, digest, maxManifestBytes)),
  });
  return {
    // The index has been read already, so nothing is left to check.
    check: async () => {},
    tags: async (component) => [...findTags(component).keys()],
    async manifestByTag(component, tag) {
      const digest = findTags(component).get(tag);
      if (!digest) throw new NotFoundError("the archive has no such version");
      return manifest(digest);
    },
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

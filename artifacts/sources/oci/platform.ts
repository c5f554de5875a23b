import { assertDigest } from "../../formats/oci/digest.ts";
import type { OciDescriptor, OciManifest } from "../../formats/oci/manifest.ts";
import type { RepositoryName } from "../../formats/oci/reference.ts";
import type { OciClient } from "./client.ts";

const MAX_INDEX_DEPTH = 4;
const OCI_ARCHITECTURES: Record<string, string> = { x64: "amd64", ia32: "386", ppc64: "ppc64le" };

function isAttestation({ platform, annotations }: OciDescriptor): boolean {
  return platform?.os === "unknown" || annotations?.["vnd.docker.reference.type"] === "attestation-manifest";
}

/** The content is data, not programs, so any platform will do when ours is missing. */
export function choosePlatform(
  entries: OciDescriptor[],
  nodeArch: string = process.arch,
): OciDescriptor | undefined {
  const images = entries.filter((entry) => !isAttestation(entry));
  const linuxOn = (architecture: string): OciDescriptor | undefined =>
    images.find(({ platform }) => platform?.os === "linux" && platform.architecture === architecture);
  return linuxOn(OCI_ARCHITECTURES[nodeArch] ?? nodeArch) ?? linuxOn("amd64") ?? images[0];
}

/** Fetches the manifest at `digest` or, from an index, the one that suits this machine. */
export async function fetchPlatformManifest(
  client: OciClient,
  name: RepositoryName,
  digest: string,
): Promise<OciManifest> {
  let { manifest } = await client.manifest(name, digest);
  for (let depth = 1; manifest.manifests; depth++) {
    if (depth > MAX_INDEX_DEPTH)
      throw new Error(`the index ${digest} nests more than ${MAX_INDEX_DEPTH} deep`);
    const chosen = choosePlatform(manifest.manifests);
    if (!chosen) throw new Error(`the index ${digest} lists no image`);
    assertDigest(chosen.digest);
    ({ manifest } = await client.manifest(name, chosen.digest));
  }
  return manifest;
}

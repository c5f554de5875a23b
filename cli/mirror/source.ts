import type { OciDescriptor, RawManifest } from "../../artifacts/formats/oci/manifest.ts";
import type { RepositoryName } from "../../artifacts/formats/oci/reference.ts";
import type { SourceAccess } from "../../artifacts/sources/oci/access.ts";
import type { BlobSource } from "../../artifacts/sources/oci/blob.ts";
import { OciClient } from "../../artifacts/sources/oci/client.ts";
import { pathOf } from "./inventory.ts";
import { askCredentialHelper } from "./registries.ts";

/** The limit holds for one image, with its children and referrers. */
export const maxManifests = 1000;

/** Images are copied from registries, or from an image layout. */
export interface Source extends BlobSource {
  manifest(name: RepositoryName, digest: string): Promise<RawManifest>;
}

/** Fetches each manifest once, because registries count those requests against their rate limits. */
export class RegistrySource implements Source {
  readonly client: OciClient;
  readonly #manifests = new Map<string, RawManifest>();

  constructor(private readonly access: SourceAccess) {
    this.client = new OciClient(access);
  }

  async manifest(name: RepositoryName, tagOrDigest: string): Promise<RawManifest> {
    askCredentialHelper(this.access, name);
    const found =
      this.#manifests.get(`${pathOf(name)}@${tagOrDigest}`) ??
      (await this.client.manifest(name, tagOrDigest));
    this.#manifests.set(`${pathOf(name)}@${found.digest}`, found);
    return found;
  }

  blobChunks(name: RepositoryName, blob: OciDescriptor, start?: number): AsyncIterable<Buffer> {
    return this.client.blobChunks(name, blob, start);
  }

  describe(name: RepositoryName): string {
    return this.client.describe(name);
  }
}

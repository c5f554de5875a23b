import type { OciDescriptor, RawManifest } from "../../artifacts/formats/oci/manifest.ts";
import { canonicalName, type RepositoryName } from "../../artifacts/formats/oci/reference.ts";
import type { ImageMirror, SourceAccess } from "../../artifacts/sources/oci/access.ts";
import type { BlobSource } from "../../artifacts/sources/oci/blob.ts";
import { OciClient } from "../../artifacts/sources/oci/client.ts";
import { applyMirror, type Endpoint } from "../../artifacts/sources/oci/endpoint.ts";
import { pathOf } from "./inventory.ts";
import { askCredentialHelper } from "./registries.ts";

/** The limit holds for one image, with its children and referrers. */
export const maxManifests = 1000;

/** Images are copied from registries, or from an image layout. */
export interface Source extends BlobSource {
  manifest(name: RepositoryName, digest: string): Promise<RawManifest>;
}

/** A catalog that is itself a mirror says where its images are. As on the server, its rules apply before the flags. */
class CatalogClient extends OciClient {
  constructor(
    access: SourceAccess,
    private readonly imageMirrors: ImageMirror[],
  ) {
    super(access);
  }

  locate(name: RepositoryName): RepositoryName {
    return applyMirror(canonicalName(name), this.imageMirrors);
  }

  protected override endpointOf(name: RepositoryName): Endpoint {
    return super.endpointOf(this.locate(name));
  }
}

/** Fetches each manifest once, because registries count those requests against their rate limits. */
export class RegistrySource implements Source {
  readonly client: CatalogClient;
  readonly #manifests = new Map<string, RawManifest>();

  constructor(
    private readonly access: SourceAccess,
    imageMirrors: ImageMirror[] = [],
  ) {
    this.client = new CatalogClient(access, imageMirrors);
  }

  async manifest(name: RepositoryName, tagOrDigest: string): Promise<RawManifest> {
    askCredentialHelper(this.access, this.client.locate(name));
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

// A registry and a transport archive both offer tags, manifests and blobs by component.
import type { FetchedManifest, OciDescriptor } from "../../formats/oci/manifest.ts";
import { isTag, type RepositoryName } from "../../formats/oci/reference.ts";
import {
  checkRepositoryPath,
  componentPath,
  type RegistryLocation,
} from "../../formats/ocm/repository-spec.ts";
import type { OciClient } from "../oci/client.ts";

export interface ComponentStore {
  /** Fails unless the repository can be read. */
  check(): Promise<void>;
  /** Lists every component. Many hosted registries refuse this. */
  components(): Promise<string[]>;
  tags(component: string): Promise<string[]>;
  /** Returns the digest of a tag's manifest, without fetching that. */
  digestOfTag(component: string, tag: string): Promise<string>;
  /** Fails with NotFoundError when there is no such tag. */
  manifestByTag(component: string, tag: string): Promise<FetchedManifest>;
  manifest(component: string, entry: Pick<OciDescriptor, "digest">): Promise<FetchedManifest>;
  blob(component: string, blob: OciDescriptor, maxBytes: number): Promise<Buffer>;
}

export function registryStore(location: RegistryLocation, client: OciClient): ComponentStore {
  const { registry, plainHttp, subPath } = location;
  const nameOf = (component: string): RepositoryName => {
    const repository = componentPath(location, component);
    checkRepositoryPath(repository, "a component name");
    return { registry, repository, plainHttp };
  };
  return {
    check: () => client.ping({ registry, repository: subPath || "component-descriptors", plainHttp }),
    async components() {
      if (location.nameMapping !== "urlPath")
        throw new Error("this componentNameMapping hides the names of components");
      const repository = componentPath(location, "").slice(0, -1);
      return client.repositoriesBelow({ registry, repository, plainHttp });
    },
    tags: (component) => client.tags(nameOf(component)),
    digestOfTag: (component, tag) => client.resolveDigest(nameOf(component), tag),
    manifestByTag(component, tag) {
      if (!isTag(tag)) throw new Error("its version cannot be written as an OCI tag");
      return client.manifest(nameOf(component), tag);
    },
    manifest: (component, entry) => client.manifest(nameOf(component), entry.digest),
    blob: (component, blob, maxBytes) => client.blob(nameOf(component), blob, maxBytes),
  };
}

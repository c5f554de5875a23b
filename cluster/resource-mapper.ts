import type { ClusterClient } from "./client.ts";

export interface ObjectReference {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
}

/** A Location says where the cluster serves one object. */
export interface Location {
  resource: string;
  isNamespaced: boolean;
  /** This path lists the objects of the kind in all namespaces. */
  collectionPath: string;
  path: string;
  /** An Informer of the collection stores the object under this key. */
  key: string;
}

interface Resource {
  name: string;
  kind: string;
  namespaced: boolean;
}

export const groupOf = (apiVersion: string): string => apiVersion.split("/").at(-2) ?? "";

/** The mapper finds the URL of a kind by discovery. It asks again for an unknown kind, and so learns of new CRDs. */
export class ResourceMapper {
  readonly #client: ClusterClient;
  readonly #known = new Map<string, Resource[]>();
  readonly #pending = new Map<string, Promise<Resource[]>>();

  constructor(client: ClusterClient) {
    this.#client = client;
  }

  /** Returns undefined when the cluster does not serve the kind in this version. */
  async locate({ apiVersion, kind, namespace, name }: ObjectReference): Promise<Location | undefined> {
    const servesKind = (resource: Resource): boolean =>
      resource.kind === kind && !resource.name.includes("/");
    const resource =
      this.#known.get(apiVersion)?.find(servesKind) ?? (await this.#discover(apiVersion)).find(servesKind);
    if (!resource) return undefined;
    const scope = resource.namespaced ? `/namespaces/${encodeURIComponent(namespace ?? "")}` : "";
    return {
      resource: resource.name,
      isNamespaced: resource.namespaced,
      collectionPath: `${basePath(apiVersion)}/${resource.name}`,
      path: `${basePath(apiVersion)}${scope}/${resource.name}/${encodeURIComponent(name)}`,
      key: resource.namespaced ? `${namespace}/${name}` : name,
    };
  }

  /** Bypasses the cache and takes any version, because an object outlives the version that it was written in. */
  async locateInAnyVersion(reference: ObjectReference): Promise<Location | undefined> {
    const group = groupOf(reference.apiVersion);
    const served = group
      ? await this.#client.find<{ versions: { groupVersion: string }[] }>(`/apis/${group}`)
      : undefined;
    const versions = served?.versions.map(({ groupVersion }) => groupVersion) ?? [];
    for (const apiVersion of new Set([reference.apiVersion, ...versions])) {
      if (group) this.forget(apiVersion);
      const location = await this.locate({ ...reference, apiVersion });
      if (location) return location;
    }
    return undefined;
  }

  /** Drops the cached resources of a version, whose CRD may have been deleted. */
  forget(apiVersion: string): void {
    this.#known.delete(apiVersion);
  }

  #discover(apiVersion: string): Promise<Resource[]> {
    let request = this.#pending.get(apiVersion);
    if (!request) {
      request = this.#client
        .find<{ resources?: Resource[] }>(basePath(apiVersion))
        .then((list) => this.#known.set(apiVersion, list?.resources ?? []).get(apiVersion) ?? [])
        .finally(() => this.#pending.delete(apiVersion));
      this.#pending.set(apiVersion, request);
    }
    return request;
  }
}

export function basePath(apiVersion: string): string {
  return `${groupOf(apiVersion) ? "/apis" : "/api"}/${apiVersion}`;
}

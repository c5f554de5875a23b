import { LRUCache } from "lru-cache";
import type { HelmRelease, ReleaseStatus } from "../../../artifacts/formats/chart/helm-release.ts";
import { type ClusterObject, type HostCluster, listMetadata } from "../../../cluster/client.ts";
import { ReasonError } from "../../../lib/errors/reason-error.ts";
import { memoryShare } from "../../../lib/memory/limit.ts";
import { type BundleRecord, readBundleRecord } from "../annotations.ts";
import type { BundleWorker } from "../bundle-worker-client.ts";
import { extensionOf, groupNameOf } from "../labels.ts";

/** A ReleaseRevision is one revision of a Helm release, read from the metadata of its Secret. */
export interface ReleaseRevision {
  version: number;
  status: ReleaseStatus;
  /** A revision that the helm program made names no bundle. */
  bundle?: BundleRecord;
  secret: ClusterObject["metadata"];
}

export const secretsPath = ({ namespace }: HostCluster): string => `/api/v1/namespaces/${namespace}/secrets`;

/** Reads releases. They are kept in Chandler's namespace, because whoever can edit one can have anything applied. */
export class HelmReleases {
  readonly #worker: BundleWorker;
  readonly #decoded = new LRUCache<string, HelmRelease>({
    maxSize: Math.floor(memoryShare("bundles") / 2),
    sizeCalculation: (release) => JSON.stringify(release).length,
    ttl: 600_000,
    ttlAutopurge: true,
  });

  constructor(worker: BundleWorker) {
    this.#worker = worker;
  }

  encode(release: HelmRelease): Promise<string> {
    return this.#worker.run("encodeRelease", release);
  }

  /** Lists the revisions, oldest first. A foreign release of the same name gives none, or throws with `mustBeOurs`. */
  async list(host: HostCluster, extension: string, mustBeOurs = false): Promise<ReleaseRevision[]> {
    const name = groupNameOf(extension);
    const selector = encodeURIComponent(`owner=helm,name=${name}`);
    const secrets = await listMetadata(host.client, `${secretsPath(host)}?labelSelector=${selector}`);
    if (secrets.some((secret) => extensionOf(secret) !== extension)) {
      if (!mustBeOurs) return [];
      throw new ReasonError(
        "ObjectCollision",
        `the namespace ${host.namespace} has another Helm release named ${name}; give the extension another name`,
      );
    }
    return secrets
      .map(({ metadata }) => ({
        version: Number(metadata.labels?.version),
        status: metadata.labels?.status as ReleaseStatus,
        bundle: readBundleRecord(metadata.annotations),
        secret: metadata,
      }))
      .sort((a, b) => a.version - b.version);
  }

  async read(host: HostCluster, { secret }: ReleaseRevision): Promise<HelmRelease> {
    const key = `${secret.uid} ${secret.resourceVersion}`;
    let release = this.#decoded.get(key);
    if (!release) {
      const { data } = await host.client.request<{ data: { release: string } }>(
        "GET",
        `${secretsPath(host)}/${secret.name}`,
      );
      release = await this.#worker.run("decodeRelease", data.release);
      this.#decoded.set(key, release);
    }
    return release;
  }
}

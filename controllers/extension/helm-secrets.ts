import type { HelmRelease, ReleaseStatus } from "../../artifacts/formats/chart/helm-release.ts";
import { ClusterError, type HostCluster, metadataOnly } from "../../cluster/client.ts";
import {
  type HelmReleases,
  type ReleaseRevision,
  secretsPath,
} from "../../registry/extension/history/helm-releases.ts";
import { ownerLabels } from "../../registry/extension/labels.ts";

/** Writes the Secrets in which Helm keeps a release's revisions. */
export class HelmSecrets {
  readonly #host: HostCluster;
  readonly #releases: HelmReleases;

  constructor(host: HostCluster, releases: HelmReleases) {
    this.#host = host;
    this.#releases = releases;
  }

  async create(extension: string, release: HelmRelease, annotations: Record<string, string>): Promise<void> {
    const { name, version, info } = release;
    const data = await this.#releases.encode(release);
    const labels = {
      ...ownerLabels(extension),
      owner: "helm",
      name,
      status: info.status,
      version: String(version),
    };
    const body = {
      metadata: { name: `sh.helm.release.v1.${name}.v${version}`, labels, annotations },
      type: "helm.sh/release.v1",
      data: { release: data },
    };
    await this.#host.client.request("POST", secretsPath(this.#host), { body, accept: metadataOnly.object });
  }

  /** The revision keeps its description unless a new one is given. */
  async setStatus(revision: ReleaseRevision, status: ReleaseStatus, description?: string): Promise<void> {
    const { info, ...release } = await this.#releases.read(this.#host, revision);
    const changed = {
      ...release,
      info: { ...info, status, description: description?.slice(0, 1024) ?? info.description },
    };
    const data = { release: await this.#releases.encode(changed) };
    await this.patch(revision, { metadata: { labels: { status } }, data });
  }

  async patch({ secret }: ReleaseRevision, body: object): Promise<void> {
    await this.#host.client.request("PATCH", `${secretsPath(this.#host)}/${secret.name}`, {
      body,
      contentType: "application/merge-patch+json",
      accept: metadataOnly.object,
    });
  }

  async delete(revisions: ReleaseRevision[]): Promise<void> {
    for (const { secret } of revisions)
      await this.#host.client
        .request("DELETE", `${secretsPath(this.#host)}/${secret.name}`)
        .catch((error: unknown) => {
          if (!ClusterError.is(error, 404)) throw error;
        });
  }
}

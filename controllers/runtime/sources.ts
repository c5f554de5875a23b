import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Credential, parseDockerConfig } from "../../artifacts/formats/oci/docker-config.ts";
import type { SourceAccess } from "../../artifacts/sources/oci/access.ts";
import type { HostCluster } from "../../cluster/client.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { decodeText } from "../../lib/text/decode.ts";
import type { ClusterCatalog } from "../../registry/catalog/cluster-catalog.ts";

export interface SourceOptions extends Omit<SourceAccess, "credentials" | "restriction"> {
  /** The credentials are read at each use, so that a rotated file takes effect. */
  serverCredentials(): Promise<Credential[]>;
  allowedHosts: string[];
  /** Local paths are looked for below these folders, in order. */
  roots: string[];
  cluster?: HostCluster;
}

/** Sources decides what an object may use to reach its source: which credentials, hosts, folders and Secrets. */
export class Sources {
  readonly #options: SourceOptions;

  constructor(options: SourceOptions) {
    this.#options = options;
  }

  /** A cluster-scoped object, which only an admin can write, may use the server's credentials after its own. */
  async serverAccess(credentials: Credential[]): Promise<SourceAccess> {
    return this.#withCredentials([...credentials, ...(await this.#options.serverCredentials())]);
  }

  #withCredentials(credentials: Credential[]): SourceAccess {
    const { mirrors, plainHttpHosts, caCertificates } = this.#options;
    return { mirrors, plainHttpHosts, caCertificates, credentials };
  }

  /** A catalog's pull secret serves its image and the images of its bundles. */
  async catalogAccess(catalog: ClusterCatalog | undefined): Promise<SourceAccess> {
    const name = catalog?.spec.source.image?.pullSecretRef?.name;
    const credentials = name ? parseDockerSecret(name, await this.read("Secret", name)) : [];
    if (!credentials)
      throw new Error(
        `the Secret ${name} has no key .dockerconfigjson; make it with kubectl create secret docker-registry`,
      );
    return this.serverAccess(credentials);
  }

  /** In a cluster, a namespaced object borrows neither the server's credentials nor its place in the network. */
  async tenantAccess(credentials: Credential[]): Promise<SourceAccess> {
    const { mirrors, plainHttpHosts, allowedHosts, cluster } = this.#options;
    if (!cluster) return this.serverAccess(credentials);
    const namedHosts = [
      ...plainHttpHosts,
      ...allowedHosts,
      ...mirrors.map(({ to }) => to.split("/")[0] ?? ""),
    ];
    const restriction = { namedHosts, allowedHosts: allowedHosts.length > 0 ? allowedHosts : undefined };
    return { ...this.#withCredentials(credentials), restriction };
  }

  /** Returns the folder that a local path is relative to, if local sources are allowed. */
  rootFor(path: string): string | undefined {
    const { roots } = this.#options;
    return roots.find((root) => existsSync(join(root, path))) ?? roots[0];
  }

  /** Reads each key of a Secret or ConfigMap as text. The namespace defaults to Chandler's own. */
  async read(kind: "Secret" | "ConfigMap", name: string, namespace?: string): Promise<Map<string, string>> {
    const { cluster } = this.#options;
    if (!cluster)
      throw new Error(
        `the ${kind} ${name} cannot be read without a cluster; start Chandler with --kubeconfig, or give it --registry-auth instead`,
      );
    const where = namespace ?? cluster.namespace;
    const path = `/api/v1/namespaces/${where}/${kind.toLowerCase()}s/${encodeURIComponent(name)}`;
    const object = await cluster.client.find<{ data?: Record<string, string> }>(path);
    if (!object) throw new Error(`the ${kind} ${name} does not exist in the namespace ${where}; create it`);
    return new Map(
      Object.entries(object.data ?? {}).map(([key, value]) => [
        key,
        kind === "Secret" ? decodeText(Buffer.from(value, "base64")) : value,
      ]),
    );
  }
}

/** Returns the logins in a Secret, or undefined when it holds no Docker config. */
export function parseDockerSecret(name: string, data: Map<string, string>): Credential[] | undefined {
  const config = data.get(".dockerconfigjson") ?? data.get(".dockercfg");
  try {
    return config === undefined ? undefined : parseDockerConfig(config);
  } catch (error) {
    throw new Error(`the Secret ${name}: ${messageOf(error)}`);
  }
}

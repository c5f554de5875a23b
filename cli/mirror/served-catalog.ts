import { text } from "node:stream/consumers";
import type { Api } from "../../artifacts/formats/fbc/catalog-index.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import type { BundleSpec } from "../../registry/catalog/catalog-bundle.ts";
import type { ClusterCatalog } from "../../registry/catalog/cluster-catalog.ts";
import type { ClusterExtension } from "../../registry/extension/cluster-extension.ts";
import { checkCatalogs } from "../catalog/search.ts";
import type { Connection } from "../connection.ts";
import { listOf } from "../requests.ts";
import { CatalogPackage } from "./catalog-package.ts";

const readTimeoutMs = 120_000;

/** Reads the packages of a catalog from the server, which has pulled and verified it. */
export class ServedCatalog {
  readonly #packages = new Map<string, CatalogPackage | undefined>();
  #bundles: BundleSpec[] | undefined;

  static async open(connection: Connection, name: string): Promise<ServedCatalog> {
    const base = await connection.groupPath("catalog");
    await checkCatalogs(connection, base, [name]);
    const path = `${base}/clustercatalogs/${encodeURIComponent(name)}`;
    const object = await connection.client.request<ClusterCatalog>("GET", path);
    if (!object.status?.contentDigest || (object.spec.verify && !object.status.verification))
      throw new Error(`the catalog ${name} serves no content: see "kubectl describe clustercatalog ${name}"`);
    return new ServedCatalog(connection, base, path, name, object);
  }

  private constructor(
    private readonly connection: Connection,
    private readonly base: string,
    private readonly path: string,
    readonly name: string,
    readonly object: ClusterCatalog,
  ) {}

  async readPackage(name: string): Promise<CatalogPackage | undefined> {
    if (!this.#packages.has(name)) {
      const declaration = name ? await this.#readLines({ schema: "olm.package", name }) : [];
      const lines = declaration.length > 0 && [...declaration, ...(await this.#readLines({ package: name }))];
      this.#packages.set(name, lines ? new CatalogPackage(name, [...new Set(lines)]) : undefined);
    }
    return this.#packages.get(name);
  }

  async listPackages(): Promise<string[]> {
    return (await this.#list<{ package: string }>("catalogpackages")).map((spec) => spec.package);
  }

  async findProviders(api: Api): Promise<BundleSpec[]> {
    this.#bundles ??= await this.#list<BundleSpec>("catalogbundles");
    return this.#bundles.filter(({ providedAPIs }) => providedAPIs?.some((other) => jsonEqual(other, api)));
  }

  async listExtensions(): Promise<ClusterExtension[]> {
    return listOf(this.connection, `${await this.connection.groupPath("extension")}/clusterextensions`);
  }

  /** Packages that were read from two editions of the catalog might not fit together. */
  async assertUnchanged(): Promise<void> {
    const { status } = await this.connection.client.request<ClusterCatalog>("GET", this.path);
    if (status?.contentDigest !== this.object.status?.contentDigest)
      throw new Error(`the catalog ${this.name} changed while it was read; run the command again`);
  }

  async #list<T>(view: string): Promise<T[]> {
    const items = await listOf<{ spec: T }>(this.connection, `${this.base}/${view}`, {
      "spec.catalog": this.name,
    });
    return items.map(({ spec }) => spec);
  }

  async #readLines(query: Record<string, string>): Promise<string[]> {
    const path = `${this.path}/metas?${new URLSearchParams(query).toString()}`;
    const options = { accept: "*/*", signal: AbortSignal.timeout(readTimeoutMs) };
    return (await text(this.connection.client.bytes("GET", path, options))).split("\n").filter(Boolean);
  }
}

import { LRUCache } from "lru-cache";
import type { BundleEntry } from "../../../artifacts/formats/fbc/catalog-index.ts";
import { readProperties } from "../../../artifacts/formats/fbc/csv.ts";
import { Fields } from "../../../artifacts/formats/fbc/fields.ts";
import { compareBundleVersions } from "../../../lib/versions/release.ts";
import type { CatalogContent } from "../../catalog/catalog-content.ts";
import type { ClusterCatalog } from "../../catalog/cluster-catalog.ts";
import { findCondition } from "../../generic/conditions.ts";
import type { CatalogFilter } from "../extension-spec.ts";
import {
  type Candidate,
  findListed,
  findProviders,
  loadPackage,
  type PackageInCatalogs,
} from "../resolution/packages.ts";
import {
  apiRequirement,
  type BundleNode,
  bundleKey,
  indexedRequirements,
  type Leaf,
  parseConstraintProperty,
  type Requirement,
} from "./requirements.ts";
import type { SolverClient } from "./solver-client.ts";

type Selector = CatalogFilter["selector"];

/** The index has no olm.constraint, so this cache holds those that were read from a bundle's document. */
const constraints = new LRUCache<string, Requirement[]>({ max: 20_000 });

/** A BundleGraph reads the catalogs' bundles with what each provides and requires. It serves one request. */
export class BundleGraph {
  readonly #content: CatalogContent;
  readonly #solver: SolverClient;
  readonly #catalogs: ClusterCatalog[];
  readonly #packages = new Map<string, PackageInCatalogs>();
  readonly #ruleMatches = new Map<string, Map<string, string>>();

  constructor(content: CatalogContent, solver: SolverClient, catalogs: ClusterCatalog[]) {
    this.#content = content;
    this.#solver = solver;
    this.#catalogs = catalogs;
  }

  async loadPackage(packageName: string, selector: Selector = {}): Promise<PackageInCatalogs> {
    const key = JSON.stringify([packageName, selector]);
    const loaded =
      this.#packages.get(key) ??
      (await loadPackage(this.#content, this.#catalogs, { packageName, selector }));
    this.#packages.set(key, loaded);
    return loaded;
  }

  /** Lists a package's bundles, newest first and deprecated ones last. Constraints are there only once read. */
  async listBundles(packageName: string, selector?: Selector): Promise<BundleNode[]> {
    const { served } = await this.loadPackage(packageName, selector);
    const listed = served.flatMap((source) => source.bundles.map((entry) => ({ source, entry })));
    // Each catalog's bundles are in order already.
    if (listed[0]?.source !== listed.at(-1)?.source)
      listed.sort((a, b) => compareBundleVersions(b.entry, a.entry));
    listed.sort((a, b) => Number(!!a.entry.deprecation) - Number(!!b.entry.deprecation));
    const nodes = [];
    for (const one of listed) nodes.push(await this.#toNode(one));
    return nodes;
  }

  /** Names the packages of which some bundle may meet the requirement. */
  async listProviders(leaf: Leaf): Promise<string[]> {
    if (leaf.type === "cel") return [...(leaf.bundles?.values() ?? [])];
    if (leaf.type !== "api") return leaf.type === "package" ? [leaf.name] : [];
    const lists = await Promise.all(this.#catalogs.map((one) => findProviders(this.#content, one, leaf.api)));
    return lists.flat();
  }

  /** Reads a bundle with its constraints. One that no catalog lists any more has only its name and version. */
  async readBundle(
    packageName: string,
    { name, version = "", catalog }: { name: string; version?: string; catalog?: string },
  ): Promise<BundleNode> {
    const listed = findListed(await this.loadPackage(packageName), { name, catalog });
    if (!listed)
      return this.#toNode({
        source: { catalog: "", priority: 0 },
        entry: { package: packageName, bundle: name, version },
      });
    const key = this.#cacheKey(listed.source.catalog, listed.entry);
    const source = this.#findCatalog(listed.source.catalog);
    if (source && !constraints.has(key)) {
      const document = await this.#content.document(source, "olm.bundle", packageName, name);
      const values = readProperties(new Fields(document))("olm.constraint");
      constraints.set(
        key,
        values.map((value) => parseConstraintProperty(value)),
      );
    }
    return this.#toNode(listed);
  }

  /** A catalog has no Serving condition until its first load, as after a lost data folder. */
  awaitsFirstLoad(name: string): boolean {
    const catalog = this.#findCatalog(name);
    return !!catalog && !findCondition(catalog.status, "Serving");
  }

  #findCatalog(name: string): ClusterCatalog | undefined {
    return this.#catalogs.find(({ metadata }) => metadata.name === name);
  }

  #cacheKey(catalog: string, entry: BundleEntry): string {
    return JSON.stringify([this.#findCatalog(catalog)?.status?.contentDigest, entry.package, entry.bundle]);
  }

  async #toNode({
    source,
    entry,
  }: {
    source: Pick<Candidate["source"], "catalog" | "priority" | "package">;
    entry: BundleEntry;
  }): Promise<BundleNode> {
    const requirements = indexedRequirements(entry);
    for (const one of constraints.get(this.#cacheKey(source.catalog, entry)) ?? [])
      requirements.push(await this.#matchRules(one, entry.package));
    return {
      package: entry.package,
      name: entry.bundle,
      version: entry.version,
      catalog: source.catalog,
      priority: source.priority,
      isInDefaultChannel: !!entry.channels?.includes(source.package?.defaultChannel ?? ""),
      apis: entry.providedAPIs?.map((api) => apiRequirement(api).text) ?? [],
      requirements,
    };
  }

  /** Returns the requirement with the bundles that meet each CEL rule in it, apart from its owner's. */
  async #matchRules(requirement: Requirement, owner: string): Promise<Requirement> {
    if ("parts" in requirement) {
      const parts = await Promise.all(requirement.parts.map((part) => this.#matchRules(part, owner)));
      return { ...requirement, parts };
    }
    if (requirement.type !== "cel") return requirement;
    const key = JSON.stringify([owner, requirement.rule]);
    let bundles = this.#ruleMatches.get(key);
    if (!bundles) {
      bundles = new Map();
      for (const { metadata, status } of this.#catalogs)
        for (const match of status?.contentDigest
          ? await this.#solver.matchRule(status.contentDigest, requirement.rule)
          : [])
          if (match.package !== owner)
            bundles.set(bundleKey({ ...match, catalog: metadata.name }), match.package);
      this.#ruleMatches.set(key, bundles);
    }
    return { ...requirement, bundles };
  }
}

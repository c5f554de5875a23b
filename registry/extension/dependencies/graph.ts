import type { BundleEntry } from "../../../artifacts/formats/fbc/catalog-index.ts";
import { readProperties } from "../../../artifacts/formats/fbc/csv.ts";
import { Fields } from "../../../artifacts/formats/fbc/fields.ts";
import type { CatalogContent, LoadedCatalog } from "../../catalog/catalog-content.ts";
import type { ClusterCatalog } from "../../catalog/cluster-catalog.ts";
import { selects } from "../../generic/selectors/label-selector.ts";
import type { ClusterExtension } from "../cluster-extension.ts";
import type { CatalogFilter } from "../extension-spec.ts";
import {
  apiRequirement,
  type BundleNode,
  indexedRequirements,
  type Leaf,
  parseConstraintProperty,
  type Requirement,
} from "./requirements.ts";

/** An extension that was created as a dependency starts at the bundle that this annotation names. */
export const firstBundleAnnotation = "chandler.dev/first-bundle";

/** A Neighbour is another extension, with the bundles that it has and that it is about to have. */
export interface Neighbour {
  name: string;
  packageName: string;
  installed?: BundleNode;
  target?: BundleNode;
}

interface Lookup {
  entries: Map<string, BundleEntry[]>;
  defaultChannels: Map<string, string | undefined>;
  /** This map names the packages that provide each API. It is built when it is first needed. */
  providers?: Map<string, Set<string>>;
}

interface Source {
  catalog: ClusterCatalog;
  lookup: Lookup;
}

/** These caches go when the catalog leaves memory. */
const lookups = new WeakMap<LoadedCatalog, Lookup>();
const constraints = new WeakMap<BundleEntry, Requirement[]>();

function buildLookup({ index }: LoadedCatalog): Lookup {
  const entries = new Map<string, BundleEntry[]>();
  for (const entry of index.bundles)
    if (!entries.get(entry.package)?.push(entry)) entries.set(entry.package, [entry]);
  return {
    entries,
    defaultChannels: new Map(index.packages.map((entry) => [entry.package, entry.defaultChannel])),
  };
}

const listApis = ({ providedAPIs = [] }: BundleEntry): string[] =>
  providedAPIs.map((api) => apiRequirement(api).text);

/** A BundleGraph reads the catalogs' bundles with what each provides and requires. */
export class BundleGraph {
  readonly #content: CatalogContent;
  readonly #sources: Source[];

  static async load(content: CatalogContent, catalogs: ClusterCatalog[]): Promise<BundleGraph> {
    const sources = [];
    for (const catalog of catalogs) {
      const loaded = catalog.metadata.deletionTimestamp ? undefined : await content.load(catalog);
      if (!loaded) continue;
      const lookup = lookups.get(loaded) ?? buildLookup(loaded);
      lookups.set(loaded, lookup);
      sources.push({ catalog, lookup });
    }
    return new BundleGraph(content, sources);
  }

  private constructor(content: CatalogContent, sources: Source[]) {
    this.#content = content;
    this.#sources = sources;
  }

  /** Lists a package's bundles, newest first and deprecated ones last. Constraints are there only once read. */
  listBundles(packageName: string, selector: CatalogFilter["selector"] = {}): BundleNode[] {
    return this.#sources
      .filter(({ catalog }) => selects(selector, catalog.metadata.labels))
      .flatMap(({ catalog, lookup }) =>
        (lookup.entries.get(packageName) ?? [])
          .toSorted((a, b) => Number(!!a.deprecation) - Number(!!b.deprecation))
          .map((entry) => ({
            package: packageName,
            name: entry.bundle,
            version: entry.version,
            catalog: catalog.metadata.name,
            priority: catalog.spec.priority ?? 0,
            isInDefaultChannel: !!entry.channels?.includes(lookup.defaultChannels.get(packageName) ?? ""),
            apis: listApis(entry),
            requirements: [...indexedRequirements(entry), ...(constraints.get(entry) ?? [])],
          })),
      );
  }

  /** Names the packages of which some bundle may meet the requirement. */
  listProviders(leaf: Leaf): string[] {
    if (leaf.type !== "api") return leaf.type === "package" ? [leaf.name] : [];
    return this.#sources.flatMap(({ lookup }) => {
      if (!lookup.providers) {
        lookup.providers = new Map();
        for (const [name, entries] of lookup.entries)
          for (const api of entries.flatMap(listApis))
            lookup.providers.set(api, (lookup.providers.get(api) ?? new Set<string>()).add(name));
      }
      return [...(lookup.providers.get(leaf.text) ?? [])];
    });
  }

  findEntry({
    package: packageName,
    name,
    catalog,
  }: BundleNode): { entry: BundleEntry; catalog: ClusterCatalog; defaultChannel?: string } | undefined {
    const source = this.#sources.find((other) => other.catalog.metadata.name === catalog);
    const entry = source?.lookup.entries.get(packageName)?.find(({ bundle }) => bundle === name);
    return (
      source &&
      entry && {
        entry,
        catalog: source.catalog,
        defaultChannel: source.lookup.defaultChannels.get(packageName),
      }
    );
  }

  /** The index has no olm.constraint, so those come from the bundle's document. Returns the whole node. */
  async readConstraints(node: BundleNode): Promise<BundleNode> {
    const { entry, catalog } = this.findEntry(node) ?? {};
    if (!entry || !catalog) return node;
    let read = constraints.get(entry);
    if (!read) {
      const document = new Fields(
        await this.#content.document(catalog, "olm.bundle", node.package, node.name),
      );
      read = readProperties(document)("olm.constraint").map((value) => parseConstraintProperty(value));
      constraints.set(entry, read);
    }
    return { ...node, requirements: [...indexedRequirements(entry), ...read] };
  }

  /** A bundle that no catalog lists any more is known by its name and version alone. */
  readBundle(
    packageName: string,
    { name, version = "", catalog }: { name: string; version?: string; catalog?: string },
  ): Promise<BundleNode> {
    const listed = this.listBundles(packageName).filter((node) => node.name === name);
    const unlisted = {
      package: packageName,
      name,
      version,
      catalog: "",
      priority: 0,
      isInDefaultChannel: false,
      apis: [],
      requirements: [],
    };
    return this.readConstraints(listed.find((node) => node.catalog === catalog) ?? listed[0] ?? unlisted);
  }

  async readNeighbours(extensions: ClusterExtension[], own: string): Promise<Neighbour[]> {
    const neighbours: Neighbour[] = [];
    for (const { metadata, spec, status } of extensions) {
      if (metadata.name === own || metadata.deletionTimestamp) continue;
      const { packageName } = spec.source.catalog;
      const installed = status?.install && {
        ...status.install.bundle,
        catalog: status.revisions?.at(-1)?.catalog,
      };
      const first = installed ? undefined : metadata.annotations?.[firstBundleAnnotation];
      const target = status?.targetBundle ?? (first ? { name: first } : undefined);
      neighbours.push({
        name: metadata.name,
        packageName,
        installed: installed && (await this.readBundle(packageName, installed)),
        target: target && (await this.readBundle(packageName, target)),
      });
    }
    return neighbours;
  }
}

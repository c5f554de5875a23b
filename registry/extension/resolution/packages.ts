// What the catalogs that an extension selects hold of its package.
import type {
  BundleEntry,
  ChannelEntry,
  PackageEntry,
} from "../../../artifacts/formats/fbc/catalog-index.ts";
import type { CatalogContent } from "../../catalog/catalog-content.ts";
import type { ClusterCatalog } from "../../catalog/cluster-catalog.ts";
import { selects } from "../../generic/selectors/label-selector.ts";
import type { CatalogFilter } from "../extension-spec.ts";
import type { BundleRecord } from "../labels.ts";

/** One package in one catalog. */
export interface PackageInCatalog {
  catalog: string;
  priority: number;
  package?: PackageEntry;
  channels: ChannelEntry[];
  /** Newest first. */
  bundles: BundleEntry[];
}

export interface PackageInCatalogs {
  /** The catalogs that serve and are selected, the highest priority first. One may lack the package. */
  served: PackageInCatalog[];
  /** The names of the selected catalogs that have no content. */
  pending: string[];
  /** Whether any catalog is selected, even one that is switched off. */
  hasCatalogs: boolean;
}

export interface Candidate {
  offer: PackageInCatalog;
  entry: BundleEntry;
}

export async function loadPackage(
  content: CatalogContent,
  catalogs: ClusterCatalog[],
  { selector = {}, packageName }: CatalogFilter,
): Promise<PackageInCatalogs> {
  const selected = catalogs.filter(
    ({ metadata }) => !metadata.deletionTimestamp && selects(selector, metadata.labels),
  );
  const offers: PackageInCatalogs = { served: [], pending: [], hasCatalogs: selected.length > 0 };
  const isOfPackage = (entry: { package: string }): boolean => entry.package === packageName;
  for (const catalog of selected.filter(({ spec }) => spec.availabilityMode !== "Unavailable")) {
    const index = (await content.load(catalog))?.index;
    if (!index) offers.pending.push(catalog.metadata.name);
    else
      offers.served.push({
        catalog: catalog.metadata.name,
        priority: catalog.spec.priority ?? 0,
        package: index.packages.find(isOfPackage),
        channels: index.channels.filter(isOfPackage),
        bundles: index.bundles.filter(isOfPackage),
      });
  }
  offers.served.sort((a, b) => b.priority - a.priority);
  return offers;
}

export function recordOf({ offer, entry }: Candidate): BundleRecord {
  const { package: packageName, bundle: name, version, release, image } = entry;
  return { packageName, name, version, release, image, catalog: offer.catalog };
}

/** The bundle as a catalog lists it: its own catalog if that still does, or else the first. */
export function findListed(
  { served }: PackageInCatalogs,
  { name, catalog }: Pick<BundleRecord, "name" | "catalog">,
): Candidate | undefined {
  const listed = served.flatMap((offer) =>
    offer.bundles.filter(({ bundle }) => bundle === name).map((entry) => ({ offer, entry })),
  );
  return listed.find(({ offer }) => offer.catalog === catalog) ?? listed[0];
}

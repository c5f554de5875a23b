// This file loads an extension's package from the catalogs that the extension selects.
import type {
  Api,
  BundleEntry,
  ChannelEntry,
  PackageEntry,
} from "../../../artifacts/formats/fbc/catalog-index.ts";
import type { CatalogContent } from "../../catalog/catalog-content.ts";
import type { ClusterCatalog } from "../../catalog/cluster-catalog.ts";
import { selects } from "../../generic/selectors/label-selector.ts";
import type { BundleRecord } from "../annotations.ts";
import type { CatalogFilter } from "../extension-spec.ts";

export interface PackageInCatalog {
  catalog: string;
  priority: number;
  /** These catalogs have a higher priority and are not serving, so one of them might win. */
  outrankedBy: string[];
  package?: PackageEntry;
  channels: ChannelEntry[];
  /** The bundles are ordered newest first. */
  bundles: BundleEntry[];
}

export interface PackageInCatalogs {
  /** These selected catalogs are serving, highest priority first. A catalog may lack the package. */
  served: PackageInCatalog[];
  /** These selected catalogs have no content. */
  pending: string[];
  /** A selected catalog counts here even if it is Unavailable. */
  hasCatalogs: boolean;
}

export interface Candidate {
  source: PackageInCatalog;
  entry: BundleEntry;
}

export async function loadPackage(
  content: CatalogContent,
  allCatalogs: ClusterCatalog[],
  { selector = {}, packageName }: Pick<CatalogFilter, "selector" | "packageName">,
): Promise<PackageInCatalogs> {
  const selected = allCatalogs.filter(
    ({ metadata }) => !metadata.deletionTimestamp && selects(selector, metadata.labels),
  );
  const enabled = selected.filter(({ spec }) => spec.availabilityMode !== "Unavailable");
  const loaded = [];
  for (const catalog of enabled) {
    const { metadata, spec } = catalog;
    loaded.push({
      name: metadata.name,
      priority: spec.priority ?? 0,
      index: await content.load(catalog),
    });
  }
  loaded.sort((a, b) => b.priority - a.priority);
  const pending = loaded.filter(({ index }) => !index);
  const served = loaded.flatMap(({ name, priority, index }): PackageInCatalog | [] =>
    index
      ? {
          catalog: name,
          priority,
          outrankedBy: pending.filter((other) => other.priority > priority).map((other) => other.name),
          ...index.readPackage(packageName),
        }
      : [],
  );
  return { served, pending: pending.map(({ name }) => name), hasCatalogs: selected.length > 0 };
}

/** Names the packages of a catalog of which any bundle provides the API. */
export async function findProviders(
  content: CatalogContent,
  catalog: ClusterCatalog,
  api: Api,
): Promise<string[]> {
  const isWanted = ({ group, version, kind }: Api): boolean =>
    kind === api.kind && group === api.group && version === api.version;
  const outlines = (await content.load(catalog))?.outlines ?? [];
  return outlines.filter(({ providedAPIs }) => providedAPIs.some(isWanted)).map(({ name }) => name);
}

export function toRecord({ source, entry }: Candidate): BundleRecord {
  const { package: packageName, bundle: name, version, release, image } = entry;
  return { packageName, name, version, release, image, catalog: source.catalog };
}

/** Finds the bundle in its own catalog or, failing that, in the first catalog that lists it. */
export function findListed(
  { served }: PackageInCatalogs,
  { name, catalog }: Pick<BundleRecord, "name" | "catalog">,
): Candidate | undefined {
  const listed = served.flatMap((source) =>
    source.bundles.filter(({ bundle }) => bundle === name).map((entry) => ({ source, entry })),
  );
  return listed.find(({ source }) => source.catalog === catalog) ?? listed[0];
}

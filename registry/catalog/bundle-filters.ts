import type { Api } from "../../artifacts/formats/fbc/catalog-index.ts";
import { isSliceOver, yieldToEventLoop } from "../../lib/async/time-slice.ts";
import { parseConstraint } from "../../lib/versions/constraint.ts";
import { parseLooseVersion } from "../../lib/versions/version.ts";
import type { LoadedCatalog, StoredBundle } from "./loaded-catalog.ts";
import { scorePackages } from "./search.ts";
import { upgradesFrom } from "./upgrade-edges.ts";

type WantedApi = { group: string; version?: string; kind: string };

export interface BundleFilters {
  package?: string;
  search?: string;
  providesAPI?: WantedApi;
  installMode?: string;
  channels?: string[];
  version?: string;
  upgradeFrom?: { name: string; version?: string };
}

export interface Match {
  catalog: LoadedCatalog;
  bundle: StoredBundle;
  relevance: number;
  priority: number;
}

type Filter = (bundle: StoredBundle) => boolean;

/** Returns the bundles of one catalog that pass every filter, newest first within each package. */
export async function matchBundles(
  catalog: LoadedCatalog,
  priority: number,
  filters: BundleFilters,
): Promise<Match[]> {
  const relevance = filters.search?.trim() ? await scorePackages(catalog, filters.search) : undefined;
  const upgrades = await findUpgrades(catalog, filters);
  const tests = compileFilters(filters);
  if (upgrades) tests.push((bundle) => upgrades.get(bundle.package)?.has(bundle.bundle) ?? false);
  const matches: Match[] = [];
  for (const outline of catalog.outlines) {
    const { name } = outline;
    // These checks need only the outline, and spare reading the package's bundles.
    if (name !== (filters.package || name) || relevance?.has(name) === false || upgrades?.has(name) === false)
      continue;
    if (filters.providesAPI && !provides(outline, filters.providesAPI)) continue;
    for (const bundle of catalog.read(outline, "bundles")) {
      if (tests.every((test) => test(bundle)))
        matches.push({ catalog, bundle, priority, relevance: relevance?.get(name) ?? 0 });
    }
    if (isSliceOver()) await yieldToEventLoop();
  }
  return matches;
}

/** Without the package's name, every package may be the one that the installed bundle belongs to. */
async function findUpgrades(
  catalog: LoadedCatalog,
  { upgradeFrom, package: name, channels = [] }: BundleFilters,
): Promise<Map<string, Set<string>> | undefined> {
  if (!upgradeFrom) return undefined;
  const graph = name
    ? catalog.readPackage(name)
    : { bundles: await catalog.readAll("bundles"), channels: await catalog.readAll("channels") };
  return upgradesFrom(graph, { ...upgradeFrom, package: name }, channels);
}

function provides({ providedAPIs = [] }: { providedAPIs?: Api[] }, api: WantedApi): boolean {
  return providedAPIs.some(
    ({ group, version, kind }) =>
      kind === api.kind && group === api.group && version === (api.version || version),
  );
}

function compileFilters({ providesAPI: api, installMode, channels = [], version }: BundleFilters): Filter[] {
  const tests: Filter[] = [];
  if (installMode) tests.push((bundle) => bundle.installModes?.includes(installMode) ?? false);
  if (channels.length > 0)
    tests.push((bundle) => bundle.channels?.some((channel) => channels.includes(channel)) ?? false);
  if (api) tests.push((bundle) => provides(bundle, api));
  if (version) {
    const isInRange = parseConstraint(version);
    tests.push((bundle) => {
      const parsed = parseLooseVersion(bundle.version);
      return parsed !== undefined && isInRange(parsed);
    });
  }
  return tests;
}

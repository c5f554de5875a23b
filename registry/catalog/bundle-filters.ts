import { isSliceOver, yieldToEventLoop } from "../../lib/async/time-slice.ts";
import { parseConstraint } from "../../lib/versions/constraint.ts";
import { parseLooseVersion } from "../../lib/versions/version.ts";
import type { LoadedCatalog } from "./catalog-content.ts";
import type { StoredBundle, StoredIndex } from "./index-file.ts";
import { scorePackages } from "./search.ts";
import { upgradesFrom } from "./upgrade-edges.ts";

export interface BundleFilters {
  package?: string;
  search?: string;
  providesAPI?: { group: string; version?: string; kind: string };
  installMode?: string;
  channels?: string[];
  version?: string;
  upgradeFrom?: { name: string; version?: string };
}

export interface Match {
  catalog: string;
  bundle: StoredBundle;
  relevance: number;
  priority: number;
}

type Filter = (bundle: StoredBundle) => boolean;

/** Returns the bundles of one catalog that pass every filter, newest first within each package. */
export async function matchBundles(
  { name, index }: LoadedCatalog,
  priority: number,
  filters: BundleFilters,
): Promise<Match[]> {
  const relevance = filters.search?.trim() ? await scorePackages(index, filters.search) : undefined;
  const tests = compileFilters(index, filters);
  const matches: Match[] = [];
  for (const bundle of index.bundles) {
    if (relevance?.has(bundle.package) === false || !tests.every((test) => test(bundle))) continue;
    matches.push({ catalog: name, bundle, priority, relevance: relevance?.get(bundle.package) ?? 0 });
    if (isSliceOver()) await yieldToEventLoop();
  }
  return matches;
}

function compileFilters(
  index: StoredIndex,
  { package: name, providesAPI: api, installMode, channels = [], version, upgradeFrom }: BundleFilters,
): Filter[] {
  const tests: Filter[] = [];
  if (name) tests.push((bundle) => bundle.package === name);
  if (installMode) tests.push((bundle) => bundle.installModes?.includes(installMode) ?? false);
  if (channels.length > 0)
    tests.push((bundle) => bundle.channels?.some((channel) => channels.includes(channel)) ?? false);
  if (api) {
    tests.push(({ providedAPIs = [] }) =>
      providedAPIs.some(
        (other) =>
          other.kind === api.kind &&
          other.group === api.group &&
          other.version === (api.version || other.version),
      ),
    );
  }
  if (upgradeFrom) {
    const upgrades = upgradesFrom(index, { ...upgradeFrom, package: name }, channels);
    tests.push((bundle) => upgrades.get(bundle.package)?.has(bundle.bundle) ?? false);
  }
  if (version) {
    const isInRange = parseConstraint(version);
    tests.push((bundle) => {
      const parsed = parseLooseVersion(bundle.version);
      return parsed !== undefined && isInRange(parsed);
    });
  }
  return tests;
}

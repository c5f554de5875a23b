// An upgrade path is built from single steps of resolution.
import { ReasonError } from "../../../lib/errors/reason-error.ts";
import { compareBundleVersions } from "../../../lib/versions/release.ts";
import { compareVersions, parseStrictVersion } from "../../../lib/versions/version.ts";
import type { BundleRecord } from "../annotations.ts";
import type { CatalogFilter } from "../extension-spec.ts";
import type { Candidate, PackageInCatalogs } from "./packages.ts";
import { chooseAmong, filterCandidates, type Installed, orFailure } from "./resolve.ts";

/** Returns a test for the one version that the filter pins, or undefined for a range. */
export function parsePin({
  version = "",
}: CatalogFilter): ((bundle: { version: string }) => boolean) | undefined {
  const pinned = parseStrictVersion(version.trim().replace(/^=?\s*v?/, ""));
  return (
    pinned &&
    ((bundle) => {
      const own = parseStrictVersion(bundle.version);
      return !!own && compareVersions(own, pinned) === 0;
    })
  );
}

/** Lists every step that the extension would take, and none when it is up to date. Throws if the first step fails. */
export function findPathFrom(
  catalogs: PackageInCatalogs,
  filter: CatalogFilter,
  installed?: Installed,
): BundleRecord[] {
  const next = filterCandidates(catalogs, filter);
  const stepFrom = (from?: Installed): BundleRecord | ReasonError => orFailure(() => chooseAmong(next(from)));
  const first = stepFrom(installed);
  const path: BundleRecord[] = [];
  if (first instanceof ReasonError) {
    const walked = installed && parsePin(filter) && findPathTo(catalogs, filter, installed, () => true);
    if (!walked) throw first;
    path.push(...walked);
  }
  const seen = new Set([installed, ...path].map((bundle) => bundle?.name));
  for (;;) {
    const step = stepFrom(path.at(-1) ?? installed);
    if (step instanceof ReasonError || seen.has(step.name)) return path;
    seen.add(step.name);
    path.push(step);
  }
}

/** Finds the shortest upward path to a bundle that the filter and `isGoal` accept. Earlier steps may be out of range. */
export function findPathTo(
  catalogs: PackageInCatalogs,
  filter: CatalogFilter,
  installed: Installed,
  isGoal: (candidate: Candidate) => boolean,
): BundleRecord[] | undefined {
  const goals = filterCandidates(catalogs, filter)().filter(isGoal);
  const [highest] = goals.map(({ entry }) => entry).sort((a, b) => compareBundleVersions(b, a));
  if (!highest) return undefined;
  const next = filterCandidates(catalogs, { ...filter, version: undefined });
  // Each bundle maps to the steps that reach it. A step lists the candidates of every catalog that has the edge.
  const reached = new Map<string, { from: Installed; steps: Candidate[][] }>([
    [installed.name, { from: installed, steps: [] }],
  ]);
  for (const { from, steps } of reached.values()) {
    const found = orFailure(() => next(from));
    const successors = (found instanceof ReasonError ? [] : found).filter(
      ({ entry }) =>
        !reached.has(entry.bundle) &&
        compareBundleVersions(entry, from) > 0 &&
        compareBundleVersions(entry, highest) <= 0,
    );
    for (const { entry } of successors) {
      if (reached.has(entry.bundle)) continue;
      const longer = [...steps, successors.filter((other) => other.entry.bundle === entry.bundle)];
      if (goals.some((goal) => goal.entry.bundle === entry.bundle)) return longer.map(chooseAmong);
      reached.set(entry.bundle, { from: { ...entry, name: entry.bundle }, steps: longer });
    }
  }
  return undefined;
}

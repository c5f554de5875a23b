// This file takes one step of resolution, as OLM v1 does.
import { ReasonError } from "../../../lib/errors/reason-error.ts";
import { parseConstraint } from "../../../lib/versions/constraint.ts";
import { compareBundleVersions } from "../../../lib/versions/release.ts";
import { parseStrictVersion } from "../../../lib/versions/version.ts";
import { upgradesFrom } from "../../catalog/upgrade-edges.ts";
import type { BundleRecord } from "../annotations.ts";
import type { CatalogFilter } from "../extension-spec.ts";
import { type Candidate, type PackageInCatalogs, toRecord } from "./packages.ts";

export type Installed = Pick<BundleRecord, "name" | "version" | "release" | "catalog">;

/** Lists what may follow a bundle, the best of each catalog first. Throws a ReasonError when nothing may. */
export type NextCandidates = (installed?: Installed) => Candidate[];

const maxListed = 8;
const maxListedChannels = 100;

/** The failure is stalled unless a catalog that is still to come may clear it. */
const failure = (message: string, isStalled: boolean): ReasonError =>
  new ReasonError("ResolutionFailed", message, { isStalled });

function joinNames(items: string[], limit = maxListed): string {
  const distinct = [...new Set(items)];
  const more = distinct.length - limit;
  return distinct.slice(0, limit).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

const joinVersions = (candidates: Candidate[]): string =>
  joinNames(candidates.map(({ entry }) => entry.version));

export const listChannels = ({ served }: PackageInCatalogs): string[] =>
  served.flatMap(({ channels }) => channels.map(({ channel }) => channel)).sort();

export const joinChannels = (catalogs: PackageInCatalogs): string =>
  joinNames(listChannels(catalogs), maxListedChannels);

export const describeNotServing = (names: string[], consequence: string): string =>
  `the catalog ${joinNames(names)} is not serving, and ${consequence}; see its conditions, or leave it out with spec.source.catalog.selector`;

function listCandidates(
  { served, pending, hasCatalogs }: PackageInCatalogs,
  filter: CatalogFilter,
): Candidate[] {
  if (!hasCatalogs)
    throw failure(
      `there is no ClusterCatalog${filter.selector ? " that spec.source.catalog.selector matches" : ""}; create one`,
      false,
    );
  if (served.length === 0)
    throw pending.length > 0
      ? failure(describeNotServing(pending, "no other is"), false)
      : failure("every selected catalog has availabilityMode Unavailable; make one available", true);
  return served.flatMap((source) => source.bundles.map((entry) => ({ source, entry })));
}

/** Applies the filters that every step of a path shares. Throws a ReasonError that names the one which left nothing. */
export function filterCandidates(catalogs: PackageInCatalogs, filter: CatalogFilter): NextCandidates {
  const { packageName, channels = [], version } = filter;
  const within = channels.length > 0 ? ` in the channel ${channels.join(" or ")}` : "";
  const allows = version ? parseConstraint(version) : () => true;
  const { served, pending } = catalogs;
  /** Filters the candidates, and throws the message from `why` if none is left. */
  function narrow(
    candidates: Candidate[],
    keep: (one: Candidate) => boolean,
    why: () => string,
  ): Candidate[] {
    const left = candidates.filter(keep);
    if (left.length > 0) return left;
    if (pending.length === 0) throw failure(why(), true);
    throw failure(`${why()}. Also, ${describeNotServing(pending, "may hold what is missing")}`, false);
  }
  const listed = narrow(
    listCandidates(catalogs, filter),
    () => true,
    () =>
      `the package ${packageName} is not in the catalog ${joinNames(served.map(({ catalog }) => catalog))}; see kubectl get catalogpackages`,
  );
  const inChannel = narrow(
    listed,
    ({ entry }) => channels.length === 0 || !!entry.channels?.some((name) => channels.includes(name)),
    () =>
      `${packageName} has no bundle${within}; set spec.source.catalog.channels to some of ${joinChannels(catalogs)}`,
  );
  const inRange = narrow(
    inChannel,
    ({ entry }) => {
      const parsed = parseStrictVersion(entry.version);
      return !!parsed && allows(parsed);
    },
    () =>
      `no version of ${packageName}${within} ${version ? `matches ${JSON.stringify(version)}` : "is a semantic version"}; it has ${joinVersions(inChannel)}`,
  ).sort((a, b) => Number(!!a.entry.deprecation) - Number(!!b.entry.deprecation));

  return (installed) => {
    if (installed?.catalog && pending.includes(installed.catalog))
      throw failure(describeNotServing([installed.catalog], `${installed.name} came from it`), false);
    if (!installed || filter.upgradeConstraintPolicy === "SelfCertified") return inRange;
    const from = { ...installed, package: packageName };
    const successors = new Map(
      served.map((source) => [source, upgradesFrom(source, from, channels).get(packageName)]),
    );
    // Comparing the text first spares parsing every version at every step.
    const [withoutBuild = ""] = installed.version.split("+");
    return narrow(
      inRange,
      ({ source, entry }) =>
        !!successors.get(source)?.has(entry.bundle) ||
        (entry.version.startsWith(withoutBuild) && compareBundleVersions(entry, installed) === 0),
      () =>
        `no upgrade edge${within} leads from the installed ${installed.name} to ${joinVersions(inRange)}; ask for another version or channel, or set upgradeConstraintPolicy to SelfCertified to jump at your own risk`,
    );
  };
}

/** Not being deprecated outranks priority, and versions are never compared between catalogs. */
export function chooseAmong(candidates: Candidate[]): BundleRecord {
  const [best] = candidates as [Candidate];
  const { catalog, outrankedBy } = best.source;
  if (outrankedBy.length > 0)
    throw failure(describeNotServing(outrankedBy, `has a higher priority than ${catalog}`), false);
  const tied = candidates.filter(
    ({ source, entry }) =>
      source.priority === best.source.priority && !entry.deprecation === !best.entry.deprecation,
  );
  if (tied.some(({ source }) => source !== best.source))
    throw failure(
      `the catalogs ${joinNames(tied.map(({ source }) => source.catalog))} all offer ${best.entry.package} with priority ${best.source.priority}; give one a higher spec.priority, or pick one with spec.source.catalog.selector`,
      true,
    );
  return toRecord(best);
}

export function resolveStep(
  catalogs: PackageInCatalogs,
  filter: CatalogFilter,
  installed?: Installed,
): BundleRecord {
  return chooseAmong(filterCandidates(catalogs, filter)(installed));
}

/** Returns the result of `resolve`, or the ReasonError that it threw. */
export function orFailure<T>(resolve: () => T): T | ReasonError {
  try {
    return resolve();
  } catch (error) {
    if (error instanceof ReasonError) return error;
    throw error;
  }
}

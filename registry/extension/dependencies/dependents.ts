// An extension's dependents limit which bundles of its package it may move to.
import type { Problem } from "../../../lib/errors/reason-error.ts";
import type { ExtensionSpec } from "../extension-spec.ts";
import type { PackageInCatalogs } from "../resolution/packages.ts";
import { parsePin } from "../resolution/paths.ts";
import type { Installed } from "../resolution/resolve.ts";
import type { BundleGraph } from "./graph.ts";
import { canUpgradeJointly } from "./joint-upgrade.ts";
import type { Neighbour } from "./neighbours.ts";
import { type BundleNode, dependsOn, holdsAmong, type Requirement } from "./requirements.ts";

/** A Breach is a requirement of a dependent that is met now, and would not be with another bundle. */
export interface Breach {
  extension: string;
  /** The requirement is absent while it cannot be read. */
  requirement?: string;
  awaitedCatalogs?: string[];
}

export interface Dependents {
  /** These extensions require this one. */
  names: string[];
  /** For each bundle of the package that would break a dependent, this map says how. */
  breaches: Map<string, Breach[]>;
  /** Each notice names a package that this extension's installed bundle requires, and no longer has. */
  notices: string[];
}

export async function findDependents({
  graph,
  neighbours,
  spec,
  history: { installed, current },
}: {
  graph: BundleGraph;
  neighbours: Neighbour[];
  spec: ExtensionSpec;
  history: { installed?: Installed; current?: { bundle: Installed } };
}): Promise<Dependents> {
  const { packageName } = spec.source.catalog;
  const bundles = await graph.listBundles(packageName);
  const own = installed && (await graph.readBundle(packageName, installed));
  const isDependent = (node?: BundleNode): boolean =>
    !!node && (own ? [own] : bundles).some((bundle) => dependsOn(node, bundle));
  const names = neighbours
    .filter(
      ({ installed: node, target, wasDependent, awaitedCatalogs }) =>
        isDependent(node) || isDependent(target) || (wasDependent && awaitedCatalogs.length > 0),
    )
    .map(({ name }) => name);
  const others = neighbours.flatMap((neighbour) => neighbour.installed ?? []);
  const holdsWith = (bundle: BundleNode, requirement: Requirement): boolean =>
    holdsAmong(requirement, [bundle, ...others]);
  // A dependent that is still being installed counts too, or its new provider would upgrade away from it.
  const met = neighbours.flatMap((neighbour) =>
    [neighbour.installed, neighbour.target]
      .flatMap((one) => one?.requirements ?? [])
      .filter((one) => own && holdsWith(own, one))
      .map((requirement) => ({ neighbour, requirement })),
  );
  const breaches = new Map<string, Breach[]>();
  if (!own) return { names, breaches, notices: [] };
  for (const bundle of bundles) {
    const broken = met.filter(
      ({ requirement }) => bundle.name !== own.name && !holdsWith(bundle, requirement),
    );
    if (broken.length === 0) continue;
    const isJoint =
      (await broken[0]?.neighbour.readSuccessor()) &&
      (await canUpgradeJointly(own, await graph.readBundle(packageName, bundle), neighbours));
    if (!isJoint)
      breaches.set(
        bundle.name,
        broken.map(({ neighbour, requirement }) => ({
          extension: neighbour.name,
          requirement: requirement.text,
        })),
      );
  }
  // A catalog that is away must not set an upgrade free, so any bundle may break these extensions.
  const unknown = neighbours.filter(({ awaitedCatalogs }) => awaitedCatalogs.length > 0);
  const waitsFor = ({ isCommitted, target }: Neighbour, bundle: BundleNode): boolean =>
    isCommitted && !!target?.requirements.some((one) => !holdsWith(own, one) && holdsWith(bundle, one));
  for (const bundle of bundles) {
    // To hold a bundle that is rolling out would send the operator back.
    if ([own.name, current?.bundle.name].includes(bundle.name) || breaches.has(bundle.name)) continue;
    const holding = unknown
      .filter((neighbour) => !waitsFor(neighbour, bundle))
      .map(({ name, awaitedCatalogs }) => ({ extension: name, awaitedCatalogs }));
    if (holding.length > 0) breaches.set(bundle.name, holding);
  }
  const notices = own.requirements
    .filter((one) => one.type === "package" && !holdsWith(own, one))
    .map(({ text }) => `${own.name} needs ${text}, which is not installed`);
  return { names, breaches, notices };
}

/** A range passes over the bundles that would break a dependent. An exact version is blocked instead. */
export function keepSuitable(
  catalogs: PackageInCatalogs,
  spec: ExtensionSpec,
  { breaches }: Dependents,
): PackageInCatalogs {
  if (breaches.size === 0 || spec.dependencies?.ignoreDependents || parsePin(spec.source.catalog))
    return catalogs;
  return keepBundles(catalogs, (name) => !breaches.has(name));
}

export function keepBundles(
  catalogs: PackageInCatalogs,
  isKept: (name: string) => boolean,
): PackageInCatalogs {
  const served = catalogs.served.map((source) => ({
    ...source,
    bundles: source.bundles.filter(({ bundle }) => isKept(bundle)),
  }));
  return { ...catalogs, served };
}

export interface PathBreach {
  extensions: string[];
  message: string;
  /** No dependent is known to break, but the requirements of some cannot be read. */
  isUncertain: boolean;
}

/** Finds the first step of a path that would break dependents, and says how. */
export function findBreach(path: { name: string }[], { breaches }: Dependents): PathBreach | undefined {
  const step = path.find(({ name }) => breaches.has(name));
  const found = step && breaches.get(step.name);
  if (!found) return undefined;
  const reasons = found.map(({ extension, requirement, awaitedCatalogs }) =>
    awaitedCatalogs
      ? `${extension}, whose requirements are unknown while the catalog ${awaitedCatalogs.join(" or ")} is not serving`
      : `${extension}, which needs ${requirement}`,
  );
  const isUncertain = found.every(({ awaitedCatalogs }) => awaitedCatalogs);
  return {
    extensions: [...new Set(found.map(({ extension }) => extension))],
    message: `${step.name} ${isUncertain ? "may" : "would"} break ${[...new Set(reasons)].join(", and ")}`,
    isUncertain,
  };
}

const dependentsUnknown = (message: string): Problem => ({
  reason: "DependentsUnknown",
  message: `${message}; to upgrade without waiting, set spec.dependencies.ignoreDependents`,
});

export const blockerFor = ({ message, isUncertain }: PathBreach): Problem =>
  isUncertain
    ? dependentsUnknown(message)
    : {
        reason: "BreaksDependents",
        message: `${message}; upgrade or remove the dependents first, or set spec.dependencies.ignoreDependents`,
      };

/** Extensions that are applied together start in any order, so an upgrade waits to learn what the others run. */
export function checkUnobserved(spec: ExtensionSpec, neighbours: Neighbour[]): Problem[] {
  const names = neighbours.filter(({ isUnobserved }) => isUnobserved).map(({ name }) => name);
  if (names.length === 0 || spec.dependencies?.ignoreDependents) return [];
  return [dependentsUnknown(`Chandler has yet to find out what already runs for ${names.join(", ")}`)];
}

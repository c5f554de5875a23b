// This file reads what the other extensions have installed, and where they are going.
import { ReasonError } from "../../../lib/errors/reason-error.ts";
import { findCondition } from "../../generic/conditions.ts";
import type { Reader } from "../../generic/reads/snapshot.ts";
import { type BundleRecord, readBundleRecord } from "../annotations.ts";
import type { ClusterExtension } from "../cluster-extension.ts";
import { getDeployment } from "../history/history.ts";
import { orFailure } from "../resolution/resolve.ts";
import { findUpgradePath } from "../resolution/upgrade-path.ts";
import type { BundleGraph } from "./graph.ts";
import type { BundleNode } from "./requirements.ts";

/** An extension that was created as a dependency starts at the bundle that this annotation names. */
export const firstBundleAnnotation = "chandler.dev/first-bundle";

/** A Neighbour is another extension, with the bundles that it has and that it is about to have. */
export interface Neighbour {
  name: string;
  packageName: string;
  installed?: BundleNode;
  target?: BundleNode;
  /** This bundle is rolling out, and is about to replace the installed one. */
  incoming?: BundleNode;
  /** Its target is rolling out, or has passed every check but that of its requirements. */
  isCommitted: boolean;
  /** The status of the extension whose neighbour this is names it as a dependent. */
  wasDependent: boolean;
  /** It may be a dependent, but its requirements cannot be read until one of these catalogs serves. */
  awaitedCatalogs: string[];
  /** Nobody has looked yet whether its operator runs already, as it would after a lost data folder. */
  isUnobserved: boolean;
  /** Reads the bundle that it would upgrade to, if no other extension stood in its way. */
  readSuccessor(this: void): Promise<BundleNode | undefined>;
}

/** Says how an extension stands towards its target bundle. One that is only held by dependents is neither. */
export function readProgress({ metadata, status }: ClusterExtension): "committed" | "blocked" | undefined {
  if (!status?.targetBundle || status.observedGeneration !== metadata.generation) return undefined;
  const reason = findCondition(status, "Ready")?.reason;
  if (reason === "BreaksDependents") return undefined;
  return isRollingOut(status) || reason === "DependenciesUnmet" ? "committed" : "blocked";
}

/** A slow pull is reported as RollingOut too, though the bundle has passed no check yet. */
function isRollingOut(status: ClusterExtension["status"]): boolean {
  return (
    findCondition(status, "Progressing")?.reason === "RollingOut" &&
    findCondition(status, "Ready")?.reason !== "Pulling"
  );
}

export function readInstalled({ spec, status }: ClusterExtension): BundleRecord | undefined {
  const { packageName } = spec.source.catalog;
  return (
    status?.install && { ...status.install.bundle, packageName, catalog: status.revisions?.at(-1)?.catalog }
  );
}

/** An object deployment tells sooner than the status does, and also while a later bundle is blocked. */
function readIncoming(
  { metadata, status }: ClusterExtension,
  reader?: Reader,
): Pick<BundleRecord, "name" | "version" | "catalog"> | undefined {
  const deployment = reader && getDeployment(reader, metadata.name);
  const isLate = findCondition(status, "Progressing")?.reason === "ProgressDeadlineExceeded";
  const reported = isRollingOut(status) || isLate ? status?.targetBundle : undefined;
  const newest = deployment ? readBundleRecord(deployment.spec.template.metadata?.annotations) : reported;
  return newest?.name === status?.install?.bundle.name ? undefined : newest;
}

export async function readNeighbours(
  graph: BundleGraph,
  extensions: ClusterExtension[],
  own: string,
  reader?: Reader,
): Promise<Neighbour[]> {
  const neighbours: Neighbour[] = [];
  const requiredBy = extensions.find(({ metadata }) => metadata.name === own)?.status?.requiredBy ?? [];
  for (const extension of extensions) {
    const { metadata, spec, status } = extension;
    if (metadata.name === own || metadata.deletionTimestamp) continue;
    const { packageName } = spec.source.catalog;
    const installed = readInstalled(extension);
    const first = installed ? undefined : metadata.annotations?.[firstBundleAnnotation];
    const target = status?.targetBundle ?? (first ? { name: first } : undefined);
    const incoming = readIncoming(extension, reader);
    let successor: Promise<BundleNode | undefined> | undefined;
    const nodes = {
      installed: installed && (await graph.readBundle(packageName, installed)),
      target: target && (await graph.readBundle(packageName, target)),
    };
    const isListed = !!(nodes.installed ?? nodes.target)?.catalog;
    const wasDependent = requiredBy.includes(metadata.name);
    neighbours.push({
      name: metadata.name,
      packageName,
      ...nodes,
      incoming: incoming && (await graph.readBundle(packageName, incoming)),
      isCommitted: readProgress(extension) === "committed",
      wasDependent,
      awaitedCatalogs: isListed ? [] : await findAwaitedCatalogs(graph, extension, wasDependent),
      isUnobserved: isUnobserved(extension),
      readSuccessor: () => (successor ??= readSuccessor(graph, extension)),
    });
  }
  return neighbours;
}

/**
 * Names the catalogs that are not serving, and may list the extension's bundle. A catalog that has served
 * before left its dependents on record, so only they count, and it holds no unrelated upgrade.
 */
async function findAwaitedCatalogs(
  graph: BundleGraph,
  extension: ClusterExtension,
  wasDependent: boolean,
): Promise<string[]> {
  const installed = readInstalled(extension);
  if (!installed && !wasDependent) return [];
  const { packageName, selector } = extension.spec.source.catalog;
  const origin = installed?.catalog;
  const { served, pending } = await graph.loadPackage(packageName, origin ? undefined : selector);
  if (served.some(({ catalog }) => catalog === origin)) return [];
  return (origin ? [origin] : pending).filter((name) => wasDependent || graph.awaitsFirstLoad(name));
}

function isUnobserved({ status }: ClusterExtension): boolean {
  if (status?.install || findCondition(status, "Installed")?.status === "False") return false;
  return !status?.observedGeneration || findCondition(status, "Ready")?.reason === "ClusterUnavailable";
}

async function readSuccessor(
  graph: BundleGraph,
  extension: ClusterExtension,
): Promise<BundleNode | undefined> {
  const { spec, status } = extension;
  const { packageName, selector } = spec.source.catalog;
  const [installed, progress] = [readInstalled(extension), readProgress(extension)];
  if (!installed || spec.suspend || progress === "blocked") return undefined;
  if (progress && status?.targetBundle) return graph.readBundle(packageName, status.targetBundle);
  const catalogs = await graph.loadPackage(packageName, selector);
  const upgrade = orFailure(() => findUpgradePath(catalogs, spec, { installed, kept: [] }));
  const next = upgrade instanceof ReasonError || upgrade.needsApproval ? undefined : upgrade.path[0];
  return next && graph.readBundle(packageName, next);
}

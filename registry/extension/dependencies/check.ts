import type { Fields } from "../../../artifacts/formats/fbc/fields.ts";
import type { ClusterClient } from "../../../cluster/client.ts";
import { ResourceMapper } from "../../../cluster/resource-mapper.ts";
import { type Problem, ReasonError } from "../../../lib/errors/reason-error.ts";
import type { BundleRecord } from "../annotations.ts";
import type { BundleWorker } from "../bundle-worker-client.ts";
import { toBlockers } from "../checks/blockers.ts";
import {
  type Environment,
  evaluateDependencies,
  type InstalledBundle,
  isMetByCluster,
} from "../checks/dependencies.ts";
import type { ExtensionSpec } from "../extension-spec.ts";
import type { Dependency } from "../plan/plan-fields.ts";
import type { BundleGraph, Neighbour } from "./graph.ts";
import { findPartners, type PlannedInstall, planInstalls } from "./installs.ts";
import type { BundleNode } from "./requirements.ts";

export interface DependencyCheck {
  graph: BundleGraph;
  neighbours: Neighbour[];
  spec: ExtensionSpec;
  bundle: BundleRecord;
  /** Requirements stop only a bundle that is new to the cluster. */
  isNew: boolean;
  client?: ClusterClient;
  worker: BundleWorker;
  signal: AbortSignal;
  readDocument(this: void, bundle: BundleRecord): Promise<Fields>;
}

export interface DependencyVerdict {
  dependencies: Dependency[];
  blockers: Problem[];
  /** This list is there when the blockers will clear once these extensions, and those that exist, are installed. */
  installs?: PlannedInstall[];
}

export async function checkDependencies(check: DependencyCheck): Promise<DependencyVerdict> {
  const { graph, neighbours, spec, bundle, isNew, client, readDocument } = check;
  const toInstalled = (node: BundleNode): InstalledBundle => ({
    packageName: node.package,
    version: node.version,
    apis: node.apis,
    document: () => readDocument({ ...node, packageName: node.package }),
  });
  const environment: Environment = {
    installedBundles: neighbours.flatMap(({ installed }) => (installed ? [toInstalled(installed)] : [])),
    cluster: client && { client, mapper: new ResourceMapper(client) },
  };
  const root = await graph.readBundle(bundle.packageName, bundle);
  let dependencies = await evaluateDependencies(await readDocument(bundle), environment);
  if (!isNew || dependencies.every(({ met }) => met)) return { dependencies, blockers: [] };

  // Bundles that require each other count as installed, once nothing else keeps any of them waiting.
  const group = [root, ...findPartners(root, neighbours)].map(toInstalled);
  if (group.length > 1) {
    const together = { ...environment, arriving: group };
    const verdicts = await Promise.all(
      group.map(async (one) => evaluateDependencies(await one.document(), together)),
    );
    if (verdicts.flat().every(({ met }) => met)) return { dependencies: verdicts[0] ?? [], blockers: [] };
  }
  const toMessage = ({ requirement, message }: Dependency): string =>
    `${bundle.name} needs ${requirement}: ${message}`;
  const block = (): Problem[] =>
    toBlockers("DependenciesUnmet", dependencies.filter(({ met }) => !met).map(toMessage));
  if (spec.dependencies?.policy !== "Install") return { dependencies, blockers: block() };
  try {
    const installs = await planInstalls({
      ...check,
      root,
      isMet: (leaf) => isMetByCluster(leaf, environment),
    });
    dependencies = dependencies.map((one) =>
      one.met ? one : { ...one, message: "what provides it is installed first" },
    );
    return { dependencies, blockers: block(), installs };
  } catch (error) {
    if (!(error instanceof ReasonError)) throw error;
    return { dependencies, blockers: [{ reason: error.reason, message: error.message }] };
  }
}

import type { Fields } from "../../../artifacts/formats/fbc/fields.ts";
import type { ClusterClient } from "../../../cluster/client.ts";
import { ResourceMapper } from "../../../cluster/resource-mapper.ts";
import { type Problem, ReasonError } from "../../../lib/errors/reason-error.ts";
import type { BundleRecord } from "../annotations.ts";
import { toBlockers } from "../checks/blockers.ts";
import {
  type Environment,
  evaluateDependencies,
  type InstalledBundle,
  isServed,
} from "../checks/dependencies.ts";
import type { Dependency } from "../plan/plan-fields.ts";
import { type Closure, findPartners, type InstallPlan, planInstalls } from "./installs.ts";
import { type BundleNode, dependsOn } from "./requirements.ts";
import { checkAfterRollouts } from "./rollouts.ts";

export interface DependencyCheck extends Omit<Closure, "root" | "isServed"> {
  bundle: BundleRecord;
  /** Requirements stop only a bundle that is new to the cluster. */
  isNew: boolean;
  client?: ClusterClient;
  readDocument(this: void, bundle: BundleRecord): Promise<Fields>;
}

export interface DependencyVerdict {
  dependencies: Dependency[];
  blockers: Problem[];
  /** The blockers clear once this plan is carried out. */
  plan?: InstallPlan;
  /** The bundle requires an installed extension, whose upgrade may clear the blockers. */
  mayAwaitUpgrade?: boolean;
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
  const document = await readDocument(bundle);
  const present = await evaluateDependencies(document, environment);
  if (!isNew) return { dependencies: present, blockers: [] };
  const rollouts = neighbours.flatMap(({ installed, incoming }) =>
    incoming
      ? [
          {
            installed: installed && toInstalled(installed),
            incoming: toInstalled(incoming),
            isListed: !!incoming.catalog,
          },
        ]
      : [],
  );
  let dependencies = await checkAfterRollouts(present, document, environment, rollouts);
  if (dependencies.every(({ met }) => met)) return { dependencies, blockers: [] };

  // Bundles that require each other count as installed, once nothing else keeps any of them waiting.
  const group = [root, ...findPartners(root, neighbours)].map(toInstalled);
  if (group.length > 1) {
    const staying = environment.installedBundles.filter(
      ({ packageName }) => !group.some((one) => one.packageName === packageName),
    );
    const together = { ...environment, installedBundles: [...staying, ...group] };
    const others = rollouts.filter(
      ({ incoming }) => !group.some((one) => one.packageName === incoming.packageName),
    );
    const verdicts = await Promise.all(
      group.map(async (one) => {
        const own = await one.document();
        return checkAfterRollouts(await evaluateDependencies(own, together), own, together, others);
      }),
    );
    if (verdicts.flat().every(({ met }) => met)) return { dependencies: verdicts[0] ?? [], blockers: [] };
  }
  const toMessage = ({ requirement, message }: Dependency): string =>
    `${bundle.name} needs ${requirement}: ${message}`;
  const block = (): Problem[] =>
    toBlockers("DependenciesUnmet", dependencies.filter(({ met }) => !met).map(toMessage));
  const mayAwaitUpgrade = neighbours.some(({ installed }) => installed && dependsOn(root, installed));
  // The solver sees only what is installed, so it cannot mend what a rollout is about to break.
  const isOvertaken = dependencies.some(({ met }, index) => !met && present[index]?.met);
  if (spec.dependencies?.policy !== "Install" || isOvertaken)
    return { dependencies, blockers: block(), mayAwaitUpgrade };
  try {
    const plan = await planInstalls({ ...check, root, isServed: (leaf) => isServed(leaf, environment) });
    // A limit on requirements or on the cost of rules stops the check, though the solver finds nothing missing.
    if (plan.awaited.length === 0) return { dependencies, blockers: block() };
    const awaited = plan.awaited.filter((node) => dependsOn(root, node)).map((node) => node.package);
    const message = `Chandler installs ${awaited.join(", ")} first`;
    dependencies = dependencies.map((one) => (one.met ? one : { ...one, message }));
    return { dependencies, blockers: block(), plan };
  } catch (error) {
    if (!(error instanceof ReasonError)) throw error;
    return { dependencies, blockers: [{ reason: error.reason, message: error.message }], mayAwaitUpgrade };
  }
}

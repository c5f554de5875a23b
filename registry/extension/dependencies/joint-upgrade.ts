// Packages that require exact versions of each other can only upgrade together.
import type { Neighbour } from "./neighbours.ts";
import {
  type BundleNode,
  dependsOn,
  holdsAmong,
  listLeaves,
  matches,
  type Requirement,
} from "./requirements.ts";

/** Reports whether `own` may go to `next`, because each dependent that this breaks upgrades along with it. */
export async function canUpgradeJointly(
  own: BundleNode,
  next: BundleNode,
  neighbours: Neighbour[],
): Promise<boolean> {
  const before = [own, ...neighbours.flatMap(({ installed }) => installed ?? [])];
  // An installed bundle that lacks an API among the extensions gets it from the cluster.
  const served = before
    .flatMap(({ requirements }) => requirements)
    .filter((one) => one.type === "api" && !holdsAmong(one, before))
    .map(({ text }) => text);
  const listLacking = ({ requirements }: BundleNode, bundles: BundleNode[]): Requirement[] =>
    requirements.filter((one) => !served.includes(one.text) && !holdsAmong(one, bundles));
  const mustWait = (bundle: BundleNode): boolean =>
    listLacking(bundle, [bundle, ...before.filter((other) => other.package !== bundle.package)]).length > 0;

  const needed = listReached(own, before, dependsOn);
  const needing = listReached(own, before, (from, to) => dependsOn(to, from));
  // Only a dependent above `own` can go first. One in a cycle with it, or beside it, would wait for it in turn.
  const isAbove = ({ installed }: Neighbour): boolean =>
    !installed || (needing.has(installed) && !needed.has(installed));

  const moved = new Map<Neighbour, BundleNode>();
  const dependents = new Map<Neighbour, BundleNode>();
  for (;;) {
    const after = [next, ...neighbours.flatMap((one) => moved.get(one) ?? one.installed ?? [])];
    const isBroken = (bundle?: BundleNode): boolean =>
      !!bundle?.requirements.some((one) => holdsAmong(one, before) && !holdsAmong(one, after));
    const staying = neighbours.filter((one) => !moved.has(one));
    const broken = staying.find(({ installed, target }) => isBroken(installed) || isBroken(target));
    if (broken) {
      const successor = await broken.readSuccessor();
      if (!successor) return false;
      moved.set(broken, successor);
      dependents.set(broken, successor);
      continue;
    }
    const [lacking] = [next, ...moved.values()].flatMap((bundle) => listLacking(bundle, after));
    // A dependent shows first that nothing else blocks it. In a cycle, one that must wait anyway begins.
    if (!lacking)
      return [...dependents].every(
        ([dependent, successor]) =>
          dependent.isCommitted ||
          (!isAbove(dependent) && isBroken(own) && (mustWait(next) || !mustWait(successor))),
      );
    const provider = await findProvider(lacking, staying);
    if (!provider) return false;
    moved.set(...provider);
  }
}

function listReached(
  start: BundleNode,
  bundles: BundleNode[],
  leadsTo: (from: BundleNode, to: BundleNode) => boolean,
): Set<BundleNode> {
  const reached = new Set([start]);
  for (const from of reached) for (const to of bundles) if (leadsTo(from, to)) reached.add(to);
  return reached;
}

async function findProvider(
  requirement: Requirement,
  neighbours: Neighbour[],
): Promise<[Neighbour, BundleNode] | undefined> {
  for (const neighbour of neighbours) {
    const successor = await neighbour.readSuccessor();
    if (successor && listLeaves(requirement).some((leaf) => matches(leaf, successor)))
      return [neighbour, successor];
  }
  return undefined;
}

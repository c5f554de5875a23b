// This file works out which packages must be installed for a bundle, and which install together with it.
import { inParallel } from "../../../lib/async/in-parallel.ts";
import { type Problem, ReasonError } from "../../../lib/errors/reason-error.ts";
import type { Manifest } from "../../objectdeployment/manifest.ts";
import type { ExtensionSpec } from "../extension-spec.ts";
import type { Install } from "../plan/plan-fields.ts";
import { buildDependencySpec, findObstacle, selectCatalogs } from "./dependency-spec.ts";
import type { BundleGraph } from "./graph.ts";
import type { Neighbour } from "./neighbours.ts";
import { type BundleNode, bundleKey, dependsOn, type Leaf, listLeaves } from "./requirements.ts";
import type { SolverClient } from "./solver-client.ts";

/** An Inspection holds what pulling and checking a dependency's bundle found. */
export interface Inspection {
  /** No setting of the cluster or the dependent makes this bundle install, so another may be chosen. */
  obstacle?: string;
  blockers: Problem[];
  installerRbac?: Manifest[];
}

/** The other bundles of the solution provide `arrivingApis`. */
export type Inspect = (node: BundleNode, spec: ExtensionSpec, arrivingApis: string[]) => Promise<Inspection>;

export interface Closure {
  graph: BundleGraph;
  solver: SolverClient;
  signal: AbortSignal;
  spec: ExtensionSpec;
  root: BundleNode;
  neighbours: Neighbour[];
  /** Reports whether the cluster serves a required API as it is. */
  isServed(this: void, leaf: Leaf): Promise<boolean>;
  /** Without this function nothing is pulled, and a bundle is judged by its catalog alone. */
  inspect?: Inspect;
}

export interface PlannedInstall extends Inspection {
  install: Install;
  /** The dependency's ClusterExtension gets this spec. */
  spec: ExtensionSpec;
}

export interface InstallPlan {
  /** These extensions must be created, in this order. */
  installs: PlannedInstall[];
  /** These bundles must be installed first, including those whose extension exists. */
  awaited: BundleNode[];
  warnings: string[];
}

const maxPackages = 2000;
const maxRounds = 100;
/** Each bundle that is passed over has cost a pull. */
const maxPassedOver = 20;

const unmet = (message: string): ReasonError => new ReasonError("DependenciesUnmet", message);

/** Throws the ReasonError DependenciesUnmet. */
export async function planInstalls(closure: Closure): Promise<InstallPlan> {
  const { graph, solver, signal, spec, root, neighbours, inspect } = closure;
  const installed = neighbours.flatMap((neighbour) => neighbour.installed ?? []);
  const served = new Map<string, boolean>();
  const inspections = new Map<string, Inspection>();
  const listObstacles = (): string[] => [...inspections.values()].flatMap(({ obstacle }) => obstacle ?? []);
  // Only the bundles that a solution uses are read and pulled. What that reveals starts another round.
  for (let round = 0; round < maxRounds; round++) {
    const candidates = await collectCandidates(closure, installed, served);
    for (const node of candidates) node.obstacle ??= inspections.get(bundleKey(node))?.obstacle;
    const facts = [...served].filter(([, isServed]) => isServed).map(([text]) => text);
    const { added, failure } = await solver.solve({ root, installed, candidates, facts }, signal);
    if (await readConstraints(graph, added)) continue;

    const created = await inParallel(
      added.filter((node) => !neighbours.some(({ packageName }) => packageName === node.package)),
      async (node) => {
        const own = await buildDependencySpec(graph, spec, node);
        const inspection = inspections.get(bundleKey(node)) ??
          (await inspect?.(
            node,
            own,
            added.flatMap(({ apis }) => apis),
          )) ?? { blockers: [] };
        inspections.set(bundleKey(node), inspection);
        return { ...inspection, spec: own, install: describeInstall(node, own, [root, ...added]) };
      },
    );
    if (created.some(({ obstacle }) => obstacle)) {
      if (listObstacles().length < maxPassedOver) continue;
      throw unmet(
        `too many of its dependencies' bundles cannot be installed. ${listObstacles().slice(0, 3).join(". ")}`,
      );
    }
    if (failure) throw unmet(failure);
    const warnings = listObstacles().map((obstacle) => `a dependency was passed over, because ${obstacle}`);
    return { installs: created, awaited: added, warnings };
  }
  throw unmet(
    "its constraints are nested too deeply to solve; install some dependencies with a ClusterExtension first",
  );
}

/** Reports whether a bundle had constraints that the solver did not know. Its other versions are then read too. */
async function readConstraints(graph: BundleGraph, nodes: BundleNode[]): Promise<boolean> {
  const areNew = await inParallel(nodes, async (node) => {
    const whole = await graph.readBundle(node.package, node);
    if (whole.requirements.length === node.requirements.length) return false;
    for (const other of await graph.listBundles(node.package)) await graph.readBundle(other.package, other);
    return true;
  });
  return areNew.includes(true);
}

/** Collects the bundles of every package that a requirement may lead to, and asks the cluster about each new API. */
async function collectCandidates(
  { graph, spec, root, neighbours, isServed }: Closure,
  installed: BundleNode[],
  served: Map<string, boolean>,
): Promise<BundleNode[]> {
  const nodes = [root, ...installed];
  const packages = new Set(nodes.map((node) => node.package));
  const expanded = new Set<string>();
  const takenNames = neighbours.map(({ name }) => name);
  for (const { requirements } of nodes)
    for (const leaf of requirements.flatMap((one) => [...listLeaves(one), ...listLeaves(one, false)])) {
      if (expanded.has(leaf.text)) continue;
      expanded.add(leaf.text);
      if (!served.has(leaf.text)) served.set(leaf.text, await isServed(leaf));
      for (const name of served.get(leaf.text) ? [] : await graph.listProviders(leaf)) {
        if (packages.has(name)) continue;
        if (packages.add(name).size > maxPackages)
          throw unmet(`its requirements lead to over ${maxPackages} packages`);
        // An extension that exists may have chosen its bundle already.
        const neighbour = neighbours.find(({ packageName }) => packageName === name);
        const bundles = neighbour?.target
          ? [neighbour.target]
          : await graph.listBundles(name, selectCatalogs(spec));
        for (const node of neighbour ? [] : bundles)
          node.obstacle = await findObstacle(graph, spec, node, takenNames);
        nodes.push(...bundles);
      }
    }
  return nodes.slice(installed.length + 1);
}

function describeInstall(node: BundleNode, { namespace }: ExtensionSpec, all: BundleNode[]): Install {
  const { name, version, catalog } = node;
  const requiredBy = all
    .filter((other) => other !== node && dependsOn(other, node))
    .map((other) => other.package);
  return { package: node.package, name, version, catalog, namespace, requiredBy };
}

/** Finds the bundles that other extensions are about to install, which require the root and which it requires. */
export function findPartners(root: BundleNode, neighbours: Neighbour[]): BundleNode[] {
  // An upgrade that something else blocks would leave the root with the old version of its partner.
  const waiting = neighbours.flatMap(({ installed, target, isCommitted }) =>
    target && (isCommitted || !installed) ? [target] : [],
  );
  const reach = (isLinked: (from: BundleNode, to: BundleNode) => boolean): Set<BundleNode> => {
    const reached = new Set([root]);
    for (const from of reached) for (const to of waiting) if (isLinked(from, to)) reached.add(to);
    return reached;
  };
  const [required, requiring] = [reach(dependsOn), reach((from, to) => dependsOn(to, from))];
  return waiting.filter((node) => required.has(node) && requiring.has(node));
}

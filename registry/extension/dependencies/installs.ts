// This file works out which packages must be installed for a bundle, and which install together with it.
import { ReasonError } from "../../../lib/errors/reason-error.ts";
import type { BundleWorker } from "../bundle-worker-client.ts";
import { type ExtensionSpec, extensionNameProblem } from "../extension-spec.ts";
import type { Install } from "../plan/plan-fields.ts";
import type { BundleGraph, Neighbour } from "./graph.ts";
import { type BundleNode, dependsOn, type Leaf, listLeaves } from "./requirements.ts";

export interface Closure {
  graph: BundleGraph;
  worker: BundleWorker;
  signal: AbortSignal;
  spec: ExtensionSpec;
  root: BundleNode;
  neighbours: Neighbour[];
  /** Reports whether the cluster meets an API requirement or a CEL rule as it is. */
  isMet(this: void, leaf: Leaf): Promise<boolean>;
}

export interface PlannedInstall {
  install: Install;
  /** The dependency's ClusterExtension gets this spec. */
  spec: ExtensionSpec;
}

const maxPackages = 2000;
const maxRounds = 100;

/** Lists the extensions to create, in the order of installing. Throws the ReasonError DependenciesUnmet. */
export async function planInstalls(closure: Closure): Promise<PlannedInstall[]> {
  const { graph, worker, signal, root, neighbours } = closure;
  const installed = neighbours.flatMap((neighbour) => neighbour.installed ?? []);
  const facts = new Map<string, boolean>();
  // Constraints are read only for bundles that a solution uses, and a new one starts another round.
  for (let round = 0; round < maxRounds; round++) {
    const candidates = await collectCandidates(closure, installed, facts);
    const met = [...facts].filter(([, isMet]) => isMet).map(([text]) => text);
    const { added, failure } = await worker.run(
      "solve",
      { root, installed, candidates, facts: met },
      { signal },
    );
    if (!added) throw new ReasonError("DependenciesUnmet", failure);
    const whole = await Promise.all(added.map((node) => graph.readConstraints(node)));
    const constrained = whole.filter(
      (node, index) => node.requirements.length > (added[index]?.requirements.length ?? 0),
    );
    if (constrained.length === 0)
      return added
        .filter((node) => !neighbours.some(({ packageName }) => packageName === node.package))
        .map((node) => describeInstall(closure, node, [root, ...added]));
    for (const node of constrained.flatMap((one) => graph.listBundles(one.package)))
      await graph.readConstraints(node);
  }
  throw new ReasonError("DependenciesUnmet", "its constraints are nested too deeply to solve");
}

/** Collects the bundles of every package that a requirement may lead to, and asks the cluster about each new leaf. */
async function collectCandidates(
  { graph, spec, root, neighbours, isMet }: Closure,
  installed: BundleNode[],
  facts: Map<string, boolean>,
): Promise<BundleNode[]> {
  const nodes = [root, ...installed];
  const packages = new Set(nodes.map((node) => node.package));
  const expanded = new Set<string>();
  for (const { requirements } of nodes)
    for (const leaf of requirements.flatMap((one) => [...listLeaves(one), ...listLeaves(one, false)])) {
      if (expanded.has(leaf.text)) continue;
      expanded.add(leaf.text);
      if (!facts.has(leaf.text)) facts.set(leaf.text, await isMet(leaf));
      for (const name of facts.get(leaf.text) ? [] : graph.listProviders(leaf)) {
        if (packages.has(name)) continue;
        if (packages.add(name).size > maxPackages)
          throw new ReasonError("DependenciesUnmet", `its requirements lead to over ${maxPackages} packages`);
        // An extension that exists has chosen its bundle already.
        const target = neighbours.find(({ packageName }) => packageName === name)?.target;
        nodes.push(...(target ? [target] : graph.listBundles(name, spec.source.catalog.selector)));
      }
    }
  return nodes.slice(installed.length + 1);
}

function describeInstall(
  { graph, spec, neighbours }: Closure,
  node: BundleNode,
  all: BundleNode[],
): PlannedInstall {
  const problem = neighbours.some(({ name }) => name === node.package)
    ? "is taken"
    : extensionNameProblem(node.package);
  if (problem)
    throw new ReasonError(
      "DependenciesUnmet",
      `the name of an extension for the package ${node.package} ${problem}; install it under another name`,
    );
  const { namespace, upgrade } = spec;
  const { entry, defaultChannel } = graph.findEntry(node) ?? {};
  const channel = node.isInDefaultChannel ? defaultChannel : entry?.channels?.[0];
  const { webhookConfigurations: _, ...install } = spec.install ?? {};
  const modes = entry?.installModes ?? [];
  const watchesOwn = !!namespace && !modes.includes("AllNamespaces") && modes.includes("OwnNamespace");
  const selector = { matchLabels: { "olm.operatorframework.io/metadata.name": node.catalog } };
  const requiredBy = all
    .filter((other) => other !== node && dependsOn(other, node))
    .map((other) => other.package);
  return {
    install: {
      package: node.package,
      name: node.name,
      version: node.version,
      catalog: node.catalog,
      namespace,
      requiredBy,
    },
    spec: {
      namespace,
      source: {
        sourceType: "Catalog",
        catalog: { packageName: node.package, channels: channel ? [channel] : undefined, selector },
      },
      install: Object.keys(install).length > 0 ? install : undefined,
      upgrade: upgrade?.approval && { approval: upgrade.approval },
      dependencies: { policy: "Install" },
      config: watchesOwn ? { configType: "Inline", inline: { watchNamespace: namespace } } : undefined,
    },
  };
}

/** Finds the bundles that other extensions are about to install, which require the root and which it requires. */
export function findPartners(root: BundleNode, neighbours: Neighbour[]): BundleNode[] {
  const waiting = neighbours.flatMap(({ target }) => target ?? []);
  const reach = (isLinked: (from: BundleNode, to: BundleNode) => boolean): Set<BundleNode> => {
    const reached = new Set([root]);
    for (const from of reached) for (const to of waiting) if (isLinked(from, to)) reached.add(to);
    return reached;
  };
  const [required, requiring] = [reach(dependsOn), reach((from, to) => dependsOn(to, from))];
  return waiting.filter((node) => required.has(node) && requiring.has(node));
}

import type {
  Descriptor,
  GraphNode,
  Label,
  Reference,
  Resource,
} from "../../../artifacts/formats/ocm/types.ts";
import type { Budget } from "../../../lib/cel/budget.ts";
import { compareVersions, parseLooseVersion } from "../../../lib/versions/version.ts";
import type { Graph, StoredNode } from "../graph-file.ts";
import type { Criteria } from "../question.ts";
import { compileSelector, type Matcher, mergeLabels, type Subject } from "./selector.ts";

/** Yields the selected component versions one at a time, each with its position among all in result order. */
export function* selectNodes(
  graph: Graph,
  criteria: Criteria,
  budget: Budget,
): Iterable<[number, StoredNode]> {
  const byReference = compileSelector("spec.referenceSelector", criteria.referenceSelector, budget);
  const byComponent = compileSelector("spec.componentSelector", criteria.componentSelector, budget);
  const referenced = byReference && findReferenced(graph, byReference);
  for (const entry of inResultOrder(graph).entries()) {
    const node = entry[1];
    if (referenced?.has(node) !== false && byComponent?.(componentSubject(node)) !== false) yield entry;
  }
}

/** Returns a function that reads a node's descriptor, and leaves only the selected resources in it. */
export function compileResourceFilter(criteria: Criteria, budget: Budget): (node: StoredNode) => GraphNode {
  const byResource = compileSelector("spec.resourceSelector", criteria.resourceSelector, budget);
  return ({ repository, manifestDigest, bytes, descriptor }) => ({
    repository,
    manifestDigest,
    bytes,
    descriptor: byResource ? withResources(descriptor, byResource) : descriptor,
  });
}

function findReferenced({ nodes, byName }: Graph, matches: Matcher): Set<StoredNode> {
  const kept = new Set<StoredNode>();
  for (const { descriptor } of nodes) {
    for (const reference of descriptor.component.componentReferences) {
      const child = byName.get(`${reference.componentName}:${reference.version}`);
      if (child && child !== nodes[0] && !kept.has(child) && matches(referenceSubject(reference, child)))
        kept.add(child);
    }
  }
  return kept;
}

function withResources(descriptor: Descriptor, matches: Matcher): Descriptor {
  const { component } = descriptor;
  const resources = component.resources.filter((resource) => matches(resourceSubject(resource)));
  return { ...descriptor, component: { ...component, resources } };
}

/** A ComponentSubject reads the descriptor only for a selector that looks at labels. */
class ComponentSubject implements Subject {
  #labels: Subject["labels"] | undefined;

  constructor(
    readonly identity: Subject["identity"],
    private readonly node: StoredNode,
    private readonly overlay?: Label[],
  ) {}

  get labels(): Subject["labels"] {
    return (this.#labels ??= mergeLabels(this.node.descriptor.component.labels, this.overlay));
  }
}

function referenceSubject(
  { name, componentName, version, extraIdentity, labels }: Reference,
  child: StoredNode,
): Subject {
  const identity = { ...extraIdentity, name: componentName, componentName, referenceName: name, version };
  return new ComponentSubject(identity, child, labels);
}

function componentSubject(node: StoredNode): Subject {
  return new ComponentSubject({ name: node.name, version: node.version }, node);
}

/** OCM leaves the type out of a resource's identity, so an extra identity may have that name, and then wins. */
function resourceSubject({ name, version, type, extraIdentity, labels }: Resource): Subject {
  return { identity: { type, ...extraIdentity, name, version }, labels: mergeLabels(labels) };
}

const resultOrders = new WeakMap<Graph, StoredNode[]>();

/** Sorts by name, then by version as semver. Versions that are not semver come last, by their text. */
function inResultOrder(graph: Graph): StoredNode[] {
  const byText = (a: string, b: string): number => (a < b ? -1 : Number(a > b));
  const sorted =
    resultOrders.get(graph) ??
    graph.nodes
      .map((node) => ({ node, version: parseLooseVersion(node.version) }))
      .sort(
        (a, b) =>
          byText(a.node.name, b.node.name) ||
          (a.version && b.version
            ? compareVersions(a.version, b.version)
            : Number(!a.version) - Number(!b.version)) ||
          byText(a.node.version, b.node.version),
      )
      .map(({ node }) => node);
  resultOrders.set(graph, sorted);
  return sorted;
}

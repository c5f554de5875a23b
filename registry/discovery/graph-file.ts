// A resolved graph is stored as a line of header, and then a line for each node (storage format 1).
import type { GraphNode, ResolvedGraph, UnresolvedComponent } from "../../artifacts/formats/ocm/types.ts";

export interface GraphHeader {
  /** Only this namespace may read the graph. */
  namespace: string;
  /** A graph is verified if its root's signatures were checked. */
  verified: boolean;
  unresolved: UnresolvedComponent[];
}

export interface Graph extends GraphHeader {
  /** The root comes first. */
  nodes: GraphNode[];
}

export function encodeGraph(
  { nodes, unresolved }: ResolvedGraph,
  namespace: string,
  verified: boolean,
): string {
  const header: GraphHeader = { namespace, verified, unresolved };
  return [header, ...nodes].map((line) => `${JSON.stringify(line)}\n`).join("");
}

/** Throws unless the graph belongs to `namespace`, whatever a status may claim. */
export function decodeGraph(text: string, namespace: string): Graph {
  const [header, ...nodes] = text.trimEnd().split("\n");
  const graph = JSON.parse(header ?? "") as GraphHeader;
  if (graph.namespace !== namespace)
    throw new Error(`the graph does not belong to the namespace ${namespace}`);
  return { ...graph, nodes: nodes.map((line) => JSON.parse(line) as GraphNode) };
}

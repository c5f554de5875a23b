// A resolved graph is stored as a line of header, and then a line for each node (storage format 1).
// A graph may be larger than a thread's share of memory, so its descriptors stay on disk until they are read.
// The I/O here is synchronous, so it belongs in a worker thread.
import { closeSync, openSync, readSync } from "node:fs";
import { LRUCache } from "lru-cache";
import type { RepositoryLocation } from "../../artifacts/formats/ocm/repository-spec.ts";
import type { Descriptor, GraphNode, UnresolvedComponent } from "../../artifacts/formats/ocm/types.ts";
import { LineWriter, readLines } from "../../artifacts/sources/fbc/lines.ts";
import { yieldToEventLoop } from "../../lib/async/time-slice.ts";
import { parseRecord } from "../../lib/json/parse.ts";
import { checkHeap } from "../../lib/memory/heap.ts";
import { memoryShare } from "../../lib/memory/limit.ts";
import { SharedWork } from "../../lib/threads/shared-work.ts";

export interface GraphHeader {
  /** Only this namespace may read the graph. */
  namespace: string;
  /** A graph is verified if its root's signatures were checked. */
  verified: boolean;
  /** A ComponentFeed's scan found these versions, so none of them is a root. */
  isScan?: boolean;
  unresolved: UnresolvedComponent[];
}

export interface Graph extends GraphHeader {
  /** The root comes first. */
  nodes: StoredNode[];
  /** This map finds a node by `NAME:VERSION`. */
  byName: Map<string, StoredNode>;
}

/** An index takes about this many bytes for each node. */
const indexEntryBytes = 400;

// Every reader in a thread shares these caches, which the thread sizes when it starts.
const descriptors = new LRUCache<StoredNode, Descriptor>({ maxSize: memoryShare("descriptors") });
const indexes = new LRUCache<string, Graph>({
  maxSize: 4 * memoryShare("descriptors"),
  sizeCalculation: ({ nodes, unresolved }) => indexEntryBytes * (1 + nodes.length + unresolved.length),
});
const indexing = new SharedWork<Graph | undefined>();

export function forgetDescriptors(): void {
  descriptors.clear();
}

/** A StoredNode is a node whose descriptor is parsed from a line of a file whenever it is not in the cache. */
export class StoredNode implements GraphNode {
  readonly name: string;
  readonly version: string;
  readonly repository: RepositoryLocation;
  readonly manifestDigest: string;
  readonly bytes: number;
  readonly #line: { path: string; offset: number; length: number };

  constructor(node: GraphNode, line: { path: string; offset: number; length: number }) {
    ({ repository: this.repository, manifestDigest: this.manifestDigest, bytes: this.bytes } = node);
    // A string that YAML was parsed to keeps the whole text alive, and a copy does not.
    const { name, version } = node.descriptor.component;
    [this.name, this.version] = structuredClone([name, version]);
    this.#line = line;
  }

  get descriptor(): Descriptor {
    const cached = descriptors.get(this);
    if (cached) return cached;
    const { descriptor } = parseNode(this.readLine());
    descriptors.set(this, descriptor, { size: this.#line.length });
    return descriptor;
  }

  /** Returns the node as JSON, without the newline. */
  readLine(): string {
    const { path, offset, length } = this.#line;
    const line = Buffer.allocUnsafe(length - 1);
    const file = openSync(path, "r");
    try {
      return line.toString("utf8", 0, readSync(file, line, 0, line.length, offset));
    } finally {
      closeSync(file);
    }
  }
}

function parseNode(line: string): GraphNode {
  checkHeap("the graph", forgetDescriptors);
  return JSON.parse(line) as GraphNode;
}

/** Returns undefined unless the file is a graph of `namespace`, whatever a status may claim. */
export async function openGraph(path: string, namespace: string): Promise<Graph | undefined> {
  const key = `${namespace} ${path}`;
  return (
    indexes.get(key) ??
    indexing.run(key, async () => {
      const graph = await indexGraph(path, namespace);
      if (graph) indexes.set(key, graph);
      return graph;
    })
  );
}

async function indexGraph(path: string, namespace: string): Promise<Graph | undefined> {
  const file = openSync(path, "r");
  try {
    const lines = readLines(file);
    const first = readFirst(lines);
    const header = parseRecord<GraphHeader>(first.toString());
    if (header?.namespace !== namespace || !Array.isArray(header.unresolved)) return undefined;
    const nodes: StoredNode[] = [];
    let offset = first.length;
    for (const line of lines) {
      const parsed = parseNode(line.toString());
      const node = new StoredNode(parsed, { path, offset, length: line.length });
      descriptors.set(node, parsed.descriptor, { size: line.length });
      nodes.push(node);
      offset += line.length;
      await yieldToEventLoop();
    }
    const byName = new Map(nodes.map((node) => [`${node.name}:${node.version}`, node]));
    const { verified, isScan, unresolved } = header;
    return { namespace, verified: verified === true, isScan, unresolved, nodes, byName };
  } finally {
    closeSync(file);
  }
}

const nodesByComponent = new WeakMap<Graph, Map<string, StoredNode[]>>();

/** Returns the versions of one component that a graph has. */
export function nodesOf(graph: Graph, component: string): StoredNode[] {
  let groups = nodesByComponent.get(graph);
  if (!groups) {
    nodesByComponent.set(graph, (groups = new Map<string, StoredNode[]>()));
    for (const node of graph.nodes) if (!groups.get(node.name)?.push(node)) groups.set(node.name, [node]);
  }
  return groups.get(component) ?? [];
}

/** Content that is no graph may have no line at all. */
function readFirst(lines: Iterator<Buffer, undefined>): Buffer {
  try {
    return lines.next().value ?? Buffer.alloc(0);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).syscall) throw error;
    return Buffer.alloc(0);
  }
}

/** Writes a graph's file, and returns its digest and size. */
export async function writeGraph(
  path: string,
  header: GraphHeader,
  nodes: StoredNode[],
): Promise<{ digest: string; size: number }> {
  const file = openSync(path, "w");
  try {
    const lines = new LineWriter(file);
    let size = lines.add(JSON.stringify(header));
    for (const node of nodes) {
      size += lines.add(node.readLine());
      await yieldToEventLoop();
    }
    return { digest: lines.end(), size };
  } finally {
    closeSync(file);
  }
}

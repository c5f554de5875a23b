// This file runs in the OCM worker, where it turns fetched descriptors into a file for the content store.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import type { GraphNode } from "../../artifacts/formats/ocm/types.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { memoryShare } from "../../lib/memory/limit.ts";
import { FairSemaphore } from "../../lib/threads/fair-semaphore.ts";
import {
  type Graph,
  type GraphHeader,
  openGraph,
  StoredNode,
  writeGraph,
} from "../../registry/discovery/graph-file.ts";

/** A GraphPlace says where a graph may be put together, and from what. */
export interface GraphPlace {
  namespace: string;
  /** These files are whole, and their descriptors need not be fetched again. The likeliest comes first. */
  stored: { digest: string; path: string }[];
  /** The namespace's quota leaves this many bytes for a graph that it does not hold yet. */
  room: number;
  folder: string;
}

export interface Staged {
  digest: string;
  /** There is no file when the graph is one of the stored ones. */
  file?: string;
}

/** This semaphore counts the bytes of the descriptors that are being fetched and parsed. */
const fetching = new FairSemaphore(memoryShare("workers") / 4, memoryShare("workers") / 16);

export class GraphStage {
  readonly #place: GraphPlace;
  readonly #signal: AbortSignal;
  readonly #opened = new Map<string, Promise<Graph | undefined>>();
  #spooledBytes = 0;

  constructor(place: GraphPlace, signal: AbortSignal) {
    this.#place = place;
    this.#signal = signal;
  }

  /** Opens each stored graph when it is first needed. The descriptors of one that cannot be read are fetched. */
  async *storedGraphs(): AsyncIterable<{ digest: string; graph: Graph }> {
    for (const { digest, path } of this.#place.stored) {
      const opening =
        this.#opened.get(digest) ?? openGraph(path, this.#place.namespace).catch(() => undefined);
      this.#opened.set(digest, opening);
      const graph = await opening;
      if (graph) yield { digest, graph };
    }
  }

  /** Returns the first node that `find` gives for a stored graph, and that came from this repository. */
  async findNode(
    repositoryKey: string,
    find: (graph: Graph) => StoredNode | undefined,
  ): Promise<StoredNode | undefined> {
    for await (const { graph } of this.storedGraphs()) {
      const node = find(graph);
      if (node?.repository.key === repositoryKey) return node;
    }
    return undefined;
  }

  /** Each fetched descriptor goes to a file at once, so that a walk needs little memory however large its graph. */
  readonly intake = (size: number, read: () => Promise<GraphNode>): Promise<StoredNode> =>
    fetching.use(size, async () => this.#spool(await read()), {
      tenant: this.#place.namespace,
      signal: this.#signal,
    });

  #spool(node: GraphNode): StoredNode {
    const path = join(this.#place.folder, "fetched.jsonl");
    const line = Buffer.from(`${JSON.stringify(node)}\n`);
    const offset = this.#spooledBytes;
    this.#checkRoom(offset + line.length);
    appendFileSync(path, line);
    this.#spooledBytes += line.length;
    return new StoredNode(node, { path, offset, length: line.length });
  }

  /** Each of the nodes must come from `intake` or from a stored graph. */
  async write(header: Omit<GraphHeader, "namespace">, nodes: GraphNode[]): Promise<Staged> {
    const { namespace, folder, stored } = this.#place;
    const file = join(folder, "graph.jsonl");
    const { digest, size } = await writeGraph(file, { namespace, ...header }, nodes as StoredNode[]);
    if (stored.some((graph) => graph.digest === digest)) return { digest };
    this.#checkRoom(size);
    return { digest, file };
  }

  #checkRoom(size: number): void {
    const { room, namespace } = this.#place;
    if (size <= room) return;
    const message = `the graph is larger than the ${room} bytes that --namespace-quota leaves to the namespace ${namespace}; delete objects or Components there, or raise the quota`;
    throw new ReasonError("QuotaExceeded", message);
  }
}

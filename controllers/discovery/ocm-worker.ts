// This worker does the part of resolving that reads repositories.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sha256Digest } from "../../artifacts/formats/oci/digest.ts";
import type { Verification } from "../../artifacts/formats/ocm/signature.ts";
import type { Digest, GraphNode } from "../../artifacts/formats/ocm/types.ts";
import type { SourceAccess } from "../../artifacts/sources/oci/access.ts";
import { checkRepository } from "../../artifacts/sources/ocm/repositories.ts";
import {
  type ResolveEnvironment,
  type ResolveRequest,
  resolveGraph,
  verifyRoot,
} from "../../artifacts/sources/ocm/resolve.ts";
import type { TaskContext } from "../../lib/threads/protocol.ts";
import { serveTasks } from "../../lib/threads/serve-tasks.ts";
import { decodeGraph, encodeGraph, type Graph } from "../../registry/discovery/graph-file.ts";

export interface RepositoryAccess {
  access: SourceAccess;
  sourceRoot?: string;
}

export interface StoredGraph {
  namespace: string;
  digest: string;
  path: string;
}

interface ResolveInput extends RepositoryAccess {
  request: ResolveRequest;
  namespace: string;
  /** The descriptors of these graphs need not be fetched again. The likeliest graph comes first. */
  held: StoredGraph[];
  folder: string;
}

export interface Resolved {
  file: string;
  graph: { digest: string; components: number; unresolved: number };
  root: { component: string; version: string; digest: Digest };
}

async function readStoredGraph({ namespace, digest, path }: StoredGraph): Promise<Graph | undefined> {
  try {
    const bytes = await readFile(path);
    return sha256Digest(bytes) === digest ? decodeGraph(bytes.toString(), namespace) : undefined;
  } catch {
    // The descriptors of a graph that cannot be read are fetched again.
    return undefined;
  }
}

/** Returns a lookup that reads each graph when it is first needed. */
function lookUpStoredNodes(graphs: StoredGraph[]): ResolveEnvironment["held"] {
  const indexes: Promise<Map<string, GraphNode>>[] = [];
  const keyOf = ({ repository, descriptor: { component } }: GraphNode): string =>
    [repository.key, component.name, component.version].join(" ");
  return async (...address) => {
    for (const [position, graph] of graphs.entries()) {
      indexes[position] ??= readStoredGraph(graph).then(
        (held) => new Map(held?.nodes.map((node) => [keyOf(node), node])),
      );
      const node = (await indexes[position]).get(address.join(" "));
      if (node) return node;
    }
    return undefined;
  };
}

async function resolve(
  { request, namespace, held, folder, ...repositoryAccess }: ResolveInput,
  { signal }: TaskContext,
): Promise<Resolved> {
  const graph = await resolveGraph(request, { ...repositoryAccess, signal, held: lookUpStoredNodes(held) });
  const bytes = Buffer.from(encodeGraph(graph, namespace, request.verify.length > 0));
  const file = join(folder, "graph.jsonl");
  await writeFile(file, bytes);
  const { name, version } = (graph.nodes[0] as GraphNode).descriptor.component;
  return {
    file,
    graph: {
      digest: sha256Digest(bytes),
      components: graph.nodes.length,
      unresolved: graph.unresolved.length,
    },
    root: { component: name, version, digest: graph.rootDigest },
  };
}

/** A graph is trusted if it was verified when it was resolved, and its root is signed with these keys. */
async function isTrusted({
  graph,
  verify,
}: {
  graph: StoredGraph;
  verify: Verification[];
}): Promise<boolean> {
  const held = await readStoredGraph(graph);
  if (!held?.verified) return false;
  try {
    verifyRoot(held.nodes[0] as GraphNode, verify);
    return true;
  } catch {
    return false;
  }
}

export const tasks = {
  resolve,
  check: (
    { repositorySpec, ...repositoryAccess }: RepositoryAccess & { repositorySpec: unknown },
    { signal }: TaskContext,
  ): Promise<void> => checkRepository(repositorySpec, { ...repositoryAccess, signal }),
  isTrusted,
};

serveTasks(tasks);

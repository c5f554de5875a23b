// This worker does the part of resolving that reads repositories. All namespaces share it.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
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
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { memoryShare } from "../../lib/memory/limit.ts";
import { FairSemaphore } from "../../lib/threads/fair-semaphore.ts";
import type { TaskContext } from "../../lib/threads/protocol.ts";
import { serveTasks } from "../../lib/threads/serve-tasks.ts";
import {
  forgetDescriptors,
  type Graph,
  openGraph,
  StoredNode,
  writeGraph,
} from "../../registry/discovery/graph-file.ts";

export interface RepositoryAccess {
  access: SourceAccess;
  sourceRoot?: string;
}

/** A StoredGraph is a file of the content store that has been found whole. */
export interface StoredGraph {
  digest: string;
  path: string;
}

interface ResolveInput extends RepositoryAccess {
  request: ResolveRequest;
  namespace: string;
  /** The descriptors of these graphs need not be fetched again. The likeliest graph comes first. */
  stored: StoredGraph[];
  /** The namespace's quota leaves this many bytes for a graph that it does not hold yet. */
  room: number;
  folder: string;
}

export interface Resolved {
  /** There is no file when the graph is one of the stored ones. */
  file?: string;
  graph: { digest: string; components: number; unresolved: number };
  root: { component: string; version: string; digest: Digest };
}

/** This semaphore counts the bytes of the descriptors that are being fetched and parsed. */
const fetching = new FairSemaphore(memoryShare("workers") / 4, memoryShare("workers") / 16);

/** Opens each stored graph when it is first needed. The descriptors of one that cannot be read are fetched. */
function openStoredGraphs({ stored, namespace }: ResolveInput): (() => Promise<Graph | undefined>)[] {
  return stored.map(({ path }) => {
    let graph: Promise<Graph | undefined> | undefined;
    return () => (graph ??= openGraph(path, namespace).catch(() => undefined));
  });
}

/** Each fetched descriptor goes to a file at once, so that a walk needs little memory however large its graph. */
function spoolDescriptors(
  { namespace, folder, room }: ResolveInput,
  signal: AbortSignal,
): ResolveEnvironment["intake"] {
  const path = join(folder, "fetched.jsonl");
  let offset = 0;
  const spool = async (read: () => Promise<GraphNode>): Promise<StoredNode> => {
    const node = await read();
    const line = Buffer.from(`${JSON.stringify(node)}\n`);
    checkRoom(offset + line.length, room, namespace);
    appendFileSync(path, line);
    offset += line.length;
    return new StoredNode(node, { path, offset: offset - line.length, length: line.length });
  };
  return (size, read) => fetching.use(size, () => spool(read), { tenant: namespace, signal });
}

function checkRoom(size: number, room: number, namespace: string): void {
  if (size <= room) return;
  const message = `the graph is larger than the ${room} bytes that --namespace-quota leaves to the namespace ${namespace}; delete objects or Components there, or raise the quota`;
  throw new ReasonError("QuotaExceeded", message);
}

async function resolve(input: ResolveInput, { signal }: TaskContext): Promise<Resolved> {
  const { request, namespace, stored, access, sourceRoot } = input;
  const verified = request.verify.length > 0;
  const graphs = openStoredGraphs(input);
  let digest: string | undefined;
  let file: string | undefined;
  const { nodes, unresolved, rootDigest } = await resolveGraph(request, {
    access,
    sourceRoot,
    signal,
    intake: spoolDescriptors(input, signal),
    async held(repositoryKey, name, version) {
      for (const open of graphs) {
        const node = (await open())?.byName.get(`${name}:${version}`);
        if (node?.repository.key === repositoryKey) return node;
      }
      return undefined;
    },
    async resolvedBefore({ manifestDigest, repository }, route) {
      for (const [position, open] of graphs.entries()) {
        const graph = await open();
        const [root, ...children] =
          graph?.verified === verified && graph.unresolved.length === 0 ? graph.nodes : [];
        if (root?.manifestDigest !== manifestDigest || root.repository.key !== repository.key) continue;
        if (children.some((child) => child.repository.key !== route(child.name, child.version).key)) continue;
        digest = stored[position]?.digest;
        return graph?.nodes;
      }
      return undefined;
    },
  });
  if (!digest) {
    const path = join(input.folder, "graph.jsonl");
    const written = await writeGraph(path, { namespace, verified, unresolved }, nodes as StoredNode[]);
    digest = written.digest;
    if (!stored.some((graph) => graph.digest === digest)) {
      checkRoom(written.size, input.room, namespace);
      file = path;
    }
  }
  const { name, version } = nodes[0] as StoredNode;
  return {
    file,
    graph: { digest, components: nodes.length, unresolved: unresolved.length },
    root: { component: name, version, digest: rootDigest },
  };
}

/** A graph is trusted if it was verified when it was resolved, and its root is signed with these keys. */
async function isTrusted({
  path,
  namespace,
  verify,
}: {
  path: string;
  namespace: string;
  verify: Verification[];
}): Promise<boolean> {
  const graph = await openGraph(path, namespace);
  if (!graph?.verified) return false;
  // The descriptor is read first, so that a lack of memory does not pass for a bad signature.
  const { descriptor } = graph.nodes[0] as StoredNode;
  try {
    verifyRoot({ descriptor }, verify);
    return true;
  } catch {
    return false;
  }
}

export const tasks = {
  resolve: (input: ResolveInput, context: TaskContext): Promise<Resolved> =>
    resolve(input, context).finally(forgetDescriptors),
  check: (
    { repositorySpec, ...repositoryAccess }: RepositoryAccess & { repositorySpec: unknown },
    { signal }: TaskContext,
  ): Promise<void> => checkRepository(repositorySpec, { ...repositoryAccess, signal }),
  isTrusted,
};

serveTasks(tasks);

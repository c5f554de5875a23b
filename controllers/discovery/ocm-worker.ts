// This worker does all the work that reads OCM repositories. All namespaces share it.
import type { Verification } from "../../artifacts/formats/ocm/signature.ts";
import type { Digest } from "../../artifacts/formats/ocm/types.ts";
import type { SourceAccess } from "../../artifacts/sources/oci/access.ts";
import {
  type BlobOutcome,
  type BlobRequest,
  readArchiveBlobs,
} from "../../artifacts/sources/ocm/archive-store.ts";
import { checkRepository } from "../../artifacts/sources/ocm/repositories.ts";
import { type ResolveRequest, resolveGraph, verifyRoot } from "../../artifacts/sources/ocm/resolve.ts";
import { type ScanRequest, scanRepository } from "../../artifacts/sources/ocm/scan.ts";
import type { TaskContext } from "../../lib/threads/protocol.ts";
import { serveTasks } from "../../lib/threads/serve-tasks.ts";
import {
  forgetDescriptors,
  nodesOf,
  openGraph,
  type StoredNode,
} from "../../registry/discovery/graph-file.ts";
import { type GraphPlace, GraphStage, type Staged } from "./graph-stage.ts";

export interface RepositoryAccess {
  access: SourceAccess;
  sourceRoot?: string;
}

type Input<Request> = RepositoryAccess & GraphPlace & { request: Request };

export interface Resolved extends Staged {
  components: number;
  unresolved: number;
  root: { component: string; version: string; digest: Digest };
}

async function resolve(input: Input<ResolveRequest>, { signal }: TaskContext): Promise<Resolved> {
  const { request, access, sourceRoot } = input;
  const verified = request.verify.length > 0;
  const stage = new GraphStage(input, signal);
  let known: Staged | undefined;
  const { nodes, unresolved, rootDigest } = await resolveGraph(request, {
    access,
    sourceRoot,
    signal,
    intake: stage.intake,
    held: (repositoryKey, name, version) =>
      stage.findNode(repositoryKey, ({ byName }) => byName.get(`${name}:${version}`)),
    async resolvedBefore({ manifestDigest, repository }, route) {
      for await (const { digest, graph } of stage.storedGraphs()) {
        const isComplete = !graph.isScan && graph.verified === verified && graph.unresolved.length === 0;
        const [root, ...children] = isComplete ? graph.nodes : [];
        if (root?.manifestDigest !== manifestDigest || root.repository.key !== repository.key) continue;
        if (children.some((child) => child.repository.key !== route(child.name, child.version).key)) continue;
        known = { digest };
        return graph.nodes;
      }
      return undefined;
    },
  });
  const { name, version } = nodes[0] as StoredNode;
  return {
    ...(known ?? (await stage.write({ verified, unresolved }, nodes))),
    components: nodes.length,
    unresolved: unresolved.length,
    root: { component: name, version, digest: rootDigest },
  };
}

/** A scan's versions are stored as a graph that has no root, so no signature vouches for the whole of it. */
async function scan(
  input: Input<ScanRequest>,
  { signal }: TaskContext,
): Promise<Staged & { waitMs?: number }> {
  const { request, access, sourceRoot } = input;
  const stage = new GraphStage(input, signal);
  const { nodes, unresolved, waitMs } = await scanRepository(request, {
    access,
    sourceRoot,
    signal,
    intake: stage.intake,
    held: (repositoryKey, name, digest) =>
      stage.findNode(repositoryKey, (graph) =>
        nodesOf(graph, name).find(({ manifestDigest }) => manifestDigest === digest),
      ),
    async heldBefore(repositoryKey, name) {
      for await (const { graph } of stage.storedGraphs())
        if (graph.isScan)
          return nodesOf(graph, name).filter(({ repository }) => repository.key === repositoryKey);
      return [];
    },
  });
  return { ...(await stage.write({ verified: false, isScan: true, unresolved }, nodes)), waitMs };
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
  resolve: (input: Input<ResolveRequest>, context: TaskContext): Promise<Resolved> =>
    resolve(input, context).finally(forgetDescriptors),
  scan: (input: Input<ScanRequest>, context: TaskContext): ReturnType<typeof scan> =>
    scan(input, context).finally(forgetDescriptors),
  check: (
    { repositorySpec, ...repositoryAccess }: RepositoryAccess & { repositorySpec: unknown },
    { signal }: TaskContext,
  ): Promise<void> => checkRepository(repositorySpec, { ...repositoryAccess, signal }),
  readBlobs: (input: BlobRequest, { signal }: TaskContext): Promise<BlobOutcome[]> =>
    readArchiveBlobs(input, signal),
  isTrusted,
};

serveTasks(tasks);

import type { ResolveRequest } from "../../artifacts/sources/ocm/resolve.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { FairSemaphore } from "../../lib/threads/fair-semaphore.ts";
import type { TaskThread } from "../../lib/threads/task-thread.ts";
import { type Component, components } from "../../registry/discovery/component.ts";
import { observeFetch } from "../../registry/observability/source-metrics.ts";
import type { Context } from "../runtime/context.ts";
import type { ReconcileContext } from "../runtime/controller.ts";
import { readReadiness } from "../runtime/readiness.ts";
import type { RepositoryAccess, Resolved, tasks } from "./ocm-worker.ts";

type Source = RepositoryAccess & { request: ResolveRequest };

/** A descriptor is looked for in at most this many stored graphs before it is fetched. */
const maxStoredGraphs = 16;

/** A GraphLoader brings a Component's graph into the content store, within its namespace's quota. */
export class GraphLoader {
  readonly #context: Context;
  readonly #thread: TaskThread<typeof tasks>;
  /** Components that follow the same component take turns, so that each finds the graph of the one before. */
  readonly #turns = new FairSemaphore(Infinity, 1);

  constructor(context: Context, thread: TaskThread<typeof tasks>) {
    this.#context = context;
    this.#thread = thread;
  }

  /** The graph is kept from being swept only until `publish` returns. */
  async load(
    component: Component,
    source: Source,
    { signal, status }: ReconcileContext<Component>,
    publish: (resolved: Resolved) => Promise<void>,
  ): Promise<void> {
    const { content, registry } = this.#context;
    const { namespace = "" } = component.metadata;
    const progress = { reason: "ResolutionInProgress", message: "fetching the graph" };
    // A routine poll shows no progress, so that a large graph that has not changed causes no write.
    const withProgress = <R>(work: () => Promise<R>): Promise<R> =>
      readReadiness(component) ? work() : status.during(() => status.markReconciling(progress), work);
    const tenant = JSON.stringify([namespace, source.request.repositorySpec, source.request.component]);
    const endTurn = await withProgress(() => this.#turns.acquire(1, { tenant, signal }));
    try {
      const digests = this.#listStoredGraphs(component, source.request);
      await content.keeping(digests, () =>
        content.stage(async (stage) => {
          const stored = [];
          for (const digest of digests)
            if (await content.isWhole(digest)) stored.push({ digest, path: content.pathOf(digest) });
          const room = await registry.quota.contentRoom(components, component);
          const input = { ...source, namespace, stored, room, folder: stage.folder };
          const resolved = await withProgress(() =>
            observeFetch(components, "load", signal, this.#thread.run("resolve", input, { signal })),
          );
          if (resolved.file) await stage.commit(resolved.file, resolved.graph.digest);
          signal.throwIfAborted();
          await registry.quota.checkContent(components, component, resolved.graph.digest);
          await publish(resolved);
        }),
      );
    } finally {
      endTurn();
    }
  }

  /** Returns the Component's own graph first, and then those of the same component and of the same repository. */
  #listStoredGraphs(component: Component, request: ResolveRequest): string[] {
    const neighbours = this.#context.registry
      .list(components, component.metadata.namespace)
      .filter(({ status }) => jsonEqual(status?.component?.repositorySpec, request.repositorySpec));
    const siblings = neighbours.filter(({ status }) => status?.component?.component === request.component);
    const digests = [component, ...siblings, ...neighbours].flatMap(
      ({ status }) => status?.graph?.digest ?? [],
    );
    return [...new Set(digests)].slice(0, maxStoredGraphs);
  }
}

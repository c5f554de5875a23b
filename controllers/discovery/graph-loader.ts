import type { ResolveRequest } from "../../artifacts/sources/ocm/resolve.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { FairSemaphore } from "../../lib/threads/fair-semaphore.ts";
import { type Component, components } from "../../registry/discovery/component.ts";
import { observeFetch } from "../../registry/observability/source-metrics.ts";
import type { Context } from "../runtime/context.ts";
import type { ReconcileContext } from "../runtime/controller.ts";
import { readReadiness } from "../runtime/readiness.ts";
import { storeGraph } from "./graph-store.ts";
import { ocmThread } from "./ocm-thread.ts";
import type { RepositoryAccess, Resolved } from "./ocm-worker.ts";

type Source = RepositoryAccess & { request: ResolveRequest };

/** A GraphLoader brings a Component's graph into the content store, within its namespace's quota. */
export class GraphLoader {
  readonly #context: Context;
  /** Components that follow the same component take turns, so that each finds the graph of the one before. */
  readonly #turns = new FairSemaphore(Infinity, 1);

  constructor(context: Context) {
    this.#context = context;
  }

  /** The graph is kept from being swept only until `publish` returns. */
  async load(
    component: Component,
    source: Source,
    { signal, status }: ReconcileContext<Component>,
    publish: (resolved: Resolved) => Promise<void>,
  ): Promise<void> {
    const { namespace = "" } = component.metadata;
    const progress = { reason: "ResolutionInProgress", message: "fetching the graph" };
    // A routine poll shows no progress, so that a large graph that has not changed causes no write.
    const withProgress = <R>(work: () => Promise<R>): Promise<R> =>
      readReadiness(component) ? work() : status.during(() => status.markReconciling(progress), work);
    const tenant = JSON.stringify([namespace, source.request.repositorySpec, source.request.component]);
    const endTurn = await withProgress(() => this.#turns.acquire(1, { tenant, signal }));
    try {
      await storeGraph(this.#context, components, component, {
        held: this.#listStoredGraphs(component, source.request),
        signal,
        build: (place) =>
          withProgress(() =>
            observeFetch(
              components,
              "load",
              signal,
              ocmThread.run("resolve", { ...source, ...place }, { signal }),
            ),
          ),
        publish,
      });
    } finally {
      endTurn();
    }
  }

  /** Returns the Component's own graph first, and then those of the same component and of the same repository. */
  #listStoredGraphs(component: Component, request: ResolveRequest): (string | undefined)[] {
    const neighbours = this.#context.registry
      .list(components, component.metadata.namespace)
      .filter(({ status }) => jsonEqual(status?.component?.repositorySpec, request.repositorySpec));
    const siblings = neighbours.filter(({ status }) => status?.component?.component === request.component);
    return [component, ...siblings, ...neighbours].map(({ status }) => status?.graph?.digest);
  }
}

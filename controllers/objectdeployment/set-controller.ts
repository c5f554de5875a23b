import { ClusterError, type HostCluster } from "../../cluster/client.ts";
import { findCondition } from "../../registry/generic/conditions.ts";
import { clusterObjectDeployments } from "../../registry/objectdeployment/cluster-object-deployment.ts";
import {
  type ClusterObjectSet,
  clusterObjectSets,
  isActive,
  type ObservedPhase,
} from "../../registry/objectdeployment/cluster-object-set.ts";
import {
  appliedObjects,
  listRevisions,
  teardownObstacle,
} from "../../registry/objectdeployment/revisions.ts";
import {
  isOrphaning,
  isTearingDown,
  removeOwnFinalizers,
} from "../../registry/objectdeployment/teardown-rules.ts";
import { type ClusterAccess, startClusterAccess } from "../rollout/cluster-access.ts";
import { type RetentionPolicy, tearDown } from "../rollout/teardown.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import {
  Controller,
  controllerFor,
  type ReconcileContext,
  refreshAnnotation,
} from "../runtime/controller.ts";
import type { StatusWriter } from "../runtime/status.ts";
import type { Result } from "../runtime/work-queue.ts";
import { ActiveSet, retry } from "./active-set.ts";
import { isArchived, setReadiness } from "./set-conditions.ts";
import { toRevision } from "./set-revision.ts";

const teardownRecheck = { maxBackoffMs: 5000 };

type Status = StatusWriter<ClusterObjectSet>;

export function startSetController(context: Context, retention: RetentionPolicy): Stoppable {
  if (context.cluster) return new SetController(context, context.cluster, retention);
  return controllerFor(context, clusterObjectSets, { concurrency: 8 }).start(async (set, { status }) => {
    if (set.metadata.deletionTimestamp)
      await context.registry.modify(clusterObjectSets, set, removeOwnFinalizers);
    else if (isActive(set))
      status.mark(
        setReadiness("NoCluster", "there is no cluster to roll out to; start Chandler with --kubeconfig"),
      );
    else status.mark(setReadiness("Archived", "there is no cluster to remove objects from"));
  });
}

class SetController implements Stoppable {
  readonly #context: Context;
  readonly #host: HostCluster;
  readonly #cluster: ClusterAccess;
  readonly #retention: RetentionPolicy;
  readonly #controller: Controller<ClusterObjectSet>;
  /** By name. */
  readonly #active = new Map<string, ActiveSet>();

  constructor(context: Context, host: HostCluster, retention: RetentionPolicy) {
    const controller = controllerFor(context, clusterObjectSets, {
      concurrency: 8,
      onFailure(set, { reason, message }, status) {
        status.mark(setReadiness(reason, message));
        // Only a Secret can come to hold something else.
        const hasSecrets = set.spec.phases.some(({ objects }) => objects?.some(({ secretRef }) => secretRef));
        return hasSecrets ? retry : undefined;
      },
    });
    this.#context = context;
    this.#host = host;
    this.#controller = controller;
    this.#cluster = startClusterAccess(context, host, (name) => controller.enqueue("", name));
    this.#retention = retention;

    // What a set may do depends on its siblings and its deployment, so a pass that began before they changed is void.
    const restartGroup = (group: string): void => {
      for (const { metadata } of listRevisions(context.registry, group))
        controller.restart("", metadata.name);
    };
    const standing = (set: ClusterObjectSet | undefined): string =>
      String(set && [isActive(set), isOrphaning(set), !!set.status?.observedPhases]);
    controller.onChange(clusterObjectSets, (current, previous) => {
      if (!current && previous) this.#forget(previous);
      if (standing(current) !== standing(previous)) restartGroup((current ?? previous)?.spec.group ?? "");
      // What it no longer upholds falls back to the earlier revisions.
      else if (current && previous && appliedObjects(current).length < appliedObjects(previous).length)
        controller.enqueueWhere(
          ({ spec }) => spec.group === current.spec.group && spec.revision < current.spec.revision,
        );
    });
    controller.onChange(clusterObjectDeployments, (current, previous) => {
      const wishOf = (deployment: typeof current): string =>
        String([
          deployment?.spec.suspend,
          deployment?.metadata.deletionTimestamp,
          deployment?.metadata.annotations?.[refreshAnnotation],
        ]);
      if (wishOf(current) !== wishOf(previous)) restartGroup((current ?? previous)?.metadata.name ?? "");
    });
    controller.start((set, reconciling) => this.#reconcile(set, reconciling));
  }

  async stop(): Promise<void> {
    await this.#controller.stop();
    this.#cluster.watches.stop();
  }

  async #reconcile(
    set: ClusterObjectSet,
    { signal, status }: ReconcileContext<ClusterObjectSet>,
  ): Promise<Result | void> {
    try {
      return await (isActive(set)
        ? this.#activeSet(set).reconcile(set, { signal, status })
        : this.#tearDown(set, status, signal));
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof ClusterError)) throw error;
      // A lost race is simply run again, and a ready set is not declared broken because the cluster cannot be asked.
      const isNews =
        error.code !== 409 &&
        !(error.isTransient && isActive(set) && findCondition(set.status, "Ready")?.status === "True");
      if (isNews)
        status.mark(setReadiness(isActive(set) ? "PreconditionsNotMet" : "Archiving", error.message));
      return retry;
    } finally {
      // A set whose finalizer was taken off can go in the middle of a pass, which then follows its objects anew.
      if (
        this.#context.registry.get(clusterObjectSets, "", set.metadata.name)?.metadata.uid !==
        set.metadata.uid
      )
        this.#forget(set);
    }
  }

  async #tearDown(set: ClusterObjectSet, status: Status, signal: AbortSignal): Promise<Result | void> {
    const { registry } = this.#context;
    const isDeleted = !!set.metadata.deletionTimestamp;
    // Whoever took the finalizer off wants the objects left as they are.
    if (isDeleted && !isOrphaning(set) && !isTearingDown(set)) return undefined;
    const { observedPhases = set.status?.observedPhases, left } = isArchived(set)
      ? {}
      : await this.#removeObjects(set, signal);
    status.setFields({ observedPhases, objectCounts: undefined });
    if (left) {
      status.mark(setReadiness("Archiving", left));
      return teardownRecheck;
    }
    this.#forget(set);
    if (isDeleted) await registry.modify(clusterObjectSets, set, removeOwnFinalizers);
    else status.mark(setReadiness("Archived", "its objects are gone or handed on"));
  }

  async #removeObjects(
    set: ClusterObjectSet,
    signal: AbortSignal,
  ): Promise<{ observedPhases?: ObservedPhase[]; left?: string }> {
    const { registry } = this.#context;
    const obstacle = isOrphaning(set) ? undefined : teardownObstacle(registry, set);
    if (obstacle) return { left: obstacle };
    const successors = listRevisions(registry, set.spec.group).filter(isActive).map(toRevision);
    return tearDown({
      cluster: this.#cluster,
      revision: toRevision(set),
      isOrphaning: isOrphaning(set),
      successors,
      retention: this.#retention,
      signal,
    });
  }

  #activeSet({ metadata: { name } }: ClusterObjectSet): ActiveSet {
    const active = this.#active.get(name) ?? new ActiveSet(this.#context, this.#host, this.#cluster);
    this.#active.set(name, active);
    return active;
  }

  #forget({ metadata: { name } }: ClusterObjectSet): void {
    this.#active.delete(name);
    this.#cluster.watches.unfollow(name);
  }
}

import { ClusterError, type HostCluster } from "../../cluster/client.ts";
import { findCondition } from "../../registry/generic/conditions.ts";
import {
  type ClusterObjectDeployment,
  clusterObjectDeployments,
} from "../../registry/objectdeployment/cluster-object-deployment.ts";
import {
  type ClusterObjectSet,
  clusterObjectSets,
  isActive,
  type ObservedPhase,
} from "../../registry/objectdeployment/cluster-object-set.ts";
import {
  appliedObjects,
  findAccount,
  isArchived,
  listRevisions,
  teardownObstacle,
} from "../../registry/objectdeployment/revisions.ts";
import {
  isOrphaning,
  isTearingDown,
  removeOwnFinalizers,
} from "../../registry/objectdeployment/teardown-rules.ts";
import { actingAs, type ClusterAccess, startClusterAccess } from "../rollout/cluster-access.ts";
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
import { setReadiness } from "./set-conditions.ts";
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

/** The key changes when the set's siblings must be reconciled again. */
const lifecycleKey = (set: ClusterObjectSet | undefined): string =>
  String(
    set && [
      isActive(set),
      isOrphaning(set),
      set.status?.observedPhases?.map(({ status }) => status === "Replacing"),
    ],
  );

/** The key changes when the deployment's sets must be reconciled again. */
const settingsKey = ({ metadata, spec }: Partial<ClusterObjectDeployment> = {}): string =>
  String([
    spec?.suspend,
    spec?.onImmutableChange,
    JSON.stringify(spec?.impersonate),
    metadata?.deletionTimestamp,
    metadata?.annotations?.[refreshAnnotation],
  ]);

class SetController implements Stoppable {
  readonly #context: Context;
  readonly #host: HostCluster;
  readonly #cluster: ClusterAccess;
  readonly #retention: RetentionPolicy;
  readonly #controller: Controller<ClusterObjectSet>;
  readonly #activeByName = new Map<string, ActiveSet>();

  constructor(context: Context, host: HostCluster, retention: RetentionPolicy) {
    const controller = controllerFor(context, clusterObjectSets, {
      concurrency: 8,
      onFailure(set, { reason, message }, status) {
        status.mark(setReadiness(reason, message));
        // A retry helps only with a Secret, because inline manifests cannot change.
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
    controller.onChange(clusterObjectSets, (current, previous) => {
      if (!current && previous) this.#forget(previous);
      if (lifecycleKey(current) !== lifecycleKey(previous))
        restartGroup((current ?? previous)?.spec.group ?? "");
      // Earlier revisions restore the objects that this one can no longer be relied on to restore.
      else if (current && previous && appliedObjects(current).length < appliedObjects(previous).length)
        controller.enqueueWhere(
          ({ spec }) => spec.group === current.spec.group && spec.revision < current.spec.revision,
        );
    });
    controller.onChange(clusterObjectDeployments, (current, previous) => {
      if (settingsKey(current) !== settingsKey(previous))
        restartGroup((current ?? previous)?.metadata.name ?? "");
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
      const shouldReport =
        error.code !== 409 &&
        !(error.isTransient && isActive(set) && findCondition(set.status, "Ready")?.status === "True");
      if (shouldReport)
        status.mark(setReadiness(isActive(set) ? "PreconditionsNotMet" : "Archiving", error.message));
      return retry;
    } finally {
      // A set without its finalizer can vanish in the middle of a pass, which may then have started watches again.
      const stored = this.#context.registry.get(clusterObjectSets, "", set.metadata.name);
      if (stored?.metadata.uid !== set.metadata.uid) this.#forget(set);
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
    return tearDown({
      cluster: actingAs(this.#cluster, findAccount(registry, set)),
      revision: toRevision(set),
      isOrphaning: isOrphaning(set),
      successors: listRevisions(registry, set.spec.group).filter(isActive).map(toRevision),
      retention: this.#retention,
      signal,
    });
  }

  #activeSet({ metadata: { name } }: ClusterObjectSet): ActiveSet {
    const active = this.#activeByName.get(name) ?? new ActiveSet(this.#context, this.#host, this.#cluster);
    this.#activeByName.set(name, active);
    return active;
  }

  #forget({ metadata: { name } }: ClusterObjectSet): void {
    this.#activeByName.delete(name);
    this.#cluster.watches.unfollow(name);
  }
}

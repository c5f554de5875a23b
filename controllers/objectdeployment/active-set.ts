import type { HostCluster } from "../../cluster/client.ts";
import { now } from "../../registry/generic/object-meta.ts";
import {
  type ClusterObjectSet,
  clusterObjectSets,
  isActive,
  type ObservedPhase,
} from "../../registry/objectdeployment/cluster-object-set.ts";
import {
  type Content,
  isCurrent,
  preconditionsNotMet,
  readContent,
} from "../../registry/objectdeployment/content.ts";
import { referenceOf } from "../../registry/objectdeployment/manifest.ts";
import { findDeployment, listRevisions } from "../../registry/objectdeployment/revisions.ts";
import type { ClusterAccess } from "../rollout/cluster-access.ts";
import type { ObservedCache } from "../rollout/live-object.ts";
import { RepairRateLimiter } from "../rollout/repair-rate-limiter.ts";
import { rollOut } from "../rollout/rollout.ts";
import type { Context } from "../runtime/context.ts";
import { StatusWriter } from "../runtime/status.ts";
import type { Result } from "../runtime/work-queue.ts";
import { readinessOf } from "./set-conditions.ts";

export const retry = { retryWithinMs: 10_000 };

/** Keeps one active set rolled out. What it remembers between passes can all be found out again. */
export class ActiveSet {
  readonly #context: Context;
  readonly #host: HostCluster;
  readonly #cluster: ClusterAccess;
  readonly #cache: ObservedCache = new Map();
  readonly #rateLimiter = new RepairRateLimiter();
  #content: Content | undefined;

  constructor(context: Context, host: HostCluster, cluster: ClusterAccess) {
    this.#context = context;
    this.#host = host;
    this.#cluster = cluster;
  }

  async reconcile(set: ClusterObjectSet, signal: AbortSignal): Promise<Result> {
    const { registry } = this.#context;
    const status = new StatusWriter(this.#context, clusterObjectSets, set);
    await this.#rateLimiter.wait(signal);
    if (!this.#content || !(await isCurrent(this.#host, this.#content)))
      this.#content = await readContent(this.#host, set.spec);
    const { phases } = this.#content;
    const observed = set.status?.observedPhases;
    if (!observed) {
      // Nothing is applied before this is on disk, or a crash could leave objects that teardown does not know of.
      await status.write(readinessOf("Pending", "the rollout is starting"), {
        observedPhases: pin(this.#content),
      });
      return 0;
    }
    const altered = phases.find(({ digest }, index) => digest !== observed[index]?.digest);
    if (altered)
      throw preconditionsNotMet(
        `a Secret of phase ${altered.name} has other content than when it was first read; restore it, or make a new revision`,
      );

    const siblings = listRevisions(registry, set.spec.group);
    const isSuspended = !!set.spec.suspend || !!findDeployment(registry, set)?.spec.suspend;
    const { reason, message, hasRepaired, ...fields } = await rollOut({
      cluster: this.#cluster,
      set,
      phases,
      observed,
      cache: this.#cache,
      later: siblings.filter(({ spec }) => spec.revision > set.spec.revision),
      isSuspended,
      signal,
    });
    signal.throwIfAborted();
    if (hasRepaired) this.#rateLimiter.count();
    const isReady = reason === "AllObjectsReady";
    await status.write(readinessOf(reason, message), {
      ...fields,
      completedAt: set.status?.completedAt ?? (isReady ? now() : undefined),
    });
    if (isReady && !isSuspended)
      await this.#archive(siblings.filter(({ spec }) => spec.revision < set.spec.revision));
    // Objects that are not ours yet carry no label, so no watch tells of them.
    const isUnwatched = fields.observedPhases.some(
      (phase) => phase.status === "PreconditionsNotMet" || phase.status === "Reconciling",
    );
    return isUnwatched ? retry : undefined;
  }

  async #archive(sets: ClusterObjectSet[]): Promise<void> {
    for (const set of sets.filter(isActive)) {
      await this.#context.registry.modify(clusterObjectSets, set, ({ spec }) => {
        spec.lifecycleState = "Archived";
      });
    }
  }
}

function pin({ phases }: Content): ObservedPhase[] {
  return phases.map(({ name, digest, objects }) => ({
    name,
    digest,
    status: "Pending",
    lastTransitionTime: now(),
    objects: objects.map(({ manifest }) => referenceOf(manifest)),
  }));
}

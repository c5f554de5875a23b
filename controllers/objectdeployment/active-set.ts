import type { HostCluster } from "../../cluster/client.ts";
import { now } from "../../registry/generic/object-meta.ts";
import {
  type ClusterObjectSet,
  clusterObjectSets,
  isActive,
} from "../../registry/objectdeployment/cluster-object-set.ts";
import {
  type Content,
  isCurrent,
  preconditionsNotMet,
  readContent,
} from "../../registry/objectdeployment/content.ts";
import { referenceOf } from "../../registry/objectdeployment/manifest.ts";
import {
  appliedObjects,
  findAccount,
  findDeployment,
  listRevisions,
} from "../../registry/objectdeployment/revisions.ts";
import { actingAs, type ClusterAccess } from "../rollout/cluster-access.ts";
import type { ObservedCache } from "../rollout/live-object.ts";
import { RepairRateLimiter } from "../rollout/repair-rate-limiter.ts";
import { pendingPhase } from "../rollout/revision.ts";
import { rollOut } from "../rollout/rollout.ts";
import type { Context } from "../runtime/context.ts";
import type { ReconcileContext } from "../runtime/controller.ts";
import { stalled } from "../runtime/readiness.ts";
import { type Result, requeueNow } from "../runtime/work-queue.ts";
import { setReadiness } from "./set-conditions.ts";
import { toRevision } from "./set-revision.ts";

export const retry = { maxBackoffMs: 10_000 };

/** An ActiveSet keeps one set rolled out. All that it keeps between passes is only a cache. */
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

  async reconcile(
    set: ClusterObjectSet,
    { signal, status }: ReconcileContext<ClusterObjectSet>,
  ): Promise<Result | void> {
    const { registry } = this.#context;
    await this.#rateLimiter.wait(signal);
    if (!this.#content || !(await isCurrent(this.#host, this.#content)))
      this.#content = await readContent(this.#host, set.spec);
    const { phases } = this.#content;
    const observed = set.status?.observedPhases;
    if (!observed) {
      // The list of objects is stored before any is applied, so that a crash leaves none that teardown would miss.
      const observedPhases = phases.map(({ name, digest, objects }) =>
        pendingPhase(
          name,
          objects.map(({ manifest }) => referenceOf(manifest)),
          digest,
        ),
      );
      status.mark(setReadiness("Pending", "the rollout is starting")).setFields({ observedPhases });
      return requeueNow;
    }
    const altered = phases.find(({ digest }, index) => digest !== observed[index]?.digest);
    if (altered)
      throw preconditionsNotMet(
        `a Secret of phase ${altered.name} has other content than when it was first read; restore it, or make a new revision`,
      );

    const siblings = listRevisions(registry, set.spec.group);
    const deployment = findDeployment(registry, set);
    const isSuspended = !!set.spec.suspend || !!deployment?.spec.suspend;
    const { reason, message, hasRepaired, needsPerson, needsRetry, ...fields } = await rollOut({
      cluster: actingAs(this.#cluster, findAccount(registry, set)),
      revision: toRevision(set),
      probes: set.spec.progressionProbes,
      phases,
      cache: this.#cache,
      later: siblings
        .filter(({ spec }) => spec.revision > set.spec.revision)
        .map((other) => ({
          number: other.spec.revision,
          isActive: isActive(other),
          applied: appliedObjects(other),
        })),
      isSuspended,
      onImmutableChange: set.spec.onImmutableChange ?? deployment?.spec.onImmutableChange,
      signal,
    });
    signal.throwIfAborted();
    if (hasRepaired) this.#rateLimiter.count();
    const isReady = reason === "AllObjectsReady";
    status.mark(needsPerson ? stalled({ reason, message }) : setReadiness(reason, message)).setFields({
      ...fields,
      completedAt: set.status?.completedAt ?? (isReady ? now() : undefined),
    });
    // Earlier revisions are archived only once this one is known to be complete.
    await status.flush();
    const earlier = siblings.filter((other) => isActive(other) && other.spec.revision < set.spec.revision);
    if (isReady && !isSuspended)
      for (const other of earlier)
        await registry.modify(clusterObjectSets, other, ({ spec }) => {
          spec.lifecycleState = "Archived";
        });
    return needsRetry ? retry : undefined;
  }
}

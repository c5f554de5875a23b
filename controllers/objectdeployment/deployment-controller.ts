import { createHash } from "node:crypto";
import { ClusterError } from "../../cluster/client.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { stringifySorted } from "../../lib/json/sorted.ts";
import { findCondition } from "../../registry/generic/conditions.ts";
import { AdmissionError, hasReason } from "../../registry/generic/errors.ts";
import { controllerReference, getControllerOf } from "../../registry/generic/object-meta.ts";
import {
  type ClusterObjectDeployment,
  clusterObjectDeployments,
} from "../../registry/objectdeployment/cluster-object-deployment.ts";
import {
  type ClusterObjectSet,
  clusterObjectSets,
  isActive,
} from "../../registry/objectdeployment/cluster-object-set.ts";
import { isArchived, listRevisions } from "../../registry/objectdeployment/revisions.ts";
import {
  isOrphaning,
  isTearingDown,
  removeOwnFinalizers,
} from "../../registry/objectdeployment/teardown-rules.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor, type Reconcile } from "../runtime/controller.ts";
import { type Result, requeueNow } from "../runtime/work-queue.ts";
import {
  availableCondition,
  blocked,
  inProgress,
  judgeProgress,
  type Outcome,
  timeLeftMs,
} from "./deployment-conditions.ts";
import { findRevisionInCluster } from "./revision-in-cluster.ts";

const hashLabel = "chandler.dev/template-hash";
const [managedByLabel, managedBy] = ["app.kubernetes.io/managed-by", "object-controller"];

type Report = (outcome: Outcome) => void;

export function startDeploymentController(context: Context): Stoppable {
  const { registry, cluster } = context;
  const ownedBy = ({ metadata }: ClusterObjectDeployment): ClusterObjectSet[] =>
    listRevisions(registry, metadata.name).filter((set) => getControllerOf(set)?.uid === metadata.uid);

  const reconcile: Reconcile<ClusterObjectDeployment> = async (deployment, { signal, status }) => {
    const { metadata, spec } = deployment;
    const report: Report = ({ readiness, progress }) =>
      void status.mark(readiness).setConditions(availableCondition(ownedBy(deployment)), progress);
    if (metadata.deletionTimestamp) return finalize(deployment, report);
    await adoptOwnerless(deployment);
    for (const set of ownedBy(deployment).filter(isArchived).reverse().slice(spec.revisionHistoryLimit))
      await registry.remove(clusterObjectSets, set);

    const newest = listRevisions(registry, metadata.name).findLast(isActive);
    const owner = newest && getControllerOf(newest);
    if (newest && owner?.uid !== metadata.uid) {
      const [reason, problem] = owner
        ? ["OwnerConflict", `belongs to ${owner.kind} ${owner.name}`]
        : [
            "UnmanagedRevision",
            `was made by hand; label it ${managedByLabel}=${managedBy} to have it adopted`,
          ];
      report(blocked(reason, `the revision ${newest.metadata.name} ${problem}`));
    } else if (newest && isCurrent(deployment, newest)) {
      report(judgeProgress(deployment, newest));
      const left = timeLeftMs(deployment, newest);
      return left > 0 && left < Infinity ? { requeueAfterMs: left } : undefined;
    } else if (spec.suspend) {
      report(blocked("Suspended", "the template is not rolled out, because spec.suspend is set"));
    } else {
      return createRevision(deployment, report, signal);
    }
  };

  /** The current set must also be the highest, so that a set that is deleted by hand is followed by a new one. */
  function isCurrent(deployment: ClusterObjectDeployment, set: ClusterObjectSet): boolean {
    return (
      set.metadata.labels?.[hashLabel] === templateHash(deployment) &&
      jsonEqual(set.spec.impersonate, deployment.spec.impersonate) &&
      ownedBy(deployment).at(-1)?.metadata.uid === set.metadata.uid
    );
  }

  async function adoptOwnerless(deployment: ClusterObjectDeployment): Promise<void> {
    for (const set of listRevisions(registry, deployment.metadata.name)) {
      if (!isAdoptable(set) || set.metadata.deletionTimestamp) continue;
      await registry.modify(clusterObjectSets, set, ({ metadata }) => {
        metadata.ownerReferences = [
          ...(metadata.ownerReferences ?? []).filter(({ uid }) => uid !== deployment.metadata.uid),
          controllerReference(deployment),
        ];
      });
    }
  }

  async function createRevision(
    deployment: ClusterObjectDeployment,
    report: Report,
    signal: AbortSignal,
  ): Promise<Result | void> {
    const group = deployment.metadata.name;
    const { template, impersonate } = deployment.spec;
    try {
      const inCluster = cluster ? await findRevisionInCluster(cluster, deployment) : 0;
      signal.throwIfAborted();
      const revision = Math.max(inCluster, (listRevisions(registry, group).at(-1)?.spec.revision ?? 0) + 1);
      const labels = {
        ...template.metadata?.labels,
        [managedByLabel]: managedBy,
        [hashLabel]: templateHash(deployment),
      };
      await registry.create(clusterObjectSets, {
        apiVersion: clusterObjectSets.apiVersion,
        kind: clusterObjectSets.kind,
        metadata: {
          name: `${group}-${revision}`,
          labels,
          annotations: template.metadata?.annotations,
          ownerReferences: [controllerReference(deployment)],
        },
        spec: { ...template.spec, group, revision, impersonate, lifecycleState: "Active" },
      });
    } catch (error) {
      if (error instanceof ClusterError || error instanceof AdmissionError) {
        report(inProgress("RevisionPreconditionsNotMet", error.message));
        return { maxBackoffMs: 10_000 };
      }
      if (!hasReason(error, "Invalid", "RequestEntityTooLarge")) throw error;
      report(blocked("InvalidSpecification", `the template gives no valid revision: ${messageOf(error)}`));
    }
  }

  async function finalize(deployment: ClusterObjectDeployment, report: Report): Promise<Result | void> {
    if (!isOrphaning(deployment) && !isTearingDown(deployment)) return undefined;
    if (!(await (isOrphaning(deployment) ? orphanSets(deployment) : deleteSets(deployment))))
      return requeueNow;
    const [left] = ownedBy(deployment);
    const progress = findCondition(left?.status, "Ready")?.message ?? "starting";
    if (left) report(inProgress("Deleting", `tearing down ${left.metadata.name}: ${progress}`));
    else await registry.modify(clusterObjectDeployments, deployment, removeOwnFinalizers);
  }

  /** Returns false when a set changed meanwhile, and so was not deleted. */
  async function deleteSets(deployment: ClusterObjectDeployment): Promise<boolean> {
    for (const set of ownedBy(deployment))
      if (!set.metadata.deletionTimestamp && !(await registry.remove(clusterObjectSets, set))) return false;
    return true;
  }

  /** Releases the sets and ends the teardowns that had begun. Returns false when a set changed meanwhile. */
  async function orphanSets(deployment: ClusterObjectDeployment): Promise<boolean> {
    const { name, uid } = deployment.metadata;
    // The garbage collector may have taken the ownerReferences off already.
    for (const set of listRevisions(registry, name).filter(isTearingDown)) {
      const wasOwned = getControllerOf(set)?.uid === uid || isAdoptable(set);
      if (wasOwned && !(await registry.remove(clusterObjectSets, set, "Orphan"))) return false;
    }
    for (const set of ownedBy(deployment)) {
      await registry.modify(clusterObjectSets, set, ({ metadata }) => {
        metadata.ownerReferences = metadata.ownerReferences?.filter((owner) => owner.uid !== uid);
      });
    }
    return true;
  }

  const controller = controllerFor(context, clusterObjectDeployments, { concurrency: 8 });
  controller.onChange(clusterObjectSets, (current, previous) =>
    controller.enqueue("", (current ?? previous)?.spec.group ?? ""),
  );
  controller.onChange(clusterObjectDeployments, (current) => {
    if (current && isOrphaning(current)) controller.enqueue("", current.metadata.name);
  });
  return controller.start(reconcile);
}

function isAdoptable(set: ClusterObjectSet): boolean {
  return !getControllerOf(set) && set.metadata.labels?.[managedByLabel] === managedBy;
}

function templateHash({ spec }: ClusterObjectDeployment): string {
  return createHash("sha256").update(stringifySorted(spec.template)).digest("hex").slice(0, 32);
}

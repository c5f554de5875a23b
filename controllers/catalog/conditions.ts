// A ClusterCatalog has OLM's Serving and Progressing beside the common conditions.
import type { Problem, ReasonError } from "../../lib/errors/reason-error.ts";
import { pluralize } from "../../lib/text/plural.ts";
import { type ClusterCatalog, contentLost } from "../../registry/catalog/cluster-catalog.ts";
import { type ConditionState, findCondition } from "../../registry/generic/conditions.ts";
import {
  falseCondition,
  inactive,
  progressingCondition,
  retrying,
  trueCondition,
} from "../runtime/readiness.ts";
import type { StatusWriter } from "../runtime/status.ts";

type Status = StatusWriter<ClusterCatalog>;

const noContent = {
  contentDigest: undefined,
  resolvedSource: undefined,
  verification: undefined,
  lastUnpacked: undefined,
  urls: undefined,
  summary: undefined,
  problems: undefined,
};

/** A load that is under way or has failed leaves Serving as it was, because the last good content stays. */
function lastServing({ status }: ClusterCatalog): ConditionState[] {
  const serving = findCondition(status, "Serving");
  return serving && serving.reason !== "UserSpecifiedUnavailable" ? [serving] : [];
}

export function markServing(status: Status, summary: { packages?: number; bundles?: number } = {}): Status {
  const message = `serving ${pluralize(summary.packages ?? 0, "package")} with ${pluralize(summary.bundles ?? 0, "bundle")}`;
  return status
    .markReady(message)
    .setConditions(
      trueCondition("Serving", "Available", message),
      progressingCondition("True", "Succeeded", message),
    );
}

export function markUnavailable(status: Status): void {
  const message = "spec.availabilityMode is Unavailable, so nothing is served";
  const serving = falseCondition("Serving", { reason: "UserSpecifiedUnavailable", message });
  status.markReady(message).setFields(noContent);
  status.setConditions(serving, progressingCondition("True", "Succeeded", message));
}

export function markDeleting(status: Status): void {
  const problem = { reason: "Unavailable", message: "the catalog is being deleted" };
  status.mark(inactive(problem)).setConditions(falseCondition("Serving", problem)).setFields(noContent);
}

export function markContentLost(status: Status): void {
  const message = "the stored content is missing or corrupt, and is being loaded again from the source";
  markWithdrawn(status, { reason: contentLost, message });
}

export function markWithdrawn(status: Status, problem: Problem): void {
  status.mark(retrying(problem)).setFields(noContent);
  status.setConditions(
    falseCondition("Serving", problem),
    progressingCondition("True", "Retrying", problem.message),
  );
}

export function markLoading(status: Status, catalog: ClusterCatalog, progress: string): void {
  const message = `loading the catalog: ${progress || "waiting to start"}`;
  status.markReconciling({ reason: "Loading", message });
  status.setConditions(...lastServing(catalog), progressingCondition("True", "Loading", message));
}

export function failureConditions(
  catalog: ClusterCatalog,
  { isStalled, message }: ReasonError,
): ConditionState[] {
  return [
    ...lastServing(catalog),
    isStalled
      ? progressingCondition("False", "Blocked", message)
      : progressingCondition("True", "Retrying", message),
  ];
}

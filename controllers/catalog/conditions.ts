// A ClusterCatalog has OLM's Serving and Progressing beside the common conditions.
import { type ClusterCatalog, contentLost } from "../../registry/catalog/cluster-catalog.ts";
import { type ConditionState, findCondition } from "../../registry/generic/conditions.ts";
import { progressingCondition, ready, retrying, stalled, working } from "../runtime/status.ts";

const notServing = (reason: string, message: string): ConditionState => ({
  type: "Serving",
  status: "False",
  reason,
  message,
});

/** A load that is under way or has failed leaves Serving as it was: the last good content stays. */
function lastServing({ status }: ClusterCatalog): ConditionState[] {
  const serving = findCondition(status, "Serving");
  return serving && serving.reason !== "UserSpecifiedUnavailable" ? [serving] : [];
}

export function serving({
  packages = 0,
  bundles = 0,
}: {
  packages?: number;
  bundles?: number;
} = {}): ConditionState[] {
  const count = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? "" : "s"}`;
  const message = `serving ${count(packages, "package")} with ${count(bundles, "bundle")}`;
  return [
    { type: "Serving", status: "True", reason: "Available", message },
    progressingCondition("True", "Succeeded", message),
    ...ready(message),
  ];
}

export function switchedOff(): ConditionState[] {
  const message = "spec.availabilityMode is Unavailable, so nothing is served";
  return [
    notServing("UserSpecifiedUnavailable", message),
    progressingCondition("True", "Succeeded", message),
    ...ready(message),
  ];
}

export function beingDeleted(): ConditionState[] {
  const message = "the catalog is being deleted";
  return [
    notServing("Unavailable", message),
    { type: "Ready", status: "False", reason: "Unavailable", message },
  ];
}

export function lost(): ConditionState[] {
  const message = "the stored content is missing or corrupt, and is being loaded again from the source";
  return [
    notServing(contentLost, message),
    progressingCondition("True", "Retrying", message),
    ...retrying(contentLost, message),
  ];
}

export function loading(catalog: ClusterCatalog, progress: string): ConditionState[] {
  const message = `loading the catalog: ${progress || "waiting to start"}`;
  return [
    ...lastServing(catalog),
    progressingCondition("True", "Loading", message),
    ...working(catalog, "Loading", message),
  ];
}

export function failed(
  catalog: ClusterCatalog,
  reason: string,
  message: string,
  isBlocked: boolean,
): ConditionState[] {
  return isBlocked
    ? [
        ...lastServing(catalog),
        progressingCondition("False", "Blocked", message),
        ...stalled(reason, message),
      ]
    : [
        ...lastServing(catalog),
        progressingCondition("True", "Retrying", message),
        ...retrying(reason, message),
      ];
}

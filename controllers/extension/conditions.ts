// This file builds an extension's own conditions. As in OLM v1, Progressing stays True after a rollout is done.
import { ClusterError } from "../../cluster/client.ts";
import { type Problem, ReasonError } from "../../lib/errors/reason-error.ts";
import type { BundleRecord } from "../../registry/extension/annotations.ts";
import type { ClusterExtension } from "../../registry/extension/cluster-extension.ts";
import { allMessages, type Deprecations } from "../../registry/extension/resolution/deprecations.ts";
import { type ConditionState, findCondition } from "../../registry/generic/conditions.ts";
import { ApiError } from "../../registry/generic/errors.ts";
import { ContentLostError } from "../../storage/content-store.ts";
import type { Context } from "../runtime/context.ts";
import {
  falseCondition,
  progressingCondition,
  readinessTypes,
  readReadiness,
  retrying,
  stalled,
  trueCondition,
} from "../runtime/readiness.ts";
import type { StatusWriter } from "../runtime/status.ts";
import type { RolloutState } from "./runtime.ts";

type Status = StatusWriter<ClusterExtension>;

export type Blocker = Problem & { isStalled?: boolean; cause?: unknown };

interface Outcome {
  installed?: BundleRecord;
  rollout?: RolloutState;
  blockers: Blocker[];
  /** Notices are added to the messages even when nothing is wrong. */
  notices: string[];
  deprecations: Deprecations;
}

/** A retry cannot clear these reasons. */
export const finalReasons = ["InvalidConfiguration", "NoCluster", "RuntimeUnavailable", "Suspended"];
/** These reasons last until a person acts. A missing namespace, API or dependency may only be on its way. */
const stalledReasons = [
  ...finalReasons,
  "InvalidBundle",
  "UnsafeCRDChange",
  "ObjectCollision",
  "ReleaseTooLarge",
  "IncompatibleCluster",
  "ObjectRefused",
  "ImmutableFieldChanged",
  "UpgradeFailed",
  "BreaksDependents",
];

export function toBlocker(error: unknown, logger: Context["logger"]): Blocker {
  if (error instanceof ReasonError) return error;
  if (error instanceof ClusterError) return { reason: "ClusterUnavailable", message: error.message };
  if (error instanceof ApiError) return { reason: "RevisionRefused", message: error.message };
  if (error instanceof ContentLostError)
    return { reason: "ContentLost", message: `${error.message}, and is being loaded again` };
  // The error's text may quote a manifest, so it goes to the log alone.
  logger.error({ err: error }, "reconciling an extension failed");
  return {
    reason: "InternalError",
    message: "an unexpected error occurred, and Chandler tries again; its log has the details",
  };
}

export function markExtension(
  status: Status,
  { installed, rollout, blockers, notices, deprecations }: Outcome,
): void {
  // A blocked bundle does not hide that the newest revision has trouble of its own.
  const trouble = rollout && rollout.readiness.state !== "Ready" ? [rollout.readiness] : [];
  const { readiness, progressing } =
    rollout && blockers.length === 0 ? rollout : blocked([...blockers, ...trouble]);
  const summary = installed && `${installed.name} is installed`;
  const withNotices = (message: string): string => [message, ...notices].join("; ");
  status.mark({
    ...readiness,
    message: withNotices((readiness.state === "Ready" && summary) || readiness.message),
  });
  status.setConditions(
    summary
      ? trueCondition("Installed", "Succeeded", summary)
      : falseCondition("Installed", {
          reason: rollout ? "Absent" : "Failed",
          message: "no bundle is installed",
        }),
    { ...progressing, message: withNotices(progressing.message) },
    ...(rollout?.available ? [rollout.available] : []),
    ...deprecationConditions(deprecations, !!installed),
  );
}

function blocked(blockers: Blocker[]): Pick<RolloutState, "readiness" | "progressing"> {
  const [{ reason, isStalled }] = blockers as [Blocker];
  const message = blockers.map((blocker) => blocker.message).join(". Also, ");
  return {
    readiness: (isStalled || stalledReasons.includes(reason) ? stalled : retrying)({ reason, message }),
    progressing: finalReasons.includes(reason)
      ? progressingCondition("False", reason === "InvalidConfiguration" ? reason : "Blocked", message)
      : progressingCondition("True", "Retrying", message),
  };
}

/** Marks a blocker that kept anything else from being found out, so the other conditions stand as they are. */
export function markBlocked(status: Status, extension: ClusterExtension, blocker: Problem): void {
  const earlier = otherConditions(extension);
  const unknown: ConditionState = {
    message: blocker.message,
    type: "Installed",
    status: "Unknown",
    reason: "Failed",
  };
  const { readiness, progressing } = blocked([blocker]);
  status.mark(readiness).setConditions(...(earlier.length > 0 ? earlier : [unknown]), progressing);
}

export function markPulling(
  status: Status,
  extension: ClusterExtension,
  { name, image }: BundleRecord,
): void {
  // A blocker that is only being checked again stands meanwhile.
  if (readReadiness(extension) && findCondition(extension.status, "Progressing")?.reason === "Retrying")
    return;
  const message = `reading ${name} from ${image || "its catalog"}`;
  status.mark(retrying({ reason: "Pulling", message }));
  status.setConditions(...otherConditions(extension), progressingCondition("True", "RollingOut", message));
}

function otherConditions({ status }: ClusterExtension): ConditionState[] {
  return status?.conditions?.filter(({ type }) => ![...readinessTypes, "Progressing"].includes(type)) ?? [];
}

function deprecationConditions(deprecations: Deprecations, isInstalled: boolean): ConditionState[] {
  const toCondition = (type: string, messages: string[] | undefined): ConditionState => {
    if (!messages)
      return {
        type,
        status: "Unknown",
        reason: "DeprecationStatusUnknown",
        message: "no catalog offers the package",
      };
    return messages.length > 0
      ? { type, status: "True", reason: "Deprecated", message: messages.join("\n") }
      : { type, status: "False", reason: "NotDeprecated", message: "not deprecated" };
  };
  return [
    toCondition("Deprecated", deprecations.package && allMessages(deprecations)),
    toCondition("PackageDeprecated", deprecations.package),
    toCondition("ChannelDeprecated", deprecations.channel),
    isInstalled
      ? toCondition("BundleDeprecated", deprecations.bundle)
      : { type: "BundleDeprecated", status: "Unknown", reason: "Absent", message: "no bundle is installed" },
  ];
}

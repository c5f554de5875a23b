// This file builds an extension's own conditions. As in OLM v1, Progressing stays True after a rollout is done.
import type { Problem } from "../../lib/errors/reason-error.ts";
import type { BundleRecord } from "../../registry/extension/annotations.ts";
import type { ClusterExtension } from "../../registry/extension/cluster-extension.ts";
import { allMessages, type Deprecations } from "../../registry/extension/resolution/deprecations.ts";
import { type ConditionState, findCondition } from "../../registry/generic/conditions.ts";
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

export interface Outcome {
  installed?: BundleRecord;
  rollout?: RolloutState;
  blockers: Problem[];
  /** Notices are added to the messages even when nothing is wrong. */
  notices: string[];
  deprecations: Deprecations;
}

/** A retry cannot clear these reasons. */
const finalReasons = ["InvalidConfiguration", "NoCluster", "RuntimeUnavailable", "Suspended"];
const stalledReasons = [
  ...finalReasons,
  "InvalidBundle",
  "UnsafeCRDChange",
  "ObjectCollision",
  "ReleaseTooLarge",
];

export const isFinal = ({ reason }: Problem): boolean => finalReasons.includes(reason);

export function markExtension(
  status: Status,
  { installed, rollout, blockers, notices, deprecations }: Outcome,
): void {
  const { readiness, progressing } = rollout && blockers.length === 0 ? rollout : blocked(blockers);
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

function blocked(blockers: Problem[]): Pick<RolloutState, "readiness" | "progressing"> {
  const [first] = blockers as [Problem];
  const { reason } = first;
  const message = blockers.map((blocker) => blocker.message).join(". Also, ");
  return {
    readiness: (stalledReasons.includes(reason) ? stalled : retrying)({ reason, message }),
    progressing: isFinal(first)
      ? progressingCondition("False", reason === "InvalidConfiguration" ? reason : "Blocked", message)
      : progressingCondition("True", "Retrying", message),
  };
}

/** Marks a blocker that kept anything else from being found out, so the other conditions stand as they are. */
export function markBlocked(status: Status, extension: ClusterExtension, blocker: Problem): void {
  const earlier = otherConditions(extension);
  const unknown: ConditionState = { ...blocker, type: "Installed", status: "Unknown", reason: "Failed" };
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

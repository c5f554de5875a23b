// An extension's conditions. As upstream, Progressing stays True once it is done.
import type { ClusterExtension } from "../../registry/extension/cluster-extension.ts";
import type { BundleRecord } from "../../registry/extension/labels.ts";
import type { Blocker } from "../../registry/extension/plan/plan-fields.ts";
import { allMessages, type Deprecations } from "../../registry/extension/resolution/deprecations.ts";
import { type ConditionState, findCondition } from "../../registry/generic/conditions.ts";
import { progressingCondition, retrying, stalled } from "../runtime/status.ts";
import type { RolloutState } from "./runtime.ts";

export interface Situation {
  installed?: BundleRecord;
  rollout?: RolloutState;
  blockers: Blocker[];
  /** Worth saying even when all is well. */
  notices: string[];
  deprecations: Deprecations;
}

/** Trying again cannot help with these. */
const finalReasons = ["InvalidConfiguration", "NoCluster", "RuntimeUnavailable", "Suspended"];
const reasonsForAPerson = [
  ...finalReasons,
  "InvalidBundle",
  "UnsafeCRDChange",
  "ObjectCollision",
  "ReleaseTooLarge",
];

export const isFinal = ({ reason }: Blocker): boolean => finalReasons.includes(reason);

export function conditionsOf({
  installed,
  rollout,
  blockers,
  notices,
  deprecations,
}: Situation): ConditionState[] {
  const progress =
    rollout && blockers.length === 0 ? [rollout.progressing, ...rollout.readiness] : blocked(blockers);
  const summary = installed ? `${installed.name} is installed` : undefined;
  const explained = ({ type, status, message }: ConditionState): string =>
    [type === "Ready" && status === "True" ? (summary ?? message) : message, ...notices].join("; ");
  return [
    summary
      ? { type: "Installed", status: "True", reason: "Succeeded", message: summary }
      : {
          type: "Installed",
          status: "False",
          reason: rollout ? "Absent" : "Failed",
          message: "no bundle is installed",
        },
    ...progress.map((state) => ({ ...state, message: explained(state) })),
    ...(rollout?.available ? [rollout.available] : []),
    ...deprecationConditions(deprecations, !!installed),
  ];
}

function blocked(blockers: Blocker[]): ConditionState[] {
  const [first] = blockers as [Blocker];
  const { reason } = first;
  const message = blockers.map((blocker) => blocker.message).join(". Also, ");
  return [
    isFinal(first)
      ? progressingCondition("False", reason === "InvalidConfiguration" ? reason : "Blocked", message)
      : progressingCondition("True", "Retrying", message),
    ...(reasonsForAPerson.includes(reason) ? stalled : retrying)(reason, message),
  ];
}

/** For when nothing else could be found out: the other conditions stand as they are. */
export function heldUp(extension: ClusterExtension, blocker: Blocker): ConditionState[] {
  const earlier = besideProgress(extension);
  const unknown: ConditionState = {
    type: "Installed",
    status: "Unknown",
    reason: "Failed",
    message: blocker.message,
  };
  return [...(earlier.length > 0 ? earlier : [unknown]), ...blocked([blocker])];
}

export function whilePulling(extension: ClusterExtension, { name, image }: BundleRecord): ConditionState[] {
  const message = `reading ${name} from ${image || "its catalog"}`;
  // An obstacle that is only being checked again stands meanwhile.
  if (
    extension.status?.observedGeneration === extension.metadata.generation &&
    findCondition(extension.status, "Progressing")?.reason === "Retrying"
  )
    return extension.status?.conditions ?? [];
  return [
    ...besideProgress(extension),
    progressingCondition("True", "RollingOut", message),
    ...retrying("Pulling", message),
  ];
}

function besideProgress({ status }: ClusterExtension): ConditionState[] {
  const types = ["Progressing", "Ready", "Reconciling", "Stalled"];
  return status?.conditions?.filter(({ type }) => !types.includes(type)) ?? [];
}

function deprecationConditions(deprecations: Deprecations, isInstalled: boolean): ConditionState[] {
  const stateOf = (type: string, messages: string[] | undefined): ConditionState => {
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
    stateOf("Deprecated", deprecations.package && allMessages(deprecations)),
    stateOf("PackageDeprecated", deprecations.package),
    stateOf("ChannelDeprecated", deprecations.channel),
    isInstalled
      ? stateOf("BundleDeprecated", deprecations.bundle)
      : { type: "BundleDeprecated", status: "Unknown", reason: "Absent", message: "no bundle is installed" },
  ];
}

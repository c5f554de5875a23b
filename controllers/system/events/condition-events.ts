import type { KubeEvent } from "../../../cluster/events.ts";
import {
  type Condition,
  findCondition,
  type ReconciledStatus,
} from "../../../registry/generic/conditions.ts";

export type EventSpec = Pick<KubeEvent, "type" | "reason" | "message">;

/** Upstream's conditions mostly repeat the message of one of these, which then speaks for them. */
const commonTypes = ["Ready", "Stalled", "Reconciling"];

/** Returns one Event per distinct changed message. */
export function eventsForConditions(
  current: ReconciledStatus = {},
  previous: ReconciledStatus = {},
): EventSpec[] {
  const { conditions = [] } = current;
  const progress = conditions.find(({ type, reason }) => type === "Reconciling" && reason === "Progressing");
  const warnings = conditions.filter(isWarning).map(({ message }) => message);

  function hasChanged({ type, status, reason, message }: Condition): boolean {
    const before = findCondition(previous, type);
    if (!before) return status === "True" || type === "Ready" || warnings.includes(message);
    if (before.status !== status || before.reason !== reason) return true;
    // A report of progress is rewritten all the time.
    return before.message !== message && message !== progress?.message;
  }

  const rank = ({ type }: Condition): number =>
    commonTypes.includes(type) ? commonTypes.indexOf(type) : commonTypes.length;
  const byMessage = new Map<string, EventSpec>();
  for (const condition of conditions.filter(hasChanged).sort((a, b) => rank(a) - rank(b))) {
    const { type, status, reason, message } = condition;
    if (byMessage.has(message)) continue;
    const text =
      commonTypes.includes(type) && message ? message : `${type} is ${status}${message && `: ${message}`}`;
    byMessage.set(message, {
      type: warnings.includes(message) ? "Warning" : "Normal",
      reason,
      message: text,
    });
  }
  return [...byMessage.values()];
}

function isWarning({ type, status, reason }: Condition): boolean {
  if (status !== "True") return false;
  return (
    ["Stalled", "PruneFailed"].includes(type) ||
    type.endsWith("Deprecated") ||
    (type === "Reconciling" && reason !== "Progressing")
  );
}

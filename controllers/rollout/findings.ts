// This file sums up what a pass finds out about each object in the status of its phase.
import { groupOf, type ObjectReference } from "../../cluster/resource-mapper.ts";
import { now } from "../../registry/generic/object-meta.ts";
import type { ObservedPhase } from "../../registry/objectdeployment/cluster-object-set.ts";
import { abridge, describe } from "../../registry/objectdeployment/manifest.ts";

export interface Finding {
  reference: ObjectReference;
  /** The resource is absent while the cluster does not serve the kind. */
  resource?: string;
  /** The messages say what holds the object up. */
  messages: string[];
  /** The object stays as it is until a person acts. */
  needsPerson?: boolean;
}

const maxNamed = 5;
const maxMessageLength = 1024;

export const hasMessages = ({ messages }: Finding): boolean => messages.length > 0;

/** Names the first few objects that have messages. */
export function summarize(findings: readonly Finding[]): string {
  const troubled = findings.filter(hasMessages);
  const named = troubled
    .slice(0, maxNamed)
    .map(
      ({ reference, messages }) =>
        `${describe(reference)}: ${abridge(messages.join(", "), maxMessageLength)}`,
    );
  return [...named, ...(troubled.length > maxNamed ? [`and ${troubled.length - maxNamed} more`] : [])].join(
    "; ",
  );
}

export function withStatus(
  phase: ObservedPhase,
  status: ObservedPhase["status"],
  findings: readonly Finding[] = [],
): ObservedPhase {
  const objectDetails = findings
    .filter(hasMessages)
    .map(({ reference: { apiVersion, kind, namespace, name }, resource = kind, messages }) => ({
      group: groupOf(apiVersion),
      resource,
      namespace,
      name,
      messages: messages.slice(0, maxNamed).map((message) => abridge(message, maxMessageLength / 2)),
    }));
  return {
    ...phase,
    status,
    message: summarize(findings) || undefined,
    lastTransitionTime: phase.status === status ? phase.lastTransitionTime : now(),
    completedAt: phase.completedAt ?? (status === "Ready" ? now() : undefined),
    objectDetails: objectDetails.length > 0 ? objectDetails : undefined,
  };
}

import { type AuditEntry, audit } from "../registry/observability/audit.ts";
import type { Request } from "./http.ts";

export type Outcome = Pick<AuditEntry, "code" | "reason" | "name" | "resourceVersion" | "count"> & {
  dryRun?: boolean;
};

const writeVerbs = new Set(["create", "update", "patch", "delete", "deletecollection"]);
const maxTextLength = 253;

/** Logs the outcome of a request, if it is a write to a stored kind. This does not wait for the client to hear of it. */
export function auditRequest({ info, served, user, headers, log }: Request, outcome: Outcome): void {
  const resource = served?.kind.resourceType === "stored" ? info.resource : undefined;
  if (!resource || !writeVerbs.has(resource.verb)) return;
  audit(log, {
    user: user.username,
    groups: user.groups,
    verb: resource.verb,
    group: resource.group,
    resource: resource.resource,
    subresource: resource.subresource,
    namespace: cut(resource.namespace),
    name: cut(resource.name ?? outcome.name),
    resourceVersion: outcome.resourceVersion,
    count: outcome.count,
    dryRun: (outcome.dryRun ?? info.parameters.has("dryRun")) || undefined,
    code: outcome.code,
    reason: cut(outcome.reason),
    auditID: cut(headers["audit-id"]),
  });
}

/** What a client chose may be of any length. */
function cut(text: unknown): string | undefined {
  return text && typeof text === "string" ? text.slice(0, maxTextLength) : undefined;
}

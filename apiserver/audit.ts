import { type AuditEntry, audit } from "../registry/observability/audit.ts";
import type { Request } from "./http.ts";

export type Outcome = Pick<AuditEntry, "code" | "reason" | "name" | "resourceVersion" | "count"> & {
  dryRun?: boolean;
};

const writeVerbs = new Set(["create", "update", "patch", "delete", "deletecollection"]);
const maxTextLength = 253;

/** Logs the outcome of a write to a stored kind, without waiting for the reply to be sent. */
export function auditRequest(request: Request, outcome: Outcome): void {
  const { info, served, user, headers, log } = request;
  const resource = served?.kind.resourceType === "stored" ? info.resource : undefined;
  if (!resource || !writeVerbs.has(resource.verb)) return;
  audit(log, {
    user: user.username,
    groups: user.groups,
    verb: resource.verb,
    group: resource.group,
    resource: resource.resource,
    subresource: resource.subresource,
    namespace: truncate(resource.namespace),
    name: truncate(resource.name ?? outcome.name),
    resourceVersion: outcome.resourceVersion,
    count: outcome.count,
    dryRun: (outcome.dryRun ?? info.parameters.has("dryRun")) || undefined,
    code: outcome.code,
    reason: truncate(outcome.reason),
    auditID: truncate(headers["audit-id"]),
    annotations: request.annotations?.values,
  });
}

/** Truncates text that a client chose, which may be of any length. */
function truncate(text: unknown): string | undefined {
  return text && typeof text === "string" ? text.slice(0, maxTextLength) : undefined;
}

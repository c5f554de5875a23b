import type { BaseLogger } from "pino";

/** Who changed what, or tried to. It never holds an object's content, nor an error's message, which may quote it. */
export interface AuditEntry {
  /** Absent for Chandler's own controllers. */
  user?: string;
  groups?: string[];
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  namespace?: string;
  name?: string;
  resourceVersion?: string;
  /** How many objects a deletecollection selected. */
  count?: number;
  dryRun?: true;
  code?: number;
  reason?: string;
  /** That of kube-apiserver's own audit event. */
  auditID?: string;
}

export function audit(logger: Pick<BaseLogger, "info">, entry: AuditEntry): void {
  logger.info(entry, "audit");
}

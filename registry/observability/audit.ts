import type { BaseLogger } from "pino";

/** An entry says who changed what, or tried to. It holds no content, nor an error's message, which may quote some. */
export interface AuditEntry {
  /** Chandler's own controllers have no user. */
  user?: string;
  groups?: string[];
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  namespace?: string;
  name?: string;
  resourceVersion?: string;
  /** A deletecollection selected this many objects. */
  count?: number;
  dryRun?: true;
  code?: number;
  reason?: string;
  /** kube-apiserver's own audit event has this ID. */
  auditID?: string;
}

export function audit(logger: Pick<BaseLogger, "info">, entry: AuditEntry): void {
  logger.info(entry, "audit");
}

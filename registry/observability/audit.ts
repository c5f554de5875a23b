import type { BaseLogger } from "pino";

/** An entry says who changed what, or tried to. Only its annotations may quote an object. */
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
  /** Admission policies publish these. */
  annotations?: Record<string, string>;
}

/** Collects the audit annotations of one request. The first value of a key wins, as in Kubernetes. */
export class AuditAnnotations {
  values: Record<string, string> | undefined;

  readonly add = (key: string, value: string): void => {
    this.values = { [key]: value, ...this.values };
  };
}

export function audit(logger: Pick<BaseLogger, "info">, entry: AuditEntry): void {
  logger.info(entry, "audit");
}

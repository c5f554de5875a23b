import type { User } from "../../../cluster/reviews.ts";
import type { StoredKind } from "../kind.ts";
import type { KubeObject } from "../object-meta.ts";

export interface Caller {
  /** Chandler's own controllers write without a user. */
  user?: User;
  /** Admission stops waiting for webhooks and policies at this time, on the clock of `performance.now()`. */
  deadline?: number;
  warn?(this: void, message: string): void;
  /** Adds an annotation to the write's audit line. */
  annotate?(this: void, key: string, value: string): void;
}

/** Attributes describe one attempt to write. A create has no `old`, and a delete no `object`. */
export interface Attributes {
  kind: StoredKind;
  object?: KubeObject;
  old?: KubeObject;
  options: {
    /** Without a caller, no webhook, policy or quota applies. */
    caller?: Caller;
    dryRun?: boolean;
    writer?: { manager: string; subresource?: string };
    fieldValidation?: string;
    propagationPolicy?: string;
    preconditions?: { uid?: string; resourceVersion?: string };
  };
}

/** Admission judges a write, beside the kind's own rules. Each step throws to refuse, and changes no argument. */
export interface Admission {
  /** Runs before validation. Returns the changed object, if there is one. */
  mutate(write: Attributes): Promise<KubeObject | undefined>;
  /** Runs after validation, on what would be stored. */
  validate(write: Attributes): Promise<void>;
}

export const admitAll: Admission = { mutate: async () => undefined, validate: async () => {} };

export type Operation = "CREATE" | "UPDATE" | "DELETE";

export function operationOf({ object, old }: Attributes): Operation {
  return !old ? "CREATE" : object ? "UPDATE" : "DELETE";
}

export function subjectOf({ object, old }: Attributes): { namespace: string; name: string } {
  const { namespace = "", name = "" } = (old ?? object)?.metadata ?? {};
  return { namespace, name };
}

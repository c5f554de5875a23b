import type { User } from "../../../cluster/reviews.ts";
import type { StoredKind } from "../kind.ts";
import type { KubeObject } from "../object-meta.ts";

/** On whose behalf a write is made. */
export interface Caller {
  /** Absent for Chandler's own controllers. */
  user?: User;
  /** When to stop waiting for webhooks, on the clock of `performance.now()`. */
  deadline?: number;
  warn?(this: void, message: string): void;
}

/** One attempt to write. A create has no `old`, and a delete no `object`. */
export interface Attributes {
  kind: StoredKind;
  object?: KubeObject;
  old?: KubeObject;
  options: {
    /** Without one, no webhook is called. */
    caller?: Caller;
    dryRun?: boolean;
    writer?: { manager: string; subresource?: string };
    fieldValidation?: string;
    propagationPolicy?: string;
    preconditions?: { uid?: string; resourceVersion?: string };
  };
}

/** What has a say in a write, beside the kind's own rules. Each step throws to refuse, and changes no argument. */
export interface Admission {
  /** Runs before validation. Gives the object to go on with, if that is another. */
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

// An expression cannot wait for the cluster, so an `authorizer` check with an unknown outcome ends the
// evaluation. The caller asks the cluster, and evaluates again.
import type { AccessAttributes, Decision, User } from "../../cluster/reviews.ts";
import { type Overload, overload } from "../../lib/cel/functions/overload.ts";
import type { MapKey, Value } from "../../lib/cel/values.ts";

export interface Check {
  /** The user is absent when the check is about the user who is writing. */
  user?: User;
  attributes: AccessAttributes;
}

export class UnknownDecision extends Error {
  /** `check` is a Check as JSON. */
  constructor(readonly check: string) {
    super("the cluster must be asked");
  }
}

/** Builds the `authorizer` variable for a write of this resource. The keys of `decisions` are Checks as JSON. */
export function buildAuthorizer(requestResource: object, decisions: Record<string, Decision>): object {
  return { decisions, requestResource: { ...requestResource, decisions } };
}

type Fields = Map<MapKey, Value>;

function check(fields: Fields, verb: string): Value {
  const { decisions, account, path, fieldSelector, labelSelector, ...resource } = Object.fromEntries(
    fields,
  ) as Record<string, Value>;
  const [namespace, name] = (account ?? []) as string[];
  const selectors = {
    fieldSelector: fieldSelector ? { rawSelector: fieldSelector } : undefined,
    labelSelector: labelSelector ? { rawSelector: labelSelector } : undefined,
  };
  const question: Check = {
    user: name
      ? {
          username: `system:serviceaccount:${namespace}:${name}`,
          groups: ["system:serviceaccounts", `system:serviceaccounts:${namespace}`],
        }
      : undefined,
    attributes:
      typeof path === "string"
        ? { nonResourceAttributes: { path, verb } }
        : { resourceAttributes: { ...resource, ...selectors, requestResource: undefined, verb } },
  };
  const key = JSON.stringify(question);
  const decision = (decisions as Fields | undefined)?.get(key);
  if (decision === undefined) throw new UnknownDecision(key);
  return decision;
}

export const authorizerFunctions: Overload[] = [
  ...["path", "group", "resource", "subresource", "namespace", "name", "fieldSelector", "labelSelector"].map(
    (field) =>
      overload(`.${field}`, ["map", "string"], (_, fields, value) => new Map(fields).set(field, value)),
  ),
  overload(".serviceAccount", ["map", "string", "string"], (_, fields, namespace, name) =>
    new Map(fields).set("account", [namespace, name]),
  ),
  overload(".check", ["map", "string"], (_, fields, verb) => check(fields, verb)),
  overload(".allowed", ["map"], (_, decision) => decision.get("allowed") === true),
  overload(".reason", ["map"], (_, decision) => decision.get("reason") ?? ""),
  // A review that fails ends the evaluation, so no decision holds an error.
  overload(".errored", ["map"], () => false),
  overload(".error", ["map"], () => ""),
];

import type { Label } from "../../../artifacts/formats/ocm/types.ts";
import type { Budget } from "../../../lib/cel/budget.ts";
import { FieldExpression } from "../../../lib/cel/field-expression.ts";
import { member } from "../../../lib/json/object.ts";
import { parseConstraint } from "../../../lib/versions/constraint.ts";
import { parseLooseVersion } from "../../../lib/versions/version.ts";
import { meets } from "../../generic/selectors/labels.ts";
import type { Requirement, Selector } from "../question.ts";
import { variables } from "./variables.ts";

/** A Subject is a reference, component or resource as a selector sees it. */
export type Subject = { identity: Record<string, string>; labels: Record<string, unknown> };

export type Matcher = (subject: Subject) => boolean;

/** Of labels with one name, the last counts. */
export function mergeLabels(...lists: (Label[] | undefined)[]): Record<string, unknown> {
  return Object.fromEntries(
    lists.flatMap((labels) => labels ?? []).map(({ name, value }) => [name, value ?? null]),
  );
}

/** Returns undefined for a selector without clauses. */
export function compileSelector(
  field: string,
  selector: Selector | undefined,
  budget: Budget,
): Matcher | undefined {
  const { matchIdentity = {}, matchLabels = {}, matchExpressions = [], expression } = selector ?? {};
  const clauses: Matcher[] = [
    ...matchExactly("identity", matchIdentity),
    ...matchExactly("labels", matchLabels),
    ...matchExpressions.map(compileRequirement),
  ];
  if (expression) {
    const compiled = new FieldExpression(
      `${field}.expression`,
      expression,
      variables.selector,
      "SelectorFailed",
    );
    clauses.push(({ identity, labels }) => compiled.holds({ identity, labels }, budget));
  }
  return clauses.length > 0 ? (subject) => clauses.every((clause) => clause(subject)) : undefined;
}

function matchExactly(part: keyof Subject, wanted: Record<string, string>): Matcher[] {
  return Object.entries(wanted).map(
    ([key, value]) =>
      (subject) =>
        member(subject[part], key) === value,
  );
}

function compileRequirement({ key, operator, values = [] }: Requirement): Matcher {
  if (operator === "SemverRange") {
    const isInRange = parseConstraint(values[0] ?? "");
    return ({ identity }) => {
      const version = parseLooseVersion(member(identity, key) ?? "");
      return version !== undefined && isInRange(version);
    };
  }
  if (key !== "labels") return ({ identity }) => meets({ key, operator, values }, identity);
  const wanted = new Set(values);
  const takesPairs = operator === "In" || operator === "NotIn";
  return ({ labels }) => {
    // Labels whose values are not strings count as absent.
    const hits = Object.entries(labels).filter(
      ([name, value]) => typeof value === "string" && wanted.has(takesPairs ? `${name}=${value}` : name),
    ).length;
    if (operator === "Exists") return hits === wanted.size;
    return operator === "In" ? hits > 0 : hits === 0;
  };
}

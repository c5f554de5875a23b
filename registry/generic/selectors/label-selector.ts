import { forbiddenValue, invalidValue, requiredValue } from "../causes.ts";
import type { Cause } from "../errors.ts";
import { choice, list, object, optional, type Static, text, textList, textMap } from "../schema/fields.ts";
import { type Labels, meets, type Requirement, requirementProblem } from "./labels.ts";

/** A label selector has these fields inside an object. */
export const labelSelectorFields = {
  matchLabels: optional(textMap("Labels that must all be present with these values.")),
  matchExpressions: optional(
    list(
      "Requirements that must all be met.",
      object("A requirement on one label.", {
        key: text("The label's key."),
        operator: choice("How the label is tested.", ["In", "NotIn", "Exists", "DoesNotExist"]),
        values: optional(textList("The values for In and NotIn.")),
      }),
    ),
  ),
};

export type LabelSelector = Static<ReturnType<typeof object<typeof labelSelectorFields>>>;

function toRequirements({ matchLabels = {}, matchExpressions = [] }: LabelSelector): Requirement[] {
  const exact = Object.entries(matchLabels).map(
    ([key, value]): Requirement => ({ key, operator: "In", values: [value] }),
  );
  return [...exact, ...matchExpressions];
}

export function selects(selector: LabelSelector, labels: Labels | undefined): boolean {
  return toRequirements(selector).every((requirement) => meets(requirement, labels));
}

/** Checks that a requirement has the values that its operator calls for. */
export function valuesCauses(
  field: string,
  { operator, values = [] }: { operator: string; values?: string[] },
): Cause[] {
  const takesValues = operator !== "Exists" && operator !== "DoesNotExist";
  if (takesValues === values.length > 0) return [];
  return takesValues
    ? [requiredValue(`${field}.values`, `must be given when the operator is ${operator}`)]
    : [forbiddenValue(`${field}.values`, `may not be given when the operator is ${operator}`)];
}

export function labelSelectorCauses(field: string, selector: LabelSelector): Cause[] {
  return [
    ...(selector.matchExpressions ?? []).flatMap((item, index) =>
      valuesCauses(`${field}.matchExpressions[${index}]`, item),
    ),
    ...toRequirements(selector).flatMap((requirement) => {
      const problem = requirementProblem(requirement);
      return problem ? [invalidValue(field, requirement.key, problem)] : [];
    }),
  ];
}

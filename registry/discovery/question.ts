// This file has the schema and rules of the question that a Discovery stores and a DiscoveryQuery asks once.
import type { TObject } from "typebox";
import { compileExpression } from "../../lib/cel/on-demand.ts";
import { parseConstraint } from "../../lib/versions/constraint.ts";
import { exactlyOneOf, forbiddenValue, invalidValue, parseCauses, problemCauses } from "../generic/causes.ts";
import type { Cause } from "../generic/errors.ts";
import { dnsSubdomainProblem } from "../generic/names.ts";
import {
  choice,
  list,
  object,
  optional,
  type Static,
  text,
  textList,
  textMap,
} from "../generic/schema/fields.ts";
import { valuesCauses } from "../generic/selectors/label-selector.ts";
import { variables } from "./evaluation/variables.ts";

const maxEntries = 64;

const selectorFields = {
  matchIdentity: optional(
    textMap("Identity attributes that must have exactly these values.", { maxProperties: maxEntries }),
  ),
  matchLabels: optional(
    textMap("Labels that must have exactly these string values.", { maxProperties: maxEntries }),
  ),
  matchExpressions: optional(
    list(
      "Requirements that must all be met.",
      object("A requirement on an identity attribute, or on labels.", {
        key: text(
          "An identity attribute, such as version; or `labels`, whose values are then names or name=value.",
          { minLength: 1 },
        ),
        operator: choice("How it is tested. SemverRange takes one range.", [
          "In",
          "NotIn",
          "Exists",
          "DoesNotExist",
          "SemverRange",
        ]),
        values: optional(textList("What it is tested against.", { maxItems: 1000 })),
      }),
      { maxItems: maxEntries },
    ),
  ),
  expression: optional(
    text("CEL over `identity` and `labels` that must be true. A missing key counts as no match."),
  ),
};

export const questionSpec = object("What to select from the Component's graph, and what to return of it.", {
  componentRef: object("The Component, in this namespace.", { name: text("The Component's name.") }),
  referenceSelector: optional(
    object(
      "Keeps the components that a matching reference points to, at any depth. Unless this selector is empty, it leaves out the top component, to which nothing points. In a reference's identity, name and componentName are the component's name, and referenceName is the name that the parent gives it; the identity also has version and the extra identity. The labels are the component's, overlaid by the reference's.",
      selectorFields,
    ),
  ),
  componentSelector: optional(
    object("Keeps the components whose own name, version and labels match.", selectorFields),
  ),
  resourceSelector: optional(
    object(
      "Keeps the resources whose name, version, type, extra identity and labels match. A component left with none stays.",
      selectorFields,
    ),
  ),
  discoveryFields: optional(
    textMap(
      "Result keys, each with a dotted path that starts `component.` or `resource.`. There is a row per resource if any path starts `resource.`, else per component. resource.location is a pullable address.",
      { maxProperties: maxEntries },
    ),
  ),
  extract: optional(
    object(
      "Builds the results with CEL, in place of discoveryFields. Set one member. An expression can read the `location` of any resource.",
      {
        byResources: optional(
          textMap(
            "Gives one row for each resource. Each key becomes a field, and its value is a CEL expression over `component` and `resource`.",
            {
              maxProperties: maxEntries,
            },
          ),
        ),
        byComponents: optional(
          textMap(
            "Gives one row for each component. Each key becomes a field, and its value is a CEL expression over `component`.",
            { maxProperties: maxEntries },
          ),
        ),
        expression: optional(
          text("CEL over `components`, the whole descriptors, that gives a list of objects."),
        ),
      },
    ),
  ),
});

export type Question = Static<typeof questionSpec>;
/** Criteria are what a question asks of any graph. */
export type Criteria = Omit<Question, "componentRef">;
export type Selector = Static<TObject<typeof selectorFields>>;
export type Requirement = NonNullable<Selector["matchExpressions"]>[number];

function celCauses(field: string, source: string | undefined, names: string[]): Cause[] {
  return parseCauses(field, source, (text) => compileExpression(text, names));
}

export function questionCauses(question: Question): Cause[] {
  const { componentRef, discoveryFields, extract } = question;
  return [
    ...problemCauses("spec.componentRef.name", componentRef.name, dnsSubdomainProblem),
    ...(["referenceSelector", "componentSelector", "resourceSelector"] as const).flatMap((name) =>
      selectorCauses(`spec.${name}`, question[name] ?? {}),
    ),
    ...Object.entries(discoveryFields ?? {}).flatMap(([key, path]) =>
      problemCauses(`spec.discoveryFields.${key}`, path, pathProblem),
    ),
    ...(extract && discoveryFields
      ? [forbiddenValue("spec.extract", "may not be set together with discoveryFields")]
      : []),
    ...(extract ? extractCauses(extract) : []),
  ];
}

function pathProblem(path: string): string | undefined {
  if (path.length <= 1024 && /^(component|resource)(\.[^.[\]\s]+)+$/.test(path)) return undefined;
  return "must be a dotted path that starts with component. or resource., such as resource.access.imageReference; to reach into lists, use extract";
}

function extractCauses(extract: NonNullable<Question["extract"]>): Cause[] {
  return [
    ...exactlyOneOf("spec.extract", extract, ["byResources", "byComponents", "expression"]),
    ...celCauses("spec.extract.expression", extract.expression, variables.expression),
    ...(["byResources", "byComponents"] as const).flatMap((mode) =>
      Object.entries(extract[mode] ?? {}).flatMap(([key, source]) =>
        celCauses(`spec.extract.${mode}.${key}`, source, variables[mode]),
      ),
    ),
  ];
}

function selectorCauses(field: string, { matchExpressions = [], expression }: Selector): Cause[] {
  return [
    ...celCauses(`${field}.expression`, expression || undefined, variables.selector),
    ...matchExpressions.flatMap((requirement, index) =>
      requirementCauses(`${field}.matchExpressions[${index}]`, requirement),
    ),
  ];
}

function requirementCauses(field: string, { key, operator, values = [] }: Requirement): Cause[] {
  const refuse = (why: string): Cause[] => [invalidValue(`${field}.values`, values, why)];
  if (key === "labels") {
    const advice = "SemverRange does not apply to labels; use expression with semverCheck";
    if (operator === "SemverRange") return [forbiddenValue(`${field}.operator`, advice)];
    const takesPairs = operator === "In" || operator === "NotIn";
    if (values.length === 0)
      return refuse(`must list ${takesPairs ? "name=value pairs" : "label names"} when the key is labels`);
    return takesPairs && !values.every((value) => value.includes("="))
      ? refuse("each must have the form name=value")
      : [];
  }
  if (operator !== "SemverRange") return valuesCauses(field, { operator, values });
  return values.length === 1
    ? parseCauses(`${field}.values[0]`, values[0], parseConstraint)
    : refuse("SemverRange takes exactly one range");
}

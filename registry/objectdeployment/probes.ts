// Probes say when an object of a rollout counts as ready.
import { groupOf } from "../../cluster/resource-mapper.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { isJsonObject, type JsonObject } from "../../lib/json/object.ts";
import { valueAt } from "../../lib/json/path.ts";
import { exactlyOneOf, unionCauses } from "../generic/causes.ts";
import type { Cause } from "../generic/errors.ts";
import { choice, list, object, optional, type Static, text } from "../generic/schema/fields.ts";
import { labelSelectorCauses, labelSelectorFields, selects } from "../generic/selectors/label-selector.ts";
import type { Manifest } from "./manifest.ts";

const fieldPath = (description: string): ReturnType<typeof text> =>
  text(description, { maxLength: 200, pattern: "^[a-zA-Z0-9]+(\\.[a-zA-Z0-9]+)*$" });

const assertion = object("Something that must hold. Set the field that type names.", {
  type: choice("The type of test.", ["ConditionEqual", "FieldsEqual", "FieldValue"]),
  conditionEqual: optional(
    object("A status condition must have this status.", {
      type: text("The condition's type.", { minLength: 1, maxLength: 316 }),
      status: choice("The status that it must have.", ["True", "False"]),
    }),
  ),
  fieldsEqual: optional(
    object("Two fields must be equal.", {
      fieldA: fieldPath("A dotted path."),
      fieldB: fieldPath("Another dotted path."),
    }),
  ),
  fieldValue: optional(
    object("A field must be this string.", {
      fieldPath: fieldPath("A dotted path."),
      value: text("The string.", { maxLength: 200 }),
    }),
  ),
});

export const probe = object("What some of the objects must show before the next phase starts.", {
  selector: object("Which objects. Set the field that type names.", {
    type: choice("How they are chosen.", ["GroupKind", "Label"]),
    groupKind: optional(
      object("All objects of a kind.", {
        group: optional(text("The API group; empty for the core group.")),
        kind: text("The kind.", { minLength: 1 }),
      }),
    ),
    label: optional(object("All objects with these labels. Set one member.", labelSelectorFields)),
  }),
  assertions: list("All must hold.", assertion, { minItems: 1, maxItems: 20 }),
});

export type Probe = Static<typeof probe>;

export function probeCauses(field: string, { selector, assertions }: Probe): Cause[] {
  const { label } = selector;
  return [
    ...unionCauses(`${field}.selector`, selector, ["groupKind", "label"]),
    ...(label
      ? [
          ...exactlyOneOf(`${field}.selector.label`, label, ["matchLabels", "matchExpressions"]),
          ...labelSelectorCauses(`${field}.selector.label`, label),
        ]
      : []),
    ...assertions.flatMap((one, index) =>
      unionCauses(`${field}.assertions[${index}]`, one, ["conditionEqual", "fieldsEqual", "fieldValue"]),
    ),
  ];
}

/** Lists the probes that the live object fails. With `isAnyGeneration`, a status of any age counts. */
export function probeFailures(probes: readonly Probe[], live: Manifest, isAnyGeneration = false): string[] {
  const assertions = probes
    .filter(({ selector: { groupKind, label = {} } }) =>
      groupKind
        ? groupKind.kind === live.kind && (groupKind.group ?? "") === groupOf(live.apiVersion)
        : selects(label, live.metadata.labels),
    )
    .flatMap((selected) => selected.assertions);
  const isStale = (observed: unknown): boolean =>
    !isAnyGeneration && typeof observed === "number" && observed !== live.metadata.generation;
  const staleness = isStale(valueAt(live, "status.observedGeneration"))
    ? "its status is of an earlier generation"
    : undefined;
  const subject = withImpliedStatus(live);
  return assertions.flatMap((one) => {
    const [name, problem] = check(one, subject, isStale);
    return (staleness ?? problem) ? [`probe ${one.type} ${name}: ${staleness ?? problem}`] : [];
  });
}

/** Returns the assertion's name and its failure. Only values of `status` are shown, since a spec may hold secrets. */
function check(
  { conditionEqual, fieldsEqual, fieldValue }: Static<typeof assertion>,
  subject: JsonObject,
  isStale: (observed: unknown) => boolean,
): [string, string | undefined] {
  const describe = (path: string): string => {
    const value = valueAt(subject, path);
    if (value === undefined) return `${path} is missing`;
    return path.startsWith("status.")
      ? `${path} is ${JSON.stringify(value).slice(0, 100)}`
      : `${path} differs`;
  };
  if (fieldsEqual) {
    const { fieldA, fieldB } = fieldsEqual;
    const holds =
      valueAt(subject, fieldA) !== undefined && jsonEqual(valueAt(subject, fieldA), valueAt(subject, fieldB));
    return [`${fieldA}=${fieldB}`, holds ? undefined : `${describe(fieldA)} and ${describe(fieldB)}`];
  }
  if (fieldValue) {
    const { fieldPath: path, value } = fieldValue;
    return [`${path}=${value}`, valueAt(subject, path) === value ? undefined : describe(path)];
  }
  const name = `${conditionEqual?.type}=${conditionEqual?.status}`;
  const condition = conditionsOf(subject).find(({ type }) => type === conditionEqual?.type);
  if (!condition) return [name, "the condition is missing"];
  if (isStale(condition.observedGeneration)) return [name, "the condition is of an earlier generation"];
  const { status, message } = condition;
  const detail = typeof message === "string" && message ? ` (${message.slice(0, 200)})` : "";
  return [
    name,
    status === conditionEqual?.status ? undefined : `the condition is ${String(status)}${detail}`,
  ];
}

function conditionsOf(subject: JsonObject): JsonObject[] {
  const conditions = valueAt(subject, "status.conditions");
  return Array.isArray(conditions) ? conditions.filter(isJsonObject) : [];
}

/**
 * Workloads leave out counts that are zero, and a StatefulSet has no Available condition. Once their
 * controller has reported, both are filled in, or the usual probes could never pass.
 */
function withImpliedStatus(live: Manifest): JsonObject {
  const { status } = live;
  const isWorkload =
    groupOf(live.apiVersion) === "apps" && (live.kind === "Deployment" || live.kind === "StatefulSet");
  if (!isWorkload || !isJsonObject(status) || status.observedGeneration === undefined) return live;
  const counts = { replicas: 0, updatedReplicas: 0, readyReplicas: 0, availableReplicas: 0, ...status };
  const wanted = Number(valueAt(live, "spec.replicas") ?? 1);
  const implied =
    live.kind === "StatefulSet" || wanted === 0
      ? [{ type: "Available", status: counts.availableReplicas >= wanted ? "True" : "False" }]
      : [];
  return { ...live, status: { ...counts, conditions: [...conditionsOf(live), ...implied] } };
}

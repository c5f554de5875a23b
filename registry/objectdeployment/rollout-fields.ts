// A ClusterObjectSet and the template of a ClusterObjectDeployment share these fields.
import type { TObject } from "typebox";
import { forbiddenValue, problemCauses, requiredValue } from "../generic/causes.ts";
import type { Cause } from "../generic/errors.ts";
import { dnsLabelProblem, dnsSubdomainProblem } from "../generic/names.ts";
import { choice, freeObject, list, object, optional, type Static, text } from "../generic/schema/fields.ts";
import { probe, probeCauses } from "./probes.ts";

export const objectDeploymentGroupName = "objectdeployment.chandler.dev";

export const maxPhases = 20;
export const maxPhaseObjects = 50;

const protection = (description: string): ReturnType<typeof choice<"Prevent" | "IfNoController" | "None">> =>
  choice(description, ["Prevent", "IfNoController", "None"]);

export type ImmutableChangePolicy = "Block" | "Replace";

/** The field has no default in the schema, which would rewrite stored objects. */
export const immutableChangePolicy = (
  description: string,
): ReturnType<typeof choice<ImmutableChangePolicy>> => choice(description, ["Block", "Replace"]);

export const impersonate = object(
  "The service account as which every object is applied and deleted. Without it, Chandler writes with its own rights.",
  {
    namespace: text("The account's namespace."),
    serviceAccountName: text("The account's name."),
  },
);

export function impersonateCauses(account: Static<typeof impersonate> | undefined): Cause[] {
  return [
    ...problemCauses("spec.impersonate.namespace", account?.namespace, dnsLabelProblem),
    ...problemCauses("spec.impersonate.serviceAccountName", account?.serviceAccountName, dnsSubdomainProblem),
  ];
}

const phaseObject = object("One object. Set the field that type names.", {
  type: choice("Where its manifest is.", ["InlineManifest", "SecretReference"]),
  inlineManifest: optional(freeObject("The manifest.")),
  secretRef: optional(
    object("A key of an immutable Secret that holds the manifest as JSON, gzipped or not.", {
      name: text("The Secret's name."),
      namespace: optional(text("The Secret's namespace. The default is Chandler's own.")),
      key: text("The key.", { minLength: 1, maxLength: 253 }),
    }),
  ),
  collisionProtection: optional(protection("Overrides that of the phase.")),
});

const phase = object("Objects that are applied together.", {
  name: text("A DNS label, unique among the phases."),
  objects: optional(list("The objects.", phaseObject, { maxItems: maxPhaseObjects })),
  collisionProtection: optional(protection("Overrides that of the whole set.")),
});

export const rolloutFields = {
  phases: list("Applied in order, each once the one before is ready; torn down in reverse.", phase, {
    minItems: 1,
    maxItems: maxPhases,
  }),
  progressionProbes: optional(
    list("When objects are ready. One that no probe selects is ready once it is applied.", probe, {
      maxItems: 20,
    }),
  ),
  collisionProtection: protection(
    "What happens when an object exists already. Prevent refuses it, IfNoController adopts it unless something else controls it, and None always adopts it.",
  ),
};

export type Rollout = Static<TObject<typeof rolloutFields>>;
export type PhaseObject = Static<typeof phaseObject>;
export type Protection = Rollout["collisionProtection"];

export function groupNameProblem(name: string): string | undefined {
  return name.length <= 52 && /^[a-z]([a-z0-9-]*[a-z0-9])?$/.test(name)
    ? undefined
    : "must be at most 52 of a-z, 0-9 and '-', starting with a letter and not ending with '-'";
}

export function rolloutCauses(field: string, { phases, progressionProbes = [] }: Rollout): Cause[] {
  return [
    ...phases.flatMap(({ name, objects = [] }, index) => [
      ...problemCauses(`${field}.phases[${index}].name`, name, (own) =>
        phases.findIndex((other) => other.name === own) < index
          ? "an earlier phase has this name"
          : dnsLabelProblem(own),
      ),
      ...objects.flatMap((one, position) =>
        objectCauses(`${field}.phases[${index}].objects[${position}]`, one),
      ),
    ]),
    ...progressionProbes.flatMap((one, index) => probeCauses(`${field}.progressionProbes[${index}]`, one)),
  ];
}

function objectCauses(field: string, one: PhaseObject): Cause[] {
  const [needed, barred] =
    one.type === "InlineManifest"
      ? (["inlineManifest", "secretRef"] as const)
      : (["secretRef", "inlineManifest"] as const);
  return [
    ...(one[needed] ? [] : [requiredValue(`${field}.${needed}`, `needed when type is ${one.type}`)]),
    ...(one[barred] ? [forbiddenValue(`${field}.${barred}`, `not allowed when type is ${one.type}`)] : []),
    ...problemCauses(`${field}.secretRef.name`, one.secretRef?.name, dnsSubdomainProblem),
    ...problemCauses(`${field}.secretRef.namespace`, one.secretRef?.namespace, dnsLabelProblem),
  ];
}

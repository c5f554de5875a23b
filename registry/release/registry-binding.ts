import { invalidValue } from "../generic/causes.ts";
import { readyColumn, reconciledStatus, statusColumn } from "../generic/conditions.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import { object, optional, text, textList } from "../generic/schema/fields.ts";
import { localReference, referenceCauses, releaseGroupName } from "./fields.ts";

export const registryBindings = storedKind({
  group: releaseGroupName,
  kind: "RegistryBinding",
  plural: "registrybindings",
  shortNames: ["regb"],
  namespaced: true,
  description:
    "Makes a Target use a Registry's pull settings, such as targetPullSecretName, for the application charts in that registry.",
  properties: {
    spec: object("Which Target pulls from where.", {
      targetRef: object("The Target, which must be in this namespace.", {
        name: text("Its name."),
        namespace: optional(text("Its namespace. Only this object's own is allowed.")),
      }),
      registryRef: localReference("The Registry, in this namespace."),
    }),
    status: optional(
      reconciledStatus("Ready says whether both exist, and no other binding disagrees.", {
        covers: textList(
          "The repositories of the Target's application charts that are pulled through this binding.",
        ),
      }),
    ),
  },
  selectableFields: ["spec.targetRef.name", "spec.registryRef.name"],
  columns: [
    { name: "Target", description: "The Target.", value: ({ spec }) => spec.targetRef.name },
    { name: "Registry", description: "The Registry.", value: ({ spec }) => spec.registryRef.name },
    readyColumn,
    ageColumn,
    { ...statusColumn, wide: true },
  ],
  validate: ({ metadata, spec: { targetRef, registryRef } }) => [
    ...referenceCauses("spec.targetRef", targetRef),
    ...(targetRef.namespace && targetRef.namespace !== metadata.namespace
      ? [invalidValue("spec.targetRef.namespace", targetRef.namespace, "must be this object's own namespace")]
      : []),
    ...referenceCauses("spec.registryRef", registryRef),
  ],
});

export type RegistryBinding = ObjectOf<typeof registryBindings>;

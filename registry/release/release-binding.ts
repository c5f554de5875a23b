import { readyColumn, reconciledStatus, statusColumn } from "../generic/conditions.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import { choice, object, optional, text } from "../generic/schema/fields.ts";
import { localReference, reference, referenceCauses, referenceText, releaseGroupName } from "./fields.ts";
import { handoverWarnings } from "./release.ts";

export const releaseBindings = storedKind({
  group: releaseGroupName,
  kind: "ReleaseBinding",
  plural: "releasebindings",
  shortNames: ["relb"],
  namespaced: true,
  description: "Puts a Release on a Target.",
  properties: {
    spec: object("Which Release goes where.", {
      targetRef: reference("The Target."),
      releaseRef: localReference("The Release, in this namespace."),
    }),
    status: optional(
      reconciledStatus("Ready says whether the Target's bootstrap chart holds the Release as it is now.", {
        chartURL: text("The chart that the Target's pushed bootstrap chart holds for this binding."),
        revision: text("The revision in that chart, if the binding's Profile has a rollout."),
        reported: choice("What the Target has reported of that chart.", ["Installed", "Failed"]),
      }),
    ),
  },
  selectableFields: ["spec.targetRef.name", "spec.releaseRef.name"],
  columns: [
    { name: "Target", description: "The Target.", value: ({ spec }) => referenceText(spec.targetRef) },
    { name: "Release", description: "The Release.", value: ({ spec }) => spec.releaseRef.name },
    readyColumn,
    ageColumn,
    { ...statusColumn, wide: true },
  ],
  validate: ({ spec }) => [
    ...referenceCauses("spec.targetRef", spec.targetRef),
    ...referenceCauses("spec.releaseRef", spec.releaseRef),
  ],
  warnings: handoverWarnings,
});

export type ReleaseBinding = ObjectOf<typeof releaseBindings>;

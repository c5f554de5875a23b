import { readyColumn, reconciledStatus, statusColumn } from "../generic/conditions.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import { freeObject, integer, object, optional } from "../generic/schema/fields.ts";
import { labelSelectorCauses, labelSelectorFields } from "../generic/selectors/label-selector.ts";
import { localReference, referenceCauses, releaseGroupName } from "./fields.ts";
import { handoverWarnings } from "./release.ts";
import { rolloutCauses, rolloutSpec, rolloutStatus, rolloutWarnings } from "./rollout-fields.ts";
import { noEffectWarnings } from "./warnings.ts";

export const profiles = storedKind({
  group: releaseGroupName,
  kind: "Profile",
  plural: "profiles",
  namespaced: true,
  description: "Keeps a ReleaseBinding of one Release for each Target that it selects.",
  properties: {
    spec: object("Which Release goes to which Targets.", {
      releaseRef: localReference("The Release, in this namespace."),
      targetSelector: object(
        "Selects Targets by label, here and in the namespaces that grant it. An empty one selects all.",
        labelSelectorFields,
      ),
      rollout: optional(rolloutSpec),
      userdata: optional(freeObject("Has no effect.")),
    }),
    status: optional(
      reconciledStatus(
        "Ready says whether the Release exists and each selected Target has its binding. Published says whether each has the Release in its bootstrap chart.",
        {
          matchedTargets: integer("The number of selected Targets."),
          readyTargets: integer("How many of their bindings are ready."),
          rollout: rolloutStatus,
        },
      ),
    ),
  },
  selectableFields: ["spec.releaseRef.name"],
  columns: [
    { name: "Release", description: "The Release.", value: ({ spec }) => spec.releaseRef.name },
    {
      name: "Targets",
      type: "integer",
      description: "The number of selected Targets.",
      value: ({ status }) => status?.matchedTargets,
    },
    {
      name: "Published",
      type: "integer",
      description: "How many of their bindings are ready.",
      value: ({ status }) => status?.readyTargets,
    },
    readyColumn,
    ageColumn,
    { ...statusColumn, wide: true },
  ],
  validate: ({ spec }) => [
    ...referenceCauses("spec.releaseRef", spec.releaseRef),
    ...labelSelectorCauses("spec.targetSelector", spec.targetSelector),
    ...rolloutCauses(spec.rollout),
  ],
  content: ({ status }) => status?.rollout?.snapshots ?? [],
  warnings: (profile, old, reader) => [
    ...noEffectWarnings(profile, old, {
      "spec.userdata": "give values in the Release",
      "spec.rollout.approved":
        !profile.spec.rollout?.waves?.some(({ approval }) => approval === "Manual") &&
        "no wave has approval: Manual",
    }),
    ...rolloutWarnings(profile.spec.rollout),
    ...handoverWarnings(profile, old, reader),
  ],
});

export type Profile = ObjectOf<typeof profiles>;

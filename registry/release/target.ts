import { readyColumn, reconciledStatus, statusColumn } from "../generic/conditions.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import { freeObject, integer, object, optional, text } from "../generic/schema/fields.ts";
import { reference, referenceCauses, referenceText, releaseGroupName, sizeCauses } from "./fields.ts";

/** The limit is low because a bootstrap chart repeats userdata for each release. */
const maxUserdataBytes = 128 * 1024;

export const targets = storedKind({
  group: releaseGroupName,
  kind: "Target",
  plural: "targets",
  namespaced: true,
  description:
    "A cluster whose Flux pulls one bootstrap chart, which holds every Release that is bound to it.",
  properties: {
    spec: object("Where the charts go.", {
      renderRegistryRef: reference("The Registry that the charts are pushed to."),
      userdata: optional(
        freeObject("Facts about the cluster, which a Release's computedValues reads as target.userdata."),
      ),
    }),
    status: optional(
      reconciledStatus(
        "RegistryResolved, ReleasesResolved, ReleasesRendered and BootstrapReady are the steps. Ready means pushed, not installed.",
        {
          bootstrapVersion: integer("The N of the newest bootstrap chart's tag, v0.0.N.", { minimum: 0 }),
          chartURL: text("The bootstrap chart that was pushed last."),
        },
      ),
    ),
  },
  selectableFields: ["spec.renderRegistryRef.name"],
  columns: [
    {
      name: "Render Registry",
      description: "The Registry that the charts are pushed to.",
      value: ({ spec }) => referenceText(spec.renderRegistryRef),
    },
    {
      name: "Bootstrap Version",
      type: "integer",
      description: "The number of the newest bootstrap chart.",
      value: ({ status }) => status?.bootstrapVersion,
    },
    readyColumn,
    ageColumn,
    { ...statusColumn, wide: true },
  ],
  validate: ({ spec }) => [
    ...referenceCauses("spec.renderRegistryRef", spec.renderRegistryRef),
    ...sizeCauses("spec.userdata", spec.userdata, maxUserdataBytes),
  ],
});

export type Target = ObjectOf<typeof targets>;

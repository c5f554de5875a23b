import { readyColumn, reconciledStatus, statusColumn } from "../generic/conditions.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import {
  choice,
  freeObject,
  integer,
  list,
  object,
  optional,
  type Static,
  text,
  timestamp,
} from "../generic/schema/fields.ts";
import { reference, referenceCauses, referenceText, releaseGroupName, sizeCauses } from "./fields.ts";

/** The limit is low because a bootstrap chart repeats userdata for each release. */
const maxUserdataBytes = 128 * 1024;

const targetRelease = object("One release of the Target.", {
  uniqueName: text("Its unique name."),
  release: optional(text("The Release, with its namespace if that is another.")),
  component: optional(text("The component.")),
  wave: optional(text("The Target's wave in the rollout of the Release's Profile.")),
  published: optional(
    object("What the pushed bootstrap chart holds.", {
      version: optional(text("The component's version.")),
      chartURL: text("The release chart."),
      digest: optional(text("The digest of that chart.")),
    }),
  ),
  desired: optional(object("What the Release asks for.", { version: text("The component's version.") })),
});

const report = object("An event of Flux about a release chart.", {
  uniqueName: text("The release's unique name."),
  digest: text("The digest of the chart."),
  version: optional(text("The component's version in that chart.")),
  state: choice("The outcome.", ["Installed", "Failed"]),
  time: timestamp("When Flux made the event."),
  message: text("Flux's message."),
});

export type TargetReleaseStatus = Static<typeof targetRelease>;
export type Report = Static<typeof report>;

export const targets = storedKind({
  group: releaseGroupName,
  kind: "Target",
  plural: "targets",
  namespaced: true,
  description:
    "A cluster that gets Releases. Its Flux follows one chart, the bootstrap chart, which installs every Release that is bound to the Target.",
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
          releases: list(
            "What it has and should have of each Release, by the Release's uniqueName or else its component. The view TargetRelease shows the same.",
            targetRelease,
          ),
          reports: list("The latest that its Flux has reported of each release.", report),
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

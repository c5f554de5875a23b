import { exactlyOneOf } from "../generic/causes.ts";
import { readyColumn, reconciledStatus, statusColumn } from "../generic/conditions.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import { choice, integer, list, object, optional, type Static, text } from "../generic/schema/fields.ts";
import { localReference, referenceCauses, releaseGroupName } from "./fields.ts";
import { scanCauses, scanSpec, scanStatus } from "./scan-fields.ts";

export const maxSkipped = 100;

const skipped = object("A component version that could not be released.", {
  component: text("The OCM name of the component."),
  version: text("The version. It is empty when a scan cannot list the component's versions."),
  reason: text("Why, in one CamelCase word."),
  message: text("What is wrong and what to do."),
});

export type Skipped = Static<typeof skipped>;

export const componentFeeds = storedKind({
  group: releaseGroupName,
  kind: "ComponentFeed",
  plural: "componentfeeds",
  shortNames: ["cfeed"],
  namespaced: true,
  description:
    "Keeps a ComponentVersion for each component version that a Discovery selects, or that a scan finds.",
  properties: {
    spec: object("Where the versions come from. Set discoveryRef or scan.", {
      discoveryRef: optional(
        localReference(
          "The Discovery, in this namespace. Only its referenceSelector and componentSelector count.",
        ),
      ),
      scan: optional(scanSpec),
      entrypoint: optional(
        text("The name of the chart to install, for a version with several resources of type helmChart.", {
          maxLength: 256,
        }),
      ),
      valuesTemplates: optional(
        choice("Whether a component's values template becomes helm.valuesTemplate. Ignore is the default.", [
          "Ignore",
          "Render",
        ]),
      ),
    }),
    status: optional(
      reconciledStatus(
        "Ready says whether the Discovery or scan has an answer. Without one, nothing is removed.",
        {
          componentVersions: integer("The number of selected versions that have a ComponentVersion."),
          skipped: list(`The first ${maxSkipped} versions that have none, and why.`, skipped),
          scan: scanStatus,
        },
      ),
    ),
  },
  selectableFields: ["spec.discoveryRef.name", "spec.scan.repositoryRef.name"],
  columns: [
    { name: "Discovery", description: "The Discovery.", value: ({ spec }) => spec.discoveryRef?.name },
    {
      name: "Versions",
      type: "integer",
      description: "The number of selected versions that have a ComponentVersion.",
      value: ({ status }) => status?.componentVersions,
    },
    readyColumn,
    statusColumn,
    ageColumn,
    {
      name: "Repository",
      wide: true,
      description: "The Repository that is scanned.",
      value: ({ spec }) => spec.scan?.repositoryRef.name,
    },
  ],
  validate: ({ spec }) => [
    ...exactlyOneOf("spec", spec, ["discoveryRef", "scan"]),
    ...referenceCauses("spec.discoveryRef", spec.discoveryRef),
    ...scanCauses(spec.scan),
  ],
  content: ({ status }) => [status?.scan?.digest],
});

export type ComponentFeed = ObjectOf<typeof componentFeeds>;

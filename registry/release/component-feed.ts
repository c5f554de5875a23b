import { readyColumn, reconciledStatus, statusColumn } from "../generic/conditions.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import { choice, integer, list, object, optional, type Static, text } from "../generic/schema/fields.ts";
import { localReference, referenceCauses, releaseGroupName } from "./fields.ts";

export const maxSkipped = 100;

const skipped = object("A component version that could not be released.", {
  component: text("The OCM name of the component."),
  version: text("The version."),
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
  description: "Keeps a ComponentVersion for each component version that a Discovery selects.",
  properties: {
    spec: object("Where the versions come from.", {
      discoveryRef: localReference(
        "The Discovery, in this namespace. Only its referenceSelector and componentSelector count.",
      ),
      valuesTemplates: optional(
        choice("Whether a component's values template becomes helm.valuesTemplate. Ignore is the default.", [
          "Ignore",
          "Render",
        ]),
      ),
    }),
    status: optional(
      reconciledStatus("Ready says whether the Discovery has an answer. Without one, nothing is changed.", {
        componentVersions: integer("The number of selected versions that have a ComponentVersion."),
        skipped: list(`The first ${maxSkipped} versions that have none, and why.`, skipped),
      }),
    ),
  },
  selectableFields: ["spec.discoveryRef.name"],
  columns: [
    { name: "Discovery", description: "The Discovery.", value: ({ spec }) => spec.discoveryRef.name },
    {
      name: "Versions",
      type: "integer",
      description: "The number of selected versions that have a ComponentVersion.",
      value: ({ status }) => status?.componentVersions,
    },
    readyColumn,
    statusColumn,
    ageColumn,
  ],
  validate: ({ spec }) => referenceCauses("spec.discoveryRef", spec.discoveryRef),
});

export type ComponentFeed = ObjectOf<typeof componentFeeds>;

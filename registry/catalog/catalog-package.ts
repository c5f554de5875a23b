import { type ViewKind, viewKind } from "../generic/kind.ts";
import { list, object, optional, text, textList } from "../generic/schema/fields.ts";
import type { CatalogContent } from "./catalog-content.ts";
import { api, catalogView, deprecatedColumn, deprecation, packageFields } from "./view-fields.ts";

export function catalogPackages(content: CatalogContent): ViewKind {
  return viewKind({
    ...catalogView,
    kind: "CatalogPackage",
    plural: "catalogpackages",
    shortNames: ["cpkg"],
    description: "A package in a catalog, named catalog:package. Read-only.",
    properties: {
      spec: object("The package, as the head of its default channel describes it.", {
        ...packageFields,
        displayName: optional(text("The name for people.")),
        description: optional(
          text("A short description. The whole text is in the catalog's metas subresource."),
        ),
        provider: optional(text("Who publishes the package.")),
        keywords: optional(textList("Words to find it by.")),
        defaultChannel: optional(text("The channel that the publisher recommends.")),
        latestVersion: optional(text("The version at the head of the default channel.")),
        channels: optional(
          list(
            "The package's channels.",
            object("A channel.", {
              name: text("The channel's name."),
              head: optional(text("The bundle that no other in the channel replaces or skips.")),
              version: optional(text("The head's version.")),
            }),
          ),
        ),
        providedAPIs: optional(list("The APIs that the latest version provides.", api)),
        deprecation,
      }),
    },
    nameFields: ["spec.catalog", "spec.package"],
    selectableFields: ["spec.catalog", "spec.package"],
    columns: [
      { name: "Display Name", description: "The name for people.", value: ({ spec }) => spec.displayName },
      {
        name: "Latest",
        description: "The version at the head of the default channel.",
        value: ({ spec }) => spec.latestVersion,
      },
      {
        name: "Default Channel",
        description: "The recommended channel.",
        value: ({ spec }) => spec.defaultChannel,
      },
      { name: "Provider", description: "Who publishes the package.", value: ({ spec }) => spec.provider },
      deprecatedColumn,
      {
        name: "Channels",
        wide: true,
        description: "All channels.",
        value: ({ spec }) => spec.channels?.map(({ name }) => name).join(","),
      },
      {
        name: "Description",
        wide: true,
        description: "A short description.",
        value: ({ spec }) => spec.description,
      },
    ],
    rows: (catalog) => content.rows(catalog, "packages"),
  });
}

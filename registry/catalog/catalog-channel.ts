import { type ViewKind, viewKind } from "../generic/kind.ts";
import { list, object, optional, text, textList } from "../generic/schema/fields.ts";
import type { CatalogContent } from "./catalog-content.ts";
import { catalogView, deprecatedColumn, deprecation, packageFields } from "./view-fields.ts";

export function catalogChannels(content: CatalogContent): ViewKind {
  return viewKind({
    ...catalogView,
    kind: "CatalogChannel",
    plural: "catalogchannels",
    shortNames: ["cchan"],
    description: "A channel of a package with its upgrade graph, named catalog:package:channel. Read-only.",
    properties: {
      spec: object("The channel.", {
        ...packageFields,
        channel: text("The name of the channel."),
        head: optional(text("The bundle that no other in the channel replaces or skips.")),
        entries: optional(
          list(
            "The bundles in the channel.",
            object("A bundle, and the bundles that may upgrade to it.", {
              name: text("The name of the bundle."),
              version: optional(text("Its version.")),
              replaces: optional(text("The bundle that it follows.")),
              skips: optional(textList("Further bundles that may upgrade straight to it.")),
              skipRange: optional(text("The range of versions that may upgrade straight to it.")),
            }),
          ),
        ),
        deprecation,
      }),
    },
    nameFields: ["spec.catalog", "spec.package", "spec.channel"],
    selectableFields: ["spec.catalog", "spec.package", "spec.channel"],
    columns: [
      { name: "Head", description: "The newest bundle.", value: ({ spec }) => spec.head },
      {
        name: "Version",
        description: "The head's version.",
        value: ({ spec }) => spec.entries?.find(({ name }) => name === spec.head)?.version,
      },
      {
        name: "Bundles",
        type: "integer",
        description: "The number of entries.",
        value: ({ spec }) => spec.entries?.length ?? 0,
      },
      deprecatedColumn,
    ],
    rows: (catalog) => content.rows(catalog, "channels"),
  });
}

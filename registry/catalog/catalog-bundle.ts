import { type ViewKind, viewKind } from "../generic/kind.ts";
import { list, object, optional, type Static, text, textList } from "../generic/schema/fields.ts";
import type { CatalogContent } from "./catalog-content.ts";
import { api, catalogView, deprecatedColumn, deprecation, packageFields } from "./view-fields.ts";

export const bundleSpec = object("A bundle: one installable version of a package.", {
  ...packageFields,
  bundle: text("The name of the bundle."),
  version: text("Its version."),
  release: optional(text("Tells rebuilds of the same version apart. The highest is the newest.")),
  image: optional(text("The image that holds its manifests.")),
  channels: optional(textList("The channels that it is in.")),
  installModes: optional(textList("The install modes that it supports, such as AllNamespaces.")),
  providedAPIs: optional(list("The APIs that it provides.", api)),
  requiredAPIs: optional(list("The APIs that it needs.", api)),
  requiredPackages: optional(
    list(
      "The packages that it needs.",
      object("A package.", {
        packageName: text("The package's name."),
        versionRange: text("The versions that will do."),
      }),
    ),
  ),
  relatedImages: optional(
    list(
      "The images that it may run.",
      object("An image.", {
        name: optional(text("What the bundle calls it.")),
        image: text("The reference."),
      }),
    ),
  ),
  deprecation,
});

export type BundleSpec = Static<typeof bundleSpec>;

export function catalogBundles(content: CatalogContent): ViewKind {
  return viewKind({
    ...catalogView,
    kind: "CatalogBundle",
    plural: "catalogbundles",
    shortNames: ["cbundle"],
    description: "One version of a package, named catalog:package:bundle. Read-only.",
    properties: { spec: bundleSpec },
    nameFields: ["spec.catalog", "spec.package"],
    selectableFields: ["spec.catalog", "spec.package", "spec.version"],
    columns: [
      { name: "Version", description: "The bundle's version.", value: ({ spec }) => spec.version },
      {
        name: "Channels",
        description: "The channels that it is in.",
        value: ({ spec }) => spec.channels?.join(","),
      },
      deprecatedColumn,
      {
        name: "Install Modes",
        wide: true,
        description: "The supported install modes.",
        value: ({ spec }) => spec.installModes?.join(","),
      },
      { name: "Image", wide: true, description: "The bundle's image.", value: ({ spec }) => spec.image },
    ],
    rows: (catalog) => content.rows(catalog, "bundles"),
  });
}

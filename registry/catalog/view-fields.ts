// The three views of a catalog share these fields.
import type { Column } from "../generic/kind.ts";
import { object, optional, text } from "../generic/schema/fields.ts";
import { catalogGroupName, clusterCatalogs, describeOutage } from "./cluster-catalog.ts";

export const catalogView = {
  group: catalogGroupName,
  namespaced: false,
  source: clusterCatalogs,
  outage: describeOutage,
};

export const packageFields = {
  catalog: text("The name of the ClusterCatalog."),
  package: text("The name of the package."),
};

export const api = object("A Kubernetes API.", {
  group: text("The API group."),
  version: text("The API version."),
  kind: text("The kind."),
});

export const deprecation = optional(
  object("Present when the catalog deprecates this.", { message: text("What the catalog says.") }),
);

export const deprecatedColumn: Column<{ spec: { deprecation?: object } }> = {
  name: "Deprecated",
  description: "Whether the catalog deprecates this.",
  value: ({ spec }) => (spec.deprecation ? "True" : ""),
};

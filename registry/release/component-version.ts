import { posix } from "node:path";
import { member } from "../../lib/json/object.ts";
import { readyColumn, reconciledStatus } from "../generic/conditions.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import { object, optional, text } from "../generic/schema/fields.ts";
import {
  contentCauses,
  entrypoint,
  localReference,
  mapOf,
  type Reference,
  type Resource,
  referenceCauses,
  releaseGroupName,
  resourceFields,
} from "./fields.ts";
import { type Installation, noEffectWarnings, reinstallWarnings } from "./warnings.ts";

/** Helm names a chart's repository after the chart. */
export function describeInstallation(spec: {
  componentRef: Reference;
  resources: Record<string, Resource>;
  entrypoint: { resourceName: string };
}): Installation {
  const chart = member(spec.resources, spec.entrypoint.resourceName);
  return { component: spec.componentRef.name, "chart name": chart && posix.basename(chart.repository) };
}

export const componentVersions = storedKind({
  group: releaseGroupName,
  kind: "ComponentVersion",
  plural: "componentversions",
  shortNames: ["cver"],
  namespaced: true,
  description: "One version of a component that can be released: where its chart and images are.",
  properties: {
    spec: object("The version and its artifacts.", {
      componentRef: localReference(
        "The component that this is a version of. No object needs to have the name.",
      ),
      tag: text("The version. A Release can follow it if it is semver.", { minLength: 1, maxLength: 256 }),
      resources: mapOf("The artifacts, by name.", object("An artifact in a registry.", resourceFields)),
      entrypoint,
    }),
    status: optional(
      reconciledStatus("Ready holds, unless deletion waits for a Release or its feed cannot verify it.", {}),
    ),
  },
  selectableFields: ["spec.componentRef.name", "spec.tag"],
  columns: [
    { name: "Component Ref", description: "The component.", value: ({ spec }) => spec.componentRef.name },
    { name: "Tag", description: "The version.", value: ({ spec }) => spec.tag },
    ageColumn,
    { ...readyColumn, wide: true },
  ],
  validate: ({ spec }) => [
    ...referenceCauses("spec.componentRef", spec.componentRef),
    ...contentCauses("spec", spec),
  ],
  warnings: (version, old) => [
    ...noEffectWarnings(version, old, {
      "spec.entrypoint.type":
        version.spec.entrypoint.type === "kro" && "the resource is installed as a Helm chart",
    }),
    ...(old ? reinstallWarnings(describeInstallation(version.spec), describeInstallation(old.spec)) : []),
  ],
});

export type ComponentVersion = ObjectOf<typeof componentVersions>;

import { ReasonError } from "../../lib/errors/reason-error.ts";
import { type ClusterCatalog, clusterCatalogs } from "../catalog/cluster-catalog.ts";
import { deprecatedColumn, deprecation } from "../catalog/view-fields.ts";
import { ageColumn, type ViewKind, viewKind } from "../generic/kind.ts";
import { list, object, optional, type Static, text, textList } from "../generic/schema/fields.ts";
import { type ClusterExtension, clusterExtensions } from "./cluster-extension.ts";
import { findBreach, findDependents, keepSuitable } from "./dependencies/dependents.ts";
import { readInstalled, readNeighbours } from "./dependencies/neighbours.ts";
import { bundleName, extensionGroupName, nameOf } from "./extension-spec.ts";
import type { Planner } from "./plan/planner.ts";
import { allMessages, findDeprecations } from "./resolution/deprecations.ts";
import { findPathFrom } from "./resolution/paths.ts";
import { orFailure, resolveStep } from "./resolution/resolve.ts";

const upgradeSpec = object("What the catalogs offer the extension now.", {
  installed: optional(bundleName("The installed bundle.")),
  next: optional(bundleName("The first step of path. Absent when there is none.")),
  latest: optional(
    bundleName("The newest bundle in its channels, whatever its version range and the upgrade edges say."),
  ),
  path: optional(list("Every step that its spec leads to, approved or not.", bundleName("A step."))),
  heldBy: optional(textList("The extensions whose requirements keep it from a newer bundle.")),
  deprecation,
  error: optional(text("Why no path can be worked out.")),
});

export function extensionUpgrades(planner: Planner): ViewKind {
  async function computeUpgrade(
    extension: ClusterExtension,
    extensions: ClusterExtension[],
    allCatalogs: ClusterCatalog[],
  ): Promise<Static<typeof upgradeSpec>> {
    const { metadata, spec } = extension;
    const filter = spec.source.catalog;
    const installed = readInstalled(extension);
    const graph = planner.createGraph(allCatalogs);
    const catalogs = await graph.loadPackage(filter.packageName, filter.selector);
    const neighbours = await readNeighbours(graph, extensions, metadata.name);
    const dependents = await findDependents({ graph, neighbours, spec, history: { installed } });
    const free = orFailure(() => findPathFrom(catalogs, filter, installed));
    const breach =
      free instanceof ReasonError || spec.dependencies?.ignoreDependents
        ? undefined
        : findBreach(free, dependents);
    const found = breach
      ? orFailure(() => findPathFrom(keepSuitable(catalogs, spec, dependents), filter, installed))
      : free;
    const path = found instanceof ReasonError ? undefined : found.map(nameOf);
    const latest = orFailure(() => resolveStep(catalogs, { ...filter, version: undefined }));
    const messages = allMessages(findDeprecations(catalogs, filter, installed));
    return {
      installed: installed && nameOf(installed),
      next: path?.[0],
      latest: latest instanceof ReasonError ? undefined : nameOf(latest),
      path,
      heldBy: breach?.extensions,
      deprecation: messages.length > 0 ? { message: messages.join("\n") } : undefined,
      error: found instanceof ReasonError ? found.message : undefined,
    };
  }

  return viewKind({
    group: extensionGroupName,
    kind: "ExtensionUpgrade",
    plural: "extensionupgrades",
    namespaced: false,
    description:
      "The upgrades that are open to the ClusterExtension of the same name, computed when it is read. Read-only.",
    properties: { spec: upgradeSpec },
    columns: [
      {
        name: "Installed",
        description: "The installed version.",
        value: ({ spec }) => spec.installed?.version,
      },
      { name: "Next", description: "The version of the next step.", value: ({ spec }) => spec.next?.version },
      {
        name: "Latest",
        description: "The newest version in its channels.",
        value: ({ spec }) => spec.latest?.version,
      },
      {
        name: "Steps",
        type: "integer",
        description: "The length of the path.",
        value: ({ spec }) => spec.path?.length,
      },
      deprecatedColumn,
      ageColumn,
      {
        name: "Error",
        wide: true,
        description: "Why there is no path.",
        value: ({ spec }) => spec.error ?? "",
      },
    ],
    source: clusterExtensions,
    inputs: [
      { kind: clusterCatalogs, bearsOn: () => true },
      { kind: clusterExtensions, bearsOn: () => true },
    ],
    rows(extension, reader) {
      const allCatalogs = reader.list(clusterCatalogs);
      const extensions = reader.list(clusterExtensions);
      const { name, labels } = extension.metadata;
      return [
        {
          name,
          labels,
          body: async () =>
            JSON.stringify({ spec: await computeUpgrade(extension, extensions, allCatalogs) }),
        },
      ];
    },
  });
}

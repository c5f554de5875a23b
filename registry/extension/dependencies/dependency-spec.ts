// A dependency's ClusterExtension is made from that of its dependent.
import { type CatalogFilter, type ExtensionSpec, extensionNameProblem } from "../extension-spec.ts";
import { type Candidate, findListed } from "../resolution/packages.ts";
import type { BundleGraph } from "./graph.ts";
import type { BundleNode } from "./requirements.ts";

const nameLabel = "olm.operatorframework.io/metadata.name";

/** A selector on a catalog's name picks the source of one package, as a Subscription does. The rest limits its dependencies too. */
export function selectCatalogs({ source }: ExtensionSpec): NonNullable<CatalogFilter["selector"]> {
  const { matchLabels: { [nameLabel]: _, ...matchLabels } = {}, matchExpressions } =
    source.catalog.selector ?? {};
  return { matchLabels, matchExpressions };
}

async function readListing(graph: BundleGraph, node: BundleNode): Promise<Partial<Candidate>> {
  return findListed(await graph.loadPackage(node.package), node) ?? {};
}

/** A catalog need not list install modes, and the bundle is then taken to watch all namespaces. */
function watchesAll({ entry }: Partial<Candidate>): boolean {
  return !entry?.installModes?.length || entry.installModes.includes("AllNamespaces");
}

/** Says why no extension can be made for the bundle, as far as its catalog tells. */
export async function findObstacle(
  graph: BundleGraph,
  { namespace }: ExtensionSpec,
  node: BundleNode,
  takenNames: string[],
): Promise<string | undefined> {
  const problem = takenNames.includes(node.package) ? "is taken" : extensionNameProblem(node.package);
  if (problem)
    return `the extension name ${node.package} ${problem}, so install that package under another name`;
  const listing = await readListing(graph, node);
  if (watchesAll(listing) || (namespace && listing.entry?.installModes?.includes("OwnNamespace")))
    return undefined;
  return `${node.name} cannot watch all namespaces, so install it with a ClusterExtension that sets watchNamespace`;
}

export async function buildDependencySpec(
  graph: BundleGraph,
  dependent: ExtensionSpec,
  node: BundleNode,
): Promise<ExtensionSpec> {
  const { namespace, upgrade, install: settings = {} } = dependent;
  const listing = await readListing(graph, node);
  const channel = node.isInDefaultChannel
    ? listing.source?.package?.defaultChannel
    : listing.entry?.channels?.[0];
  const { webhookConfigurations: _, ...install } = settings;
  const { matchLabels, matchExpressions } = selectCatalogs(dependent);
  const selector = { matchLabels: { ...matchLabels, [nameLabel]: node.catalog }, matchExpressions };
  return {
    namespace,
    source: {
      sourceType: "Catalog",
      catalog: { packageName: node.package, channels: channel ? [channel] : undefined, selector },
    },
    install: Object.keys(install).length > 0 ? install : undefined,
    upgrade: upgrade?.approval && { approval: upgrade.approval },
    dependencies: { policy: "Install" },
    config: watchesAll(listing) ? undefined : { configType: "Inline", inline: { watchNamespace: namespace } },
  };
}

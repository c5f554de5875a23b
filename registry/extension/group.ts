import type { CatalogContent } from "../catalog/catalog-content.ts";
import type { Group } from "../generic/kind.ts";
import { clusterExtensions } from "./cluster-extension.ts";
import { extensionPlans } from "./extension-plan.ts";
import { extensionGroupName } from "./extension-spec.ts";
import { extensionUpgrades } from "./extension-upgrade.ts";
import type { Planner } from "./plan/planner.ts";

export function createGroup({ catalogs, planner }: { catalogs: CatalogContent; planner: Planner }): Group {
  return {
    name: extensionGroupName,
    kinds: [clusterExtensions, extensionUpgrades(catalogs), extensionPlans(planner)],
    subresources: [],
  };
}

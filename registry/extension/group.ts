import type { Group } from "../generic/kind.ts";
import { clusterExtensions } from "./cluster-extension.ts";
import { extensionPlans } from "./extension-plan.ts";
import { extensionGroupName } from "./extension-spec.ts";
import { extensionUpgrades } from "./extension-upgrade.ts";
import type { Planner } from "./plan/planner.ts";

export function createGroup({ planner }: { planner: Planner }): Group {
  return {
    name: extensionGroupName,
    kinds: [clusterExtensions, extensionUpgrades(planner), extensionPlans(planner)],
    subresources: [],
  };
}

// Each API group, and what the groups share with their controllers.
import { CatalogContent } from "../registry/catalog/catalog-content.ts";
import { catalogGroup } from "../registry/catalog/group.ts";
import { DiscoveryEvaluator } from "../registry/discovery/evaluator.ts";
import { discoveryGroup } from "../registry/discovery/group.ts";
import { extensionGroup } from "../registry/extension/group.ts";
import { Planner, type PlannerOptions } from "../registry/extension/plan/planner.ts";
import type { Group } from "../registry/generic/kind.ts";
import { objectDeploymentGroup } from "../registry/objectdeployment/group.ts";
import { releaseGroup } from "../registry/release/group.ts";
import type { ContentStore } from "../storage/content-store.ts";
import type { GroupName } from "./flags.ts";

export interface Services {
  catalogs: CatalogContent;
  answerer: DiscoveryEvaluator;
  planner: Planner;
}

export function buildGroups(
  content: ContentStore,
  build: string,
  planning: PlannerOptions,
): Services & { groups: Record<GroupName, Group> } {
  const catalogs = new CatalogContent(content, build);
  const answerer = new DiscoveryEvaluator(content);
  const planner = new Planner(catalogs, planning);
  const groups = {
    catalog: catalogGroup(catalogs),
    discovery: discoveryGroup(answerer),
    objectdeployment: objectDeploymentGroup,
    extension: extensionGroup(catalogs, planner),
    release: releaseGroup,
  };
  return { groups, catalogs, answerer, planner };
}

import type { Group } from "../generic/kind.ts";
import { clusterObjectDeployments } from "./cluster-object-deployment.ts";
import { clusterObjectSets } from "./cluster-object-set.ts";
import { objectDeploymentGroupName } from "./rollout-fields.ts";

export const createGroup = (): Group => ({
  name: objectDeploymentGroupName,
  kinds: [clusterObjectDeployments, clusterObjectSets],
  subresources: [],
});

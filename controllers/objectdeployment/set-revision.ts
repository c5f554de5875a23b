import type { ClusterObjectSet } from "../../registry/objectdeployment/cluster-object-set.ts";
import type { Revision } from "../rollout/revision.ts";

export function toRevision({ metadata, spec, status }: ClusterObjectSet): Revision {
  const { group, revision: number } = spec;
  return { owner: metadata, group, number, holder: metadata.uid ?? "", phases: status?.observedPhases ?? [] };
}

import { groupOf } from "../../cluster/resource-mapper.ts";
import { type JsonObject, member } from "../../lib/json/object.ts";
import { pruneUnknown } from "../../registry/generic/schema/structure.ts";
import { refusalsOf } from "../refusals.ts";
import { alternativesTo } from "../suggestions.ts";
import { Draft, type Origin, type Remark } from "./draft.ts";
import { ocm } from "./ocm.ts";
import { olm } from "./olm.ts";
import { solar } from "./solar.ts";

const origins = [olm, ocm, solar];

const upstreamFinalizer =
  /^(olm\.operatorframework\.io|finalizers\.ocm\.software|solar\.opendefense\.cloud)\//;
const serverMetadata = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
  "selfLink",
];

export interface Outcome {
  isConverted: boolean;
  remarks: Remark[];
  /** Each refusal says why the server would not take the result. */
  refusals: string[];
}

export function findOrigin(apiVersion: unknown): Origin | undefined {
  return origins.find(({ group }) => typeof apiVersion === "string" && groupOf(apiVersion) === group);
}

/** Converts an upstream object in place. Any other object stays unchanged. */
export function convertObject(object: JsonObject): Outcome {
  const draft = new Draft(object);
  const origin = findOrigin(object.apiVersion);
  const rule = origin && findRule(draft, origin);
  if (typeof rule === "string") {
    draft.warn(`it is left as it is: ${rule}`);
    return { isConverted: false, remarks: draft.remarks, refusals: [] };
  }
  if (rule) {
    object.apiVersion = rule.to.apiVersion;
    dropServerState(draft);
    rule.adapt?.(draft);
    for (const path of pruneUnknown(rule.to.schema, object))
      draft.warn(`${path} is left out: Chandler has no such field`);
  }
  const text = JSON.stringify(object);
  for (const { group, version } of origins)
    if (text.includes(`"${group}"`) || text.includes(`"${group}/${version}"`))
      draft.warn(`it refers to ${group}, which is left for you to change`);
  return {
    isConverted: rule !== undefined,
    remarks: draft.remarks,
    refusals: rule ? refusalsOf(rule.to, object) : [],
  };
}

function findRule(draft: Draft, { group, version, kinds }: Origin): Origin["kinds"][string] {
  const { apiVersion, kind } = draft.object;
  if (apiVersion !== `${group}/${version}`) return `only ${group}/${version} can be converted`;
  const name = typeof kind === "string" ? kind : "";
  const rule = member(kinds, name);
  if (!rule) {
    const hint = alternativesTo(name, Object.keys(kinds));
    return `Chandler has no such kind${hint.endsWith("?") ? hint : ""}`;
  }
  const maker = draft
    .objectsAt("metadata.ownerReferences")
    .find((owner) => owner.controller && findOrigin(owner.apiVersion));
  return maker ? `its ${String(maker.kind)} made it, and will make Chandler's own; remove it` : rule;
}

/** Drops what `kubectl get -o yaml` adds to a manifest. Nothing would ever remove an upstream finalizer. */
function dropServerState(draft: Draft): void {
  const metadata = draft.objectAt("metadata");
  delete draft.object.status;
  for (const field of serverMetadata) delete metadata[field];
  const annotations = draft.objectAt("metadata.annotations");
  delete annotations["kubectl.kubernetes.io/last-applied-configuration"];
  if (Object.keys(annotations).length === 0) delete metadata.annotations;
  const keepOnly = (field: string, isKept: (item: unknown) => boolean): void => {
    const items = metadata[field];
    if (!Array.isArray(items)) return;
    if (items.some(isKept)) metadata[field] = items.filter(isKept);
    else delete metadata[field];
  };
  keepOnly("finalizers", (name) => !upstreamFinalizer.test(String(name)));
  keepOnly("ownerReferences", (owner) => !findOrigin((owner as JsonObject | null)?.apiVersion));
}

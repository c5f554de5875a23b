import { groupOf } from "../../cluster/resource-mapper.ts";
import { type JsonObject, member } from "../../lib/json/object.ts";
import { pruneUnknown } from "../../registry/generic/schema/structure.ts";
import { refusalsOf } from "../refusals.ts";
import { alternativesTo } from "../suggestions.ts";
import { Draft, type Origin, Peers, type Remark, type Rule } from "./draft.ts";
import { ocm } from "./ocm.ts";
import { olm } from "./olm.ts";
import { olmV0 } from "./olm-v0.ts";
import { solar } from "./solar.ts";

const origins = [olm, olmV0, ocm, solar];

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
  /** A removed object has become part of others. */
  isRemoved?: boolean;
  /** The obstacle says why an upstream object is left as it is. */
  obstacle?: string;
  /** The object has given a part of its job to these new ones. */
  added?: JsonObject[];
  remarks: Remark[];
  /** Each refusal says why the server would not take the result. */
  refusals: string[];
}

export function findOrigin(apiVersion: unknown): Origin | undefined {
  return origins.find(({ group }) => typeof apiVersion === "string" && groupOf(apiVersion) === group);
}

/** Converts an upstream object in place. Any other object stays unchanged. */
export function convertObject(object: JsonObject, peers = new Peers()): Outcome {
  const draft = new Draft(object, peers);
  const origin = findOrigin(object.apiVersion);
  const rule = origin && findRule(draft, origin);
  if (typeof rule === "string") {
    draft.warn(`it is left as it is: ${rule}`);
    return { isConverted: false, obstacle: rule, remarks: draft.remarks, refusals: [] };
  }
  if (rule && !rule.to) {
    rule.adapt?.(draft);
    return { isConverted: true, isRemoved: true, remarks: draft.remarks, refusals: [] };
  }
  if (rule?.to) {
    object.apiVersion = rule.to.apiVersion;
    object.kind = rule.to.kind;
    dropServerState(draft);
    rule.adapt?.(draft);
    for (const path of pruneUnknown(rule.to.schema, object))
      draft.warn(`${path} is left out: Chandler has no such field`);
  }
  const text = JSON.stringify(object);
  for (const { group, versions } of origins)
    if (
      [group, ...versions.map((version) => `${group}/${version}`)].some((name) => text.includes(`"${name}"`))
    )
      draft.warn(`it refers to ${group}, which is left for you to change`);
  return {
    isConverted: rule !== undefined,
    remarks: draft.remarks,
    added: draft.added.map((one) => one.object),
    refusals: [
      ...(rule?.to ? refusalsOf(rule.to, object) : []),
      ...draft.added.flatMap((one) =>
        refusalsOf(one.kind, one.object).map((why) => `its ${one.kind.kind}: ${why}`),
      ),
    ],
  };
}

function findRule(draft: Draft, { group, versions, kinds }: Origin): Rule | string {
  const { apiVersion, kind } = draft.object;
  const known = versions.map((version) => `${group}/${version}`);
  if (!known.some((one) => one === apiVersion)) return `only ${known.join(", ")} can be converted`;
  const name = typeof kind === "string" ? kind : "";
  const rule = member(kinds, name);
  if (!rule) {
    const hint = alternativesTo(name, Object.keys(kinds));
    return `Chandler has no such kind${hint.endsWith("?") ? hint : ""}`;
  }
  const maker = draft
    .objectsAt("metadata.ownerReferences")
    .find((owner) => owner.controller && findOrigin(owner.apiVersion));
  if (maker) return `its ${String(maker.kind)} made it, and will make Chandler's own; remove it`;
  return typeof rule === "string" ? rule : (rule.findObstacle?.(draft.object, draft.peers) ?? rule);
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

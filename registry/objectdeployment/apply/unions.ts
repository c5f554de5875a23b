// A union is an object of which only one member may be set. Server-side apply removes only the fields that its
// manager alone owns, so a member that was defaulted, or set by another tool, outlives the switch to another.
import { groupOf } from "../../../cluster/resource-mapper.ts";
import { cloneJson } from "../../../lib/json/deep.ts";
import { isJsonObject, type JsonObject, member } from "../../../lib/json/object.ts";
import type { Manifest } from "../manifest.ts";

/** A step is a key of an object, or the name of an item in a list. */
type Path = (string | { name: string })[];

/** The manifest chooses another member of this union than the live object has. */
export interface Switch {
  path: Path;
  desired: JsonObject | undefined;
  live: JsonObject;
  /** These fields of the live object must go. */
  stale: Path[];
}

/** A union returns the members of the live value that the desired value rules out. */
type Union = (desired: JsonObject | undefined, live: JsonObject) => string[];

const omittedKeys = (desired: JsonObject | undefined, live: JsonObject): string[] =>
  Object.keys(live).filter((key) => desired?.[key] == null);

/** The discriminator names the member. `fallback` is what a manifest means by leaving it out. */
const chosenBy =
  (discriminator: string, fallback?: string): Union =>
  (desired, live) => {
    const chosen = desired?.[discriminator] ?? fallback;
    return chosen && chosen !== live[discriminator] ? omittedKeys(desired, live) : [];
  };

/** The member that is set is the choice. */
const oneOf =
  (isMember: (key: string) => boolean): Union =>
  (desired = {}, live) =>
    Object.keys(desired).some((key) => isMember(key) && desired[key] != null)
      ? omittedKeys(desired, live).filter(isMember)
      : [];

const oneOfKeys = (...members: string[]): Union => oneOf((key) => members.includes(key));
const source = oneOf((key) => key !== "name");
const handler = oneOfKeys("exec", "httpGet", "tcpSocket", "grpc", "sleep");

const workloadUnions: Record<string, Union> = {
  strategy: chosenBy("type"),
  updateStrategy: chosenBy("type"),
  seccompProfile: chosenBy("type"),
  appArmorProfile: chosenBy("type"),
  volumes: source,
  resourceClaims: source,
  env: source,
  valueFrom: source,
  livenessProbe: handler,
  readinessProbe: handler,
  startupProbe: handler,
  postStart: handler,
  preStop: handler,
};

/** A union is found by its key at any depth, or by the key of the list that holds it. The cluster clears those of a Service itself. */
const unionsByGroup: Record<string, Record<string, Union>> = {
  "": workloadUnions,
  apps: workloadUnions,
  batch: workloadUnions,
  policy: { spec: oneOfKeys("minAvailable", "maxUnavailable") },
  "admissionregistration.k8s.io": {
    clientConfig: oneOfKeys("url", "service"),
    paramRef: oneOfKeys("name", "selector"),
  },
  "apiextensions.k8s.io": {
    conversion: chosenBy("strategy", "None"),
    clientConfig: oneOfKeys("url", "service"),
  },
  "flowcontrol.apiserver.k8s.io": { spec: chosenBy("type"), limitResponse: chosenBy("type") },
  "networking.k8s.io": { defaultBackend: oneOfKeys("service", "resource") },
};

const itemNamed = (list: unknown, name: string): unknown =>
  Array.isArray(list) ? list.find((item) => isJsonObject(item) && item.name === name) : undefined;

export function findSwitches(manifest: Manifest, liveObject: Manifest): Switch[] {
  const unions = member(unionsByGroup, groupOf(manifest.apiVersion));
  const visit = (value: unknown, live: unknown, path: Path, key: string): Switch[] => {
    if (Array.isArray(live))
      return live.flatMap((item: unknown) => {
        const name = isJsonObject(item) && item.name;
        const counterpart = typeof name === "string" && itemNamed(value, name);
        return counterpart ? visit(counterpart, item, [...path, { name }], key) : [];
      });
    if (!isJsonObject(live)) return [];
    const desired = isJsonObject(value) ? value : undefined;
    const stale = member(unions, key)?.(desired, live) ?? [];
    if (stale.length > 0)
      return [{ path, desired, live, stale: desired ? stale.map((one) => [...path, one]) : [path] }];
    // Apply replaces the versions of a CRD whole, and their schemas may use any key.
    const keys = desired ? Object.keys(live).filter((one) => one !== "versions") : [];
    return keys.flatMap((one) => visit(member(desired, one), live[one], [...path, one], one));
  };
  return unions ? visit(manifest, liveObject, [], "") : [];
}

/** Returns a copy of the object in which each switched union has its desired or its live value. */
export function withUnions(object: Manifest, switches: Switch[], side: "desired" | "live"): Manifest {
  const put = (node: unknown, [step, ...rest]: Path, value: unknown): unknown => {
    if (step === undefined) return value;
    if (typeof step !== "string")
      return (node as JsonObject[]).map((item) => (item.name === step.name ? put(item, rest, value) : item));
    return { ...(node as JsonObject), [step]: put(member(node as JsonObject, step), rest, value) };
  };
  return switches.reduce((copy, one) => put(copy, one.path, one[side]) as Manifest, object);
}

interface ManagedFields {
  manager: string;
  operation: string;
  fieldsV1?: FieldSet;
}

interface FieldSet {
  [key: string]: FieldSet;
}

/** Returns managedFields in which `manager` alone owns the stale fields, so that its next apply removes them. */
export function claimStaleFields(live: Manifest, switches: Switch[], manager: string): object[] {
  const entries = cloneJson((live.metadata as { managedFields?: ManagedFields[] }).managedFields ?? []);
  const blank = { manager, operation: "Apply", apiVersion: live.apiVersion, fieldsType: "FieldsV1" };
  const own: ManagedFields =
    entries.find((one) => one.manager === manager && one.operation === "Apply") ?? blank;
  const others = entries.filter((entry) => entry !== own);
  for (const path of switches.flatMap(({ stale }) => stale)) {
    const keys = path.map((step) => (typeof step === "string" ? `f:${step}` : `k:${JSON.stringify(step)}`));
    keys.reduce((set, key) => (set[key] ??= {}), (own.fieldsV1 ??= {}));
    for (const { fieldsV1 = {} } of others) removeField(fieldsV1, keys);
  }
  return [own, ...others];
}

/** An empty set would stand for its own field, so a parent goes with its last child. */
function removeField(set: FieldSet, [key = "", ...rest]: string[]): void {
  const child = set[key];
  if (!child) return;
  const hadChildren = Object.keys(child).length > 0;
  if (rest.length > 0) removeField(child, rest);
  if (rest.length === 0 || (hadChildren && Object.keys(child).length === 0)) delete set[key];
}

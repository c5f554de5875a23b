// A manifest is one object of a rollout, as its author wrote it.
import type { ClusterObject } from "../../cluster/client.ts";
import { groupOf, type ObjectReference } from "../../cluster/resource-mapper.ts";
import { cloneJson } from "../../lib/json/deep.ts";
import { isJsonObject, type JsonObject } from "../../lib/json/object.ts";

export type Manifest = ClusterObject & JsonObject & { apiVersion: string; kind: string };

const serverSetFields = [
  "uid",
  "generation",
  "generateName",
  "resourceVersion",
  "finalizers",
  "ownerReferences",
  "managedFields",
];

/** Returns a copy that can be applied, or throws an error that says what is wrong. */
export function parseManifest(value: unknown): Manifest {
  if (!isJsonObject(value) || !isJsonObject(value.metadata))
    throw new Error("it must be an object with metadata");
  const { status: _, ...manifest } = cloneJson(value) as Manifest & { metadata: JsonObject };
  const { apiVersion, kind, metadata } = manifest;
  if (typeof apiVersion !== "string" || !isApiVersion(apiVersion))
    throw new Error("apiVersion must be VERSION or GROUP/VERSION");
  if (typeof kind !== "string" || !kind) throw new Error("kind is required");
  for (const key of serverSetFields) {
    if (metadata[key] && JSON.stringify(metadata[key]) !== "[]")
      throw new Error(`metadata.${key} may not be set`);
    delete metadata[key];
  }
  if (!isPathSegment(metadata.name)) throw new Error("metadata.name is required, and may not hold / or %");
  if (metadata.namespace && !isPathSegment(metadata.namespace))
    throw new Error("metadata.namespace is not a name");
  if (![metadata.labels, metadata.annotations].every((map) => map == null || isJsonObject(map)))
    throw new Error("labels and annotations must be maps");
  delete metadata.creationTimestamp;
  // The cluster fills in the rules of an aggregated role, and would fill them in again after each repair.
  if (isKind(manifest as Manifest, "rbac.authorization.k8s.io", "ClusterRole") && manifest.aggregationRule)
    delete manifest.rules;
  if (isSecret(manifest as Manifest)) encodeStringData(manifest);
  return manifest as Manifest;
}

/** Server-side apply never removes a key that it was given as `stringData`. */
function encodeStringData(secret: JsonObject): void {
  const [data, stringData] = [secret.data ?? {}, secret.stringData ?? {}];
  if (!isJsonObject(data) || !isJsonObject(stringData)) throw new Error("data and stringData must be maps");
  const encoded = Object.entries(stringData).map(([key, text]): [string, string] => {
    if (typeof text !== "string" && text !== null) throw new Error(`stringData.${key} must be a string`);
    return [key, Buffer.from(text ?? "").toString("base64")];
  });
  if (encoded.length > 0) secret.data = { ...data, ...Object.fromEntries(encoded) };
  delete secret.stringData;
}

export const isApiVersion = (text: string): boolean => /^([a-z0-9][-.a-z0-9]*\/)?[a-z][-a-z0-9]*$/.test(text);

function isPathSegment(name: unknown): boolean {
  return typeof name === "string" && /^[^/%]{1,253}$/.test(name) && name !== "." && name !== "..";
}

export function referenceOf({ apiVersion, kind, metadata: { namespace, name } }: Manifest): ObjectReference {
  return { apiVersion, kind, namespace: namespace || undefined, name };
}

/** The identity is the same for every API version of one object. */
export function identityOf({ apiVersion, kind, namespace, name }: ObjectReference): string {
  return [groupOf(apiVersion), kind, namespace, name].join("/");
}

/** A cluster-scoped object is the same whether it is listed with a namespace or without. */
export function isSameObject(one: ObjectReference, other: ObjectReference, isNamespaced: boolean): boolean {
  return (
    one.name === other.name &&
    identityOf(one) === identityOf(isNamespaced ? other : { ...other, namespace: one.namespace })
  );
}

/** Names an object for a message, as in `Deployment team/web`. */
export function describe({ kind, namespace, name }: ObjectReference): string {
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
}

/** Cuts the middle out of a message, because the cluster quotes a whole value before it says what is wrong with it. */
export function abridge(message: string, length: number): string {
  if (message.length <= length) return message;
  return `${message.slice(0, length / 2)}…${message.slice(1 - length / 2)}`.toWellFormed();
}

export type Typed = Pick<ObjectReference, "apiVersion" | "kind">;

/** The name of a kind alone says nothing, because any group may define a Secret or a Service of its own. */
export const isKind = (object: Typed, group: string, kind: string): boolean =>
  object.kind === kind && groupOf(object.apiVersion) === group;

export const isNamespace = (object: Typed): boolean => isKind(object, "", "Namespace");
export const isSecret = (object: Typed): boolean => isKind(object, "", "Secret");
export const isDefinition = (object: Typed): boolean =>
  isKind(object, "apiextensions.k8s.io", "CustomResourceDefinition");

import {
  choice,
  flag,
  freeObject,
  integer,
  keyedList,
  list,
  object,
  optional,
  type Static,
  text,
  textList,
  textMap,
  timestamp,
} from "./schema/fields.ts";

const ownerReference = object(
  "An object that this one depends on.",
  {
    apiVersion: text("The owner's API group and version."),
    kind: text("The owner's kind."),
    name: text("The owner's name."),
    uid: text("The owner's uid."),
    controller: optional(flag("Whether the owner manages this object. At most one owner does.")),
    blockOwnerDeletion: optional(flag("Whether a foreground deletion of the owner waits for this object.")),
  },
  { "x-kubernetes-map-type": "atomic" },
);

const managedFieldsEntry = object("The fields that one manager owns.", {
  manager: optional(text("The name of the manager.")),
  operation: optional(choice("How the manager wrote the fields.", ["Apply", "Update"])),
  apiVersion: optional(text("The API version that the field paths belong to.")),
  time: optional(timestamp("When the manager last changed a field.")),
  fieldsType: optional(text("Always FieldsV1.")),
  fieldsV1: optional(freeObject("The owned fields, as a tree.")),
  subresource: optional(text("The subresource that was written, if any.")),
});

export const objectMeta = object("Standard object metadata.", {
  name: optional(text("Unique within the namespace, or within the cluster for kinds that have none.")),
  generateName: optional(text("A prefix from which the server makes a unique name when name is empty.")),
  namespace: optional(text("The namespace of the object.")),
  selfLink: optional(text("Not used.")),
  uid: optional(text("Set by the server. Tells this object from others that had its name.")),
  resourceVersion: optional(
    text("Set by the server. An opaque version, for concurrency control and watches."),
  ),
  generation: optional(integer("Set by the server. Rises whenever the desired state changes.")),
  creationTimestamp: optional(timestamp("Set by the server. When the object was created.")),
  deletionTimestamp: optional(timestamp("Set by the server. When deletion was requested.")),
  deletionGracePeriodSeconds: optional(integer("Set by the server. 0 once deletion was requested.")),
  labels: optional(textMap("Keys and values by which selectors find the object.")),
  annotations: optional(textMap("Keys and values for tools and people; selectors do not see them.")),
  ownerReferences: optional(
    keyedList("Owners. The object is collected once all of them are gone.", ownerReference, ["uid"]),
  ),
  finalizers: optional(
    textList("The object stays, once deleted, until this list is empty.", {
      "x-kubernetes-list-type": "set",
    }),
  ),
  managedFields: optional(list("Who owns which field, for server-side apply.", managedFieldsEntry)),
});

export const listMeta = object("Standard list metadata.", {
  resourceVersion: optional(text("The version of the whole list. Watch from it to miss nothing.")),
  continue: optional(text("Set when there is more. Pass it as the continue parameter for the next page.")),
  remainingItemCount: optional(integer("How many items follow this page. Absent when a selector is used.")),
});

export type OwnerReference = Static<typeof ownerReference>;
export type ManagedFieldsEntry = Static<typeof managedFieldsEntry>;
export type ListMeta = Static<typeof listMeta>;
export type ObjectMeta = Static<typeof objectMeta> & { name: string };

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  spec?: unknown;
  status?: unknown;
}

let clock = { second: 0, text: "" };

/** Returns the time as Kubernetes writes it: UTC, in whole seconds. */
export function now(): string {
  const second = Math.floor(Date.now() / 1000);
  if (second !== clock.second)
    clock = { second, text: `${new Date(second * 1000).toISOString().slice(0, 19)}Z` };
  return clock.text;
}

export function ownerReferenceTo({ apiVersion, kind, metadata }: KubeObject): OwnerReference {
  return { apiVersion, kind, name: metadata.name, uid: metadata.uid ?? "", blockOwnerDeletion: true };
}

export function controllerReference(owner: KubeObject): OwnerReference {
  return { ...ownerReferenceTo(owner), controller: true };
}

export function getControllerOf({ metadata }: KubeObject): OwnerReference | undefined {
  return metadata.ownerReferences?.find((owner) => owner.controller);
}

// This file describes a CRD's structural schema, and what it lets an object hold.
import { isJsonObject, member } from "../../../lib/json/object.ts";

export interface ValidationRule {
  rule: string;
  optionalOldSelf?: boolean;
}

export interface CrdSchema {
  [keyword: string]: unknown;
  type?: string;
  format?: string;
  nullable?: boolean;
  properties?: Record<string, CrdSchema>;
  additionalProperties?: CrdSchema | boolean;
  items?: CrdSchema;
  "x-kubernetes-validations"?: ValidationRule[];
}

export const preserveUnknown = "x-kubernetes-preserve-unknown-fields";
export const embeddedResource = "x-kubernetes-embedded-resource";
export const intOrString = "x-kubernetes-int-or-string";
export const listType = "x-kubernetes-list-type";
export const listMapKeys = "x-kubernetes-list-map-keys";
export const validations = "x-kubernetes-validations";

export const anything: CrdSchema = { [preserveUnknown]: true, nullable: true };

const resourceFields: Record<string, CrdSchema> = {
  apiVersion: { type: "string" },
  kind: { type: "string" },
  metadata: { type: "object", [preserveUnknown]: true },
};

/** The root of a custom resource is a resource like an embedded one, and always an object. */
export function asResource(root: CrdSchema): CrdSchema {
  return { ...root, type: "object", [embeddedResource]: true };
}

/** Returns the schema of an object's member, or undefined when the cluster prunes that member. */
export function findMemberSchema(schema: CrdSchema, key: string): CrdSchema | undefined {
  const declared = member(schema.properties, key);
  const implied = schema[embeddedResource] ? member(resourceFields, key) : undefined;
  // The cluster never prunes metadata, whatever the schema lists of it.
  if (implied) return { ...declared, ...implied };
  return declared ?? findOtherMembersSchema(schema);
}

/** Returns the schema of the members that `properties` does not list. */
export function findOtherMembersSchema(schema: CrdSchema): CrdSchema | undefined {
  const { additionalProperties } = schema;
  if (isJsonObject(additionalProperties)) return additionalProperties;
  // With a plain true, the cluster keeps the keys, and prunes inside their values.
  if (additionalProperties) return { nullable: true };
  return schema[preserveUnknown] ? anything : undefined;
}

export function findItemSchema({ items, [preserveUnknown]: isPreserved }: CrdSchema): CrdSchema {
  if (!isPreserved) return items ?? { nullable: true };
  return items ? { ...items, [preserveUnknown]: true } : anything;
}

export const joinField = (field: string, name: string): string => (field ? `${field}.${name}` : name);

/** A rule is named as its keyword, without the prefix of Kubernetes' own. */
export const toRuleName = (keyword: string): string => keyword.replace(/^x-kubernetes-/, "");

// This file lists the differences between two schemas that could reject or alter an object.
import { jsonEqual } from "../../../lib/json/deep.ts";
import { isJsonObject, type JsonObject, member } from "../../../lib/json/object.ts";
import { stringifySorted } from "../../../lib/json/sorted.ts";
import { checkKeyword, isCheckedFormat, isConstraint } from "./crd-constraints.ts";
import { formatValue } from "./crd-messages.ts";
import {
  anything,
  asResource,
  type CrdSchema,
  embeddedResource,
  findMemberSchema,
  findOtherMembersSchema,
  intOrString,
  joinField,
  listMapKeys,
  listType,
  preserveUnknown,
  validations,
} from "./crd-schema.ts";

export interface SchemaChange {
  /** The path has the form `spec.ports[*].name`, and is empty for the root. */
  field: string;
  rule: string;
  /** This is false when the change may well be harmless. */
  isBreaking: boolean;
  /** The keyword had no value before. */
  isAdded?: boolean;
  message: string;
  /** The detail holds the values that changed, in full. It goes into the id of a waiver, so it must stay stable. */
  detail: unknown;
}

/** A test says whether a change of its keyword is harmless. It runs only when the two values differ. */
type Test = (before: CrdSchema, after: CrdSchema, keyword: string) => boolean;

function missingFrom(list: unknown, items: unknown): unknown[] {
  const present = new Set(((list ?? []) as unknown[]).map((item) => stringifySorted(item)));
  return ((items ?? []) as unknown[]).filter((item) => !present.has(stringifySorted(item)));
}

/** The cluster fills a default in before it validates, so a required field that has one is never missing. */
function newlyRequired(before: CrdSchema, after: CrdSchema): unknown[] {
  const hasDefault = (key: unknown): boolean =>
    (member(after.properties, String(key))?.default ?? null) !== null;
  return missingFrom(before.required, after.required).filter((key) => !hasDefault(key));
}

function newRules(before: CrdSchema, after: CrdSchema): unknown[] {
  const list = (schema: CrdSchema): string[] | undefined =>
    schema[validations]?.map(
      ({ rule, optionalOldSelf }) => String(rule).trim() + (optionalOldSelf ? " " : ""),
    );
  return missingFrom(list(before), list(after));
}

/** Lists the JSON types that a schema accepts. An integer is a number too. */
function acceptedTypes({ type, [intOrString]: isEither }: CrdSchema): string[] {
  if (isEither) return ["integer", "string"];
  if (type === "number") return ["integer", "number"];
  return type ? [type] : ["integer", "number", "string", "boolean", "array", "object"];
}

const always: Test = () => true;
const isWiderType: Test = (before, after) =>
  missingFrom(acceptedTypes(after), acceptedTypes(before)).length === 0;
const isLooserBound =
  (sign: number, unset: number): Test =>
  (before, after, keyword) =>
    sign * Number(after[keyword] ?? unset) >= sign * Number(before[keyword] ?? unset);
const isLooserExclusion =
  (bound: string, sign: number): Test =>
  (before, after, keyword) =>
    !after[keyword] ||
    after[bound] === undefined ||
    sign * Number(after[bound]) > sign * Number(before[bound]);

/** Only uniqueness constrains a list. How a list or map is merged changes no stored object. */
const isLooserList: Test = (before, after) => {
  const [old, next] = [before[listType] ?? "atomic", after[listType] ?? "atomic"];
  if (next === "map")
    return old === "map" && missingFrom(after[listMapKeys], before[listMapKeys]).length === 0;
  return next === "atomic" || old !== "atomic";
};

const breakingUnless: Record<string, Test> = {
  type: isWiderType,
  default: () => false,
  pattern: () => false,
  // A null that used to take the default would now stay.
  nullable: (before, after) => !!after.nullable && before.default === undefined,
  minimum: isLooserBound(-1, -Infinity),
  maximum: isLooserBound(1, Infinity),
  ...Object.fromEntries(
    ["Length", "Items", "Properties"].flatMap((size) => [
      [`min${size}`, isLooserBound(-1, 0)],
      [`max${size}`, isLooserBound(1, Infinity)],
    ]),
  ),
  required: (before, after) => newlyRequired(before, after).length === 0,
  enum: (before, after) => !!before.enum && missingFrom(after.enum, before.enum).length === 0,
};

const unclassifiedUnless: Record<string, Test> = {
  ...Object.fromEntries(
    ["title", "example", "externalDocs", "x-kubernetes-map-type"].map((key) => [key, always]),
  ),
  format: (_, { format = "" }) => !isCheckedFormat(format),
  exclusiveMinimum: isLooserExclusion("minimum", -1),
  exclusiveMaximum: isLooserExclusion("maximum", 1),
  multipleOf: (before, after) => Number.isInteger(Number(before.multipleOf) / Number(after.multipleOf)),
  allOf: (before, after) => missingFrom(before.allOf, after.allOf).length === 0,
  anyOf: (before, after) =>
    (!!before.anyOf && missingFrom(after.anyOf, before.anyOf).length === 0) ||
    (!!after[intOrString] &&
      missingFrom(after.anyOf, [{ type: "integer" }, { type: "string" }]).length === 0),
  oneOf: (before, after) =>
    missingFrom(after.oneOf, before.oneOf).length + missingFrom(before.oneOf, after.oneOf).length === 0,
  not: () => false,
  additionalProperties: (before, after) =>
    !!after.additionalProperties ||
    (before.additionalProperties === false && after.additionalProperties === undefined),
  [validations]: (before, after) => newRules(before, after).length === 0,
  [intOrString]: isWiderType,
  [listType]: isLooserList,
  [listMapKeys]: isLooserList,
  [embeddedResource]: (_, after) => !after[embeddedResource] && !!after[preserveUnknown],
  [preserveUnknown]: (before, after) =>
    !!after[preserveUnknown] || !acceptedTypes(before).some((type) => ["object", "array"].includes(type)),
};

function isHarmless(before: CrdSchema, after: CrdSchema, keyword: string): boolean {
  const test = member(breakingUnless, keyword) ?? member(unclassifiedUnless, keyword);
  if (test?.(before, after, keyword)) return true;
  // The other keywords also decide what the cluster prunes.
  if (
    !isConstraint(keyword) ||
    ["type", "additionalProperties", intOrString, embeddedResource].includes(keyword)
  )
    return false;
  if (after[keyword] === undefined) return true;
  return Array.isArray(before.enum) && before.enum.every((value) => checkKeyword(after, keyword, value));
}

function describeChange(before: CrdSchema, after: CrdSchema, keyword: string): string {
  const [old, next] = [before[keyword], after[keyword]];
  if (keyword === "required") return `${newlyRequired(before, after).map(String).join(", ")} became required`;
  if (keyword === "enum" && old)
    return `the values ${formatValue(missingFrom(next, old))} are no longer allowed`;
  if (keyword === validations) return `${keyword} gained the rules ${formatValue(newRules(before, after))}`;
  if (old === undefined) return `${keyword} ${formatValue(next)} was added`;
  return next === undefined
    ? `${keyword} ${formatValue(old)} was removed`
    : `${keyword} changed from ${formatValue(old)} to ${formatValue(next)}`;
}

export function compareSchemas(before: CrdSchema, after: CrdSchema): SchemaChange[] {
  return compareNodes(asResource(before), asResource(after), "");
}

function compareNodes(before: CrdSchema, after: CrdSchema, field: string): SchemaChange[] {
  if (before === after) return [];
  const [old, next] = [ownKeywords(before), ownKeywords(after)];
  const withProperties = { ...next, properties: after.properties };
  const own = [...new Set([...Object.keys(old), ...Object.keys(next)])]
    .filter((keyword) => !jsonEqual(old[keyword], next[keyword]) && !isHarmless(old, withProperties, keyword))
    .map((rule) => ({
      field,
      rule,
      isBreaking: Object.hasOwn(breakingUnless, rule),
      isAdded: old[rule] === undefined,
      message: describeChange(old, withProperties, rule),
      detail: [old[rule], next[rule]],
    }));
  return [...own, ...compareChildren(before, after, field)];
}

function compareChildren(before: CrdSchema, after: CrdSchema, field: string): SchemaChange[] {
  const declared = (schema: CrdSchema): CrdSchema | undefined =>
    isJsonObject(schema.additionalProperties) ? schema.additionalProperties : undefined;
  const unlisted = (schema: CrdSchema): CrdSchema | undefined =>
    schema[preserveUnknown] ? anything : undefined;
  // A child is declared in the schema, or implied by a parent that keeps what it does not declare.
  const children = [
    ...Object.keys({ ...before.properties, ...after.properties }).map((key) => ({
      path: joinField(field, key),
      isDeclared: [before, after].map(({ properties }) => !!member(properties, key)),
      schemas: [before, after].map((schema) => findMemberSchema(schema, key)),
    })),
    {
      path: `${field}[*]`,
      isDeclared: [!!before.items, !!after.items],
      schemas: [before, after].map((schema) => schema.items ?? unlisted(schema)),
    },
    {
      path: joinField(field, "*"),
      isDeclared: [!!declared(before), !!declared(after)],
      schemas: [before, after].map(findOtherMembersSchema),
    },
  ];
  // A default may also break a constraint on the parent as a whole.
  const isParentConstrained = ["maxProperties", "enum", "allOf", "anyOf", "oneOf", "not"].some(
    (key) => key in after,
  );
  return children.flatMap(({ path, isDeclared: [wasDeclared, isDeclared], schemas: [old, next] }) => {
    if (!wasDeclared && !isDeclared) return [];
    const changes = old && next && compareNodes(old, next, path);
    if (wasDeclared && isDeclared) return changes ?? [];
    const whole = (rule: string, message: string): SchemaChange[] => [
      {
        field: path,
        rule,
        isBreaking: rule === "removed",
        message,
        detail: rule === "removed" ? null : withoutEmpty(next),
      },
    ];
    if (wasDeclared) return changes?.length === 0 ? [] : whole("removed", "the field was removed");
    if (!old)
      return isParentConstrained && next?.default !== undefined
        ? whole("added", "the new field's default may break a constraint of its parent")
        : [];
    // A parent that no longer keeps undeclared fields has a finding of its own, which covers these.
    const isCovered = !findOtherMembersSchema(after) && !after[embeddedResource] && !path.endsWith("[*]");
    return changes?.length && !isCovered
      ? whole("added", "the field could hold anything, and now has a schema")
      : [];
  });
}

/** Returns what a schema says of its own value. The cluster stores no empty keyword, so a bundle's do not count. */
function ownKeywords({
  properties: _properties,
  items: _items,
  additionalProperties,
  default: fallback,
  ...own
}: CrdSchema): CrdSchema {
  return {
    ...(withoutEmpty(own) as JsonObject),
    default: fallback ?? undefined,
    additionalProperties: isJsonObject(additionalProperties) ? undefined : additionalProperties,
  };
}

function withoutEmpty(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutEmpty);
  if (!isJsonObject(value)) return value;
  const isEmpty = (item: unknown): boolean =>
    item === null || item === false || item === "" || (Array.isArray(item) && item.length === 0);
  return Object.fromEntries(
    Object.entries(value)
      .filter(([key, item]) => !isEmpty(item) && !(key === "description" && typeof item === "string"))
      .map(([key, item]) => [key, withoutEmpty(item)]),
  );
}

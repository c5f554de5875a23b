// This file checks one value against one keyword of a schema, as kube-apiserver does.
import { isIP, isIPv4, isIPv6 } from "node:net";
import { RE2JS } from "re2js";
import { jsonEqual } from "../../../lib/json/deep.ts";
import { isJsonObject, member } from "../../../lib/json/object.ts";
import { stringifySorted } from "../../../lib/json/sorted.ts";
import { type CrdSchema, embeddedResource, intOrString, listMapKeys, listType } from "./crd-schema.ts";

/** A verdict is undefined when Chandler cannot tell what the cluster would say. */
export type Verdict = boolean | undefined;

type Constraint = (limit: never, value: unknown, schema: CrdSchema) => Verdict;

const allPass = (verdicts: Verdict[]): Verdict =>
  verdicts.includes(false) ? false : verdicts.includes(undefined) ? undefined : true;

function hasType(type: string, value: unknown): boolean {
  if (type === "integer") return Number.isInteger(value);
  return type === (Array.isArray(value) ? "array" : typeof value);
}

function isDate(text: string): boolean {
  return /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text) === true;
}

const isUuid = (version: string) => (text: string) =>
  new RegExp(`^[\\da-f]{8}-[\\da-f]{4}-${version}[\\da-f]{3}-[\\da-f]{12}$`, "i").test(text);

/** Each test passes only what the cluster surely accepts. The cluster ignores a format that is not listed. */
const stringFormats: Record<string, ((text: string) => boolean) | undefined> = {
  date: isDate,
  datetime: (text) =>
    isDate(text.slice(0, 10)) &&
    /^T([01]\d|2[0-3])(:[0-5]\d){2}(\.\d+)?(Z|[+-]\d\d:\d\d)$/i.test(text.slice(10)),
  duration: (text) => /^(\d{1,6}(\.\d+)?(ns|us|ms|s|m|h))+$/.test(text),
  byte: (text) => text !== "" && Buffer.from(text, "base64").toString("base64") === text,
  ipv4: isIPv4,
  ipv6: (text) => isIPv6(text) && !text.includes("%"),
  cidr(text) {
    const [, address = "", bits] = /^([^%]+)\/(0|[1-9]\d*)$/.exec(text) ?? [];
    return isIP(address) > 0 && Number(bits) <= (isIPv4(address) ? 32 : 128);
  },
  hostname: (text) =>
    text.length <= 253 && /^([a-z\d]{1,63}|([a-z\d]([-a-z\d]{0,61}[a-z\d])?\.)+[a-z]{2,63})$/i.test(text),
  uri: (text) => /^[a-z]+:\/\/[\w.-]+(:\d+)?([/?][\w./?=&~+:@,-]*)?$/i.test(text),
  email: (text) => /^[\w+-]+(\.[\w+-]+)*@[a-z\d-]+(\.[a-z\d-]+)*$/i.test(text),
  uuid: isUuid("[\\da-f]{4}-[\\da-f]"),
  uuid4: isUuid("4[\\da-f]{3}-[89ab]"),
  ...Object.fromEntries(
    "uuid3 uuid5 mac bsonobjectid isbn isbn10 isbn13 creditcard ssn hexcolor rgbcolor k8sshortname k8slongname"
      .split(" ")
      .map((name) => [name, () => false]),
  ),
};

const numberFormats: Record<string, number | undefined> = { int32: 2 ** 31, float: 3.4e38 };

const findStringFormat = (format: string): ((text: string) => boolean) | undefined =>
  member(stringFormats, format.replaceAll("-", ""));

export function isCheckedFormat(format: string): boolean {
  return !!(findStringFormat(format) ?? member(numberFormats, format));
}

const measure = {
  Length: (value: unknown) => (typeof value === "string" ? Array.from(value).length : undefined),
  Items: (value: unknown) => (Array.isArray(value) ? value.length : undefined),
  Properties: (value: unknown) => (isJsonObject(value) ? Object.keys(value).length : undefined),
};

const constraints: Record<string, Constraint> = {
  type: hasType,
  [intOrString]: (isSet: boolean, value) => !isSet || hasType("integer", value) || hasType("string", value),
  enum: (values: unknown[], value) => values.length === 0 || values.some((other) => jsonEqual(other, value)),
  required: (keys: string[], value) => !isJsonObject(value) || keys.every((key) => Object.hasOwn(value, key)),
  minimum: (limit: number, value, { exclusiveMinimum }) =>
    typeof value !== "number" || (exclusiveMinimum ? value > limit : value >= limit),
  maximum: (limit: number, value, { exclusiveMaximum }) =>
    typeof value !== "number" || (exclusiveMaximum ? value < limit : value <= limit),
  multipleOf: (factor: number, value) => typeof value !== "number" || Number.isInteger(value / factor),
  ...Object.fromEntries(
    Object.entries(measure).flatMap(([name, size]): [string, Constraint][] => [
      [`min${name}`, (limit: number, value) => (size(value) ?? limit) >= limit],
      [`max${name}`, (limit: number, value) => (size(value) ?? limit) <= limit],
    ]),
  ),
  pattern(pattern: string, value) {
    try {
      return typeof value !== "string" || RE2JS.compile(pattern).matcher(value).find();
    } catch {
      return undefined;
    }
  },
  format(format: string, value) {
    const limit = member(numberFormats, format) ?? Infinity;
    if (typeof value === "number") return value >= -limit && value < limit;
    return typeof value !== "string" || findStringFormat(format)?.(value) !== false || undefined;
  },
  [listType](type: string, value, schema) {
    if (type === "atomic" || !Array.isArray(value)) return true;
    const keys = (schema[listMapKeys] ?? []) as string[];
    const identify = (item: unknown): unknown =>
      type === "map" && isJsonObject(item) ? keys.map((key) => member(item, key) ?? null) : item;
    return new Set(value.map((item) => stringifySorted(identify(item)))).size === value.length;
  },
  additionalProperties: (allowed: unknown, value, { properties }) =>
    allowed !== false || !isJsonObject(value) || Object.keys(value).every((key) => member(properties, key)),
  // The cluster also validates and prunes the metadata of an embedded resource.
  [embeddedResource]: (isSet: boolean) => !isSet || undefined,
  allOf: (schemas: CrdSchema[], value) => allPass(schemas.map((schema) => satisfies(schema, value))),
  anyOf: (schemas: CrdSchema[], value) => countMatches(schemas, value, Infinity),
  oneOf: (schemas: CrdSchema[], value) => countMatches(schemas, value, 1),
  not(schema: CrdSchema, value) {
    const verdict = satisfies(schema, value);
    return verdict === undefined ? undefined : !verdict;
  },
};

function countMatches(schemas: CrdSchema[], value: unknown, most: number): Verdict {
  const verdicts = schemas.map((schema) => satisfies(schema, value));
  const matches = verdicts.filter(Boolean).length;
  if (verdicts.includes(undefined) && (matches === 0 || most === 1)) return undefined;
  return schemas.length === 0 || (matches >= 1 && matches <= most);
}

/** A keyword that constrains nothing, such as a description, passes every value. */
export function checkKeyword(schema: CrdSchema, keyword: string, value: unknown): Verdict {
  const [constraint, limit] = [member(constraints, keyword), schema[keyword]];
  if (!constraint || limit === undefined || limit === null || limit === "") return true;
  if (value === null && keyword !== "enum") return true;
  return constraint(limit as never, value, schema);
}

export const isConstraint = (keyword: string): boolean => Object.hasOwn(constraints, keyword);

/** Checks a value and all that it holds, for the schemas inside allOf, anyOf, oneOf and not. */
function satisfies(schema: CrdSchema, value: unknown): Verdict {
  const { properties, items } = schema;
  const parts = Array.isArray(value)
    ? value.map((item) => [items, item] as const)
    : Object.entries(isJsonObject(value) ? value : {}).map(
        ([key, part]) => [member(properties, key), part] as const,
      );
  return allPass([
    ...Object.keys(schema).map((keyword) => checkKeyword(schema, keyword, value)),
    ...parts.map(([child, part]) => !child || satisfies(child, part)),
  ]);
}

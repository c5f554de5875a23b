// How one OpenAPI schema differs from another, and whether objects that were valid stay so.
import { jsonEqual } from "../../../lib/json/deep.ts";
import { isJsonObject, type JsonObject, member } from "../../../lib/json/object.ts";
import { stringifySorted } from "../../../lib/json/sorted.ts";
import { shorten } from "../../../lib/text/shorten.ts";

export interface SchemaChange {
  /** Such as `spec.ports[*].name`; empty for the root. */
  field: string;
  rule: string;
  /** False when Chandler cannot tell. */
  isBreaking: boolean;
  message: string;
  /** What changed, in full. */
  detail: unknown;
}

/** Says what is wrong with a change of one keyword, if anything. It is called only for values that differ. */
type Rule = (before: unknown, after: unknown, keyword: string) => string | undefined;

const maxShownLength = 120;

function show(value: unknown): string {
  return shorten(JSON.stringify(value), maxShownLength);
}

const anyChange = (before: unknown, after: unknown, keyword: string): string => {
  if (before === undefined) return `${keyword} ${show(after)} was added`;
  return after === undefined
    ? `${keyword} ${show(before)} was removed`
    : `${keyword} changed from ${show(before)} to ${show(after)}`;
};
const bound =
  (isTighter: (before: number, after: number) => boolean): Rule =>
  (before, after, keyword) =>
    after !== undefined && (before === undefined || isTighter(Number(before), Number(after)))
      ? anyChange(before, after, keyword)
      : undefined;
const [lowerBound, upperBound] = [
  bound((before, after) => after > before),
  bound((before, after) => after < before),
];

function missingFrom(list: unknown, items: unknown): unknown[] {
  const present = new Set(((list ?? []) as unknown[]).map((item) => stringifySorted(item)));
  return ((items ?? []) as unknown[]).filter((item) => !present.has(stringifySorted(item)));
}

const rules: Record<string, Rule> = {
  type: anyChange,
  default: anyChange,
  pattern: anyChange,
  nullable: anyChange,
  minimum: lowerBound,
  minLength: lowerBound,
  minItems: lowerBound,
  minProperties: lowerBound,
  maximum: upperBound,
  maxLength: upperBound,
  maxItems: upperBound,
  maxProperties: upperBound,
  required(before, after) {
    const added = missingFrom(before, after);
    return added.length > 0 ? `${added.map(String).join(", ")} became required` : undefined;
  },
  enum(before, after, keyword) {
    if (before === undefined) return anyChange(before, after, keyword);
    const removed = after === undefined ? [] : missingFrom(after, before);
    return removed.length > 0 ? `the values ${show(removed)} are no longer allowed` : undefined;
  },
};

export function schemaChanges(before: JsonObject, after: JsonObject, field = ""): SchemaChange[] {
  const changes: SchemaChange[] = [];
  const [old, next] = [keywordsOf(before), keywordsOf(after)];
  for (const keyword of new Set([...Object.keys(old), ...Object.keys(next)])) {
    const detail = [old[keyword], next[keyword]] as const;
    const rule = member(rules, keyword);
    const message = jsonEqual(...detail) ? undefined : (rule ?? anyChange)(...detail, keyword);
    if (message) changes.push({ field, rule: keyword, isBreaking: !!rule, message, detail });
  }
  const children = childrenOf(after, field);
  for (const [path, child] of childrenOf(before, field)) {
    const other = children.get(path);
    if (other) for (const change of schemaChanges(child, other, path)) changes.push(change);
    else
      changes.push({
        field: path,
        rule: "removed",
        isBreaking: true,
        message: "the field was removed",
        detail: null,
      });
  }
  return changes;
}

function childrenOf(
  { properties, items, additionalProperties }: JsonObject,
  field: string,
): Map<string, JsonObject> {
  const below = (name: string): string => (field ? `${field}.${name}` : name);
  const children: [string, unknown][] = [
    ...Object.entries(properties ?? {}).map(([name, child]): [string, unknown] => [below(name), child]),
    [`${field}[*]`, items],
    [below("*"), additionalProperties],
  ];
  return new Map(children.filter((child): child is [string, JsonObject] => isJsonObject(child[1])));
}

/** What a schema says of its own value. The cluster stores no empty keyword, so a bundle's do not count either. */
function keywordsOf({
  properties: _properties,
  items: _items,
  additionalProperties,
  default: fallback,
  ...own
}: JsonObject): JsonObject {
  const keywords = withoutEmpty(own) as JsonObject;
  return {
    ...keywords,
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

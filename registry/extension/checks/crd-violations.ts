// This file does to an object what kube-apiserver would do under a schema: prune, default and validate.
import { jsonEqual } from "../../../lib/json/deep.ts";
import { isJsonObject, type JsonObject, member, setOwn } from "../../../lib/json/object.ts";
import { checkKeyword } from "./crd-constraints.ts";
import { formatValue } from "./crd-messages.ts";
import { checkRules } from "./crd-rules.ts";
import {
  asResource,
  type CrdSchema,
  findItemSchema,
  findMemberSchema,
  joinField,
  validations,
} from "./crd-schema.ts";

/** A Place names a value twice: by its schema, as `ports[*]`, and within the object, as `ports[2]`. */
interface Place {
  field: string;
  path: string;
  /** This is the value's schema before the change, if it had one. */
  before?: CrdSchema;
}

/** No message quotes a value of the object, which may be secret. */
export interface Violation extends Place {
  keyword: string;
  message: string;
}

const atItem = ({ field, path, before }: Place, index: number): Place => ({
  field: `${field}[*]`,
  path: `${path}[${index}]`,
  before: before?.items,
});

function atMember({ field, path, before }: Place, schema: CrdSchema, key: string): Place {
  const isMapValue = !member(schema.properties, key) && !!schema.additionalProperties;
  return {
    field: joinField(field, isMapValue ? "*" : key),
    path: joinField(path, key),
    before: before && findMemberSchema(before, key),
  };
}

/** Programs read an empty string, list or map as they read an absent one. */
function isEmpty(value: unknown): boolean {
  return (
    value === "" ||
    (Array.isArray(value) ? value.length === 0 : isJsonObject(value) && Object.values(value).every(isEmpty))
  );
}

/** Returns the value as the cluster would read it, and reports what is pruned or defaulted on the way. */
function coerce(schema: CrdSchema, value: unknown, place: Place, found: Violation[]): unknown {
  if (Array.isArray(value))
    return value.map((item, index) => coerce(findItemSchema(schema), item, atItem(place, index), found));
  if (!isJsonObject(value)) return value;
  const result: JsonObject = {};
  for (const [key, part] of Object.entries(value)) {
    const [child, at] = [findMemberSchema(schema, key), atMember(place, schema, key)];
    if (child && (part !== null || child.nullable)) setOwn(result, key, coerce(child, part, at, found));
    else found.push({ ...at, keyword: child ? "nullable" : "removed", message: "would be lost" });
  }
  for (const [key, child] of Object.entries(schema.properties ?? {})) {
    if (Object.hasOwn(result, key) || (child?.default ?? null) === null) continue;
    const at = atMember(place, schema, key);
    setOwn(result, key, coerce(child, child.default, at, []));
    // A default for a whole object may only repeat the defaults that its fields already had.
    const implied = at.before && coerce(at.before, {}, { field: "", path: "" }, []);
    if (!isEmpty(result[key]) && !jsonEqual(result[key], implied))
      found.push({
        ...at,
        keyword: "default",
        message: `is unset, and would become ${formatValue(result[key])}`,
      });
  }
  return result;
}

function validate(schema: CrdSchema, value: unknown, place: Place, found: Violation[]): void {
  const report = (keyword: string, what: string, verdict: boolean | undefined): void => {
    if (!verdict)
      found.push({
        ...place,
        keyword,
        message: `${verdict === false ? "would break" : "cannot be checked against"} ${what}`,
      });
  };
  for (const [keyword, limit] of Object.entries(schema)) {
    const verdict = checkKeyword(schema, keyword, value);
    if (verdict) continue;
    const missing =
      keyword === "required" && (limit as string[]).filter((key) => !Object.hasOwn(value as object, key));
    report(keyword, `${keyword} ${formatValue(missing || limit)}`, verdict);
  }
  if (value === null) return report("nullable", "nullable false", !!schema.nullable);
  const rules = schema[validations] ?? [];
  if (rules.length > 0)
    for (const [index, verdict] of checkRules(schema, rules, value).entries())
      report(validations, `the rule ${JSON.stringify(rules[index]?.rule.trim())}`, verdict);
  if (Array.isArray(value))
    for (const [index, item] of value.entries())
      validate(findItemSchema(schema), item, atItem(place, index), found);
  else if (isJsonObject(value))
    for (const [key, part] of Object.entries(value))
      validate(findMemberSchema(schema, key) ?? {}, part, atMember(place, schema, key), found);
}

export function findViolations(schema: CrdSchema, object: unknown, before?: CrdSchema): Violation[] {
  const root: Place = { field: "", path: "", before };
  const found: Violation[] = [];
  validate(asResource(schema), coerce(asResource(schema), object, root, found), root, found);
  return found;
}

// SolAr lets Helm evaluate a Release's values on the target. The uses of userdata there become computedValues.
import { isJsonObject, type JsonObject } from "../../lib/json/object.ts";
import type { Draft } from "./draft.ts";

const hasTemplate = (value: unknown): boolean => JSON.stringify(value ?? "").includes("{{");

/** Single quotes need no escapes inside the YAML string that will hold the expression. */
const quote = (text: string): string => `'${JSON.stringify(text).slice(1, -1).replaceAll("'", "\\'")}'`;

/** Returns CEL for a text whose actions only print fields of userdata, and undefined for any other. */
function translateText(text: string): string | undefined {
  const parts = text
    .replace(/\s*\{\{-\s/g, "{{")
    .replace(/\s-\}\}\s*/g, "}}")
    .split(/\{\{\s*\$?\.Values\.userdata((?:\.\w+)+)\s*\}\}/);
  if (parts.some((part) => part.includes("{{"))) return undefined;
  const terms = parts.map((part, index) =>
    index % 2 === 0 ? part && quote(part) : `string(target.userdata${part.replace(/\.(\w+)/g, "['$1']")})`,
  );
  return terms.filter(Boolean).join(" + ");
}

function translate(value: unknown): string | undefined {
  if (!hasTemplate(value)) return JSON.stringify(value);
  if (typeof value === "string") return translateText(value);
  const isList = Array.isArray(value);
  const members = Object.entries(value as object).map(([key, member]) => {
    const source = hasTemplate(key) ? undefined : translate(member);
    return source && (isList ? source : `${quote(key)}: ${source}`);
  });
  if (members.includes(undefined)) return undefined;
  return isList ? `[${members.join(", ")}]` : `{${members.join(", ")}}`;
}

/** Takes what can be translated out of `values`, and returns it as CEL. Maps are merged later, but lists are not. */
function extract(values: JsonObject): string | undefined {
  const members = Object.entries(values).flatMap(([key, value]) => {
    if (hasTemplate(key) || !hasTemplate(value)) return [];
    const source = isJsonObject(value) ? extract(value) : translate(value);
    if (!source) return [];
    if (!isJsonObject(value) || Object.keys(value).length === 0) delete values[key];
    return [`${quote(key)}: ${source}`];
  });
  return members.length > 0 ? `{${members.join(", ")}}` : undefined;
}

export function moveTemplatedValues(draft: Draft): void {
  const [spec, values] = [draft.objectAt("spec"), draft.objectAt("spec.values")];
  const computedValues = spec.computedValues === undefined && extract(values);
  if (!computedValues) return;
  spec.computedValues = computedValues;
  if (Object.keys(values).length === 0) delete spec.values;
  draft.note(
    "the values that read .Values.userdata are now in spec.computedValues; a Target that lacks such a field gets no new chart",
  );
}

export function warnOfTemplates(draft: Draft, path: string): void {
  if (hasTemplate(draft.at(path)))
    draft.warn(
      `${path} holds {{ }}, which SolAr evaluates on the target; Chandler passes it on as text, so write it as the Release's spec.computedValues`,
    );
}

import { cloneJson } from "../../lib/json/deep.ts";
import { isJsonObject, type JsonObject } from "../../lib/json/object.ts";
import { pluralize } from "../../lib/text/plural.ts";
import { type ManifestDocument, objectsOf, readManifests, titleOf } from "../manifest-files.ts";
import { asData, print } from "../output.ts";
import { tell } from "../terminal/style.ts";
import { convertObject, findOrigin } from "./convert-object.ts";
import { Peers, type Remark } from "./draft.ts";
import { checkLargeIntegers } from "./large-integers.ts";
import { olmV0 } from "./olm-v0.ts";
import { findComments, rewrite } from "./rewrite.ts";

interface Converted extends ManifestDocument {
  count: number;
  /** The texts of new objects follow the document. */
  added?: string[];
  remarks: Remark[];
}

export async function convert(paths: string[], isStrict: boolean): Promise<void> {
  const given = await readManifests(paths);
  const peers = new Peers(
    given.flatMap(({ value }) => objectsOf(cloneJson(value ?? null))).filter(isOfOlmV0),
  );
  const documents = await Promise.all(given.map((document) => convertDocument(document, peers)));
  print(
    joinDocuments(
      documents.flatMap((document) => [
        document,
        ...(document.added ?? []).map((text) => ({ text, startsFile: true })),
      ]),
    ),
  );
  const remarks = documents.flatMap((document) => document.remarks);
  for (const { message, level } of remarks) tell(message, level);
  const count = documents.reduce((sum, document) => sum + document.count, 0);
  const warnings = remarks.filter(({ level }) => level === "warning").length;
  const summary = `Converted ${pluralize(count, "object")}${warnings ? `, with ${pluralize(warnings, "warning")}` : ""}.`;
  tell(count + warnings > 0 ? summary : "There is no OLM, OCM controller or SolAr object to convert.");
  if (isStrict && warnings > 0) process.exitCode = 1;
}

const isOfOlmV0 = ({ apiVersion }: JsonObject): boolean => findOrigin(apiVersion) === olmV0;

const asWarning = (refusal: string): Remark => ({
  level: "warning",
  message: `Chandler will refuse it: ${refusal}`,
});

async function convertDocument(document: ManifestDocument, peers: Peers): Promise<Converted> {
  const { place, text, value, warning } = document;
  if (value === undefined) return { ...document, count: 0, remarks: [] };
  const converted = cloneJson(value);
  const objects = objectsOf(converted, (list) => {
    // A list that names its items' group would still name upstream's.
    if (findOrigin(list.apiVersion)) Object.assign(list, { apiVersion: "v1", kind: "List" });
  });
  const movesFields = objects.some(isOfOlmV0);
  const outcomes = objects.map((object) => ({ title: titleOf(object), ...convertObject(object, peers) }));
  const remarks = outcomes.flatMap(({ title, remarks: own, refusals }) =>
    [...own, ...refusals.map(asWarning)].map(({ level, message }) => ({
      level,
      message: `${place}: ${title}: ${message}`,
    })),
  );
  if (warning) remarks.unshift({ level: "warning", message: warning });
  const count = outcomes.filter(({ isConverted }) => isConverted).length;
  if (count === 0) return { ...document, count, remarks };

  const removed = new Set<unknown>(objects.filter((_, index) => outcomes[index]?.isRemoved));
  if (removed.has(converted))
    return { ...document, text: withComments(endMarkerOf(text), text), count, remarks };
  const after = removed.size > 0 ? without(removed, converted) : converted;
  const edited = removed.size > 0 ? await serializeDocument(text, after) : rewrite(text, value, after);
  if (edited === undefined)
    remarks.push({
      level: "warning",
      message: `${place}: it cannot be edited in place, so it is written out without its comments and anchors`,
    });
  const output = edited ?? (await serializeDocument(text, after));
  remarks.push(...checkLargeIntegers(document, output, after));
  const added = await Promise.all(
    outcomes.flatMap((outcome) => outcome.added ?? []).map((one) => asData("yaml", one)),
  );
  return {
    ...document,
    text: movesFields && edited ? withComments(output, text) : output,
    count,
    added,
    remarks,
  };
}

function without(removed: Set<unknown>, value: unknown): unknown {
  if (Array.isArray(value))
    return value.filter((one) => !removed.has(one)).map((one) => without(removed, one));
  return isJsonObject(value) && value.items ? { ...value, items: without(removed, value.items) } : value;
}

/** Comments on fields that moved have lost their place, so they go to the top of the document. */
function withComments(output: string, source: string): string {
  const kept = new Set(findComments(output));
  const lost = findComments(source).filter((comment) => !kept.has(comment));
  return output.replace(
    /^(?:(?:---)? *(?:#.*)?\n)*/,
    (preamble) => preamble + lost.map((line) => `${line}\n`).join(""),
  );
}

const endMarkerOf = (text: string): string => (/\n\.\.\.(?:\s|$)/.test(text) ? "...\n" : "");

/** Serializes the value afresh, keeping the document's markers, or the braces of JSON. */
async function serializeDocument(text: string, value: unknown): Promise<string> {
  const start = text.startsWith("---") ? "---\n" : "";
  return start + (await asData(/^\s*\{/.test(text) ? "json" : "yaml", value)) + endMarkerOf(text);
}

/** One file keeps its own separators. Several become one YAML stream. */
function joinDocuments(documents: Pick<ManifestDocument, "text" | "startsFile">[]): string {
  const isOneFile = documents.filter(({ startsFile }) => startsFile).length === 1;
  return documents
    .map(({ text }, index) => {
      const needsMarker =
        !isOneFile && text !== "" && !text.startsWith("---") && (index > 0 || /^\s*\{/.test(text));
      return (needsMarker ? "---\n" : "") + text + (text.endsWith("\n") || text === "" ? "" : "\n");
    })
    .join("");
}

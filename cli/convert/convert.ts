import { cloneJson } from "../../lib/json/deep.ts";
import { type ManifestDocument, objectsOf, readManifests, titleOf } from "../manifest-files.ts";
import { asData, counted, print } from "../output.ts";
import { tell } from "../terminal/style.ts";
import { convertObject, findOrigin } from "./convert-object.ts";
import type { Remark } from "./draft.ts";
import { checkLargeIntegers } from "./large-integers.ts";
import { rewrite } from "./rewrite.ts";

interface Converted extends ManifestDocument {
  count: number;
  remarks: Remark[];
}

export async function convert(paths: string[], isStrict: boolean): Promise<void> {
  const documents = await Promise.all((await readManifests(paths)).map(convertDocument));
  print(joinDocuments(documents));
  const remarks = documents.flatMap((document) => document.remarks);
  for (const { message, level } of remarks) tell(message, level);
  const count = documents.reduce((sum, document) => sum + document.count, 0);
  const warnings = remarks.filter(({ level }) => level === "warning").length;
  const summary = `Converted ${counted(count, "object")}${warnings ? `, with ${counted(warnings, "warning")}` : ""}.`;
  tell(count + warnings > 0 ? summary : "There is no OLM v1, OCM controller or SolAr object to convert.");
  if (isStrict && warnings > 0) process.exitCode = 1;
}

const asWarning = (refusal: string): Remark => ({
  level: "warning",
  message: `Chandler will refuse it: ${refusal}`,
});

async function convertDocument(document: ManifestDocument): Promise<Converted> {
  const { place, text, value, warning } = document;
  if (value === undefined) return { ...document, count: 0, remarks: [] };
  const after = cloneJson(value);
  const objects = objectsOf(after, (list) => {
    // A list that names its items' group would still name upstream's.
    if (findOrigin(list.apiVersion)) Object.assign(list, { apiVersion: "v1", kind: "List" });
  });
  const outcomes = objects.map((object) => ({ title: titleOf(object), ...convertObject(object) }));
  const remarks = outcomes.flatMap(({ title, remarks: own, refusals }) =>
    [...own, ...refusals.map(asWarning)].map(({ level, message }) => ({
      level,
      message: `${place}: ${title}: ${message}`,
    })),
  );
  if (warning) remarks.unshift({ level: "warning", message: warning });
  const count = outcomes.filter(({ isConverted }) => isConverted).length;
  if (count === 0) return { ...document, count, remarks };

  const edited = rewrite(text, value, after);
  if (edited === undefined)
    remarks.push({
      level: "warning",
      message: `${place}: it cannot be edited in place, so it is written out without its comments and anchors`,
    });
  const output = edited ?? (await serializeDocument(text, after));
  remarks.push(...checkLargeIntegers(document, output, after));
  return { ...document, text: output, count, remarks };
}

/** Serializes the value afresh, keeping the document's markers, or the braces of JSON. */
async function serializeDocument(text: string, value: unknown): Promise<string> {
  const start = text.startsWith("---") ? "---\n" : "";
  const end = /\n\.\.\.(?:\s|$)/.test(text) ? "...\n" : "";
  return start + (await asData(/^\s*\{/.test(text) ? "json" : "yaml", value)) + end;
}

/** One file keeps its own separators. Several become one YAML stream. */
function joinDocuments(documents: ManifestDocument[]): string {
  const isOneFile = documents.filter(({ startsFile }) => startsFile).length === 1;
  return documents
    .map(({ text }, index) => {
      const needsMarker = !isOneFile && !text.startsWith("---") && (index > 0 || /^\s*\{/.test(text));
      return (needsMarker ? "---\n" : "") + text + (text.endsWith("\n") || text === "" ? "" : "\n");
    })
    .join("");
}

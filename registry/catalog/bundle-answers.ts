// This file writes the bundles that a CatalogQuery has matched. They are read from the index only as they are sent.
import { isSliceOver, yieldToEventLoop } from "../../lib/async/time-slice.ts";
import { object, optional } from "../generic/schema/fields.ts";
import type { Match } from "./bundle-filters.ts";
import { type BundleSpec, bundleSpec } from "./catalog-bundle.ts";

export type BundleField = keyof BundleSpec;
export const bundleFields = Object.keys(bundleSpec.properties) as BundleField[];

export const answeredBundle = object(
  "A CatalogBundle's spec, or the part of it that spec.fields names.",
  Object.fromEntries(bundleFields.map((name) => [name, optional(bundleSpec.properties[name])])),
);

/** A part is small enough to be collected with the young generation. */
const partLength = 32 * 1024;

/** Returns a match's spec as JSON. No fields means all. */
function encodeSpec({ catalog, bundle }: Match, fields: readonly BundleField[] = []): string {
  if (fields.length === 0) return catalog.readSpec(bundle.line);
  const spec: BundleSpec = fields.includes("relatedImages")
    ? (JSON.parse(catalog.readSpec(bundle.line)) as BundleSpec)
    : { catalog: catalog.name, ...bundle };
  return JSON.stringify(Object.fromEntries(fields.map((name) => [name, spec[name]])));
}

/** Returns each match's spec as a line. Each is a read from disk, so other requests get their turns between. */
export async function encodeLines(matches: Match[]): Promise<Buffer> {
  const lines: Buffer[] = [];
  for (const match of matches) {
    lines.push(Buffer.from(`${encodeSpec(match)}\n`));
    if (isSliceOver()) await yieldToEventLoop();
  }
  return Buffer.concat(lines);
}

/** Yields the status of a CatalogQuery as JSON. */
export function* encodeAnswer(
  matches: Match[],
  fields: readonly BundleField[] | undefined,
  counts: { total: number; continue?: string },
): Iterable<string> {
  let part = '{"bundles":[';
  for (const [index, match] of matches.entries()) {
    part += (index > 0 ? "," : "") + encodeSpec(match, fields);
    if (part.length < partLength) continue;
    yield part;
    part = "";
  }
  yield `${part}],${JSON.stringify(counts).slice(1)}`;
}

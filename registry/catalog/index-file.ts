// A catalog's index is stored in small blocks, so that the serving thread reads it in small steps.
// A block is lines of text: the name of a section, then some of its entries as JSON.
import type { BundleEntry, CatalogIndex } from "../../artifacts/formats/fbc/catalog-index.ts";
import { splitLines } from "../../artifacts/sources/fbc/lines.ts";
import { yieldToEventLoop } from "../../lib/async/time-slice.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { compareBundleVersions } from "../../lib/versions/release.ts";

/** The related images are most of an index, and no filter reads them, so they are never parsed. */
export interface StoredBundle extends Omit<BundleEntry, "relatedImages"> {
  /** These bytes are the whole entry as JSON, without its opening brace. */
  members: Buffer;
}

/** A StoredIndex holds what reads need. The bundles of each package are ordered newest first. */
export interface StoredIndex extends Pick<CatalogIndex, "documents" | "packages" | "channels"> {
  bundles: StoredBundle[];
  searchText: [packageName: string, text: string][];
}

/** This prefix and a bundle's `members` together make the spec of a CatalogBundle. */
export const specStart = (catalog: string): string => `{"catalog":${JSON.stringify(catalog)},`;

const blockLength = 100_000;
/** These bytes cannot occur inside a JSON string, where the quotes would be escaped. */
const imagesKey = Buffer.from(',"relatedImages":');
const repeatingFields = ["package", "channels", "installModes", "providedAPIs", "requiredAPIs"] as const;

export function encodeIndex(catalog: CatalogIndex): Uint8Array[] {
  const { documents, packages, channels, bundles, searchText } = catalog;
  const sections: Record<keyof StoredIndex, unknown[]> = {
    documents,
    packages,
    channels,
    // The images go last, where `decodeBundle` cuts them off.
    bundles: bundles
      .toSorted(newestFirst)
      .map(({ relatedImages, ...entry }) => ({ ...entry, relatedImages })),
    searchText: Object.entries(searchText),
  };
  const blocks: Uint8Array[] = [];
  for (const [section, entries] of Object.entries(sections)) {
    let lines = "";
    for (const [index, entry] of entries.entries()) {
      lines += `${JSON.stringify(entry)}\n`;
      if (lines.length < blockLength && index < entries.length - 1) continue;
      blocks.push(new TextEncoder().encode(`${section}\n${lines}`));
      lines = "";
    }
  }
  return blocks;
}

export async function decodeIndex(blocks: readonly Uint8Array[]): Promise<StoredIndex> {
  const index: StoredIndex = { documents: [], packages: [], channels: [], bundles: [], searchText: [] };
  for (const { buffer, byteOffset, byteLength } of blocks) {
    const [name, ...lines] = splitLines(Buffer.from(buffer, byteOffset, byteLength));
    const section = String(name).trimEnd() as keyof StoredIndex;
    for (const line of lines) {
      if (section === "bundles") index.bundles.push(decodeBundle(line, index.bundles.at(-1)));
      else index[section].push(JSON.parse(line.toString()) as never);
    }
    await yieldToEventLoop();
  }
  return index;
}

/** Neighbouring versions mostly have equal lists, so they share one copy of each. */
function decodeBundle(line: Buffer, neighbour: StoredBundle | undefined): StoredBundle {
  const cut = line.indexOf(imagesKey);
  const bundle = JSON.parse(cut < 0 ? line.toString() : `${line.toString("utf8", 0, cut)}}`) as StoredBundle;
  for (const field of repeatingFields)
    if (neighbour?.[field] && jsonEqual(bundle[field], neighbour[field]))
      bundle[field] = neighbour[field] as never;
  bundle.members = line.subarray(1, -1);
  return bundle;
}

function newestFirst(a: BundleEntry, b: BundleEntry): number {
  if (a.package !== b.package) return a.package < b.package ? -1 : 1;
  return compareBundleVersions(b, a);
}

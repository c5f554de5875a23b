import type { PackageEntry } from "../../artifacts/formats/fbc/catalog-index.ts";
import { yieldToEventLoop } from "../../lib/async/time-slice.ts";
import type { LoadedCatalog } from "./loaded-catalog.ts";

/** Scores the packages in which every word occurs. A higher score is a better match. */
export async function scorePackages(catalog: LoadedCatalog, search: string): Promise<Map<string, number>> {
  const words = [...new Set(search.toLowerCase().split(/\s+/).filter(Boolean))];
  const relevance = new Map<string, number>();
  for (const outline of catalog.outlines) {
    await yieldToEventLoop();
    const [entry] = catalog.read(outline, "packages");
    if (!entry) continue;
    const places = weighTexts(entry, catalog.read(outline, "searchText")[0] ?? "");
    const scores = words.map((word) =>
      Math.max(...places.map(([text, weight]) => weight * scoreWord(text, word))),
    );
    if (scores.includes(0)) continue;
    const isNamed = [entry.package, entry.displayName].some(
      (name) => name?.toLowerCase().replace(/[\s-]+/g, ",") === words.join().replaceAll("-", ","),
    );
    const total = scores.reduce((sum, score) => sum + score, isNamed ? 1000 : 0);
    relevance.set(entry.package, total);
  }
  return relevance;
}

function weighTexts(
  { package: name, displayName = "", keywords = [], description = "" }: PackageEntry,
  longText: string,
): [text: string, weight: number][] {
  return [
    [name.toLowerCase(), 81],
    [displayName.toLowerCase(), 27],
    [keywords.join(" ").toLowerCase(), 9],
    [description.toLowerCase(), 3],
    [longText, 1],
  ];
}

/** Returns 2 for a whole word, 1 for a part of one, and 0 for no match. */
function scoreWord(text: string, word: string): number {
  const isBoundary = (character = " "): boolean => !/[\p{L}\p{N}]/u.test(character);
  const first = text.indexOf(word);
  for (let at = first; at >= 0; at = text.indexOf(word, at + 1)) {
    if (isBoundary(text[at - 1]) && isBoundary(text[at + word.length])) return 2;
  }
  return first >= 0 ? 1 : 0;
}

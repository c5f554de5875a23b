// A filtered channel is valid only as one unbroken stretch of its chain, with the bundles that the stretch skips.
import type { Member } from "../../artifacts/formats/fbc/model.ts";
import { tell } from "../terminal/style.ts";
import type { CatalogPackage, Kept } from "./catalog-package.ts";

function withSkipped(stretch: Member[], isWanted: (bundle: string) => boolean): Set<string> {
  return new Set(stretch.flatMap(({ name, skips }) => [name, ...skips.filter(isWanted)]));
}

/** Returns the shortest stretch of the chain that reaches each wanted bundle, with the wanted ones that it skips. */
export function coverBundles(chain: Member[], wanted: Set<string>): Set<string> {
  const placesOf = (bundle: string): number[] => {
    const own = chain.findIndex(({ name }) => name === bundle);
    return own >= 0 ? [own] : chain.flatMap(({ skips }, index) => (skips.includes(bundle) ? [index] : []));
  };
  const places = [...wanted].map(placesOf).filter((found) => found.length > 0);
  if (places.length === 0) return new Set();
  let best = chain;
  for (const start of chain.keys()) {
    const end = Math.max(...places.map((found) => found.find((index) => index >= start) ?? Infinity));
    if (end - start + 1 < best.length) best = chain.slice(start, end + 1);
  }
  return withSkipped(best, (bundle) => wanted.has(bundle));
}

/** Returns the package without the failed bundles and what only they connect, or undefined if nothing is left. */
export function leaveOut(source: CatalogPackage, failed: Set<string>): CatalogPackage | undefined {
  const isUsable = (bundle: string): boolean => source.bundles.has(bundle) && !failed.has(bundle);
  const kept: Kept = new Map();
  for (const [channel, members] of source.channels) {
    const chain = source.chainOf(channel);
    const start = chain.findIndex(({ name }) => isUsable(name));
    const end = chain.findIndex(({ name }, index) => index > start && !isUsable(name));
    const stretch = start < 0 ? [] : chain.slice(start, end < 0 ? undefined : end);
    const names = withSkipped(
      stretch,
      (bundle) => isUsable(bundle) && members.some(({ name }) => name === bundle),
    );
    if (names.size > 0) kept.set(channel, names);
    const cutOff = members.map(({ name }) => name).filter((name) => isUsable(name) && !names.has(name));
    if (cutOff.length > 0)
      tell(
        `the channel ${channel} of ${source.name} also loses ${cutOff.join(", ")}, since it would be split`,
        "warning",
      );
  }
  const defaultChannel = kept.has(source.defaultChannel) ? source.defaultChannel : [...kept.keys()][0];
  if (defaultChannel === undefined) return undefined;
  if (defaultChannel !== source.defaultChannel)
    tell(`the default channel of ${source.name} is now ${defaultChannel}`, "warning");
  return source.filter(kept, defaultChannel);
}

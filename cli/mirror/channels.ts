// A filtered channel is valid only as one unbroken stretch of its chain, with the bundles that the stretch skips.
import type { Member } from "../../artifacts/formats/fbc/model.ts";
import { tell } from "../terminal/style.ts";
import type { CatalogPackage, Kept } from "./catalog-package.ts";

/** Maps each bundle that the stretch skips, directly or by way of `passable` ones, to those that lead there. */
function findSkipped(stretch: Member[], passable: Map<string, Member>): Map<string, string[]> {
  const ways = new Map(stretch.flatMap(({ skips }) => skips.map((name) => [name, [name]])));
  for (const [name, way] of ways)
    for (const next of passable.get(name)?.skips ?? []) if (!ways.has(next)) ways.set(next, [...way, next]);
  return ways;
}

function withSkipped(
  stretch: Member[],
  passable: Map<string, Member>,
  isWanted: (bundle: string) => boolean,
): Set<string> {
  const skipped = [...findSkipped(stretch, passable)].flatMap(([name, way]) => (isWanted(name) ? way : []));
  return new Set([...stretch.map(({ name }) => name), ...skipped]);
}

const byName = (members: Member[]): Map<string, Member> => new Map(members.map((one) => [one.name, one]));

/** Returns the shortest stretch of the chain that reaches each wanted bundle, with the wanted ones that it skips. */
export function coverBundles(source: CatalogPackage, channel: string, wanted: Set<string>): Set<string> {
  const chain = source.chainOf(channel);
  const offChain = byName(source.channels.get(channel)?.filter((member) => !chain.includes(member)) ?? []);
  const skippedBy = chain.map((member) => findSkipped([member], offChain));
  const placesOf = (bundle: string): number[] => {
    const own = chain.findIndex(({ name }) => name === bundle);
    return own >= 0 ? [own] : skippedBy.flatMap((skipped, index) => (skipped.has(bundle) ? [index] : []));
  };
  const places = [...wanted].map(placesOf).filter((found) => found.length > 0);
  if (places.length === 0) return new Set();
  let best = chain;
  for (const start of chain.keys()) {
    const end = Math.max(...places.map((found) => found.find((index) => index >= start) ?? Infinity));
    if (end - start + 1 < best.length) best = chain.slice(start, end + 1);
  }
  return withSkipped(best, offChain, (bundle) => wanted.has(bundle));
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
    const usable = byName(members.filter(({ name }) => isUsable(name)));
    const names = withSkipped(stretch, usable, (bundle) => usable.has(bundle));
    if (names.size > 0) kept.set(channel, names);
    const cutOff = [...usable.keys()].filter((name) => !names.has(name));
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

// This file decides which of its bound Releases a Target gets.
import type { Problem } from "../../lib/errors/reason-error.ts";
import { selects } from "../generic/selectors/label-selector.ts";
import type { ComponentVersion } from "./component-version.ts";
import { followedName } from "./names.ts";
import type { Release } from "./release.ts";

export interface Contender {
  /** The key is the binding's namespace/name. */
  key: string;
  uniqueName: string;
  /** The Release is absent when it is gone and only its published chart is left. */
  release?: Release;
}

/** Returns undefined when only the Release's version could tell, and none is given. */
export function componentNameOf({ spec }: Release, version?: ComponentVersion): string | undefined {
  return version?.spec.componentRef.name ?? (spec.follow && followedName(spec.follow.component));
}

export function uniqueNameOf(release: Release, version?: ComponentVersion): string | undefined {
  return release.spec.uniqueName || componentNameOf(release, version);
}

export const antiAffinityConflict = "AntiAffinityConflict";

/** Reports whether the antiAffinity of either Release selects the other. */
export function areKeptApart(one: Release | undefined, other: Release | undefined): boolean {
  return repels(one, other) || repels(other, one);
}

function repels(one: Release | undefined, other: Release | undefined): boolean {
  const selector = one?.spec.antiAffinity;
  return !!selector && selects(selector, other?.metadata.labels);
}

/** Returns why each loser lost, by its key. A runner-up stays out even when anti-affinity drops its winner. */
export function findLosers(contenders: Contender[]): Map<string, Problem> {
  const priorityOf = ({ release }: Contender): number => release?.spec.priority ?? 0;
  const ranked = contenders.toSorted((a, b) => priorityOf(b) - priorityOf(a) || (a.key < b.key ? -1 : 1));
  const losers = new Map<string, Problem>();
  const firsts = new Map<string, Contender>();
  const accepted: Contender[] = [];
  for (const contender of ranked) {
    const { key, uniqueName } = contender;
    const first = firsts.get(uniqueName);
    if (first) {
      const message = `the binding ${first.key} ranks higher for the unique name ${uniqueName}; raise this Release's priority, or remove one of the two`;
      losers.set(key, { reason: "UniqueNameConflict", message });
      continue;
    }
    firsts.set(uniqueName, contender);
    const rival = accepted.find((other) => areKeptApart(contender.release, other.release));
    if (rival) {
      const message = `the binding ${rival.key} ranks higher, and antiAffinity keeps their Releases apart; raise this Release's priority, or remove one of the two`;
      losers.set(key, { reason: antiAffinityConflict, message });
    } else accepted.push(contender);
  }
  return losers;
}

// This file decides what a Target's next bootstrap chart holds. It is pure: it reads no store and no registry.
import type { Problem } from "../../lib/errors/reason-error.ts";
import { antiAffinityConflict, areKeptApart } from "./conflicts.ts";
import type { Release } from "./release.ts";
import type { Entry } from "./render-task.ts";
import type { Entries } from "./task-specs.ts";

/** A Candidate is a binding that has a unique name. */
export interface Candidate {
  /** The key is the binding's namespace/name. */
  key: string;
  uniqueName: string;
  /** The binding has published under this name, which differs from `uniqueName` after some edits. */
  earlierName?: string;
  release?: Release;
  /** The loss says which conflict keeps the binding off the Target. */
  loss?: Problem;
  /** The entry is set once the binding's chart is pushed. */
  entry?: Entry;
}

/** A Claim comes from a binding that is not resolved yet, or from a Profile that has yet to make its binding. */
export interface Claim {
  /** The claimant is a binding's namespace/name, and is absent for a Profile. */
  key?: string;
  /** Without a unique name, the claimant might turn out to have any. */
  uniqueName?: string;
}

export interface PlanInput {
  candidates: Candidate[];
  claims: Claim[];
  /** A rollout holds the entries of these names, although their bindings now ask for other names. */
  held: string[];
  /** These entries are published already, and may stay. */
  published: Entries;
}

export interface BootstrapPlan {
  entries: Entries;
  /** These entries are in the chart only because of a claim. */
  retained: { uniqueName: string; claim: Claim }[];
  /** This map says, by key, why a candidate's pushed chart is left out. */
  blocked: Map<string, Problem>;
}

export const dependencyNotReady = "DependencyNotReady";

/** Flux uninstalls what the chart lacks, so a published entry leaves it only when nothing asks for its name. */
export function planBootstrap(input: PlanInput): BootstrapPlan {
  const winners = input.candidates.filter(({ loss }) => !loss);
  const blocked = findReleaseNameConflicts(winners);
  for (;;) {
    const { entries, retained } = chooseEntries(input, blocked);
    const before = blocked.size;
    for (const { key, uniqueName, entry } of winners) {
      const problem = entry && !blocked.has(key) && dependencyProblem(uniqueName, entries, winners);
      if (problem) blocked.set(key, problem);
    }
    if (blocked.size === before) return { entries: dropAbsentDependencies(entries), retained, blocked };
  }
}

function chooseEntries(
  { candidates, claims, held, published }: PlanInput,
  blocked: Map<string, Problem>,
): Omit<BootstrapPlan, "blocked"> {
  const entries: Entries = new Map();
  const keep = (name: string | undefined): boolean => {
    const entry = name && published.get(name);
    if (entry && !entries.has(name)) entries.set(name, entry);
    return !!entry;
  };
  const winners = candidates.filter(({ loss }) => !loss);
  const names = new Set(winners.map(({ uniqueName }) => uniqueName));
  const present = winners.filter(({ key, uniqueName, earlierName = uniqueName, entry }) => {
    if (entry && !blocked.has(key)) return entries.set(uniqueName, entry);
    return keep(uniqueName) || (!names.has(earlierName) && keep(earlierName));
  });

  // A rival evicts a release only once it has a chart of its own.
  const evicted = new Set<string | undefined>();
  for (const { loss, uniqueName, earlierName, release } of candidates) {
    if (loss?.reason !== antiAffinityConflict) continue;
    const hasRival = present.some((other) => areKeptApart(release, other.release));
    for (const name of [uniqueName, earlierName]) {
      if (hasRival) evicted.add(name);
      else keep(name);
    }
  }

  for (const name of held) keep(name);

  const retained = [...published.keys()]
    .filter((name) => !entries.has(name) && !evicted.has(name))
    .flatMap((name) => {
      const claim = claims.find(({ uniqueName = name }) => uniqueName === name);
      return claim ? [{ uniqueName: name, claim }] : [];
    });
  for (const { uniqueName } of retained) keep(uniqueName);
  return { entries, retained };
}

/** Two HelmReleases with one releaseName would replace each other's objects, so neither is published anew. */
function findReleaseNameConflicts(winners: Candidate[]): Map<string, Problem> {
  const nameOf = ({ release }: Candidate): string | undefined => release?.spec.helmRelease?.releaseName;
  const named = winners.filter(nameOf);
  const conflicts = new Map<string, Problem>();
  for (const one of named) {
    const other = named.find((rival) => rival !== one && nameOf(rival) === nameOf(one));
    const message = `the Release of the binding ${other?.key} has the helmRelease.releaseName ${nameOf(one)} too; change one of them`;
    if (other) conflicts.set(one.key, { reason: "ReleaseNameConflict", message });
  }
  return conflicts;
}

/** Flux would wait for ever on a dependency that is absent, or that leads back to the release. */
function dependencyProblem(name: string, entries: Entries, winners: Candidate[]): Problem | undefined {
  const cycle = findCycle(name, entries);
  if (cycle) {
    const message = `spec.dependsOn forms the cycle ${cycle.join(" -> ")}; remove one of these dependencies`;
    return { reason: "DependencyCycle", message };
  }
  const missing = entries.get(name)?.dependsOn?.filter((other) => !entries.has(other)) ?? [];
  const absent = missing.filter((other) => !winners.some(({ uniqueName }) => uniqueName === other));
  if (absent.length > 0) {
    const message = `the Target has no release with the unique name ${absent.join(" or ")}; bind one, or change spec.dependsOn`;
    return { reason: "DependencyNotFound", message };
  }
  const message = `it waits until ${missing.join(" and ")} can be published`;
  return missing.length > 0 ? { reason: dependencyNotReady, message } : undefined;
}

/** Returns the shortest chain of dependencies that leads from `start` back to it. */
function findCycle(start: string, entries: Entries): string[] | undefined {
  const paths = new Map([[start, [start]]]);
  for (const [name, path] of paths)
    for (const next of entries.get(name)?.dependsOn ?? []) {
      if (next === start) return [...path, start];
      if (!paths.has(next)) paths.set(next, [...path, next]);
    }
  return undefined;
}

/** An entry that stays must not wait for one that has left, or the whole bootstrap chart would time out. */
function dropAbsentDependencies(entries: Entries): Entries {
  return new Map(
    Array.from(entries, ([name, entry]) => {
      const dependsOn = entry.dependsOn?.filter((other) => entries.has(other));
      return [name, { ...entry, dependsOn: dependsOn?.length ? dependsOn : undefined }];
    }),
  );
}

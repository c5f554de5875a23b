// This file chooses the Secret that a target cluster pulls a repository with.
import { parseLocation } from "../../artifacts/formats/oci/reference.ts";
import { closest } from "../../artifacts/sources/oci/endpoint.ts";
import type { Problem } from "../../lib/errors/reason-error.ts";
import type { ChartRegistry } from "./registry.ts";

/** A BoundRegistry is one RegistryBinding of a Target, with its Registry. */
export interface BoundRegistry {
  binding: string;
  name: string;
  /** The Registry is absent when none has that name. */
  registry?: ChartRegistry;
}

export interface PullSecret {
  name?: string;
  problem?: Problem;
}

function addressOf({ spec }: ChartRegistry): string {
  const { registry, repository } = parseLocation(spec.hostname);
  return `${registry.replace(/:443$/, "")}/${repository}`;
}

export const registryBindingConflict = "RegistryBindingConflict";

function findMissingRegistry(bound: BoundRegistry[]): Problem | undefined {
  const missing = bound.find(({ registry }) => !registry);
  return (
    missing && {
      reason: registryBindingConflict,
      message: `the Registry ${missing.name} of the RegistryBinding ${missing.binding} does not exist; create it, or delete the binding`,
    }
  );
}

/** Returns what is wrong with a Target's RegistryBindings, whether or not a release needs them yet. */
export function findPullConflict(bound: BoundRegistry[]): Problem | undefined {
  return (
    findMissingRegistry(bound) ??
    bound
      .map(({ registry }) => registry && pullSecretFor(registry.spec.hostname, bound).problem)
      .find(Boolean)
  );
}

/** The Registry with the longest address that covers the repository decides. With none, the pull is anonymous. */
export function pullSecretFor(repository: string, bound: BoundRegistry[]): PullSecret {
  const known = bound.flatMap(({ registry }) => registry ?? []);
  const best = closest(known, ({ spec }) => spec.hostname, parseLocation(repository));
  // A missing Registry may be the one that covers it.
  if (!best) return { problem: findMissingRegistry(bound) };
  const rivals = known.filter(
    (other) => other.spec.targetPullSecretName && addressOf(other) === addressOf(best),
  );
  const names = new Set(rivals.map(({ spec }) => spec.targetPullSecretName));
  if (names.size <= 1) return { name: [...names][0] };
  const listed = rivals.map(({ metadata }) => metadata.name).join(" and ");
  const message = `the Registries ${listed} name different pull secrets for ${best.spec.hostname}; bind only one`;
  return { problem: { reason: registryBindingConflict, message } };
}

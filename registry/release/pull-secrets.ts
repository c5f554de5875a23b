// This file chooses the Registry whose login a target cluster pulls a repository with.
import { parseLocation } from "../../artifacts/formats/oci/reference.ts";
import { closest } from "../../artifacts/sources/oci/endpoint.ts";
import type { Problem } from "../../lib/errors/reason-error.ts";
import type { PullAccess } from "./fields.ts";
import type { ChartRegistry } from "./registry.ts";

/** A BoundRegistry is one RegistryBinding of a Target, with its Registry. */
export interface BoundRegistry {
  binding: string;
  name: string;
  /** The Registry is absent when none has that name. */
  registry?: ChartRegistry;
}

export interface Pull {
  /** These Registries cover the repository most closely. With none, the pull is anonymous. */
  registries: ChartRegistry[];
  access?: PullAccess;
  problem?: Problem;
}

export function pullAccessOf({ spec }: ChartRegistry): PullAccess {
  return {
    pullSecretName: spec.targetPullSecretName || undefined,
    certSecretName: spec.targetCertSecretName || undefined,
    provider: spec.targetProvider,
    serviceAccountName: spec.targetServiceAccountName || undefined,
  };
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
    bound.map(({ registry }) => registry && resolvePull(registry.spec.hostname, bound).problem).find(Boolean)
  );
}

/** The Registries with the longest address that covers the repository decide, and must not disagree. */
export function resolvePull(repository: string, bound: BoundRegistry[]): Pull {
  const known = bound.flatMap(({ registry }) => registry ?? []);
  const best = closest(known, ({ spec }) => spec.hostname, parseLocation(repository));
  // A missing Registry may be the one that covers it.
  if (!best) return { registries: [], problem: findMissingRegistry(bound) };
  const registries = known.filter((other) => addressOf(other) === addressOf(best));
  const settings = registries
    .flatMap((registry) => Object.entries(pullAccessOf(registry)))
    .filter(([, value]) => value);
  const access: Record<string, string> = Object.fromEntries(settings);
  const [disputed] = settings.find(([key, value]) => access[key] !== value) ?? [];
  if (!disputed) return { registries, access };
  const listed = registries.map(({ metadata }) => metadata.name).join(" and ");
  const message = `the Registries ${listed} differ in the ${disputed} for ${best.spec.hostname}; bind only one`;
  return { registries, problem: { reason: registryBindingConflict, message } };
}

import { type Problem, ReasonError } from "../../../lib/errors/reason-error.ts";
import type { ExtensionSpec } from "../extension-spec.ts";
import type { PackageInCatalogs } from "../resolution/packages.ts";
import { orFailure } from "../resolution/resolve.ts";
import { findUpgradePath, type Position, type UpgradePath } from "../resolution/upgrade-path.ts";
import { blockerFor, type Dependents, findBreach, keepSuitable } from "./dependents.ts";

export interface SuitablePath extends UpgradePath {
  /** The first step breaks dependents and goes ahead all the same, as a rollback does. */
  breach?: string;
  blockers: Problem[];
}

/** Finds the upgrade path with regard to the extension's dependents. Throws the ReasonError ResolutionFailed. */
export function findSuitablePath(
  {
    catalogs,
    spec,
    history,
  }: {
    catalogs: PackageInCatalogs;
    spec: ExtensionSpec;
    history: Position;
  },
  dependents: Dependents,
): SuitablePath {
  const free = findUpgradePath(catalogs, spec, history);
  const breach = findBreach(free.path, dependents);
  if (!breach) return { ...free, blockers: [] };
  if (free.isRollback || spec.dependencies?.ignoreDependents)
    return {
      ...free,
      warnings: [...free.warnings, breach.message],
      breach: findBreach([free.bundle], dependents)?.message,
      blockers: [],
    };
  const suitable = keepSuitable(catalogs, spec, dependents);
  const held = suitable === catalogs ? undefined : orFailure(() => findUpgradePath(suitable, spec, history));
  if (!held || held instanceof ReasonError) return { ...free, blockers: [blockerFor(breach)] };
  return {
    ...held,
    warnings: [...held.warnings, `it is held back, because ${breach.message}`],
    blockers: [],
  };
}

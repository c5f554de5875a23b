import { type Problem, ReasonError } from "../../../lib/errors/reason-error.ts";
import type { ExtensionSpec } from "../extension-spec.ts";
import type { PackageInCatalogs } from "../resolution/packages.ts";
import { orFailure } from "../resolution/resolve.ts";
import { findUpgradePath, type Position, type UpgradePath } from "../resolution/upgrade-path.ts";
import { breaksDependents, type Dependents, findBreach, keepSuitable } from "./dependents.ts";

export interface SuitablePath extends UpgradePath {
  /** These dependents keep the extension from a newer bundle. */
  heldBy: string[];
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
  if (!breach) return { ...free, heldBy: [], blockers: [] };
  if (free.isRollback || spec.dependencies?.ignoreDependents)
    return { ...free, warnings: [...free.warnings, breach.message], heldBy: [], blockers: [] };
  const suitable = keepSuitable(catalogs, spec, dependents);
  const held = suitable === catalogs ? undefined : orFailure(() => findUpgradePath(suitable, spec, history));
  const heldBy = breach.extensions;
  if (!held || held instanceof ReasonError)
    return { ...free, heldBy, blockers: [breaksDependents(breach.message)] };
  return {
    ...held,
    warnings: [...held.warnings, `it is held back, because ${breach.message}`],
    heldBy,
    blockers: [],
  };
}

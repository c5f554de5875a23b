// These warnings go into the reply to a write that is valid, but may not do what its author expects.
import { jsonEqual } from "../../lib/json/deep.ts";
import { valueAt } from "../../lib/json/path.ts";

/** Warns of each field that this write sets or changes. `reasons` says, by path, why it has no effect. */
export function noEffectWarnings(
  object: object,
  old: object | undefined,
  reasons: Record<string, string | false>,
): string[] {
  return Object.entries(reasons).flatMap(([path, reason]) => {
    const value = valueAt(object, path);
    const isNew = value !== undefined && value !== false && !jsonEqual(value, valueAt(old, path));
    return reason && isNew ? [`${path} has no effect: ${reason}`] : [];
  });
}

/** Flux uninstalls an application and installs it again when one of these changes. An unknown one is absent. */
export interface Installation {
  "unique name"?: string;
  component?: string;
  "chart name"?: string;
  targetNamespace?: string;
  "helmRelease.releaseName"?: string;
}

export function reinstallWarnings(now: Installation, before: Installation): string[] {
  return (Object.keys(now) as (keyof Installation)[])
    .filter((key) => now[key] !== undefined && before[key] !== undefined && now[key] !== before[key])
    .map(
      (key) =>
        `the ${key} changes from "${before[key]}" to "${now[key]}", so Flux will reinstall the application: it uninstalls it first, which can delete its data`,
    );
}

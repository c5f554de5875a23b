// This file keeps each of a feed's ComponentVersions marked as verified or not, as its Component demands.
import { jsonEqual } from "../../lib/json/deep.ts";
import { stringifySorted } from "../../lib/json/sorted.ts";
import type { Component } from "../../registry/discovery/component.ts";
import type { Registry } from "../../registry/generic/registry.ts";
import { type ComponentVersion, componentVersions } from "../../registry/release/component-version.ts";
import { shortHash } from "../../registry/release/names.ts";
import { notVerifiedAnnotation, verifiedByAnnotation } from "../../registry/release/verification.ts";
import { readReadiness } from "../runtime/readiness.ts";

/** Reports whether the Component's present spec has been tried. Until then its graph may predate spec.verify. */
export function hasBeenResolved(component: Component): boolean {
  const { state = "Pending" } = readReadiness(component) ?? {};
  return state !== "Pending" && state !== "Progressing";
}

function hashKeys({ spec }: Component): string[] {
  return (spec.verify ?? []).map((entry) => shortHash(stringifySorted(entry)));
}

/** Returns the annotation for a version that comes from the Component's verified graph. */
export function verifiedMark(component: Component): Record<string, string> {
  const keys = hashKeys(component);
  return keys.length > 0 ? { [verifiedByAnnotation]: keys.join(",") } : {};
}

/** A version that has left the graph stays verified only under the keys that it passed. */
function reviewMarks(component: Component, verifiedBy: string | undefined): Record<string, string> {
  const keys = hashKeys(component);
  const kept: Record<string, string> = verifiedBy ? { [verifiedByAnnotation]: verifiedBy } : {};
  const hasPassed = keys.every((key) => verifiedBy?.split(",").includes(key));
  const isWithdrawn = !component.status?.graph && readReadiness(component)?.reason !== "ContentLost";
  if (keys.length === 0 || (hasPassed && !isWithdrawn)) return kept;
  // When a graph fails under an unchanged spec, the key in a Secret was replaced, and its hash proves nothing.
  const isKeyReplaced =
    hasPassed && hasBeenResolved(component) && component.spec.verify?.some(({ secretRef }) => secretRef);
  return { ...(isKeyReplaced ? {} : kept), [notVerifiedAnnotation]: component.metadata.name };
}

/** Returns the write that corrects the version's marks, if they need one. */
export function planMarks(
  registry: Registry,
  component: Component,
  version: ComponentVersion,
  isInGraph: boolean,
): (() => Promise<void>) | undefined {
  const withMarks = ({ metadata }: ComponentVersion): Record<string, string> => {
    const {
      [verifiedByAnnotation]: verifiedBy,
      [notVerifiedAnnotation]: _,
      ...others
    } = metadata.annotations ?? {};
    return { ...others, ...(isInGraph ? verifiedMark(component) : reviewMarks(component, verifiedBy)) };
  };
  if (jsonEqual(withMarks(version), version.metadata.annotations ?? {})) return undefined;
  return () =>
    registry.modify(componentVersions, version, (copy) => {
      copy.metadata.annotations = withMarks(copy);
    });
}

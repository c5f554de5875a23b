// This file keeps each of a feed's ComponentVersions marked as verified or not, as its source demands.

import { jsonEqual } from "../../lib/json/deep.ts";
import { stringifySorted } from "../../lib/json/sorted.ts";
import type { Component } from "../../registry/discovery/component.ts";
import type { VerifyEntry } from "../../registry/discovery/verify-fields.ts";
import type { Registry } from "../../registry/generic/registry.ts";
import type { ComponentFeed } from "../../registry/release/component-feed.ts";
import { type ComponentVersion, componentVersions } from "../../registry/release/component-version.ts";
import { shortHash } from "../../registry/release/names.ts";
import { notVerifiedAnnotation, verifiedByAnnotation } from "../../registry/release/verification.ts";
import { readReadiness } from "../runtime/readiness.ts";

/** Reports whether the Component's present spec has been tried. Until then its graph may predate spec.verify. */
export function hasBeenResolved(component: Component): boolean {
  const { state = "Pending" } = readReadiness(component) ?? {};
  return state !== "Pending" && state !== "Progressing";
}

/** Trust says what a feed's versions must have passed. */
export interface Trust {
  /** This names the object that sets the keys. */
  verifier: string;
  /** This list has a hash of each key. Without keys, nothing is verified. */
  keys: string[];
  /** The source has withdrawn all that it vouched for. */
  isWithdrawn?: boolean;
  /** The key behind one of the hashes has been replaced, so the hash proves nothing. */
  isKeyReplaced?: boolean;
}

function hashEntries(entries: VerifyEntry[] = []): string[] {
  return entries.map((entry) => shortHash(stringifySorted(entry)));
}

export function componentTrust(component: Component): Trust {
  const { metadata, spec, status } = component;
  return {
    verifier: metadata.name,
    keys: hashEntries(spec.verify),
    isWithdrawn: !status?.graph && readReadiness(component)?.reason !== "ContentLost",
    // When a graph fails under an unchanged spec, the key in a Secret was replaced.
    isKeyReplaced: hasBeenResolved(component) && spec.verify?.some(({ secretRef }) => secretRef),
  };
}

/** The entries count at once when they are edited, and the keys in Secrets from the scan that reads them. */
export function scanTrust({ kind, metadata, spec, status }: ComponentFeed): Trust {
  const entries = hashEntries(spec.scan?.verify);
  const keys = entries.length > 0 ? [...entries, ...(status?.scan?.keys ?? [])] : [];
  return { verifier: `${kind}/${metadata.name}`, keys };
}

/** Returns the annotation for a version that the source vouches for. */
export function verifiedMark({ keys }: Trust): Record<string, string> {
  return keys.length > 0 ? { [verifiedByAnnotation]: keys.join(",") } : {};
}

/** A version that has left the source stays verified only under the keys that it passed. */
function reviewMarks(
  { verifier, keys, isWithdrawn, isKeyReplaced }: Trust,
  verifiedBy: string | undefined,
): Record<string, string> {
  const kept: Record<string, string> = verifiedBy ? { [verifiedByAnnotation]: verifiedBy } : {};
  const hasPassed = keys.every((key) => verifiedBy?.split(",").includes(key));
  if (keys.length === 0 || (hasPassed && !isWithdrawn)) return kept;
  return { ...(hasPassed && isKeyReplaced ? {} : kept), [notVerifiedAnnotation]: verifier };
}

/** Returns the write that corrects the version's marks, if they need one. */
export function planMarks(
  registry: Registry,
  trust: Trust,
  version: ComponentVersion,
  isInGraph: boolean,
): (() => Promise<void>) | undefined {
  const withMarks = ({ metadata }: ComponentVersion): Record<string, string> => {
    const {
      [verifiedByAnnotation]: verifiedBy,
      [notVerifiedAnnotation]: _,
      ...others
    } = metadata.annotations ?? {};
    return { ...others, ...(isInGraph ? verifiedMark(trust) : reviewMarks(trust, verifiedBy)) };
  };
  if (jsonEqual(withMarks(version), version.metadata.annotations ?? {})) return undefined;
  return () =>
    registry.modify(componentVersions, version, (copy) => {
      copy.metadata.annotations = withMarks(copy);
    });
}

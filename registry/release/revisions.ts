// A revision is all of a Release and its version that reaches a Target. Its name is a hash of that content.
import { LRUCache } from "lru-cache";
import { sha256Digest } from "../../artifacts/formats/oci/digest.ts";
import { cloneJson } from "../../lib/json/deep.ts";
import { stringifySorted } from "../../lib/json/sorted.ts";
import type { ComponentVersion } from "./component-version.ts";
import type { Release } from "./release.ts";

/** Each binding of a rollout has this annotation. It names the revision that the wave allows, or is empty. */
export const revisionAnnotation = "chandler.dev/revision";
export const waitingForWave = "WaitingForWave";

export interface Snapshot {
  release: Release;
  version: ComponentVersion;
}

export function encodeSnapshot({ release, version }: Snapshot): string {
  const {
    targetNamespace,
    values,
    overrides,
    computedValues,
    helmRelease,
    dependsOn,
    deletionPolicy,
    uniqueName,
  } = release.spec;
  const spec = {
    targetNamespace,
    values,
    overrides,
    computedValues,
    helmRelease,
    dependsOn,
    deletionPolicy,
    uniqueName,
  };
  const named = ({ metadata: { namespace, name } }: Release | ComponentVersion): object => ({
    metadata: { namespace, name },
  });
  return stringifySorted(
    cloneJson({ release: { ...named(release), spec }, version: { ...named(version), spec: version.spec } }),
  );
}

const digests = new LRUCache<string, string>({ max: 10_000 });

export function snapshotDigest(snapshot: Snapshot): string {
  const key = [snapshot.release, snapshot.version]
    .map(({ metadata }) => `${metadata.uid}/${metadata.generation}`)
    .join();
  const digest = digests.get(key) ?? sha256Digest(encodeSnapshot(snapshot));
  digests.set(key, digest);
  return digest;
}

export function revisionOf(digest: string): string {
  return digest.slice("sha256:".length).slice(0, 12);
}

// This check asks the cluster whether it would take each object, and stands in where it cannot be asked yet.
import type { ClusterClient, ClusterObject } from "../../../cluster/client.ts";
import type { ObjectReference, ResourceMapper } from "../../../cluster/resource-mapper.ts";
import type { Problem } from "../../../lib/errors/reason-error.ts";
import { dryRunManifests, type Preview } from "../../objectdeployment/dry-run.ts";
import { describe, type Manifest, referenceOf } from "../../objectdeployment/manifest.ts";
import type { BundleWorker } from "../bundle-worker-client.ts";
import { type ExtensionSpec, immutableChangePolicyOf } from "../extension-spec.ts";
import { groupNameOf } from "../labels.ts";
import { isOptionalKind } from "../render/shipped-objects.ts";
import { findShippedDefinition } from "./apis.ts";
import { toBlockers } from "./blockers.ts";
import type { CrdMigration } from "./crd-preflight.ts";
import { type Definition, findVersion, hasConverter, schemaOf } from "./crd-safety.ts";

/** This map holds the cluster's CRD for each CRD of the bundle that exists there. */
export type LiveCrds = Map<Manifest, Definition & ClusterObject>;

type Verdict = Omit<Preview, "fields">;

/** A Candidate is a rendered bundle, with its extension and the means to check it. */
export interface Candidate {
  client: ClusterClient;
  mapper: ResourceMapper;
  worker: BundleWorker;
  signal: AbortSignal;
  name: string;
  spec: ExtensionSpec;
  /** These are all the manifests of the bundle. */
  manifests: Manifest[];
}

interface DryRun {
  manifests: Manifest[];
  liveCrds: LiveCrds;
  migrations: CrdMigration[];
  absentNamespaces: string[];
}

export async function checkByDryRun(
  candidate: Candidate,
  { manifests, liveCrds, migrations, absentNamespaces }: DryRun,
): Promise<{ blockers: Problem[]; warnings: string[]; replaced: ObjectReference[] }> {
  const { worker, signal, spec } = candidate;
  const previews: Verdict[] = [];
  const asked: Manifest[] = [];
  for (const manifest of manifests) {
    const crd = findShippedDefinition(candidate.manifests, manifest);
    const version = crd && findVersion(crd, manifest.apiVersion.split("/")[1]);
    if (!version) {
      asked.push(withoutPreparedChanges(manifest, liveCrds.get(manifest), migrations));
      continue;
    }
    // The cluster has an older CRD for this object, or none, so the bundle's own schema judges it.
    const faults = await worker.run("findSchemaFaults", { schema: schemaOf(version), manifest }, { signal });
    if (faults.length > 0)
      previews.push({ reference: referenceOf(manifest), outcome: "Refused", message: faults.join(", ") });
  }
  signal.throwIfAborted();
  previews.push(...(await dryRunManifests({ ...candidate, group: groupNameOf(candidate.name) }, asked)));

  const having = (wanted: Preview["outcome"]): Verdict[] =>
    previews.filter(({ outcome }) => outcome === wanted);
  const explain = ({ reference, message }: Verdict): string => `${describe(reference)}: ${message}`;
  // Optional kinds are applied after the operator, whose own webhook may answer by then.
  const later = having("Unknown").filter(
    ({ reference }) => isOptionalKind(reference) || absentNamespaces.includes(reference.namespace ?? ""),
  );
  const unanswered = having("Unknown").filter((preview) => !later.includes(preview));
  const replaced = having("NeedsReplace");
  const isBlocked = immutableChangePolicyOf(spec) === "Block";
  return {
    blockers: [
      ...toBlockers("ObjectRefused", having("Refused").map(explain)),
      ...toBlockers(
        "ImmutableFieldChanged",
        isBlocked ? replaced.map(explain) : [],
        "to delete such an object and create it again, set spec.install.onImmutableChange to Replace",
      ),
      ...toBlockers("ClusterUnavailable", unanswered.map(explain)),
    ],
    warnings: [
      ...(isBlocked
        ? []
        : replaced.map(
            (preview) => `${describe(preview.reference)} is deleted and created again: ${preview.message}`,
          )),
      ...later.map((preview) => `a dry run cannot judge ${explain(preview)}`),
    ],
    replaced: replaced.map(({ reference }) => reference),
  };
}

/**
 * The cluster refuses two changes to a CRD until Chandler has prepared it: dropping a stored version, and
 * dropping a conversion webhook that has a CA. The dry run leaves those out, and checks the rest.
 */
function withoutPreparedChanges(
  manifest: Manifest,
  live: Definition | undefined,
  migrations: CrdMigration[],
): Manifest {
  const { spec } = manifest as Definition;
  if (!live || !Array.isArray(spec?.versions)) return manifest;
  const dropped = migrations.find(({ name }) => name === manifest.metadata.name)?.droppedVersions ?? [];
  const kept = dropped.flatMap((name) => ({ ...findVersion(live, name), served: false, storage: false }));
  const conversion = hasConverter(live) && !hasConverter(manifest) ? live.spec?.conversion : spec.conversion;
  return { ...manifest, spec: { ...spec, versions: [...spec.versions, ...kept], conversion } };
}

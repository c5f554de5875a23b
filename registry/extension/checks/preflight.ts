// These checks find what would stop a rollout, without changing the cluster.
import { type ClusterClient, type ClusterObject, metadataOnly } from "../../../cluster/client.ts";
import { groupOf, type ResourceMapper } from "../../../cluster/resource-mapper.ts";
import { inParallel } from "../../../lib/async/in-parallel.ts";
import type { Problem } from "../../../lib/errors/reason-error.ts";
import {
  describe,
  isDefinition,
  isNamespace,
  type Manifest,
  referenceOf,
} from "../../objectdeployment/manifest.ts";
import { judgeOwnership } from "../../objectdeployment/ownership.ts";
import { readBundleRecord } from "../annotations.ts";
import type { BundleWorker } from "../bundle-worker-client.ts";
import type { ExtensionSpec } from "../extension-spec.ts";
import { definitionsPath } from "../history/recovery.ts";
import { extensionOf, groupNameOf } from "../labels.ts";
import { protectionOf } from "../render/phases.ts";
import type { CrdFinding } from "./crd-fields.ts";
import { describeFinding } from "./crd-messages.ts";
import type { Definition } from "./crd-safety.ts";

export interface Preflight {
  client: ClusterClient;
  mapper: ResourceMapper;
  name: string;
  spec: ExtensionSpec;
  manifests: Manifest[];
  /** This is the bundle's name if other content was rolled out under the same name. */
  rebuilt?: string;
  thread: BundleWorker;
}

const maxNamed = 10;
/** A release may be as long as a Secret's limit in base64, less room for a release's name and description. */
const maxReleaseLength = (2 ** 20 * 4) / 3 - 8192;

export function toBlockers(reason: string, problems: string[], advice?: string): Problem[] {
  const distinct = [...new Set(problems)];
  const more = distinct.length > maxNamed ? [`and ${distinct.length - maxNamed} more`] : [];
  const message = [...distinct.slice(0, maxNamed), ...more, ...(advice ? [advice] : [])].join("; ");
  return distinct.length > 0 ? [{ reason, message }] : [];
}

export async function checkNamespaces({ client, spec, manifests }: Preflight): Promise<Problem[]> {
  const own = manifests.map(referenceOf).filter(isNamespace);
  // Other objects carry a namespace that is ignored, because they are cluster-scoped.
  const watched = manifests.filter(({ kind }) => kind === "Role").map(({ metadata }) => metadata.namespace);
  const needed = [...new Set([spec.namespace, ...watched])].filter(
    (name) => name && !own.some((one) => one.name === name),
  );
  const problems = await inParallel(needed, async (name) => {
    const live = await client.find<ClusterObject>(`/api/v1/namespaces/${name}`, metadataOnly.object);
    if (live?.metadata.deletionTimestamp)
      return `the namespace ${name} is being deleted; create it again once it has gone`;
    return live
      ? []
      : `the namespace ${name} does not exist; create it with kubectl create namespace ${name}`;
  });
  return toBlockers("NamespaceNotFound", problems.flat());
}

export async function checkObjects({ client, mapper, name, spec, manifests }: Preflight): Promise<Problem[]> {
  const shipped = manifests.filter((manifest) => isDefinition(referenceOf(manifest))) as Definition[];
  const claimant = { group: groupNameOf(name), number: Infinity };
  const unserved: string[] = [];
  const collisions: string[] = [];
  const foreignNamespaces: string[] = [];
  await inParallel(manifests, async (manifest) => {
    const { apiVersion, kind } = manifest;
    const location = await mapper.locate(referenceOf(manifest));
    if (!location) {
      if (!shipped.some(({ spec: own }) => own?.group === groupOf(apiVersion) && own.names?.kind === kind))
        unserved.push(`the cluster does not serve ${kind} in ${apiVersion}`);
      return;
    }
    const live = await client.find<ClusterObject>(location.path, metadataOnly.object);
    const claim = live && judgeOwnership(live, claimant, protectionOf(spec, manifest), false);
    const namespace = location.isNamespaced ? manifest.metadata.namespace : undefined;
    if (claim?.is !== "collision") return;
    const reference = { ...referenceOf(manifest), namespace };
    if (isNamespace(reference))
      foreignNamespaces.push(
        `the namespace ${reference.name} that the bundle suggests exists already, and would be deleted with the extension; create the extension anew with spec.namespace`,
      );
    else collisions.push(`${describe(reference)}: ${claim.why}`);
  });
  return [
    ...toBlockers("APIUnavailable", unserved.sort(), "install the CRDs that provide them first"),
    ...toBlockers("ObjectCollision", foreignNamespaces),
    ...toBlockers("ObjectCollision", collisions.sort(), "that setting is spec.install.collisionProtection"),
  ];
}

export async function checkDefinitions({
  client,
  name,
  spec,
  manifests,
  rebuilt,
  thread,
}: Preflight): Promise<{ findings: CrdFinding[]; blockers: Problem[] }> {
  const { enforcement, waive } = spec.install?.preflight?.crdUpgradeSafety ?? {};
  const definitions = manifests.filter((manifest) => isDefinition(referenceOf(manifest)));
  const found = await inParallel(definitions, async (next) => {
    const live = await client.find<Definition & ClusterObject>(
      `${definitionsPath}/${encodeURIComponent(next.metadata.name)}`,
    );
    if (!live) return [];
    const bundleOf = ({ metadata }: ClusterObject): string | undefined =>
      readBundleRecord(metadata.annotations)?.name;
    // What differs from the same bundle's CRD is drift, which is repaired anyway.
    const isDrift =
      extensionOf(live) === name && bundleOf(live) === bundleOf(next) && bundleOf(next) !== rebuilt;
    return isDrift ? [] : thread.run("checkDefinition", { live, next, waived: waive });
  });
  const findings = found.flat();
  const blocking = enforcement === "None" ? [] : findings.filter(({ waived }) => !waived);
  const advice =
    "to accept a finding, add its id to spec.install.preflight.crdUpgradeSafety.waive; an ExtensionPlan lists them all";
  return { findings, blockers: toBlockers("UnsafeCRDChange", blocking.map(describeFinding), advice) };
}

export async function checkReleaseSize(thread: BundleWorker, objects: Manifest[]): Promise<Problem[]> {
  const { length } = await thread.run("encodeRelease", { objects });
  const message = "the Helm release does not fit into a Secret; set spec.install.runtime to ObjectDeployment";
  return length > maxReleaseLength ? [{ reason: "ReleaseTooLarge", message }] : [];
}

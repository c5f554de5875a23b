// The preflight finds what would stop a rollout, without changing the cluster.
import { type ClusterObject, metadataOnly } from "../../../cluster/client.ts";
import type { Location, ObjectReference } from "../../../cluster/resource-mapper.ts";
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
import { definitionsPath } from "../history/recovery.ts";
import { extensionOf, groupNameOf } from "../labels.ts";
import { installerAccount } from "../rbac/account.ts";
import { buildInstallerRbac, findMigratedCrds } from "../rbac/installer-rbac.ts";
import { checkRights } from "../rbac/missing-rights.ts";
import { protectionOf } from "../render/phases.ts";
import {
  type ClusterRequirements,
  describeApi,
  findMissingApis,
  findUnmetRequirements,
  withoutArriving,
} from "./apis.ts";
import { toBlockers } from "./blockers.ts";
import { type CrdVerdict, checkCrds } from "./crd-preflight.ts";
import type { Definition } from "./crd-safety.ts";
import { checkDefinitionNames } from "./definition-names.ts";
import { type Candidate, checkByDryRun, type LiveCrds } from "./dry-run.ts";

export interface Preflight extends Candidate {
  bundleName: string;
  /** Other content was rolled out under the same bundle name. */
  isRebuilt: boolean;
  /** Only a bundle that is new to the cluster has requirements to meet. */
  requirements?: ClusterRequirements;
  /** An installer account must be able to repair and remove these objects, which revisions still hold. */
  heldManifests: Manifest[];
  /** A dry run costs the cluster as much as a write, so a retry skips it while something else blocks. */
  stopsEarly?: boolean;
  /** Dependencies that are installed first bring these APIs, each given by the text of its requirement. */
  arrivingApis?: string[];
}

export interface PreflightResult extends CrdVerdict {
  /** These objects have an immutable field that changes. */
  replaced: ObjectReference[];
  installerRbac?: Manifest[];
}

interface Located {
  manifest: Manifest;
  location: Location;
}

/** A release may be as long as a Secret's limit in base64, less room for a release's name and description. */
const maxReleaseLength = (2 ** 20 * 4) / 3 - 8192;

export const nothingFound: PreflightResult = {
  blockers: [],
  warnings: [],
  findings: [],
  migrations: [],
  replaced: [],
};

export async function runPreflight(preflight: Preflight): Promise<PreflightResult> {
  const { client, name, spec, manifests, heldManifests } = preflight;
  const liveCrds = await readLiveDefinitions(preflight);
  const account = installerAccount(spec);
  if (!account) return runChecks(preflight, liveCrds);
  const installerRbac = buildInstallerRbac({
    name,
    account,
    manifests: [...manifests, ...heldManifests],
    migratedCrds: findMigratedCrds(liveCrds),
  });
  // Without its rights, the account would see every dry run refused.
  const missingRights = await checkRights(client, account, installerRbac);
  if (missingRights.length > 0) {
    // Nobody should grant rights for a bundle that cannot run in this cluster.
    const { blockers } = await checkCompatibility(preflight);
    return { ...nothingFound, blockers: [...blockers, ...missingRights], installerRbac };
  }
  return {
    ...(await runChecks({ ...preflight, client: client.impersonating(account) }, liveCrds)),
    installerRbac,
  };
}

async function runChecks(preflight: Preflight, liveCrds: LiveCrds): Promise<PreflightResult> {
  const { mapper, manifests, arrivingApis } = preflight;
  const located = (
    await inParallel(manifests, async (manifest) => {
      const location = await mapper.locate(referenceOf(manifest));
      return location ? [{ manifest, location }] : [];
    })
  ).flat();
  const [compatibility, namespaces, missing, collisions, names, crds] = await Promise.all([
    checkCompatibility(preflight),
    checkNamespaces(preflight, located),
    findMissingApis(mapper, manifests, manifests),
    checkCollisions(preflight, located),
    checkDefinitionNames(preflight.client, manifests, liveCrds),
    checkDefinitions(preflight, liveCrds),
  ]);
  const blockers = [
    ...compatibility.blockers,
    ...namespaces.blockers,
    ...toBlockers(
      "APIUnavailable",
      withoutArriving(missing, arrivingApis)
        .map((api) => `the cluster does not serve ${describeApi(api)}`)
        .sort(),
      "install the CRDs that provide them first",
    ),
    ...checkRepeats(located),
    ...collisions.blockers,
    ...names,
    ...crds.blockers,
  ];
  const warnings = [...compatibility.warnings, ...crds.warnings];
  if (blockers.length > 0 && preflight.stopsEarly) return { ...crds, blockers, warnings, replaced: [] };

  // An object that is blocked already would only be reported twice.
  const isBlocked = (manifest: Manifest): boolean =>
    collisions.manifests.includes(manifest) ||
    missing.some((api) => describeApi(api) === describeApi(manifest)) ||
    (isDefinition(referenceOf(manifest)) &&
      crds.findings.some(({ crd, blocking }) => blocking && crd === manifest.metadata.name));
  const dryRun = await checkByDryRun(preflight, {
    manifests: manifests.filter((manifest) => !isBlocked(manifest)),
    liveCrds,
    migrations: crds.migrations,
    absentNamespaces: namespaces.absent,
  });
  return {
    ...crds,
    blockers: [...blockers, ...dryRun.blockers],
    warnings: [...warnings, ...dryRun.warnings],
    replaced: dryRun.replaced,
  };
}

async function checkCompatibility(
  preflight: Preflight,
): Promise<{ blockers: Problem[]; warnings: string[] }> {
  const { requirements, bundleName } = preflight;
  const { unmet = [], warnings = [] } = requirements
    ? await findUnmetRequirements(preflight, requirements)
    : {};
  const messages = unmet.map((requirement) => `${bundleName} needs ${requirement}`);
  return {
    blockers: toBlockers("IncompatibleCluster", messages, "ask for another version, or upgrade the cluster"),
    warnings,
  };
}

async function checkNamespaces(
  { client, spec, manifests }: Preflight,
  located: Located[],
): Promise<{ absent: string[]; blockers: Problem[] }> {
  const own = manifests.map(referenceOf).filter(isNamespace);
  const used = located
    .filter(({ location }) => location.isNamespaced)
    .map(({ manifest }) => manifest.metadata.namespace);
  const absent: string[] = [];
  const problems = await inParallel(
    [...new Set([spec.namespace, ...used])].flatMap((name) => name || []),
    async (name) => {
      const live = await client.find<ClusterObject>(`/api/v1/namespaces/${name}`, metadataOnly.object);
      if (live?.metadata.deletionTimestamp)
        return `the namespace ${name} is being deleted; create it again once it has gone`;
      if (live) return [];
      absent.push(name);
      return own.some((one) => one.name === name)
        ? []
        : `the namespace ${name} does not exist; create it with kubectl create namespace ${name}`;
    },
  );
  return { absent, blockers: toBlockers("NamespaceNotFound", problems.flat()) };
}

/** A cluster-scoped object that a bundle ships under two namespaces is one object to the cluster. */
function checkRepeats(located: Located[]): Problem[] {
  const repeats = located.filter(
    (one) => one !== located.find(({ location }) => location.path === one.location.path),
  );
  return toBlockers(
    "InvalidBundle",
    repeats.map(({ manifest }) => `the ${manifest.kind} ${manifest.metadata.name} is there twice`),
    "ask for another version",
  );
}

async function checkCollisions(
  { client, name, spec }: Preflight,
  located: Located[],
): Promise<{ manifests: Manifest[]; blockers: Problem[] }> {
  const claimant = { group: groupNameOf(name), number: Infinity };
  const manifests: Manifest[] = [];
  const collisions: string[] = [];
  const foreignNamespaces: string[] = [];
  await inParallel(located, async ({ manifest, location }) => {
    const live = await client.find<ClusterObject>(location.path, metadataOnly.object);
    const claim = live && judgeOwnership(live, claimant, protectionOf(spec, manifest), false);
    if (claim?.is !== "collision") return;
    manifests.push(manifest);
    const namespace = location.isNamespaced ? manifest.metadata.namespace : undefined;
    const reference = { ...referenceOf(manifest), namespace };
    if (isNamespace(reference))
      foreignNamespaces.push(
        `the namespace ${reference.name} that the bundle suggests exists already, and would be deleted with the extension; create the extension anew with spec.namespace`,
      );
    else collisions.push(`${describe(reference)}: ${claim.why}`);
  });
  const blockers = [
    ...toBlockers("ObjectCollision", foreignNamespaces),
    ...toBlockers(
      "ObjectCollision",
      collisions.sort(),
      "on an extension, that setting is spec.install.collisionProtection",
    ),
  ];
  return { manifests, blockers };
}

async function readLiveDefinitions({ client, manifests }: Preflight): Promise<LiveCrds> {
  const definitions = manifests.filter((manifest) => isDefinition(referenceOf(manifest)));
  const found = await inParallel(definitions, async (next) => {
    const path = `${definitionsPath}/${encodeURIComponent(next.metadata.name)}`;
    const live = await client.find<Definition & ClusterObject>(path);
    return live ? [[next, live] as const] : [];
  });
  return new Map(found.flat());
}

function checkDefinitions(preflight: Preflight, liveCrds: LiveCrds): Promise<CrdVerdict> {
  const { client, worker, signal, name, spec, bundleName, isRebuilt } = preflight;
  const bundleOf = ({ metadata }: ClusterObject): string | undefined =>
    readBundleRecord(metadata.annotations)?.name;
  // What differs from the same bundle's CRD is drift, which is repaired anyway.
  const isDrift = (live: ClusterObject, next: Manifest): boolean =>
    extensionOf(live) === name &&
    bundleOf(live) === bundleOf(next) &&
    !(isRebuilt && bundleOf(next) === bundleName);
  const pairs = [...liveCrds].flatMap(([next, live]) => (isDrift(live, next) ? [] : [{ live, next }]));
  return checkCrds({ client, worker, signal, pairs, options: spec.install?.preflight?.crdUpgradeSafety });
}

export async function checkReleaseSize(worker: BundleWorker, objects: Manifest[]): Promise<Problem[]> {
  const { length } = await worker.run("encodeRelease", { objects });
  const message = "the Helm release does not fit into a Secret; set spec.install.runtime to ObjectDeployment";
  return length > maxReleaseLength ? [{ reason: "ReleaseTooLarge", message }] : [];
}

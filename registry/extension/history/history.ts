// An extension's revisions record what it has rolled out, in either runtime. Its status only repeats them.
import type { HostCluster } from "../../../cluster/client.ts";
import { ReasonError } from "../../../lib/errors/reason-error.ts";
import { jsonEqual } from "../../../lib/json/deep.ts";
import { findCondition } from "../../generic/conditions.ts";
import type { Reader } from "../../generic/reads/snapshot.ts";
import {
  type ClusterObjectDeployment,
  clusterObjectDeployments,
} from "../../objectdeployment/cluster-object-deployment.ts";
import { type ClusterObjectSet, isActive } from "../../objectdeployment/cluster-object-set.ts";
import { readContent } from "../../objectdeployment/content.ts";
import type { Manifest } from "../../objectdeployment/manifest.ts";
import { isArchived, listRevisions } from "../../objectdeployment/revisions.ts";
import type { Rollout } from "../../objectdeployment/rollout-fields.ts";
import { type BundleRecord, readBundleRecord, toAnnotations } from "../annotations.ts";
import { usesHelm } from "../cluster-extension.ts";
import { deadlineMinutesOf, type ExtensionSpec } from "../extension-spec.ts";
import { extensionOf, groupNameOf } from "../labels.ts";
import { installerAccount } from "../rbac/account.ts";
import type { Position } from "../resolution/upgrade-path.ts";
import type { HelmReleases, ReleaseRevision } from "./helm-releases.ts";
import { findOwnNamespace, recoverBundle } from "./recovery.ts";

/** A revision with this annotation took over a running bundle, and so counts as installed before it completes. */
const adoptedAnnotation = "chandler.dev/adopted";

const hinderedReasons: unknown[] = ["PreconditionsNotMet", "ImmutableFieldChanged"];

export interface CurrentRevision {
  bundle: BundleRecord;
  isComplete: boolean;
  /** The progress deadline counts from this time. It is absent until the rollout begins. */
  startedAt?: string;
  /** The revision is held up by something that rendering again may repair, such as a deleted Secret. */
  isHindered: boolean;
  annotations: Record<string, string>;
  manifests(): Promise<Manifest[]>;
}

export interface History extends Position {
  /** The current revision is the newest one, which the cluster is being brought to. */
  current?: CurrentRevision;
  /** These earlier revisions may still hold objects, which the installer account has to remove. */
  lingering?: Pick<CurrentRevision, "manifests">[];
  /** The installed bundle runs, but no revision of the wanted runtime holds it. */
  mustAdopt?: boolean;
  /** The objects of a recovered bundle carry this revision number. */
  revisionInCluster?: number;
  deployment?: ClusterObjectDeployment;
  releases: ReleaseRevision[];
  /** The namespace is unknown while the extension has yet to create it. */
  namespace?: string;
}

export function revisionAnnotations(bundle: BundleRecord, { mustAdopt }: History): Record<string, string> {
  return { ...toAnnotations(bundle), ...(mustAdopt && { [adoptedAnnotation]: "true" }) };
}

/** Reports whether the newest revision has missed its progress deadline. */
export function isPastDeadline({ current }: History, spec: ExtensionSpec): boolean {
  const minutes = deadlineMinutesOf(spec) ?? Infinity;
  return (
    !!current?.startedAt &&
    !current.isComplete &&
    Date.now() >= Date.parse(current.startedAt) + minutes * 60_000
  );
}

interface Subject {
  name: string;
  spec: ExtensionSpec;
  reader: Reader;
  host?: HostCluster;
}

export function getDeployment(reader: Reader, extension: string): ClusterObjectDeployment | undefined {
  const deployment = reader.get(clusterObjectDeployments, "", groupNameOf(extension));
  return deployment && extensionOf(deployment) === extension ? deployment : undefined;
}

export async function readHistory(subject: Subject, helm: HelmReleases): Promise<History> {
  const { name, spec, reader, host } = subject;
  const deployment = getDeployment(reader, name);
  if (!deployment && reader.get(clusterObjectDeployments, "", groupNameOf(name)))
    throw new ReasonError(
      "ObjectCollision",
      `the ClusterObjectDeployment ${groupNameOf(name)} belongs to something else; give the extension another name`,
    );
  if (!host) return { kept: [], releases: [], namespace: spec.namespace };
  const namespace = spec.namespace ?? (await findOwnNamespace(host, name));
  const sets = listRevisions(reader, groupNameOf(name));
  const history = deployment
    ? deploymentHistory(host, deployment, sets, spec)
    : helmHistory(host, helm, await helm.list(host, name, usesHelm(spec)), spec);
  const { packageName } = spec.source.catalog;
  const orphaned = history.current?.bundle.packageName ?? packageName;
  if (orphaned !== packageName)
    throw new ReasonError(
      "ObjectCollision",
      `an earlier extension named ${name} left the package ${orphaned} running; delete this one with --cascade=orphan, and give it another name`,
    );

  // After a restore, the cluster may be at a revision that the data folder never saw.
  const mayBeBehind = findCondition(deployment?.status, "Ready")?.reason === "Superseded";
  if (history.current && !mayBeBehind) return { ...history, namespace };
  const found = await recoverBundle(host, name, { packageName, namespace });
  const isUnknown = found && (!mayBeBehind || found.revision > (sets.at(-1)?.spec.revision ?? 0));
  return {
    ...history,
    namespace,
    ...(isUnknown && { installed: found.bundle, mustAdopt: true, revisionInCluster: found.revision }),
  };
}

function deploymentHistory(
  host: HostCluster,
  deployment: ClusterObjectDeployment,
  sets: ClusterObjectSet[],
  spec: ExtensionSpec,
): History {
  const { template } = deployment.spec;
  const bundle = readBundleRecord(template.metadata?.annotations);
  const newest = sets.findLast(isActive);
  const isNewestCurrent =
    jsonEqual(newest?.spec.phases, template.spec.phases) &&
    jsonEqual(newest?.metadata.annotations, template.metadata?.annotations);
  const installed = [
    ...sets.filter(
      ({ metadata, status }) => status?.completedAt ?? metadata.annotations?.[adoptedAnnotation],
    ),
    ...(template.metadata?.annotations?.[adoptedAnnotation] ? [{ metadata: template.metadata }] : []),
  ].flatMap(({ metadata }) => readBundleRecord(metadata.annotations) ?? []);
  // A set that names another account is torn down as that account.
  const lingering = sets
    .filter((set) => !isArchived(set) && !(isNewestCurrent && set === newest))
    .filter(({ spec: { impersonate } }) => !impersonate || jsonEqual(impersonate, installerAccount(spec)));
  return {
    deployment,
    releases: [],
    lingering: lingering.map((set) => ({ manifests: () => readManifests(host, set.spec) })),
    kept: installed,
    installed: installed.at(-1),
    current: bundle && {
      bundle,
      startedAt: isNewestCurrent ? newest?.metadata.creationTimestamp : undefined,
      isComplete: isNewestCurrent && !!newest?.status?.completedAt,
      isHindered: isNewestCurrent && hinderedReasons.includes(findCondition(newest?.status, "Ready")?.reason),
      annotations: deployment.metadata.annotations ?? {},
      manifests: () => readManifests(host, template.spec),
    },
  };
}

async function readManifests(host: HostCluster, rollout: Rollout): Promise<Manifest[]> {
  const { phases } = await readContent(host, rollout);
  return phases.flatMap(({ objects }) => objects.map(({ manifest }) => manifest));
}

function helmHistory(
  host: HostCluster,
  helm: HelmReleases,
  releases: ReleaseRevision[],
  spec: ExtensionSpec,
): History {
  const wasInstalled = ({ status, secret }: ReleaseRevision): boolean =>
    status === "deployed" || status === "superseded" || !!secret.annotations?.[adoptedAnnotation];
  const kept = releases.filter(wasInstalled).flatMap(({ bundle }) => bundle ?? []);
  const newest = releases.findLast(({ bundle }) => bundle);
  const readObjects = async (release: ReleaseRevision): Promise<Manifest[]> =>
    (await helm.read(host, release)).objects as Manifest[];
  // A revision becomes deployed only once all that came before it hold nothing.
  const deployed = releases.findLast(({ status }) => status === "deployed")?.version ?? 0;
  const lingering = releases.filter(
    (release) => release.bundle && release !== newest && release.version >= deployed,
  );
  return {
    releases,
    lingering: lingering.map((release) => ({ manifests: () => readObjects(release) })),
    kept,
    installed: kept.at(-1),
    mustAdopt: kept.length > 0 && !usesHelm(spec),
    current: newest?.bundle && {
      bundle: newest.bundle,
      startedAt: newest.secret.creationTimestamp,
      isComplete: newest.status === "deployed",
      isHindered: newest.status === "failed" || newest !== releases.at(-1),
      annotations: newest.secret.annotations ?? {},
      manifests: () => readObjects(newest),
    },
  };
}

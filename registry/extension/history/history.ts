// What an extension has rolled out. Its revisions say so, whichever runtime keeps them; its status only repeats it.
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
import { listRevisions } from "../../objectdeployment/revisions.ts";
import { usesHelm } from "../cluster-extension.ts";
import type { ExtensionSpec } from "../extension-spec.ts";
import { type BundleRecord, extensionOf, groupNameOf, recordIn } from "../labels.ts";
import type { Position } from "../resolution/upgrade-path.ts";
import type { HelmReleases, ReleaseRevision } from "./helm-releases.ts";
import { ownNamespaceOf, recoverBundle } from "./recovery.ts";

/** On a revision that took over a running bundle, and so counts as installed before it completes. */
export const adoptedAnnotation = "chandler.dev/adopted";

export interface History extends Position {
  /** The newest revision: what the cluster is being brought to. */
  current?: {
    bundle: BundleRecord;
    isComplete: boolean;
    /** Whether it is held up by something that rendering again may mend, such as a deleted Secret. */
    isHindered: boolean;
    annotations: Record<string, string>;
    manifests(): Promise<Manifest[]>;
  };
  /** The installed bundle runs, but no revision of the wanted runtime holds it. */
  mustAdopt?: boolean;
  /** The revision that its recovered objects carry. */
  revisionInCluster?: number;
  deployment?: ClusterObjectDeployment;
  releases: ReleaseRevision[];
  /** Absent until a namespace that the extension is to create exists. */
  namespace?: string;
}

export interface Subject {
  name: string;
  spec: ExtensionSpec;
  reader: Reader;
  host?: HostCluster;
}

export function deploymentOfExtension(
  reader: Reader,
  extension: string,
): ClusterObjectDeployment | undefined {
  const deployment = reader.get(clusterObjectDeployments, "", groupNameOf(extension));
  return deployment && extensionOf(deployment) === extension ? deployment : undefined;
}

export async function readHistory(subject: Subject, helm: HelmReleases): Promise<History> {
  const { name, spec, reader, host } = subject;
  const deployment = deploymentOfExtension(reader, name);
  if (!deployment && reader.get(clusterObjectDeployments, "", groupNameOf(name)))
    throw new ReasonError(
      "ObjectCollision",
      `the ClusterObjectDeployment ${groupNameOf(name)} belongs to something else; give the extension another name`,
    );
  if (!host) return { kept: [], releases: [], namespace: spec.namespace };
  const namespace = spec.namespace ?? (await ownNamespaceOf(host, name));
  const sets = listRevisions(reader, groupNameOf(name));
  const history = deployment
    ? deploymentHistory(host, deployment, sets)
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
  const isNews = found && (!mayBeBehind || found.revision > (sets.at(-1)?.spec.revision ?? 0));
  return {
    ...history,
    namespace,
    ...(isNews && { installed: found.bundle, mustAdopt: true, revisionInCluster: found.revision }),
  };
}

function deploymentHistory(
  host: HostCluster,
  deployment: ClusterObjectDeployment,
  sets: ClusterObjectSet[],
): History {
  const { template } = deployment.spec;
  const bundle = recordIn(template.metadata?.annotations);
  const newest = sets.findLast(isActive);
  const isNewestCurrent =
    jsonEqual(newest?.spec.phases, template.spec.phases) &&
    jsonEqual(newest?.metadata.annotations, template.metadata?.annotations);
  const installed = [
    ...sets.filter(
      ({ metadata, status }) => status?.completedAt ?? metadata.annotations?.[adoptedAnnotation],
    ),
    ...(template.metadata?.annotations?.[adoptedAnnotation] ? [{ metadata: template.metadata }] : []),
  ].flatMap(({ metadata }) => recordIn(metadata.annotations) ?? []);
  return {
    deployment,
    releases: [],
    kept: installed,
    installed: installed.at(-1),
    current: bundle && {
      bundle,
      isComplete: isNewestCurrent && !!newest?.status?.completedAt,
      isHindered: isNewestCurrent && findCondition(newest?.status, "Ready")?.reason === "PreconditionsNotMet",
      annotations: deployment.metadata.annotations ?? {},
      manifests: async () =>
        (await readContent(host, template.spec)).phases.flatMap(({ objects }) =>
          objects.map(({ manifest }) => manifest),
        ),
    },
  };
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
  return {
    releases,
    kept,
    installed: kept.at(-1),
    mustAdopt: kept.length > 0 && !usesHelm(spec),
    current: newest?.bundle && {
      bundle: newest.bundle,
      isComplete: newest.status === "deployed",
      isHindered: newest.status === "failed" || newest !== releases.at(-1),
      annotations: newest.secret.annotations ?? {},
      manifests: async () => (await helm.read(host, newest)).objects as Manifest[],
    },
  };
}

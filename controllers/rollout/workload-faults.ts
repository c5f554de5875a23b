// A workload's status says only that it is not available. The cause is on its ReplicaSet and its pods.
import { type ClusterClient, ClusterError, type ClusterObject } from "../../cluster/client.ts";
import { groupOf } from "../../cluster/resource-mapper.ts";
import { valueAt } from "../../lib/json/path.ts";
import { shorten } from "../../lib/text/shorten.ts";
import type { Manifest } from "../../registry/objectdeployment/manifest.ts";

export interface Fault {
  message: string;
  /** The workload will not recover until a person acts. */
  needsPerson: boolean;
}

interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
}

interface ContainerStatus {
  name: string;
  ready?: boolean;
  restartCount?: number;
  state?: { waiting?: { reason?: string; message?: string } };
  lastState?: { terminated?: { reason?: string; exitCode?: number } };
}

/** This is what is read of a ReplicaSet or a pod. */
interface Dependent extends ClusterObject {
  status?: {
    conditions?: Condition[];
    initContainerStatuses?: ContainerStatus[];
    containerStatuses?: ContainerStatus[];
  };
}

const workloadKinds = [
  "apps/DaemonSet",
  "apps/Deployment",
  "apps/ReplicaSet",
  "apps/StatefulSet",
  "batch/Job",
];
const imageReasons = ["ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"];
/** An operator may well crash once or twice while what it needs is still starting. */
const crashLoopRestarts = 3;
/** An autoscaler takes a few minutes to add a node. */
const schedulingGraceMs = 5 * 60_000;
const maxPods = 100;
const maxDetailLength = 400;

export const isWorkload = ({ apiVersion, kind }: Pick<Manifest, "apiVersion" | "kind">): boolean =>
  workloadKinds.includes(`${groupOf(apiVersion)}/${kind}`);

/** Returns the gravest reason why the workload's newest pods do not run, if the cluster shows one. */
export async function findWorkloadFault(client: ClusterClient, path: string): Promise<Fault | undefined> {
  try {
    const workload = await client.find<Manifest>(path);
    // Until its controller has seen this generation, the pods are those that it is about to replace.
    const seen = valueAt(workload, "status.observedGeneration") ?? workload?.metadata.generation;
    if (!workload || seen !== workload.metadata.generation) return undefined;
    const owner = workload.kind === "Deployment" ? await findNewestReplicaSet(client, workload) : workload;
    const pods = owner ? await listOwned(client, "/api/v1", "pods", owner) : [];
    const faults = [...creationFaults((owner ?? workload) as Dependent), ...pods.flatMap(podFaults)];
    return faults.find(({ needsPerson }) => needsPerson) ?? faults[0];
  } catch (error) {
    // The probe's own message stands when the cause cannot be read.
    if (ClusterError.isAnswer(error)) return undefined;
    throw error;
  }
}

async function findNewestReplicaSet(
  client: ClusterClient,
  deployment: Manifest,
): Promise<Dependent | undefined> {
  const revisionOf = ({ metadata }: Dependent): number =>
    Number(metadata.annotations?.["deployment.kubernetes.io/revision"] ?? 0);
  const sets = await listOwned(client, "/apis/apps/v1", "replicasets", deployment);
  return sets.sort((a, b) => revisionOf(a) - revisionOf(b)).at(-1);
}

async function listOwned(
  client: ClusterClient,
  base: string,
  resource: string,
  owner: ClusterObject,
): Promise<Dependent[]> {
  const { namespace, uid } = owner.metadata;
  const labels = Object.entries(
    (valueAt(owner, "spec.selector.matchLabels") ?? {}) as Record<string, string>,
  );
  const selector = encodeURIComponent(labels.map(([key, value]) => `${key}=${value}`).join());
  const { items } = await client.request<{ items: Dependent[] }>(
    "GET",
    `${base}/namespaces/${namespace}/${resource}?labelSelector=${selector}&limit=${maxPods}`,
  );
  return items.filter(
    ({ metadata }) => !metadata.deletionTimestamp && metadata.ownerReferences?.some((one) => one.uid === uid),
  );
}

const explain = (reason = "", detail = ""): string =>
  `(${[reason, shorten(detail, maxDetailLength)].filter(Boolean).join(": ")})`;

function creationFaults({ status }: Dependent): Fault[] {
  const failure = status?.conditions?.find((one) => one.type === "ReplicaFailure" && one.status === "True");
  if (!failure) return [];
  // Pod Security, a quota and a policy all forbid. A webhook that cannot be called may come back by itself.
  const needsPerson = /is forbidden|is invalid|denied/.test(failure.message ?? "");
  return [{ message: `its pods cannot be created ${explain(failure.reason, failure.message)}`, needsPerson }];
}

function podFaults({ metadata, status = {} }: Dependent): Fault[] {
  const unscheduled = status.conditions?.find(
    (one) => one.type === "PodScheduled" && one.reason === "Unschedulable",
  );
  if (unscheduled) {
    const message = `the pod ${metadata.name} cannot be scheduled ${explain(unscheduled.reason, unscheduled.message)}`;
    const waitedMs = Date.now() - (Date.parse(unscheduled.lastTransitionTime ?? "") || 0);
    return [{ message, needsPerson: waitedMs > schedulingGraceMs }];
  }
  return [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])].flatMap(
    (container) =>
      containerFault(`the container ${container.name} of the pod ${metadata.name}`, container) ?? [],
  );
}

function containerFault(
  subject: string,
  { ready, restartCount = 0, state, lastState }: ContainerStatus,
): Fault | undefined {
  const { reason = "", message } = state?.waiting ?? {};
  if (imageReasons.includes(reason))
    return { message: `${subject} cannot pull its image ${explain(reason, message)}`, needsPerson: true };
  if (/^(Create|Run)Container\w*Error$/.test(reason))
    return { message: `${subject} cannot start ${explain(reason, message)}`, needsPerson: true };
  // A container in a crash loop runs for a moment now and then, which must not clear the fault.
  const needsPerson = !ready && restartCount >= crashLoopRestarts;
  if (reason !== "CrashLoopBackOff" && !needsPerson) return undefined;
  const ended = lastState?.terminated;
  const detail = ended && `it last ended with ${ended.reason ?? "an error"} and exit code ${ended.exitCode}`;
  return {
    message: `${subject} keeps crashing ${explain("CrashLoopBackOff", detail)}; see its logs`,
    needsPerson,
  };
}

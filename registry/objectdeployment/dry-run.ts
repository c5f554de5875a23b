// A plan asks here what the cluster would say to the manifests of a rollout that has not begun.
import { type ClusterClient, ClusterError } from "../../cluster/client.ts";
import type { ObjectReference, ResourceMapper } from "../../cluster/resource-mapper.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import { retry } from "../../lib/async/retry.ts";
import { type ApplyResult, dryRunApply, type Refusal } from "./apply/apply.ts";
import { isInvalid } from "./apply/replace.ts";
import { abridge, type Manifest, referenceOf } from "./manifest.ts";
import { withOwnership } from "./ownership.ts";

export interface Preview {
  reference: ObjectReference;
  /** The outcome is Unknown when the cluster cannot tell yet, as for a kind whose CRD is still to be applied. */
  outcome: ApplyResult["outcome"] | "Unknown";
  message?: string;
  /** The cluster names these fields as the causes of a refusal. */
  fields: string[];
}

interface Cluster {
  client: ClusterClient;
  mapper: ResourceMapper;
  /** The objects are marked as those of this object deployment, as its rollout would mark them. */
  group?: string;
}

const maxMessageLength = 1024;
/** A conflict means that the object changed between the read and the dry run. */
export const onConflict = {
  attempts: 6,
  isRetriable: (error: unknown) => ClusterError.is(error, 409, 429),
  pauseMs: (attempt: number) => attempt * 50,
};

/** Changes nothing. Throws a ClusterError when the cluster cannot be reached, or an object keeps changing. */
export function dryRunManifests(cluster: Cluster, manifests: Manifest[]): Promise<Preview[]> {
  const revision = { group: cluster.group ?? "plan", number: 1, holder: "plan" };
  return inParallel(manifests, async (manifest): Promise<Preview> => {
    const reference = referenceOf(manifest);
    const answer = await retry(onConflict, () => preview(cluster, withOwnership(revision, manifest)));
    if (answer.outcome === "Accepted") return { reference, outcome: "Accepted", fields: [] };
    const { outcome, message, fields } = answer;
    return { reference, outcome, message: abridge(message, maxMessageLength), fields };
  });
}

type Answer = ApplyResult | { outcome: "Unknown"; message: string; fields: string[] };

const unknown = (message: string): Answer => ({ outcome: "Unknown", message, fields: [] });

/** Any other refusal, such as a webhook that is down, says nothing about the manifest. */
const isDecided = ({ isFinal, code }: Refusal): boolean => isFinal || code === 403;

async function preview(cluster: Cluster, manifest: Manifest): Promise<Answer> {
  const { client, mapper } = cluster;
  try {
    const location = await mapper.locate(referenceOf(manifest));
    if (!location) return unknown(`the cluster does not serve ${manifest.kind} in ${manifest.apiVersion}`);
    const answer = await dryRunApply({ client, location, manifest, live: await client.find(location.path) });
    if (answer.outcome !== "Refused" || isDecided(answer)) return answer;
    const lacksNamespace = answer.code === 404 && answer.message.startsWith("namespaces ");
    return lacksNamespace ? await tryElsewhere(cluster, manifest) : unknown(answer.message);
  } catch (error) {
    if (!ClusterError.isAnswer(error) || onConflict.isRetriable(error)) throw error;
    return unknown(error.message);
  }
}

/** Every cluster has these namespaces. */
const standInNamespaces = ["default", "kube-public"];

/** An object's namespace may come with the rollout. A refusal that two other namespaces give will hold there too. */
async function tryElsewhere({ client, mapper }: Cluster, original: Manifest): Promise<Answer> {
  const refusals: Refusal[] = [];
  for (const namespace of standInNamespaces) {
    const manifest = { ...original, metadata: { ...original.metadata, namespace } };
    const location = await mapper.locate(referenceOf(manifest));
    if (!location || (await client.find(location.path))) continue;
    const answer = await dryRunApply({ client, location, manifest, live: undefined });
    if (answer.outcome === "Accepted" || isInvalid(answer)) return answer;
    refusals.push(answer);
  }
  const [first] = refusals;
  if (first && refusals.filter(isDecided).length === standInNamespaces.length) return first;
  const detail = first ? `, and in another: ${first.message}` : "";
  return unknown(`the namespace ${original.metadata.namespace} does not exist yet${detail}`);
}

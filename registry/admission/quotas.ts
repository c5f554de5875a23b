// The controller manager counts a namespace's objects into `status.used` of each ResourceQuota. Between its counts,
// whoever admits a create raises that number, on the condition that the quota has not changed since it was read.
import { type ClusterClient, ClusterError, type ClusterObject } from "../../cluster/client.ts";
import { type RetryPolicy, retry } from "../../lib/async/retry.ts";
import { parseQuantity } from "../../lib/text/quantity.ts";
import { resourceName } from "../generic/errors.ts";
import { type Attributes, subjectOf } from "../generic/writes/admission.ts";
import { ClusterCollection, clusterFailure } from "./cluster-collection.ts";
import { forbiddenWrite } from "./review.ts";

interface Quota extends ClusterObject {
  spec?: { scopes?: string[]; scopeSelector?: { matchExpressions?: unknown[] } };
  status?: { hard?: Record<string, string>; used?: Record<string, string> };
}

interface Create {
  write: Attributes;
  resolve(this: void): void;
  reject(this: void, error: unknown): void;
}

/** Other replicas, kube-apiserver and the controller manager write the same quotas. Chance keeps the rivals apart. */
const onConflict: RetryPolicy = {
  attempts: 30,
  isRetriable: (error) => ClusterError.is(error, 404, 409, 429),
  pauseMs: (attempt) => Math.random() * 10 * attempt,
};

/** Quotas holds creates to the `count/RESOURCE.GROUP` limits of the cluster's ResourceQuotas. */
export class Quotas {
  /** The copy only says which namespaces limit a resource. Its numbers may lag, so they decide nothing. */
  readonly collection: ClusterCollection<Quota, Set<string | undefined>>;
  readonly #client: ClusterClient;
  /** These creates wait for the batch before them, by namespace and resource. */
  readonly #waiting = new Map<string, Create[]>();

  constructor(client: ClusterClient, onError: (error: Error) => void) {
    this.#client = client;
    this.collection = new ClusterCollection(client, "/api/v1/resourcequotas", onError);
  }

  /** Counts one create, or refuses it. A dry run is judged but not counted. */
  async charge(write: Attributes): Promise<void> {
    const { namespace } = subjectOf(write);
    const resource = `count/${resourceName(write.kind)}`;
    const limited = await this.collection.select(
      resource,
      (quotas) =>
        new Set(quotas.filter((quota) => limits(quota, resource)).map(({ metadata }) => metadata.namespace)),
    );
    if (!limited.has(namespace)) return;
    return new Promise(
      (resolve, reject) => void this.#enqueue(namespace, resource, { write, resolve, reject }),
    );
  }

  /** Concurrent creates share one read and one write of each quota, rather than conflict with each other. */
  async #enqueue(namespace: string, resource: string, create: Create): Promise<void> {
    const key = `${namespace} ${resource}`;
    if (this.#waiting.get(key)?.push(create)) return;
    const waiting = [create];
    this.#waiting.set(key, waiting);
    while (waiting.length > 0) {
      const batch = waiting.splice(0);
      try {
        for (const { resolve } of await this.#chargeBatch(namespace, resource, batch)) resolve();
      } catch (error) {
        const failure = clusterFailure(
          `cannot charge the ResourceQuotas of the namespace ${namespace}`,
          error,
        );
        for (const { reject } of batch) reject(failure);
      }
    }
    this.#waiting.delete(key);
  }

  /** Rejects the creates that do not fit, and returns the others once every quota counts them. */
  async #chargeBatch(namespace: string, resource: string, batch: Create[]): Promise<Create[]> {
    const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/resourcequotas`;
    const charged = new Set<string>();
    let admitted = batch;
    await retry(onConflict, async () => {
      const { items } = await this.#client.request<{ items: Quota[] }>("GET", path);
      const quotas = items.filter((quota) => limits(quota, resource) && !charged.has(quota.metadata.name));
      let count = 0;
      admitted = admitted.filter(({ write, reject }) => {
        const why = quotas.map((quota) => checkRoom(quota, resource, count)).find((problem) => problem);
        if (why) reject(forbiddenWrite(write, why));
        else if (!write.options.dryRun) count++;
        return !why;
      });
      for (const { metadata, status } of count > 0 ? quotas : []) {
        const used = { [resource]: formatCount(parseQuantity(status?.used?.[resource] ?? "") + count) };
        await this.#client.request("PATCH", `${path}/${encodeURIComponent(metadata.name)}/status`, {
          body: { metadata: { resourceVersion: metadata.resourceVersion }, status: { used } },
          contentType: "application/merge-patch+json",
        });
        charged.add(metadata.name);
      }
    });
    return admitted;
  }
}

/** A limit holds once the controller manager has copied it to the status. Scopes select only built-in objects. */
function limits({ spec, status }: Quota, resource: string): boolean {
  return (
    status?.hard?.[resource] !== undefined &&
    !spec?.scopes?.length &&
    !spec?.scopeSelector?.matchExpressions?.length
  );
}

/** Says why the quota has no room for one more object, after `pending` others that it does not count yet. */
function checkRoom(
  { metadata: { name }, status }: Quota,
  resource: string,
  pending: number,
): string | undefined {
  const [hard = "", counted] = [status?.hard?.[resource], status?.used?.[resource]];
  if (counted === undefined) return `status unknown for quota: ${name}, resources: ${resource}`;
  const used = parseQuantity(counted) + pending;
  if (used + 1 <= parseQuantity(hard)) return undefined;
  return `exceeded quota: ${name}, requested: ${resource}=1, used: ${resource}=${formatCount(used)}, limited: ${resource}=${hard}`;
}

/** Kubernetes writes whole thousands with a suffix. */
function formatCount(count: number): string {
  return String(count)
    .replace(/000000$/, "M")
    .replace(/000$/, "k");
}

import { type ClusterClient, ClusterError, type ClusterObject, listPages } from "../../cluster/client.ts";
import { basePath, groupOf, ResourceMapper } from "../../cluster/resource-mapper.ts";
import { retryTransient } from "../../cluster/retry.ts";
import type { LabelSelector } from "../generic/selectors/label-selector.ts";
import type { ParamKind, ParamRef } from "./policy.ts";

/** A ParamResource is a `paramKind` that the cluster serves. */
export interface ParamResource extends ParamKind {
  resource: string;
  isNamespaced: boolean;
}

const attempts = 3;

/**
 * Params reads the parameters of policies when a write needs them. A copy, as kube-apiserver keeps it, would hold
 * every ConfigMap or Secret of the cluster in memory.
 */
export class Params {
  readonly #client: ClusterClient;
  readonly #mapper: ResourceMapper;
  /** Concurrent writes share one request for the same parameters. */
  readonly #pending = new Map<string, Promise<ClusterObject[]>>();

  constructor(client: ClusterClient) {
    this.#client = client;
    this.#mapper = new ResourceMapper(client);
  }

  async resolve(paramKind: ParamKind): Promise<ParamResource> {
    const { apiVersion, kind } = paramKind;
    const location = await retryTransient(attempts, () => this.#mapper.locate({ ...paramKind, name: "" }));
    if (location) return { ...paramKind, resource: location.resource, isNamespaced: location.isNamespaced };
    const groupVersion = groupOf(apiVersion) ? apiVersion : `/${apiVersion}`;
    throw new Error(`failed to find resource referenced by paramKind: '${groupVersion}, Kind=${kind}'`);
  }

  /** Returns the parameters that a binding gives a write in this namespace, which is empty for a cluster-scoped one. */
  async collect(resource: ParamResource, ref: ParamRef, writeNamespace: string): Promise<ClusterObject[]> {
    const { apiVersion, kind, isNamespaced } = resource;
    const namespace = ref.namespace || writeNamespace;
    if (isNamespaced && !namespace)
      throw new Error(
        "cannot use namespaced paramRef in policy binding that matches cluster-scoped resources",
      );
    if (!isNamespaced && ref.namespace)
      throw new Error("paramRef.namespace must not be provided for a cluster-scoped `paramKind`");
    const scope = isNamespaced ? `/namespaces/${encodeURIComponent(namespace)}` : "";
    const params = await this.#fetchShared(`${basePath(apiVersion)}${scope}/${resource.resource}`, ref);
    if (params.length === 0 && ref.parameterNotFoundAction === "Deny")
      throw new Error("no params found for policy binding with `Deny` parameterNotFoundAction");
    // The items of a list of built-in objects do not say their kind.
    return params.map((param) => ({ apiVersion, kind, ...param }));
  }

  #fetchShared(path: string, ref: ParamRef): Promise<ClusterObject[]> {
    const key = JSON.stringify([path, ref.name, ref.selector]);
    let request = this.#pending.get(key);
    if (!request) {
      request = retryTransient(attempts, () => this.#fetch(path, ref)).finally(() =>
        this.#pending.delete(key),
      );
      this.#pending.set(key, request);
    }
    return request;
  }

  async #fetch(path: string, { name, selector = {} }: ParamRef): Promise<ClusterObject[]> {
    try {
      if (name) return [await this.#client.request("GET", `${path}/${encodeURIComponent(name)}`)];
      const params: ClusterObject[] = [];
      for await (const page of listPages<ClusterObject>(this.#client, path, {
        labelSelector: formatSelector(selector),
      }))
        params.push(...(page.items ?? []));
      return params;
    } catch (error) {
      if (ClusterError.is(error, 404)) return [];
      throw error;
    }
  }
}

function formatSelector({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string {
  return [
    ...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`),
    ...matchExpressions.map(({ key, operator, values = [] }) => {
      if (values.length > 0) return `${key} ${operator.toLowerCase()} (${values.join()})`;
      return operator === "Exists" ? key : `!${key}`;
    }),
  ].join();
}

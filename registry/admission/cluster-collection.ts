import { setTimeout as delay } from "node:timers/promises";
import { type ClusterClient, ClusterError, type ClusterObject } from "../../cluster/client.ts";
import { Informer } from "../../cluster/informer.ts";
import { retry } from "../../lib/async/retry.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { ApiError, unavailable } from "../generic/errors.ts";

export const admissionPath = "/apis/admissionregistration.k8s.io/v1";

const firstListWaitMs = 5000;
const maxPauseMs = 5000;

/**
 * A ClusterCollection is a copy of objects that configure admission. It is listed in the background, because an API
 * that is down would harm the cluster, and writes are refused until then, because they must not skip admission.
 */
export class ClusterCollection<T extends ClusterObject, Selection> {
  readonly #resource: string;
  readonly #informer: Informer<T>;
  readonly #onError: (error: Error) => void;
  readonly #stop = new AbortController();
  /** This cache makes a write that nothing applies to cost one look-up. It is absent until the first list. */
  #selections: Map<string, Selection> | undefined;
  #listed: Promise<void> | undefined;
  #failure: unknown = new Error("the cluster has not answered");

  constructor(client: ClusterClient, path: string, onError: (error: Error) => void) {
    this.#resource = path.slice(path.lastIndexOf("/") + 1);
    this.#onError = onError;
    const onChange = (): void => {
      this.#selections = new Map();
    };
    this.#informer = new Informer(client, { path, onChange, onError });
  }

  start(): void {
    const { signal } = this.#stop;
    const pauseMs = (attempt: number, error: unknown): number => {
      this.#failure = error;
      if (!signal.aborted) this.#onError(this.#refusal());
      return Math.min(100 * 2 ** attempt, maxPauseMs);
    };
    // Only `stop` ends the retries with an error.
    this.#listed = retry({ isRetriable: () => true, pauseMs, signal }, () => this.#list()).catch(() => {});
  }

  stop(): void {
    this.#stop.abort();
    this.#informer.stop();
  }

  /** Returns what `compute` makes of the objects in the order of their names, and keeps that until one changes. */
  async select(key: string, compute: (objects: T[]) => Selection): Promise<Selection> {
    if (!this.#selections && !ClusterError.is(this.#failure, 403))
      await Promise.race([this.#listed, delay(firstListWaitMs, undefined, { ref: false })]);
    if (!this.#selections) throw this.#refusal();
    let selection = this.#selections.get(key);
    if (selection === undefined) {
      selection = compute(
        [...this.#informer.objects].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, object]) => object),
      );
      this.#selections.set(key, selection);
    }
    return selection;
  }

  async #list(): Promise<void> {
    try {
      await this.#informer.start();
    } catch (error) {
      if (!ClusterError.is(error, 404)) throw error;
      // A cluster that is too old to serve the resource has no such objects, until it is upgraded.
      this.#selections = new Map();
      this.#informer.startInBackground();
    }
  }

  #refusal(): ApiError {
    return clusterFailure(
      `cannot admit a write until the cluster's ${this.#resource} are known`,
      this.#failure,
    );
  }
}

/** Waiting does not bring a missing right, so that refusal asks for no retry and names the remedy. */
export function clusterFailure(what: string, error: unknown): ApiError {
  const message = `${what}: ${messageOf(error)}`;
  if (!ClusterError.is(error, 403)) return unavailable(message);
  const remedy = "apply the ClusterRole chandler-server from the manifests of this version of Chandler";
  return new ApiError("ServiceUnavailable", `${message}; ${remedy}`);
}

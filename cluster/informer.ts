import { setTimeout as delay } from "node:timers/promises";
import { type ClusterClient, ClusterError, type ClusterObject, listPages, metadataOnly } from "./client.ts";
import { backoffMs } from "./retry.ts";

export interface InformerOptions<T> {
  /** This is the path of the collection. */
  path: string;
  fieldSelector?: string;
  labelSelector?: string;
  isMetadataOnly?: boolean;
  /** Without a key, any object may have changed. */
  onChange?(objects: ReadonlyMap<string, T>, key?: string): void;
  onError(error: Error): void;
}

type Event<T> =
  | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: T }
  | { type: "ERROR"; object: { code: number; message: string } };

// Go's clients notice a dead connection within 45 seconds, by HTTP/2 pings. Short watches do the same here.
const watchSeconds = 30;
const deadlineSeconds = 45;

/** An informer keeps a live copy of a collection, across broken connections and expired versions. */
export class Informer<T extends ClusterObject> {
  /** The keys are `name` or `namespace/name`. */
  objects = new Map<string, T>();
  readonly #client: ClusterClient;
  readonly #options: InformerOptions<T>;
  readonly #selectors: Record<string, string>;
  readonly #stop = new AbortController();
  #resourceVersion: string | undefined;

  constructor(client: ClusterClient, options: InformerOptions<T>) {
    this.#client = client;
    this.#options = options;
    this.#selectors = {
      fieldSelector: options.fieldSelector ?? "",
      labelSelector: options.labelSelector ?? "",
    };
  }

  /** Resolves after the first list, and throws if that fails. */
  async start(): Promise<void> {
    await this.#list();
    void this.#follow();
  }

  /** Keeps trying until the first list, which `onChange` then reports. */
  startInBackground(): void {
    void this.#follow();
  }

  stop(): void {
    this.#stop.abort();
  }

  async #follow(): Promise<void> {
    const { signal } = this.#stop;
    for (let failures = 0; !signal.aborted; ) {
      let pauseMs = backoffMs(0);
      try {
        if (!this.#resourceVersion) await this.#list();
        await this.#watch(signal);
        failures = 0;
      } catch (error) {
        if (ClusterError.is(error, 404) && this.objects.size > 0) {
          // The kind is no longer served, and the cluster may not have sent delete events.
          this.objects = new Map();
          this.#options.onChange?.(this.objects);
        }
        const isExpired = ClusterError.is(error, 404, 410, 504);
        if (isExpired) this.#resourceVersion = undefined;
        else if (!signal.aborted) this.#options.onError(error as Error);
        pauseMs = backoffMs(++failures, error);
      }
      await delay(pauseMs, undefined, { signal }).catch(() => {});
    }
  }

  async #list(): Promise<void> {
    const objects = new Map<string, T>();
    const accept = this.#options.isMetadataOnly ? metadataOnly.list : undefined;
    let resourceVersion: string | undefined;
    for await (const page of listPages<T>(this.#client, this.#options.path, this.#selectors, accept)) {
      for (const object of page.items ?? []) objects.set(keyOf(object), object);
      ({ resourceVersion } = page.metadata);
    }
    this.objects = objects;
    this.#resourceVersion = resourceVersion;
    this.#options.onChange?.(objects);
  }

  async #watch(stop: AbortSignal): Promise<void> {
    const query = new URLSearchParams({
      ...this.#selectors,
      watch: "true",
      allowWatchBookmarks: "true",
      resourceVersion: this.#resourceVersion ?? "",
      timeoutSeconds: String(watchSeconds),
    });
    // A connection that died silently never delivers the server's own end of the watch.
    const ending = new AbortController();
    const end = (): void => ending.abort();
    const timer = setTimeout(end, deadlineSeconds * 1000);
    stop.addEventListener("abort", end);
    try {
      if (stop.aborted) return;
      for await (const { type, object } of this.#client.stream<Event<T>>(
        `${this.#options.path}?${query.toString()}`,
        ending.signal,
        this.#options.isMetadataOnly ? metadataOnly.object : undefined,
      )) {
        if (type === "ERROR") throw new ClusterError(object.code, object.message);
        this.#resourceVersion = object.metadata.resourceVersion;
        if (type === "BOOKMARK") continue;
        if (type === "DELETED") this.objects.delete(keyOf(object));
        else this.objects.set(keyOf(object), object);
        this.#options.onChange?.(this.objects, keyOf(object));
      }
    } catch (error) {
      if (!ending.signal.aborted || stop.aborted) throw error;
      this.#client.closeIdleConnections();
      throw new ClusterError(0, `the watch of ${this.#options.path} has stalled`);
    } finally {
      clearTimeout(timer);
      stop.removeEventListener("abort", end);
    }
  }
}

export function keyOf({ metadata: { namespace, name } }: ClusterObject): string {
  return namespace ? `${namespace}/${name}` : name;
}

import { type ClusterClient, ClusterError, type ClusterObject } from "./client.ts";
import { Informer } from "./informer.ts";
import type { Location } from "./resource-mapper.ts";
import { retryTransient } from "./retry.ts";

export interface WatchOptions {
  labelSelector: string;
  /** This is called when an object that the subscriber follows may have changed. */
  onChange(subscriber: string): void;
  onError(this: void, error: Error): void;
}

interface Watched {
  informer: Informer<ClusterObject>;
  started: Promise<void>;
  /** This maps each subscriber to the keys of the objects that it follows. */
  followed: Map<string, Set<string>>;
}

/** All subscribers share one watch of metadata for each kind, which ends when the last of them leaves. */
export class SharedWatches {
  readonly #client: ClusterClient;
  readonly #options: WatchOptions;
  readonly #byPath = new Map<string, Watched>();

  constructor(client: ClusterClient, options: WatchOptions) {
    this.#client = client;
    this.#options = options;
  }

  /** Reports every later change of the object. Returns its last seen resourceVersion, if it has the label. */
  async follow(subscriber: string, { collectionPath, key }: Location): Promise<string | undefined> {
    const watched = this.#byPath.get(collectionPath) ?? this.#start(collectionPath);
    watched.followed.set(subscriber, (watched.followed.get(subscriber) ?? new Set<string>()).add(key));
    try {
      await watched.started;
    } catch (error) {
      if (this.#byPath.get(collectionPath) === watched) this.#byPath.delete(collectionPath);
      // A kind that has gone has no objects to miss.
      if (!ClusterError.is(error, 404)) throw error;
    }
    return watched.informer.objects.get(key)?.metadata.resourceVersion;
  }

  unfollow(subscriber: string): void {
    for (const [path, { informer, followed }] of this.#byPath) {
      if (!followed.delete(subscriber) || followed.size > 0) continue;
      informer.stop();
      this.#byPath.delete(path);
    }
  }

  stop(): void {
    for (const { informer } of this.#byPath.values()) informer.stop();
  }

  #start(path: string): Watched {
    const { labelSelector, onError } = this.#options;
    const followed = new Map<string, Set<string>>();
    const informer = new Informer(this.#client, {
      path,
      labelSelector,
      isMetadataOnly: true,
      onError,
      onChange: (_, key) => {
        for (const [subscriber, keys] of followed)
          if (key === undefined || keys.has(key)) this.#options.onChange(subscriber);
      },
    });
    // The first list of a custom resource is refused until the cluster has filled its cache.
    const watched = { informer, followed, started: retryTransient(4, () => informer.start()) };
    this.#byPath.set(path, watched);
    return watched;
  }
}

import { randomInt } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { retry } from "../../lib/async/retry.ts";
import { Channel, type ChannelOptions, EtcdError } from "./channel.ts";

export interface EtcdOptions extends ChannelOptions {
  prefix: string;
}

export interface Pair {
  key: string;
  value: Buffer;
  /** These revisions are etcd's own, and not those of the log. */
  created: number;
  modified: number;
}

/** Keys names one key or, with `end`, the range up to that key. */
interface Keys {
  key: string;
  end?: string;
}

export type Step =
  | { read: Keys }
  | { put: { key: string; value?: Uint8Array; lease?: number; keepValue?: boolean } }
  | { remove: Keys };

/** An absent key was created at 0, and has no value at all. */
export type Guard = { key: string } & ({ created: number } | { modified: number } | { value: string });

export interface Outcome {
  succeeded: boolean;
  /** Each step that ran has one result. */
  results: { pairs: Pair[]; removed: number }[];
}

type Range = Keys & { limit?: number; revision?: number; keysOnly?: boolean };

interface RangeResponse {
  header: { revision: number };
  pairs: Pair[];
  more: boolean;
}

interface TxnResponse {
  succeeded: boolean;
  results: { found?: RangeResponse; removed?: { count: number } }[];
}

/** An operation waits this long for etcd to come back or to elect a leader. */
export const retryTimeoutMs = 8000;
export const retryPauseMs = 100;

/** Returns the range of keys in `folder/`. "0" is the character after "/". */
export const under = (folder: string): Required<Keys> => ({ key: `${folder}/`, end: `${folder}0` });

export const put = (key: string, text: string, lease?: number): Step => ({
  put: { key, value: Buffer.from(text), lease },
});

/** This guard holds while the key has the value that was read from it, or is still absent. */
export const stillIs = (key: string, value: string | undefined): Guard =>
  value === undefined ? { key, created: 0 } : { key, value };

/** Repeats `attempt`, which must be safe to repeat, while etcd is briefly away. */
export function retryTransient<T>(attempt: () => Promise<T>): Promise<T> {
  const deadline = performance.now() + retryTimeoutMs;
  const isRetriable = (error: unknown): boolean => isTransient(error) && performance.now() <= deadline;
  return retry({ isRetriable, pauseMs: () => retryPauseMs }, attempt);
}

/** Resolves after `ms`, or as soon as `signal` is aborted. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return delay(ms, undefined, { signal }).catch(() => {});
}

/** Runs `work` again and again until `signal` is aborted. Failures are ignored. */
export async function repeat(work: () => Promise<void>, pauseMs: number, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    await work().catch(() => {});
    await pause(pauseMs, signal);
  }
}

export function isTransient(error: unknown): boolean {
  return error instanceof EtcdError && error.isTransient;
}

/** Etcd is a client for the keys below one prefix. Every read is linearizable. */
export class Etcd {
  readonly prefix: string;
  readonly #channel: Channel;

  constructor(options: EtcdOptions, channel: Channel = new Channel(options)) {
    this.prefix = options.prefix.replace(/\/*$/, "/");
    this.#channel = channel;
  }

  /** Returns a client for another prefix, on the same connection. */
  at(prefix: string): Etcd {
    return new Etcd({ servers: [], prefix }, this.#channel);
  }

  /** Runs `steps` atomically if all guards hold, and `otherwise` if not. Makes one attempt. */
  async txn(guards: Guard[], steps: Step[], otherwise: Step[] = []): Promise<Outcome> {
    const prefixStep = (step: Step): object =>
      Object.fromEntries(Object.entries(step).map(([verb, keys]) => [verb, this.#addPrefix(keys)]));
    const { succeeded, results } = await this.#channel.call<TxnResponse>("Txn", {
      guards: guards.map((guard) => ({
        ...this.#addPrefix(guard),
        target: "created" in guard ? 1 : "modified" in guard ? 2 : 3,
      })),
      steps: steps.map(prefixStep),
      otherwise: otherwise.map(prefixStep),
    });
    return {
      succeeded,
      results: results.map(({ found, removed }) => ({
        pairs: this.#stripPrefix(found?.pairs ?? []),
        removed: removed?.count ?? 0,
      })),
    };
  }

  /** The result's `revision` is etcd's newest. Unlike a transaction, a read works while etcd is full. */
  async page(range: Range): Promise<{ pairs: Pair[]; more: boolean; revision: number }> {
    const { header, pairs, more } = await this.#channel.call<RangeResponse>("Range", this.#addPrefix(range));
    return { pairs: this.#stripPrefix(pairs), more, revision: header.revision };
  }

  async read(range: Range): Promise<Pair[]> {
    return (await this.page(range)).pairs;
  }

  /** Returns a new lease. Keys that are put with the lease are deleted when it ends. */
  async grant(seconds: number): Promise<number> {
    // The client chooses the id, since one of etcd's would not fit a JavaScript number.
    const id = randomInt(1, 2 ** 48);
    await this.#channel.call("LeaseGrant", { seconds, id });
    return id;
  }

  /** Returns false when the lease is gone. */
  async renew(id: number): Promise<boolean> {
    return (await this.#channel.call<{ seconds: number }>("LeaseKeepAlive", { id })).seconds > 0;
  }

  async revoke(id: number): Promise<void> {
    await this.#channel.call("LeaseRevoke", { id });
  }

  /** Yields the values that a key takes from now on, until the watch is lost. */
  async *watch(key: string): AsyncIterable<string> {
    type Response = { canceled: boolean; events: { pair: Pair }[] };
    const responses = this.#channel.stream<Response>("Watch", { create: { key: this.prefix + key } });
    for await (const { canceled, events } of responses) {
      if (canceled) return;
      for (const { pair } of events.slice(-1)) yield pair.value.toString();
    }
  }

  close(): void {
    this.#channel.close();
  }

  #addPrefix({ key, end, ...rest }: Keys): Keys {
    return { ...rest, key: this.prefix + key, end: end && this.prefix + end };
  }

  #stripPrefix(pairs: Pair[]): Pair[] {
    return pairs.map((pair) => ({ ...pair, key: pair.key.slice(this.prefix.length) }));
  }
}

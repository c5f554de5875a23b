import { randomInt } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { Channel, type ChannelOptions, EtcdError } from "./channel.ts";

export interface EtcdOptions extends ChannelOptions {
  prefix: string;
}

export interface Pair {
  key: string;
  value: Buffer;
  /** etcd's own revisions, which are not those of the log. */
  created: number;
  modified: number;
}

/** One key, or with `end` all up to that one. */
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
  /** One for each step that ran. */
  results: { pairs: Pair[]; removed: number }[];
}

type Range = Keys & { limit?: number; revision?: number };

interface RangeResponse {
  header: { revision: number };
  pairs: Pair[];
  more: boolean;
}

interface TxnResponse {
  succeeded: boolean;
  results: { found?: RangeResponse; removed?: { count: number } }[];
}

/** How long an operation waits for etcd to come back or to elect a leader. */
export const patienceMs = 8000;
export const retryPauseMs = 100;

/** The keys in `folder/`. "0" is the character after "/". */
export const under = (folder: string): Required<Keys> => ({ key: `${folder}/`, end: `${folder}0` });

export const put = (key: string, text: string, lease?: number): Step => ({
  put: { key, value: Buffer.from(text), lease },
});

/** Holds while the key has the value that was read from it, or is still absent. */
export const stillIs = (key: string, value: string | undefined): Guard =>
  value === undefined ? { key, created: 0 } : { key, value };

/** Repeats `attempt`, which must be safe to repeat, while etcd is briefly away. */
export async function retryTransient<T>(attempt: () => Promise<T>): Promise<T> {
  const deadline = performance.now() + patienceMs;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!isTransient(error) || performance.now() > deadline) throw error;
      await delay(retryPauseMs);
    }
  }
}

/** Resolves after `ms`, or as soon as `signal` is aborted. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return delay(ms, undefined, { signal }).catch(() => {});
}

/** Runs `work` again and again until `signal` is aborted. A failure only means that it is tried again. */
export async function repeat(work: () => Promise<void>, pauseMs: number, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    await work().catch(() => {});
    await pause(pauseMs, signal);
  }
}

export function isTransient(error: unknown): boolean {
  return error instanceof EtcdError && error.isTransient;
}

/** The keys below one prefix of etcd. Every read is linearizable. */
export class Etcd {
  readonly prefix: string;
  readonly #channel: Channel;

  constructor(options: EtcdOptions) {
    this.prefix = options.prefix.replace(/\/*$/, "/");
    this.#channel = new Channel(options);
  }

  /** Runs `steps` atomically if all guards hold, and else `otherwise`. One attempt. */
  async txn(guards: Guard[], steps: Step[], otherwise: Step[] = []): Promise<Outcome> {
    const placeStep = (step: Step): object =>
      Object.fromEntries(Object.entries(step).map(([verb, keys]) => [verb, this.#placed(keys)]));
    const { succeeded, results } = await this.#channel.call<TxnResponse>("Txn", {
      guards: guards.map((guard) => ({
        ...this.#placed(guard),
        target: "created" in guard ? 1 : "modified" in guard ? 2 : 3,
      })),
      steps: steps.map(placeStep),
      otherwise: otherwise.map(placeStep),
    });
    return {
      succeeded,
      results: results.map(({ found, removed }) => ({
        pairs: this.#unplaced(found?.pairs ?? []),
        removed: removed?.count ?? 0,
      })),
    };
  }

  /** `revision` is etcd's newest. Unlike a transaction, this works while etcd is full. */
  async page(range: Range): Promise<{ pairs: Pair[]; more: boolean; revision: number }> {
    const { header, pairs, more } = await this.#channel.call<RangeResponse>("Range", this.#placed(range));
    return { pairs: this.#unplaced(pairs), more, revision: header.revision };
  }

  async read(range: Range): Promise<Pair[]> {
    return (await this.page(range)).pairs;
  }

  /** Keys that are put with the lease go when it does. */
  async grant(seconds: number): Promise<number> {
    // Ours to choose, since an id of etcd's would not fit a number.
    const id = randomInt(1, 2 ** 48);
    await this.#channel.call("LeaseGrant", { seconds, id });
    return id;
  }

  /** False when the lease is gone. */
  async renew(id: number): Promise<boolean> {
    return (await this.#channel.call<{ seconds: number }>("LeaseKeepAlive", { id })).seconds > 0;
  }

  async revoke(id: number): Promise<void> {
    await this.#channel.call("LeaseRevoke", { id });
  }

  /** The values that a key takes from now on, until the watch is lost. */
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

  #placed({ key, end, ...rest }: Keys): Keys {
    return { ...rest, key: this.prefix + key, end: end && this.prefix + end };
  }

  #unplaced(pairs: Pair[]): Pair[] {
    return pairs.map((pair) => ({ ...pair, key: pair.key.slice(this.prefix.length) }));
  }
}

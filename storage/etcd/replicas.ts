import { randomUUID } from "node:crypto";
import { LeadLostError, type Log } from "../log.ts";
import type { Logger, Replicas, Term } from "../storage.ts";
import { type Etcd, pause, repeat, retryTransient, under } from "./client.ts";
import type { EtcdLog } from "./etcd-log.ts";
import { Lease } from "./lease.ts";
import { leaderKey, replicaFolder } from "./records.ts";

const pollMs = 1000;

/** Each replica on a prefix registers itself with a key. The replica that holds the leader's key leads. */
export class EtcdReplicas implements Replicas {
  readonly #etcd: Etcd;
  readonly #log: EtcdLog;
  readonly #build: string;
  readonly #logger: Logger;
  readonly #leaving = new AbortController();
  readonly #listeners: (() => Promise<void>)[] = [];
  #registering: Promise<void> | undefined;
  #registration: Lease | undefined;
  /** Replicas of other builds are registered under these keys. */
  #otherBuilds: string[] = [];

  static async join(etcd: Etcd, log: EtcdLog, build: string, logger: Logger): Promise<EtcdReplicas> {
    const replicas = new EtcdReplicas(etcd, log, build, logger);
    await retryTransient(() => replicas.#register());
    replicas.#registering = repeat(() => replicas.#register(), pollMs, replicas.#leaving.signal);
    return replicas;
  }

  private constructor(etcd: Etcd, log: EtcdLog, build: string, logger: Logger) {
    this.#etcd = etcd;
    this.#log = log;
    this.#build = build;
    this.#logger = logger;
  }

  async lead(signal: AbortSignal): Promise<Term | undefined> {
    for (let lastCause = ""; !signal.aborted; await pause(pollMs, signal)) {
      try {
        const term = await this.#campaign();
        if (term) return term;
      } catch (error) {
        const cause = (error as Error).message;
        if (cause !== lastCause) this.#logger.warn({ cause }, "cannot stand for leader; retrying");
        lastCause = cause;
      }
    }
    return undefined;
  }

  onOtherBuildGone(listener: () => Promise<void>): void {
    this.#listeners.push(listener);
  }

  async leave(): Promise<void> {
    this.#leaving.abort();
    await this.#registering;
    await this.#registration?.release();
  }

  async #register(): Promise<void> {
    if (!this.#registration?.isHeld) {
      await this.#registration?.release();
      this.#registration = await Lease.take(this.#etcd, `${replicaFolder}/${randomUUID()}`, this.#build);
    }
    const otherBuilds = (await this.#etcd.read(under(replicaFolder)))
      .filter(({ value }) => value.toString() !== this.#build)
      .map(({ key }) => key);
    if (this.#otherBuilds.some((key) => !otherBuilds.includes(key))) {
      if (this.#listeners.length === 0) return;
      for (const listener of this.#listeners) await listener();
    }
    this.#otherBuilds = otherBuilds;
  }

  async #campaign(): Promise<Term | undefined> {
    if (!this.#log.isInTouch || (await this.#etcd.read({ key: leaderKey })).length > 0) return undefined;
    const id = randomUUID();
    const lease = await Lease.take(this.#etcd, leaderKey, id);
    if (!lease) return undefined;
    // Controllers must start from all that the last leader wrote.
    await this.#log.sync().catch(async (error: unknown) => {
      await lease.release();
      throw error;
    });
    // After a gap in history the controllers have missed changes, and must start afresh.
    const unsubscribe = this.#log.subscribe((changes) => changes.length === 0 && lease.end());
    const check = (): void => {
      if (!lease.isHeld) throw new LeadLostError();
    };
    this.#logger.info({ term: id }, "leading");
    return {
      log: fenced(this.#log, id, check),
      signal: lease.signal,
      check,
      resign: async () => {
        this.#logger[lease.isHeld ? "info" : "warn"]({ term: id }, "no longer leading");
        unsubscribe();
        await lease.release();
      },
    };
  }
}

/** Returns a log whose writes etcd accepts only while `term` holds the lead. */
function fenced(log: EtcdLog, term: string, check: () => void): Log {
  const writes: Pick<Log, "put" | "remove"> = {
    async put(key, value, expectedRevision) {
      check();
      return log.put(key, value, expectedRevision, { term });
    },
    async remove(key, expectedRevision) {
      check();
      return log.remove(key, expectedRevision, term);
    },
  };
  return new Proxy(log, {
    get(_, name) {
      const member: unknown = Reflect.get(Object.hasOwn(writes, name) ? writes : log, name);
      // Private fields cannot be reached through a proxy.
      return typeof member === "function" ? (member.bind(log) as unknown) : member;
    },
  });
}

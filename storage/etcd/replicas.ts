import { randomUUID } from "node:crypto";
import { LeadLostError, type Log } from "../log.ts";
import type { Logger, Replicas, Term } from "../storage.ts";
import { type Etcd, pause, repeat, retryTransient, under } from "./client.ts";
import type { EtcdLog } from "./etcd-log.ts";
import { Lease } from "./lease.ts";
import { leaderKey, replicaFolder } from "./records.ts";

const pollMs = 1000;

/** The replicas on one prefix. Each shows itself by a key, and the one that holds the leader's key leads. */
export class EtcdReplicas implements Replicas {
  readonly #etcd: Etcd;
  readonly #log: EtcdLog;
  readonly #build: string;
  readonly #logger: Logger;
  readonly #leaving = new AbortController();
  readonly #listeners: (() => Promise<void>)[] = [];
  #attending: Promise<void> | undefined;
  #presence: Lease | undefined;
  /** The keys of the replicas of other builds. */
  #strangers: string[] = [];

  static async join(etcd: Etcd, log: EtcdLog, build: string, logger: Logger): Promise<EtcdReplicas> {
    const replicas = new EtcdReplicas(etcd, log, build, logger);
    await retryTransient(() => replicas.#register());
    replicas.#attending = repeat(() => replicas.#register(), pollMs, replicas.#leaving.signal);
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
    await this.#attending;
    await this.#presence?.release();
  }

  async #register(): Promise<void> {
    if (!this.#presence?.isHeld) {
      await this.#presence?.release();
      this.#presence = await Lease.take(this.#etcd, `${replicaFolder}/${randomUUID()}`, this.#build);
    }
    const strangers = (await this.#etcd.read(under(replicaFolder)))
      .filter(({ value }) => value.toString() !== this.#build)
      .map(({ key }) => key);
    if (this.#strangers.some((key) => !strangers.includes(key))) {
      if (this.#listeners.length === 0) return;
      for (const listener of this.#listeners) await listener();
    }
    this.#strangers = strangers;
  }

  async #campaign(): Promise<Term | undefined> {
    if (!this.#log.isInTouch || (await this.#etcd.read({ key: leaderKey })).length > 0) return undefined;
    const id = randomUUID();
    const claim = await Lease.take(this.#etcd, leaderKey, id);
    if (!claim) return undefined;
    // Controllers must start from all that the last leader wrote.
    await this.#log.sync().catch(async (error: unknown) => {
      await claim.release();
      throw error;
    });
    // After a gap they have missed changes, and must start afresh.
    const unsubscribe = this.#log.subscribe((changes) => changes.length === 0 && claim.end());
    const check = (): void => {
      if (!claim.isHeld) throw new LeadLostError();
    };
    this.#logger.info({ term: id }, "leading");
    return {
      log: fenced(this.#log, id, check),
      signal: claim.signal,
      check,
      resign: async () => {
        this.#logger[claim.isHeld ? "info" : "warn"]({ term: id }, "no longer leading");
        unsubscribe();
        await claim.release();
      },
    };
  }
}

/** The log, with writes that etcd takes only while `term` holds the lead. */
function fenced(log: EtcdLog, term: string, check: () => void): Log {
  const writes: Pick<Log, "put" | "remove"> = {
    async put(key, value, expectedRevision) {
      check();
      return log.put(key, value, expectedRevision, term);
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

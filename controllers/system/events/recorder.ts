import { randomBytes } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { Counter } from "prom-client";
import { ClusterError } from "../../../cluster/client.ts";
import type { KubeEvent } from "../../../cluster/events.ts";
import { messageOf } from "../../../lib/errors/message.ts";
import { type KubeObject, now } from "../../../registry/generic/object-meta.ts";
import type { Context, Stoppable } from "../../runtime/context.ts";
import type { Reconciled } from "../../runtime/readiness.ts";
import { type EventSpec, eventsForConditions } from "./condition-events.ts";

const outcomes = new Counter({
  name: "chandler_events_total",
  help: "Events, by whether they were recorded, dropped for a limit, or refused.",
  labelNames: ["result"],
});

/** The bucket allows `burst` uses at once, and one more for each `refillMs`. */
class TokenBucket {
  #fullAt = 0;

  constructor(readonly limit: { burst: number; refillMs: number }) {}

  take(): boolean {
    const { burst, refillMs } = this.limit;
    const time = performance.now();
    const fullAt = Math.max(this.#fullAt, time) + refillMs;
    if (fullAt - time > burst * refillMs) return false;
    this.#fullAt = fullAt;
    return true;
  }
}

/** Events land in the cluster's etcd, which neither a flapping object nor a flood of objects may load. */
const limits = {
  object: { burst: 25, refillMs: 60_000 },
  total: { burst: 100, refillMs: 200 },
  waiting: 500,
};
const maxMessageLength = 1024;
const cacheOptions = { max: 4096, ttl: 3_600_000 };

/** The recorder turns changes of the conditions of every stored kind into Events. A repeat raises the count of the earlier one. */
export class EventRecorder implements Stoppable {
  readonly #context: Context;
  readonly #send: (event: KubeEvent) => void | Promise<void>;
  readonly #subscriptions: (() => void)[];
  readonly #recent = new LRUCache<string, KubeEvent>(cacheOptions);
  readonly #buckets = new LRUCache<string, TokenBucket>(cacheOptions);
  readonly #total = new TokenBucket(limits.total);
  /** Each type waits apart, so that a flood of normal Events keeps no warning back. */
  readonly #waiting = { Warning: new Set<KubeEvent>(), Normal: new Set<KubeEvent>() };
  #isSending = false;
  #isStopped = false;
  #lastFailure: number | undefined;

  constructor(context: Context, send: (event: KubeEvent) => void | Promise<void>) {
    const { registry } = context;
    this.#context = context;
    this.#send = send;
    this.#subscriptions = registry.storedKinds.map((kind) =>
      registry.onChange(kind, (current, previous) => {
        if (!current || !previous) return;
        const [object, before] = [current as Reconciled, previous as Reconciled];
        for (const spec of eventsForConditions(object.status, before.status)) this.#record(object, spec);
      }),
    );
  }

  warn(object: KubeObject, reason: string, message: string): void {
    if (!this.#isStopped) this.#record(object, { type: "Warning", reason, message });
  }

  stop(): void {
    this.#isStopped = true;
    for (const unsubscribe of this.#subscriptions) unsubscribe();
    for (const waiting of Object.values(this.#waiting)) waiting.clear();
  }

  #record(object: KubeObject, { type, reason, message: whole }: EventSpec): void {
    const message =
      whole.length > maxMessageLength ? `${whole.slice(0, maxMessageLength - 3).toWellFormed()}...` : whole;
    const waiting = this.#waiting[type];
    if (waiting.size >= limits.waiting) return outcomes.inc({ result: "dropped" });
    const subject = `${object.metadata.uid} ${type}`;
    const key = `${subject} ${reason} ${message}`;
    const event = this.#recent.get(key) ?? buildEvent(object, { type, reason, message });
    event.count++;
    event.lastTimestamp = now();
    this.#recent.set(key, event);
    const bucket = this.#buckets.get(subject) ?? new TokenBucket(limits.object);
    this.#buckets.set(subject, bucket);
    if (waiting.has(event)) return;
    if (!bucket.take()) return outcomes.inc({ result: "dropped" });
    waiting.add(event);
    if (!this.#isSending) void this.#sendWaiting();
  }

  async #sendWaiting(): Promise<void> {
    const { Warning: warnings, Normal: others } = this.#waiting;
    this.#isSending = true;
    while (warnings.size + others.size > 0) {
      if (!this.#total.take()) {
        await delay(limits.total.refillMs, undefined, { ref: false });
        continue;
      }
      const [event] = warnings.size > 0 ? warnings : others;
      if (event && this.#waiting[event.type].delete(event)) await this.#sendOne(event);
    }
    this.#isSending = false;
  }

  async #sendOne(event: KubeEvent): Promise<void> {
    try {
      await this.#send({ ...event });
      outcomes.inc({ result: "recorded" });
      this.#lastFailure = undefined;
    } catch (error) {
      outcomes.inc({ result: "refused" });
      const [code, cause] = [error instanceof ClusterError ? error.code : 0, messageOf(error)];
      const hasNamespaceGone = code === 404 || cause.includes("being terminated");
      if (hasNamespaceGone || code === this.#lastFailure) return;
      this.#lastFailure = code;
      this.#context.logger.warn({ cause }, "cannot record Events");
    }
  }
}

function buildEvent(
  { apiVersion, kind, metadata: { namespace, name, uid } }: KubeObject,
  spec: EventSpec,
): KubeEvent {
  const stem = name.slice(0, 200).replace(/[^a-z0-9]+$/, "");
  // The time keeps the Events of one second in order, since their timestamps cannot.
  const micros = Math.round((performance.timeOrigin + performance.now()) * 1000);
  return {
    apiVersion: "v1",
    kind: "Event",
    // The cluster takes Events about cluster-scoped objects only in this namespace.
    metadata: {
      name: `${stem}.${micros.toString(16)}${randomBytes(2).toString("hex")}`,
      namespace: namespace ?? "default",
    },
    involvedObject: { apiVersion, kind, namespace, name, uid },
    ...spec,
    count: 0,
    firstTimestamp: now(),
    lastTimestamp: now(),
    source: { component: "chandler" },
    reportingComponent: "chandler",
  };
}

// These metrics are worked out when they are read, and so cost nothing in between.

import { Counter, Gauge, Registry as Metrics } from "prom-client";
import { isSliceOver, yieldToEventLoop } from "../../lib/async/time-slice.ts";
import { countEvictions } from "../../lib/memory/eviction.ts";
import { memoryLimit } from "../../lib/memory/limit.ts";
import { workerMemoryUsage } from "../../lib/memory/workers.ts";
import type { ContentStore } from "../../storage/content-store.ts";
import type { Entry } from "../../storage/log.ts";
import { findCondition, type ReconciledStatus } from "../generic/conditions.ts";
import { referencedContent } from "../generic/content-references.ts";
import { resourceName } from "../generic/errors.ts";
import type { KubeObject } from "../generic/object-meta.ts";
import { keyPrefix, StoredItem } from "../generic/reads/item.ts";
import type { Registry } from "../generic/registry.ts";
import { registerLimit } from "./limit-metrics.ts";

/** Users choose the names of namespaces, so only this many of them get a series. */
const maxNamespaces = 20;

/** Builds the metrics of what one server holds, and of what its process uses. */
export function stateMetrics(registry: Registry, content: ContentStore, version: string): Metrics {
  const { log, storedKinds } = registry;
  const metrics = new Metrics();
  const gauge = (name: string, help: string, labelNames: string[], fill: (gauge: Gauge) => unknown): Gauge =>
    new Gauge({
      name,
      help,
      labelNames,
      registers: [metrics],
      async collect() {
        await fill(this);
      },
    });
  const single = (name: string, help: string, read: () => number | Promise<number>): Gauge =>
    gauge(name, help, [], async (metric) => metric.set(await read()));
  const total = (name: string, help: string, read: () => number): Counter =>
    new Counter({
      name,
      help,
      registers: [metrics],
      collect() {
        this.reset();
        this.inc(read());
      },
    });

  gauge("chandler_build_info", "Always 1.", ["version"], (metric) => metric.set({ version }, 1));
  gauge("apiserver_storage_objects", "Stored objects.", ["resource"], (metric) => {
    for (const kind of storedKinds)
      metric.set({ resource: resourceName(kind) }, [...log.range(keyPrefix(kind))].length);
  });
  gauge(
    "chandler_objects_not_ready",
    "Objects whose Ready is not True.",
    ["resource", "state"],
    async (metric) => {
      for (const kind of storedKinds) {
        const states = await readNotReadyStates([...log.range(keyPrefix(kind))]);
        for (const state of ["reconciling", "stalled"])
          metric.set(
            { resource: resourceName(kind), state },
            states.filter((other) => other === state).length,
          );
      }
    },
  );
  gauge(
    "chandler_namespace_quota_used_ratio",
    "How full the fullest namespaces are.",
    ["namespace"],
    async (metric) => {
      const fullest = [...(await registry.quota.usedShares())].sort(([, a], [, b]) => b - a);
      metric.reset();
      for (const [namespace, share] of fullest.slice(0, maxNamespaces)) metric.set({ namespace }, share);
    },
  );
  single("chandler_storage_full", "1 while the disk takes only deletions.", () => Number(log.isFull));
  registerLimit("memory", () => ({ limit: memoryLimit(), used: process.memoryUsage.rss() }));
  registerLimit("workers", workerMemoryUsage);
  total(
    "chandler_worker_evictions_total",
    "Worker threads that were stopped near the memory limit.",
    countEvictions,
  );
  single("chandler_storage_revision", "The newest revision that this replica holds.", () => log.revision);
  single(
    "chandler_storage_log_bytes",
    "The JSON of objects and their history, which is held in memory.",
    () => log.usage.objectBytes + log.usage.historyBytes,
  );
  single(
    "chandler_storage_content_bytes",
    "Catalogs and graphs that objects or history refer to.",
    async () => {
      const digests = referencedContent(log, storedKinds, "retained");
      return sum(await Promise.all(Array.from(digests, (digest) => content.sizeOf(digest))));
    },
  );

  // The library's default metrics would keep a timer running at 100 Hz.
  single("process_start_time_seconds", "When the process started.", () => performance.timeOrigin / 1000);
  single("process_resident_memory_bytes", "Resident memory.", () => process.memoryUsage.rss());
  single("nodejs_heap_size_used_bytes", "The serving thread's heap.", () => process.memoryUsage().heapUsed);
  total("process_cpu_seconds_total", "CPU time of all threads.", () => {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
  });
  total(
    "nodejs_eventloop_active_seconds_total",
    "Time in which the serving thread was busy.",
    () => performance.eventLoopUtilization().active / 1000,
  );
  return metrics;
}

const knownStates = new WeakMap<Entry, string | undefined>();

/** Each version is read once, so that scraping neither parses all objects again nor keeps them parsed. */
async function readNotReadyStates(entries: Entry[]): Promise<(string | undefined)[]> {
  for (const entry of entries.filter((other) => !knownStates.has(other))) {
    if (isSliceOver()) await yieldToEventLoop();
    knownStates.set(entry, notReadyState(StoredItem.peek(entry).object));
  }
  return entries.map((entry) => knownStates.get(entry));
}

/** An object that is archived or suspended is in neither state. */
function notReadyState({ status }: KubeObject): string | undefined {
  const holds = (type: string): boolean =>
    findCondition(status as ReconciledStatus | undefined, type)?.status === "True";
  if (holds("Ready")) return undefined;
  return holds("Stalled") ? "stalled" : holds("Reconciling") ? "reconciling" : undefined;
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}

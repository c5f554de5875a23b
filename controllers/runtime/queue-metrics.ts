// These metrics have the names that Kubernetes' own controllers use. Queues of one name are added up.
import { Counter, Gauge, Histogram } from "prom-client";

export interface QueueState {
  name: string;
  depth(): number;
  /** Returns when each piece of running work began, on the clock of `performance.now()`. */
  startTimes(): number[];
}

export const liveQueues = new Set<QueueState>();

const labelNames = ["name"];
const buckets = [0.001, 0.01, 0.1, 1, 10, 100, 1000];

export const queueMetrics = {
  adds: new Counter({ name: "workqueue_adds_total", help: "Keys that joined a queue.", labelNames }),
  retries: new Counter({ name: "workqueue_retries_total", help: "Work that is to be retried.", labelNames }),
  waits: new Histogram({
    name: "workqueue_queue_duration_seconds",
    help: "How long a key waited.",
    labelNames,
    buckets,
  }),
  work: new Histogram({
    name: "workqueue_work_duration_seconds",
    help: "How long the work on a key took.",
    labelNames,
    buckets,
  }),
};

function gauge(name: string, help: string, read: (queues: QueueState[]) => number): void {
  new Gauge({
    name,
    help,
    labelNames,
    collect() {
      this.reset();
      for (const queue of liveQueues)
        this.set({ name: queue.name }, read([...liveQueues].filter((other) => other.name === queue.name)));
    },
  });
}

gauge("workqueue_depth", "Keys that are due and wait for their turn.", (queues) =>
  queues.reduce((total, queue) => total + queue.depth(), 0),
);
gauge("workqueue_longest_running_processor_seconds", "The age of the oldest running work.", (queues) => {
  const now = performance.now();
  return (now - Math.min(now, ...queues.flatMap((queue) => queue.startTimes()))) / 1000;
});

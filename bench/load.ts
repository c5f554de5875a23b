// These functions put load on a server, and time it.
import { setTimeout as delay } from "node:timers/promises";
import { Connection, type Request } from "./connection.ts";
import type { Endpoint } from "./support.ts";

export const range = (length: number): number[] => Array.from({ length }, (_, index) => index);

export function percentile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1] ?? Number.NaN;
}

export function median(values: readonly number[]): number {
  const negated = values.map((value) => -value);
  return (percentile(values, 0.5) - percentile(negated, 0.5)) / 2;
}

/** Returns the milliseconds that `work` takes. */
export async function timed(work: () => unknown): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

export async function withConnections<T>(
  endpoint: Endpoint,
  count: number,
  work: (...connections: [Connection, ...Connection[]]) => Promise<T>,
): Promise<T> {
  const connections: [Connection, ...Connection[]] = [await Connection.open(endpoint)];
  try {
    while (connections.length < count) connections.push(await Connection.open(endpoint));
    return await work(...connections);
  } finally {
    for (const connection of connections) connection.close();
  }
}

export interface Load {
  perSecond: number;
  latencies: number[];
  /** This is the load generator's use of one core. Near 1, the generator was the bottleneck. */
  generatorShare: number;
}

/** Each client sends its next request as soon as it has a reply, until `requestAt` gives none. */
export function drive(
  endpoint: Endpoint,
  clients: number,
  requestAt: (index: number, elapsedMs: number) => Request | undefined,
): Promise<Load> {
  return withConnections(endpoint, clients, async (...connections) => {
    const latencies: number[] = [];
    const [startedAt, cpuBefore] = [performance.now(), process.cpuUsage()];
    let index = 0;
    const client = async (connection: Connection): Promise<void> => {
      for (;;) {
        const sentAt = performance.now();
        const request = requestAt(index++, sentAt - startedAt);
        if (!request) return;
        await connection.send(request);
        latencies.push(performance.now() - sentAt);
      }
    };
    await Promise.all(connections.map(client));
    const [elapsedMs, { user, system }] = [performance.now() - startedAt, process.cpuUsage(cpuBefore)];
    return {
      perSecond: (1000 * latencies.length) / elapsedMs,
      latencies,
      generatorShare: (user + system) / 1000 / elapsedMs,
    };
  });
}

/** Gets the paths in a scattered order, for a second to warm up and then for three that count. */
export async function driveGets(
  endpoint: Endpoint,
  clients: number,
  paths: readonly string[],
): Promise<Load> {
  const during = (durationMs: number): Promise<Load> =>
    drive(endpoint, clients, (index, elapsedMs) =>
      elapsedMs < durationMs ? { path: paths[(index * 7919) % paths.length] as string } : undefined,
    );
  await during(1000);
  return during(3000);
}

export async function measureGetTime(endpoint: Endpoint, paths: readonly string[]): Promise<number> {
  return median((await driveGets(endpoint, 1, paths)).latencies);
}

/** Returns the median time of a request, after as many to warm up. `check` judges one reply. */
export function measureLatency<T>(
  endpoint: Endpoint,
  request: Request,
  times: number,
  check: (reply: T) => boolean,
): Promise<number> {
  return withConnections(endpoint, 1, async (connection) => {
    if (!check(await connection.json<T>(request))) throw new Error(`${request.path} gave the wrong answer`);
    const latencies: number[] = [];
    for (let count = 0; count < 2 * times; count++)
      latencies.push(await timed(() => connection.send(request)));
    return median(latencies.slice(times));
  });
}

/** Asks at a steady, short interval, since the wait is what is measured. A throw counts as "not yet". */
export async function poll(what: string, probe: () => unknown, intervalMs = 10): Promise<void> {
  const deadline = performance.now() + 600_000;
  for (let last: unknown; ; await delay(intervalMs)) {
    try {
      if (await probe()) return;
    } catch (error) {
      last = error;
    }
    if (performance.now() > deadline) throw new Error(`timed out waiting for ${what}`, { cause: last });
  }
}

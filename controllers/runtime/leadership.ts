import { once } from "node:events";
import { Gauge } from "prom-client";
import { isSliceOver, yieldToEventLoop } from "../../lib/async/time-slice.ts";
import { Snapshot } from "../../registry/generic/reads/snapshot.ts";
import type { Registry } from "../../registry/generic/registry.ts";
import type { Replicas, Term } from "../../storage/storage.ts";
import type { Context, Stoppable } from "./context.ts";

const leading = new Gauge({
  name: "leader_election_master_status",
  help: "1 on the replica that runs the controllers.",
  labelNames: ["name"],
}).labels("chandler");

/**
 * Runs the controllers that `start` makes whenever this replica leads, afresh for each term.
 * Their context refuses writes, to the log and to the cluster, once the term is over.
 */
export function whileLeading(
  replicas: Replicas,
  context: Context,
  start: (context: Context) => Stoppable[] | Promise<Stoppable[]>,
): Stoppable {
  const stopping = new AbortController();
  leading.set(0);

  async function serve(term: Term): Promise<void> {
    const cluster = context.cluster && {
      ...context.cluster,
      client: context.cluster.client.guardedBy(term.check, term.signal),
    };
    const end = AbortSignal.any([term.signal, stopping.signal]);
    await parseAhead(context.registry, end);
    const controllers = end.aborted
      ? []
      : await start({ ...context, registry: context.registry.on(term.log), cluster });
    leading.set(1);
    if (!end.aborted) await once(end, "abort");
    leading.set(0);
    await Promise.all(controllers.map(async (controller) => controller.stop()));
    cluster?.client.close();
    await term.resign();
  }

  // A failure to start or stop controllers is a bug, and is left to end the process.
  const done = (async () => {
    while (!stopping.signal.aborted) {
      const term = await replicas.lead(stopping.signal);
      if (term) await serve(term);
    }
  })();
  return {
    stop() {
      stopping.abort();
      return done;
    },
  };
}

/** Controllers begin by reading every object in one go. Parsing the objects here, in slices, keeps no request waiting. */
async function parseAhead(registry: Registry, signal: AbortSignal): Promise<void> {
  for (const kind of registry.storedKinds) {
    for (const { namespace, name } of Array.from(new Snapshot(registry.log).items(kind, ""))) {
      if (isSliceOver()) await yieldToEventLoop();
      if (signal.aborted) return;
      registry.get(kind, namespace, name);
    }
  }
}

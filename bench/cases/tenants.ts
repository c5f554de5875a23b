// One tenant does its worst under --memory-limit 1Gi, while a neighbour in another namespace keeps writing.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { mastersGroup } from "../../apiserver/auth/authorization.ts";
import { issueClient } from "../../lib/pki/certificates.ts";
import { TaskThread } from "../../lib/threads/task-thread.ts";
import { type LoadName, tenantLimitMebibytes } from "../figures.ts";
import { percentile } from "../load.ts";
import type { Run } from "../run.ts";
import { type OwnServer, using } from "../servers.ts";
import { type Endpoint, harness } from "../support.ts";
import { loads } from "../tenants/loads.ts";
import type { tasks } from "../tenants/neighbour-worker.ts";

/** The controllers get this long after a restart to read what the load has stored. */
const settlingMs = 3000;

export async function tenants(run: Run): Promise<void> {
  for (const name of run.loads) await measure(run, name);
}

async function measure(run: Run, name: LoadName): Promise<void> {
  const { record } = run;
  const load = loads[name];
  const root = harness.scratch();
  await load.writeSources?.(root);
  const flags = ["--memory-limit", `${tenantLimitMebibytes}Mi`, "--source-root", root, ...(load.flags ?? [])];
  await using(run.start({ flags }), async (server) => {
    await load.prepare?.(server, root);
    const greedy = harness.apiClient(await logIn(server, "greedy"));
    const neighbour = new TaskThread<typeof tasks>(
      new URL("../tenants/neighbour-worker.js", import.meta.url),
      60_000,
    );
    const writes = {
      endpoint: await logIn(server, "neighbour"),
      apiVersion: server.apiVersion,
      collection: server.collection.replace("/default/", "/neighbour/"),
    };
    // The first writes only warm up.
    await neighbour.run("write", { ...writes, count: 100 });
    const idle = await neighbour.run("write", { ...writes, count: 400 });

    const done = new AbortController();
    const [loaded, outcome] = await Promise.all([
      neighbour.run("write", writes, { signal: done.signal }),
      load.run(greedy, server, run).finally(() => done.abort()),
    ]);
    greedy.close();
    console.error(`  ${name}: ${outcome}; the neighbour wrote ${loaded.latencies.length} times`);
    record(`tenants.${name}.memory`, "own", server.memory("VmHWM"));
    record(`tenants.${name}.latency`, "baseline", percentile(idle.latencies, 0.99));
    record(`tenants.${name}.latency`, "own", percentile(loaded.latencies, 0.99));

    await server.restart(`${writes.collection}?limit=1`);
    await Promise.all([load.check?.(server.api), delay(settlingMs)]);
    const restarted = await neighbour.run("write", { ...writes, count: 20 });
    record(`tenants.${name}.restartMemory`, "own", server.memory("VmHWM"));
    const failures = [idle, loaded, restarted].flatMap((each) => each.failures);
    if (failures.length > 0) console.error(`  the first failed write: ${failures[0]}`);
    record(`tenants.${name}.failures`, "own", failures.length);
  });
}

/** Seats are shared by user, so each tenant gets a certificate of its own from the server's authority. */
async function logIn({ endpoint, dataDir }: OwnServer, commonName: string): Promise<Endpoint> {
  const pem = readFileSync(join(dataDir, "pki/ca.pem"), "utf8");
  const { certificate, key } = await issueClient(
    { certificate: pem, key: pem },
    { commonName, organization: mastersGroup },
  );
  return { ...endpoint, cert: certificate, key };
}

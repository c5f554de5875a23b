// This case gives each side 10,000 objects, and measures writes, reads, watches, memory and a restart.
import { setTimeout as delay } from "node:timers/promises";
import { flagsToRead, loadCatalog } from "../catalogs.ts";
import { drive, driveGets, percentile, timed, withConnections } from "../load.ts";
import {
  clients,
  create,
  getRevision,
  labelListTime,
  listPaths,
  mergePatch,
  nameAt,
  reconciled,
  statusUpdates,
  wholeListTime,
} from "../objects.ts";
import type { Run, Side } from "../run.ts";
import { type Server, startPeer, using } from "../servers.ts";

const count = 10_000;
const warmUp = 2000;
const watchers = 1000;
/** The work that follows a start gets this long to finish. */
const settlingMs = 5000;

export async function objects(run: Run): Promise<void> {
  const { record } = run;
  const catalog = await run.catalog(1);
  let status: object = {};
  let dataDir = "";
  await using(run.start({ flags: flagsToRead(catalog) }), async (server) => {
    ({ dataDir } = server);
    await measure(run, "own", server, (_, end) =>
      timed(async () => (status = await reconciled(server, end))),
    );
    if (!catalog) return run.skip("the restart: there is no catalog");
    await loadCatalog(server, catalog);
    await restart(run, "own", server);
  });
  if (!run.hasPeer) return;

  await using(startPeer(), async (peer) => {
    // The peer gets the statuses that Chandler's controller wrote, so that both hold the same objects.
    await measure(run, "baseline", peer, async (start) => {
      const updates = await statusUpdates(peer, () => status);
      return timed(() => drive(peer.endpoint, clients, (index) => updates[start + index]));
    });
    await restart(run, "baseline", peer);
    const options = { dataDir, flags: flagsToRead(catalog), cluster: peer.cluster };
    await using(run.start(options), async (server) => {
      await delay(settlingMs);
      const { perSecond } = await driveGets(server.endpoint, clients, listPaths(server, count));
      record("aggregatedGet", "own", perSecond);
      record("aggregatedList", "own", await wholeListTime(server, count));
    });
  });
}

async function restart({ record }: Run, side: Side, server: Server): Promise<void> {
  record("restart", side, await server.restart(`${server.collection}/${nameAt(0)}`));
  await delay(settlingMs);
  record("memoryAfterRestart", side, server.memory());
}

/** `giveStatus` returns the milliseconds that it took until those objects had their status. */
async function measure(
  { record }: Run,
  side: Side,
  server: Server,
  giveStatus: (start: number, end: number) => Promise<number>,
): Promise<void> {
  await create(server, 0, warmUp);
  await giveStatus(0, warmUp);
  const creates = await create(server, warmUp, count);
  const statusMs = await giveStatus(warmUp, count);
  record("create", side, creates.perSecond);
  record("createAndStatus", side, 1 / (1 / creates.perSecond + statusMs / 1000 / (count - warmUp)));
  if (side === "own") record("statusLag", side, statusMs);

  const gets = await driveGets(server.endpoint, clients, listPaths(server, count));
  record("memory", side, server.memory());
  const listMs = await wholeListTime(server, count);
  record("get", side, gets.perSecond);
  record("generator", side, 100 * Math.max(gets.generatorShare, creates.generatorShare));
  record("list", side, listMs);
  record("labelList", side, await labelListTime(server));
  record("memoryAfterLists", side, server.memory());
  record("watch", side, await eventLatency(server));
  if (side === "own") return;
  record("aggregatedGet", side, gets.perSecond);
  record("aggregatedList", side, listMs);
}

/** Returns the p99 from sending a patch until a watcher has its event, over all watchers of 50 patches. */
async function eventLatency(server: Server): Promise<number> {
  const path = `${server.collection}?watch=true&resourceVersion=${await getRevision(server)}`;
  return withConnections(server.endpoint, watchers, async (...connections) => {
    const latencies: number[] = [];
    let sentAt = 0;
    let onAll = (): void => {};
    const onEvent = (): void => {
      if (latencies.push(performance.now() - sentAt) % watchers === 0) onAll();
    };
    for (const connection of connections) await connection.watch(path, onEvent);
    await withConnections(server.endpoint, 1, async (writer) => {
      for (let round = 0; round < 60; round++) {
        // The first ten rounds only warm up.
        if (round === 10) latencies.length = 0;
        const delivered = new Promise<void>((resolve) => {
          onAll = resolve;
        });
        sentAt = performance.now();
        await writer.send(
          mergePatch(`${server.collection}/${nameAt(round)}`, { metadata: { labels: { seen: "yes" } } }),
        );
        await delivered;
        await delay(10);
      }
    });
    return percentile(latencies, 0.99);
  });
}

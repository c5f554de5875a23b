// One component changes under 200 distinct Discoveries of 100 KB. The peer must rewrite 200 statuses.
import { answerFields } from "../../registry/discovery/answer.ts";
import { componentPath, manifest, questionWithout, resolveGraph, versionAt, writeGraph } from "../graphs.ts";
import { drive, median, poll, range, timed, withConnections } from "../load.ts";
import { getRevision, nameAt, statusUpdates } from "../objects.ts";
import type { Run } from "../run.ts";
import { discoveryPath, type Server, startPeer, using } from "../servers.ts";

const count = 200;
/** The first change only warms up. */
const changes = 4;
const peerWriters = 8;

interface Result {
  component: object;
  total: number;
  results: object[];
}

export async function discoveries(run: Run): Promise<void> {
  const { record } = run;
  const root = await writeGraph(count, changes + 1);
  const resultsPath = `${discoveryPath}/discoveryresults`;
  let results: Result[] = [];

  await using(run.start({ flags: ["--source-root", root] }), async (server) => {
    const { api } = server;
    await resolveGraph(server);
    await addDiscoveries(server);
    await api.ready(`${server.collection}/${nameAt(count - 1)}`);
    ({ items: results } = await api.get<{ items: Result[] }>(resultsPath));
    const before = Number(await getRevision(server));
    const elapsedMs = await timeToWatcher(
      server,
      resultsPath,
      async (release) => () => api.patch(componentPath, { spec: { semver: versionAt(release) } }),
    );
    record("change", "own", elapsedMs);
    record("changeWrites", "own", (Number(await getRevision(server)) - before) / changes);
  });
  if (!run.hasPeer) return;

  await using(startPeer(answerFields), async (peer) => {
    await addDiscoveries(peer);
    const elapsedMs = await timeToWatcher(peer, peer.collection, async (release) => {
      // The updates are built beforehand, so the peer is not charged for working the results out.
      const updates = await statusUpdates(peer, (index) => {
        const { component, total, results: rows } = results[index] as Result;
        return { component: { ...component, version: versionAt(release) }, total, results: rows };
      });
      return () => drive(peer.endpoint, peerWriters, (index) => updates[index]);
    });
    record("change", "baseline", elapsedMs);
    record("changeWrites", "baseline", count);
  });
}

async function addDiscoveries({ api, apiVersion, collection }: Server): Promise<void> {
  for (const index of range(count))
    await api.create(collection, {
      ...manifest("Discovery", nameAt(index), questionWithout(index)),
      apiVersion,
    });
}

/** Returns the median time from the start of a change until a watcher has all results of the new release. */
function timeToWatcher(
  { endpoint, api }: Server,
  path: string,
  prepare: (release: number) => Promise<() => Promise<unknown>>,
): Promise<number> {
  return withConnections(endpoint, 1, async (watcher) => {
    let [release, received] = [0, 0];
    const { resourceVersion } = (await api.get(`${path}?limit=1`)).metadata;
    await watcher.watch(`${path}?watch=true&resourceVersion=${resourceVersion}`, (line) => {
      if (line.length > 100_000 && line.includes(`"version":"${versionAt(release)}"`)) received++;
    });
    const times: number[] = [];
    while (release < changes) {
      [release, received] = [release + 1, 0];
      const change = await prepare(release);
      times.push(
        await timed(() => Promise.all([change(), poll("the results", () => received === count, 2)])),
      );
    }
    return median(times.slice(1));
  });
}

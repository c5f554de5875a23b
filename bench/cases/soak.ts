// This case does mixed work at a steady pace, deleting as much as it creates. Memory and disk must level off.

import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { catalogPath, loadCatalog } from "../catalogs.ts";
import type { Connection } from "../connection.ts";
import { median, range, withConnections } from "../load.ts";
import { create, creation, getRevision, mergePatch, nameAt, reconciled } from "../objects.ts";
import type { Run } from "../run.ts";
import { type Server, using } from "../servers.ts";
import { harness } from "../support.ts";

const count = 5000;
const packages = 50;
const csv = { description: "Runs and looks after a service. ".repeat(320) };

/** Repeats `step` at this interval, without making up for lost time. */
type Repeat = (
  intervalMs: number,
  step: (connection: Connection, turn: number) => Promise<unknown>,
) => Promise<void>;

export async function soak({ record, start, soakMinutes }: Run): Promise<void> {
  const folders = harness.catalogFolders();
  const publish = (turn: number): void => {
    const versions = range(20).map((patch) => `1.${turn}.${patch}`);
    const name = `package-${turn % packages}`;
    folders.write(`hub/${name}.json`, harness.packageOf(name, versions, { csv }));
  };
  for (const turn of range(packages)) publish(turn);

  await using(start({ flags: ["--source-root", folders.root] }), async (server) => {
    await loadCatalog(server, join(folders.root, "hub"));
    await create(server, 0, count);
    await reconciled(server, count);
    const revision = Number(await getRevision(server));
    const endsAt = performance.now() + soakMinutes * 60_000;
    const repeat: Repeat = (intervalMs, step) =>
      withConnections(server.endpoint, 1, async (connection) => {
        for (let turn = 0; performance.now() < endsAt; turn++)
          await Promise.all([step(connection, turn), delay(intervalMs)]);
      });
    const samples = { memory: [] as number[], disk: [] as number[] };
    const events = { objects: 0, bundles: 0 };
    await Promise.all([
      ...writesAndReads(server, repeat),
      repeat(10_000, async (_, turn) => publish(packages + turn)),
      repeat(0, () => watchAWhile(server, events)),
      repeat(1000, async () => {
        samples.memory.push(server.memory());
        samples.disk.push(server.disk());
      }),
    ]);
    if (events.bundles === 0) throw new Error("no catalog update reached a watcher");
    record("soakWrites", "own", Number(await getRevision(server)) - revision);
    record("soakEvents", "own", events.objects + events.bundles);
    for (const fifth of [1, 2, 3, 4, 5] as const) {
      const part = (values: number[]): number[] =>
        values.slice((values.length * (fifth - 1)) / 5, (values.length * fifth) / 5);
      record(`soakMemory${fifth}`, "own", median(part(samples.memory)));
      record(`soakDisk${fifth}`, "own", Math.max(...part(samples.disk)));
    }
  });
}

function writesAndReads(server: Server, repeat: Repeat): Promise<void>[] {
  const pathAt = (index: number): string => `${server.collection}/${nameAt(index)}`;
  // The first half of the objects stays and is patched. The second is replaced, oldest first.
  const half = count / 2;
  return [
    repeat(10, (connection, turn) =>
      connection.send(mergePatch(pathAt(turn % half), { metadata: { labels: { turn: String(turn) } } })),
    ),
    repeat(20, async (connection, turn) => {
      await connection.send(creation(server, count + turn));
      await connection.send({ method: "DELETE", path: pathAt(half + turn) });
    }),
    repeat(5, (connection, turn) => connection.send({ path: pathAt(turn % half) })),
    repeat(2000, async (connection) => {
      await connection.send({ path: server.collection });
      await connection.send({ path: `${catalogPath}/catalogbundles` });
    }),
  ];
}

/** Twenty watchers come, stay for half a minute and leave. Half of them follow the catalog's bundles. */
function watchAWhile(server: Server, events: { objects: number; bundles: number }): Promise<void> {
  return withConnections(server.endpoint, 20, async (...connections) => {
    for (const [index, connection] of connections.entries()) {
      const [sort, path] =
        index % 2
          ? (["objects", server.collection] as const)
          : (["bundles", `${catalogPath}/catalogbundles`] as const);
      const { resourceVersion } = (await server.api.get(`${path}?limit=1`)).metadata;
      await connection.watch(`${path}?watch=true&resourceVersion=${resourceVersion}`, () => events[sort]++);
    }
    await delay(30_000);
  });
}

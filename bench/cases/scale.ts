// This case compares Chandler with itself at ten times the size. Each sort of data has its own server.
import { flagsToRead, listBundles, loadCatalog } from "../catalogs.ts";
import { imagesPerPart, manifest, questionWithout, resolveGraph, writeGraph } from "../graphs.ts";
import { measureGetTime, median, range, timed } from "../load.ts";
import { create, labelListTime, listPaths, nameAt, reconciled, wholeListTime } from "../objects.ts";
import type { Run, Side } from "../run.ts";
import { discoveryPath, using } from "../servers.ts";

export async function scale(run: Run): Promise<void> {
  for (const measure of [withObjects, withCatalog, withGraph]) {
    await measure(run, "baseline", 1);
    await measure(run, "own", 10);
  }
}

function withObjects({ record, start }: Run, side: Side, size: number): Promise<void> {
  const count = 10_000 * size;
  // By default, one namespace may fill only a quarter of the store.
  return using(start({ flags: ["--namespace-quota", "2Gi"] }), async (server) => {
    record(
      "scaleCreate",
      side,
      await timed(() => create(server, 0, count).then(() => reconciled(server, count))),
    );
    record("scaleGet", side, await measureGetTime(server.endpoint, listPaths(server, count)));
    record("scaleList", side, await wholeListTime(server, count));
    record("scaleLabelList", side, await labelListTime(server));
    record("scaleMemory", side, server.memory());
    record("scaleDisk", side, server.disk());
    record("scaleRestart", side, await server.restart(`${server.collection}/${nameAt(0)}`));
  });
}

async function withCatalog({ record, skip, start, catalog }: Run, side: Side, size: 1 | 10): Promise<void> {
  const folder = await catalog(size);
  if (!folder) return skip(`the catalog at ${size} times the size: there is none`);
  await using(start({ flags: flagsToRead(folder) }), async (server) => {
    record("scaleLoad", side, await loadCatalog(server, folder));
    record("scaleLoadMemory", side, server.memory("VmHWM"));
    const paths = (await listBundles(server)).map(({ path }) => path);
    record("scaleBundleGet", side, await measureGetTime(server.endpoint, paths));
    record("scaleCatalogMemory", side, server.memory());
  });
}

async function withGraph({ record, start }: Run, side: Side, size: number): Promise<void> {
  const parts = 1000 * size;
  await using(start({ flags: ["--source-root", await writeGraph(parts, 1)] }), async (server) => {
    record("scaleResolve", side, await timed(() => resolveGraph(server)));
    const times: number[] = [];
    for (const part of range(5)) {
      const query = manifest("DiscoveryQuery", "images", questionWithout(part));
      const ask = async (): Promise<void> => {
        const { total } = (await server.api.create(`${discoveryPath}/discoveryqueries`, query)).status as {
          total: number;
        };
        if (total !== (parts - 1) * imagesPerPart) throw new Error(`the query gave ${total} results`);
      };
      times.push(await timed(ask));
    }
    record("scaleQuestion", side, median(times));
    record("scaleGraphMemory", side, server.memory("VmHWM"));
  });
}

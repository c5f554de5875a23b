// This case loads the full-size catalog as YAML and as JSON, reads it, reloads it, and times requests during a load.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import type { Api } from "../../artifacts/formats/fbc/catalog-index.ts";
import { jsYaml } from "../../artifacts/formats/yaml/js-yaml.ts";
import { type CatalogFile, listCatalogFiles } from "../../artifacts/sources/fbc/files.ts";
import type { BundleSpec } from "../../registry/catalog/catalog-bundle.ts";
import { clusterCatalogs } from "../../registry/catalog/cluster-catalog.ts";
import { catalogPath, flagsToRead, listBundles, loadCatalog, reloadCatalog } from "../catalogs.ts";
import {
  driveGets,
  measureGetTime,
  measureLatency,
  median,
  percentile,
  range,
  timed,
  withConnections,
} from "../load.ts";
import { create, listPaths, reconciled } from "../objects.ts";
import type { Run } from "../run.ts";
import { type Server, using } from "../servers.ts";
import { harness } from "../support.ts";

const storedCount = 100;
const reloadCount = 5;

export async function catalog(run: Run): Promise<void> {
  const { record } = run;
  const folder = await run.catalog(1);
  if (!folder) return run.skip("the case catalog: there is no catalog");
  const editable = join(harness.scratch(), "catalog");
  cpSync(folder, editable, { recursive: true, dereference: true });
  const jsonFolder = await parseBare(run, folder);

  await using(run.start({ flags: flagsToRead(folder) }), async (server) => {
    const emptyMemory = server.memory();
    record("emptyMemory", "own", emptyMemory);
    record("yamlLoad", "own", await loadCatalog(server, folder));
    record("loadMemory", "own", server.memory("VmHWM"));
    const bundles = await listBundles(server);
    // By now the load has removed its scratch files.
    record("catalogDisk", "own", server.disk());
    await create(server, 0, storedCount);
    await reconciled(server, storedCount);
    record("bundleGet", "baseline", await measureGetTime(server.endpoint, listPaths(server, storedCount)));
    record(
      "bundleGet",
      "own",
      await measureGetTime(
        server.endpoint,
        bundles.map(({ path }) => path),
      ),
    );
    const apis = apisByAnswerSize(bundles.map(({ spec }) => spec));
    await compareQuery(run, server, "query", apis[Math.floor(apis.length / 2)] as Api);
    await compareQuery(run, server, "largestQuery", apis.at(-1) as Api);
    const servingMemory = server.memory();
    record("servingMemory", "own", servingMemory);
    record("addedMemory", "own", servingMemory - emptyMemory);
  });

  await using(run.start({ flags: flagsToRead(jsonFolder) }), async (server) => {
    record("jsonLoad", "own", await loadCatalog(server, jsonFolder));
  });

  await using(run.start({ flags: flagsToRead(editable) }), async (server) => {
    record("reload", "baseline", await loadCatalog(server, editable));
    record("reload", "own", await measureReloads(server, editable));
  });

  await using(run.start({ flags: flagsToRead(folder) }), async (server) => {
    await create(server, 0, storedCount);
    await driveGets(server.endpoint, 1, listPaths(server, storedCount));
    record("getWhileLoading", "baseline", await getP99During(server, delay(4000)));
    record("getWhileLoading", "own", await getP99During(server, loadCatalog(server, folder)));
  });
}

/** Adds a channel to each of five packages in turn, and returns the median time until the change is served. */
async function measureReloads(server: Server, folder: string): Promise<number> {
  const files = listCatalogFiles(folder);
  const times: number[] = [];
  for (const round of range(reloadCount)) {
    const { realPath } = files[Math.floor(((round + 0.5) * files.length) / reloadCount)] as CatalogFile;
    const documents = jsYaml.loadAll(readFileSync(realPath, "utf8")) as ({ schema?: string } | null)[];
    const channel = documents.find((document) => document?.schema === "olm.channel");
    // A catalog is read between its changes, which also lets the server finish checking the last one.
    await server.api.get(`${catalogPath}/catalogpackages?limit=1`);
    times.push(
      await reloadCatalog(server, () =>
        appendFileSync(realPath, `\n---\n${jsYaml.dump({ ...channel, name: `added-${round}` })}`),
      ),
    );
  }
  return median(times);
}

/** Times the parsers alone, on text that is already in memory. Returns a copy of the catalog as JSON. */
async function parseBare({ record }: Run, folder: string): Promise<string> {
  const copy = join(harness.scratch(), "catalog");
  mkdirSync(copy);
  let [yamlMs, jsonMs] = [0, 0];
  for (const [index, { realPath }] of listCatalogFiles(folder).entries()) {
    const yaml = readFileSync(realPath, "utf8");
    let documents: unknown[] = [];
    yamlMs += await timed(() => (documents = jsYaml.loadAll(yaml)));
    const file = join(copy, `${index}.json`);
    const jsonLines = documents.filter(Boolean).map((document) => JSON.stringify(document));
    writeFileSync(file, jsonLines.join("\n"));
    const lines = readFileSync(file, "utf8").split("\n").filter(Boolean);
    jsonMs += await timed(() => lines.map((line): unknown => JSON.parse(line)));
  }
  record("yamlLoad", "baseline", yamlMs);
  record("jsonLoad", "baseline", jsonMs);
  return copy;
}

/** Returns each provided group and kind, from the smallest answer to the largest. */
function apisByAnswerSize(bundles: BundleSpec[]): Api[] {
  const answers = new Map<string, { api: Api; bytes: number }>();
  for (const bundle of bundles) {
    const bytes = JSON.stringify(bundle).length;
    for (const [key, api] of new Map(bundle.providedAPIs?.map((api) => [`${api.group} ${api.kind}`, api])))
      answers.set(key, { api, bytes: bytes + (answers.get(key)?.bytes ?? 0) });
  }
  return [...answers.values()].sort((a, b) => a.bytes - b.bytes).map(({ api }) => api);
}

/** Finds the bundles that provide an API by a CatalogQuery, and by piping the whole catalog into jq. */
async function compareQuery(
  { record, skip }: Run,
  { endpoint }: Server,
  figure: "query" | "largestQuery",
  { group, kind }: Api,
): Promise<void> {
  const jq = harness.toolPath("jq");
  if (!jq) return skip("the query: jq is not installed");
  const filter = `select(.schema == "olm.bundle" and any(.properties[];
    .type == "olm.gvk" and .value.group == $group and .value.kind == $kind)) | .name`;
  let names = "";
  const jqMs = await withConnections(endpoint, 1, (connection) =>
    timed(async () => {
      const child = spawn(jq, ["--arg", "group", group, "--arg", "kind", kind, filter]);
      const output = Promise.all([text(child.stdout), once(child, "close")]);
      await connection.send(
        { path: `${catalogPath}/clustercatalogs/hub/all` },
        { onBody: (bytes) => child.stdin.write(bytes) },
      );
      child.stdin.end();
      [names] = await output;
    }),
  );
  const query = {
    apiVersion: clusterCatalogs.apiVersion,
    kind: "CatalogQuery",
    spec: { providesAPI: { group, kind } },
  };
  const request = { method: "POST", path: `${catalogPath}/catalogqueries`, body: JSON.stringify(query) };
  const agrees = ({ status }: { status: { total: number } }): boolean =>
    status.total === names.split("\n").length - 1;
  record(figure, "baseline", jqMs);
  record(figure, "own", await measureLatency(endpoint, request, 20, agrees));
}

/** The one client pauses a millisecond after each reply, and so leaves the cores to the server. */
function getP99During(server: Server, work: Promise<unknown>): Promise<number> {
  const paths = listPaths(server, storedCount);
  return withConnections(server.endpoint, 1, async (connection) => {
    const latencies: number[] = [];
    const state = { isDone: false };
    const done = work.finally(() => (state.isDone = true));
    while (!state.isDone) {
      latencies.push(
        await timed(() => connection.send({ path: paths[latencies.length % paths.length] as string })),
      );
      await delay(1);
    }
    await done;
    return percentile(latencies, 0.99);
  });
}

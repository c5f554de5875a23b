// Each of these loads is one way in which the namespace "default" tries to take the server down.
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { clusterCatalogs } from "../../registry/catalog/cluster-catalog.ts";
import { releases } from "../../registry/release/release.ts";
import { catalogPath, loadCatalog } from "../catalogs.ts";
import type { LoadName } from "../figures.ts";
import { componentPath, manifest, partName, resolveGraph, versionAt } from "../graphs.ts";
import { poll, range } from "../load.ts";
import { nameAt } from "../objects.ts";
import type { Run } from "../run.ts";
import { discoveryPath, type OwnServer } from "../servers.ts";
import { type Api, harness } from "../support.ts";

export interface TenantLoad {
  flags?: string[];
  /** Writes the files that the server will read below --source-root. */
  writeSources?(root: string): unknown;
  /** Makes the objects that the load needs. The neighbour's writes are not timed meanwhile. */
  prepare?(server: OwnServer, root: string): Promise<unknown>;
  /** Runs the load as the greedy user, and says what came of it. It throws if the load did not take place. */
  run(greedy: Api, server: OwnServer, run: Run): Promise<string>;
  /** Shows after the restart that what the load has stored is served. */
  check?(api: Api): Promise<unknown>;
}

const mebibyte = 2 ** 20;
const resultsPath = `${discoveryPath}/discoveryresults`;
const releasesPath = `/apis/${releases.apiVersion}/namespaces/default/releases`;

function expect(isTrue: boolean, what: string): void {
  if (!isTrue) throw new Error(`expected ${what}`);
}

function countStatuses(statuses: unknown[]): string {
  return [...new Set(statuses)]
    .map((status) => `${statuses.filter((other) => other === status).length} × ${String(status)}`)
    .join(", ");
}

/** Writes two releases of a graph whose parts have 1 MiB each, in a thousand resources. */
function writeLargeGraph(root: string, mebibytes: number): Promise<void> {
  const resources = range(1000).map((index) => ({
    name: `image-${index}`,
    labels: { note: "x".repeat(850) },
  }));
  const parts = range(mebibytes).map((index) =>
    harness.descriptor({ name: partName(index), version: versionAt(0), resources }),
  );
  const roots = [parts, parts.slice(1)].map((children, release) =>
    harness.parentOf("example.org/platform", versionAt(release), children),
  );
  return harness.writeArchive(join(root, "archive"), [...parts, ...roots]);
}

/** Each Discovery returns the whole graph of 20 MiB, and differs from the others so that it has its own answer. */
const largeResults = {
  writeSources: (root: string) => writeLargeGraph(root, 20),
  async prepare(server: OwnServer): Promise<void> {
    await resolveGraph(server);
    for (const index of range(120)) {
      const componentSelector = {
        matchExpressions: [{ key: "name", operator: "NotIn", values: [nameAt(index)] }],
      };
      const question = { componentRef: { name: "platform" }, componentSelector };
      await server.api.create(server.collection, manifest("Discovery", nameAt(index), question));
    }
  },
  async check(api: Api): Promise<void> {
    const { total } = await api.get<{ total: number }>(`${resultsPath}/${nameAt(0)}`);
    expect(total >= 20, "a whole result");
  },
};

const componentCount = 12;
const graphMebibytes = 210;

/** Waits until every Component has resolved its current generation, and asks each a question of its own. */
async function askComponents(api: Api): Promise<void> {
  const ask = async (index: number): Promise<void> => {
    const path = `${discoveryPath}/components/${nameAt(index)}`;
    await poll(
      path,
      async () => {
        const { metadata, status } = await api.get<{
          metadata: { generation: number };
          status: { observedGeneration: number; graph?: object };
        }>(path);
        return status.graph && status.observedGeneration === metadata.generation;
      },
      250,
    );
    const question = {
      componentRef: { name: nameAt(index) },
      resourceSelector: { matchIdentity: { name: `image-${index}` } },
      discoveryFields: { image: "resource.access.imageReference" },
    };
    await api.apply(
      `${discoveryPath}/discoveries/${nameAt(index)}`,
      manifest("Discovery", nameAt(index), question),
    );
    const { total, error } = await api.get<{ total: number; error?: object }>(
      `${resultsPath}/${nameAt(index)}`,
    );
    expect(total === graphMebibytes, `an image of each part, not ${JSON.stringify(error ?? total)}`);
  };
  await Promise.all(range(componentCount).map(ask));
}

/** Returns the percentage of one core that the threads beside the serving one use. */
async function measureWorkerCpu(server: OwnServer): Promise<number> {
  const [startMs, durationMs] = [server.workerCpuMs(), 2000];
  await delay(durationMs);
  return (100 * (server.workerCpuMs() - startMs)) / durationMs;
}

export const loads: Record<LoadName, TenantLoad> = {
  releases: {
    async run(greedy) {
      const values = JSON.stringify(Object.fromEntries(range(80_000).map((key) => [`k${key + 1e6}`, 1])))
        .slice(0, mebibyte - 1000)
        .replace(/,[^,]*$/, "}");
      const create = async (index: number): Promise<number> => {
        const head = {
          apiVersion: releases.apiVersion,
          kind: releases.kind,
          metadata: { name: nameAt(index) },
        };
        const body = `${JSON.stringify(head).slice(0, -1)},"spec":{"componentVersionRef":{"name":"app"},"values":${values}}}`;
        for (;;) {
          const reply = await greedy.open("POST", releasesPath, { body });
          await once(reply.resume(), "end");
          if (reply.statusCode !== 429) return reply.statusCode ?? 0;
          await delay(1000);
        }
      };
      const statuses = await Promise.all(range(120).map(create));
      expect(
        statuses.includes(201) && statuses.every((status) => status === 201 || status === 403),
        `only 201 and 403, not ${countStatuses(statuses)}`,
      );
      return countStatuses(statuses);
    },
    async check(api) {
      const reply = await api.open("GET", releasesPath);
      await once(reply.resume(), "end");
      expect(reply.statusCode === 200, "the list of the Releases");
    },
  },

  components: {
    // The default quota would refuse the graph, which is the easier case.
    flags: ["--namespace-quota", "256Mi"],
    writeSources: (root) => writeLargeGraph(root, graphMebibytes),
    async run(greedy) {
      const repositorySpec = { type: "CommonTransportFormat", filePath: "archive" };
      await greedy.create(
        `${discoveryPath}/repositories`,
        manifest("Repository", "archive", { repositorySpec, interval: "1h" }),
      );
      const spec = {
        repositoryRef: { name: "archive" },
        component: "example.org/platform",
        semver: versionAt(0),
        interval: "1h",
      };
      for (const index of range(componentCount))
        await greedy.create(`${discoveryPath}/components`, manifest("Component", nameAt(index), spec));
      await askComponents(greedy);
      return "all are resolved and answer a question";
    },
    check: askComponents,
  },

  list: {
    ...largeResults,
    async run(greedy) {
      const reply = await greedy.open("GET", resultsPath);
      let bytes = 0;
      for await (const chunk of reply) bytes += (chunk as Buffer).length;
      expect(
        bytes > 120 * 20 * mebibyte,
        `the whole list, not ${bytes} bytes with status ${reply.statusCode}`,
      );
      return `${Math.round(bytes / mebibyte)} MiB are served`;
    },
  },

  watchers: {
    ...largeResults,
    async run(greedy) {
      // Each watcher starts at a result of its own, so that no two are stuck on the same bytes.
      const watch = (index: number): string =>
        `${resultsPath}?watch=true&fieldSelector=${range(index)
          .map((before) => `metadata.name!=${nameAt(before)}`)
          .join(",")}`;
      const replies = await Promise.all(range(45).map((index) => greedy.open("GET", watch(index))));
      await delay(10_000);
      await greedy.patch(componentPath, { spec: { semver: versionAt(1) } });
      await delay(10_000);
      for (const reply of replies) reply.on("error", () => {}).destroy();
      const statuses = replies.map(({ statusCode }) => statusCode);
      expect(statuses.includes(200), "a watch to start");
      return countStatuses(statuses);
    },
  },

  queries: {
    writeSources(root) {
      const versions = range(28).map((minor) => `1.${minor}.0`);
      const folders = harness.catalogFolders(root);
      for (const name of range(250).map(nameAt))
        folders.write(`hub/${name}.json`, harness.packageOf(name, versions, { csv: {} }));
    },
    prepare: (server, root) => loadCatalog(server, join(root, "hub")),
    async run(greedy, server, { record }) {
      // The neighbour's writes keep some threads busy too, so their part is measured first.
      const before = await measureWorkerCpu(server);
      const outcomes = range(260).map(async (index) => {
        const expression = `lists.range(150).all(a, lists.range(150).all(b, a + b + ${index} >= 0))`;
        const body = { apiVersion: clusterCatalogs.apiVersion, kind: "CatalogQuery", spec: { expression } };
        return greedy.open("POST", `${catalogPath}/catalogqueries`, { body }).then(
          (reply) => reply.resume().statusCode,
          () => "abandoned",
        );
      });
      // The clients stay until a query has run to its end, which may take longer on a slow machine.
      const spent = Promise.any(
        outcomes.map(async (outcome) => expect((await outcome) === 422, "a query to spend its budget")),
      );
      await Promise.all([spent, delay(15_000)]);
      greedy.close();
      const statuses = await Promise.all(outcomes);
      // An evaluation has a second to end by itself before its thread is stopped.
      await delay(1500);
      record("tenantsAbandoned", "own", Math.max(0, (await measureWorkerCpu(server)) - before));
      return countStatuses(statuses);
    },
  },
};

import { text } from "node:stream/consumers";
import t from "tap";
import { TABLE } from "../support/api.ts";
import { paths, startChandler } from "../support/chandler.ts";
import { until } from "../support/environment.ts";
import { discovery, METADATA, repository, startPlain, summaryOf } from "../support/plain-server.ts";
import { protocols } from "../support/protocols.ts";

const path = paths.discoveries;
const streamingList = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";
const isBookmark = ({ type }) => type === "BOOKMARK";
const isDeletion = ({ type }) => type === "DELETED";
const versionOf = async (api, url) => (await api.get(url)).metadata.resourceVersion;

for (const [kind, watched] of [
  ["Discovery", path],
  ["DiscoveryResult", paths.results],
]) {
  t.test(`a streaming list of ${kind} closes with a bookmark, even when it is empty`, async (t) => {
    const { api } = await startPlain(t);
    const before = await versionOf(api, watched);
    const empty = await api.watch(`${watched}?${streamingList}`);
    t.strictSame((await empty.until(isBookmark)).object, {
      apiVersion: "discovery.chandler.dev/v1alpha1",
      kind,
      metadata: { resourceVersion: before, annotations: { "k8s.io/initial-events-end": "true" } },
    });
    for (const name of ["b", "a"]) await api.create(path, discovery(name));
    const now = await versionOf(api, watched);
    const filled = await api.watch(`${watched}?${streamingList}&resourceVersion=${before}`, {
      accept: METADATA,
    });
    const changesOnly = await api.watch(`${watched}?${streamingList.replace("true", "false")}`);
    await api.delete(`${path}/a`);
    await Promise.all([empty, filled, changesOnly].map((watch) => watch.until(isDeletion)));
    t.strictSame(summaryOf(empty.events), ["BOOKMARK", "ADDED b", "ADDED a", "DELETED a"]);
    t.strictSame(summaryOf(filled.events), ["ADDED a", "ADDED b", "BOOKMARK", "DELETED a"]);
    t.equal(filled.events[2].object.metadata.resourceVersion, now);
    t.strictSame([...new Set(filled.events.map(({ object }) => object.kind))], ["PartialObjectMetadata"]);
    t.strictSame(summaryOf(changesOnly.events), ["DELETED a"]);
  });

  t.test(
    `a ${kind} that enters, stays in and leaves a selector is added, modified and deleted`,
    async (t) => {
      const { api } = await startPlain(t);
      const watch = await api.watch(`${watched}?labelSelector=tier`);
      await api.create(path, discovery("a"));
      for (const tier of ["1", "2", null]) await api.patch(`${path}/a`, { metadata: { labels: { tier } } });
      await watch.until(isDeletion);
      t.strictSame(
        watch.events.map(({ type, object }) => `${type} ${object.metadata.labels.tier}`),
        ["ADDED 1", "MODIFIED 2", "DELETED 2"],
      );
      const [, modified, deleted] = watch.events.map(({ object }) => BigInt(object.metadata.resourceVersion));
      t.ok(deleted > modified, "the deletion has the new version");
    },
  );

  t.test(`a watch of ${kind} resumes across a restart`, async (t) => {
    const first = await startPlain(t);
    await first.api.create(path, discovery("seen"));
    const version = await versionOf(first.api, watched);
    await first.api.create(path, discovery("missed"));
    const { api, stop } = await first.restart();
    t.teardown(stop);
    await api.delete(`${path}/seen`);
    const watch = await api.watch(`${watched}?resourceVersion=${version}`);
    await watch.until(isDeletion);
    t.strictSame(summaryOf(watch.events), ["ADDED missed", "DELETED seen"]);
  });
}

t.test("a watch from a revision that was never issued gets 410", async (t) => {
  const { api } = await startPlain(t);
  for (const version of [1n, BigInt(await versionOf(api, path)) + 1000n]) {
    const watch = await api.watch(`${path}?resourceVersion=${version}`);
    await watch.ended;
    t.match(watch.events, [{ type: "ERROR", object: { code: 410 } }]);
  }
});

t.test("a Table watch has one row in each event, and columns in the first", async (t) => {
  const { api } = await startPlain(t);
  await api.create(path, discovery("a"));
  const watch = await api.watch(path, { accept: TABLE });
  await api.delete(`${path}/a`);
  await watch.until(isDeletion);
  t.strictSame(
    watch.events.map(({ object }) => [
      object.columnDefinitions?.length,
      object.rows.map((row) => row.cells[0]),
    ]),
    [
      [5, ["a"]],
      [undefined, ["a"]],
    ],
  );
});

for (const [protocol, connect] of protocols) {
  t.test(`over ${protocol} a watch ends cleanly at its timeout, with a bookmark if it may`, async (t) => {
    const { api, kubeconfig } = await startPlain(t);
    const client = connect(kubeconfig);
    t.teardown(client.close);
    const from = `${path}?watch=true&timeoutSeconds=1&resourceVersion=${await versionOf(api, path)}`;
    const { metadata } = await api.create(paths.repositories, repository("other-kind"));
    const [silent, marked] = await Promise.all(
      [from, `${from}&allowWatchBookmarks=true`].map(async (url) => text((await client.open(url)).body)),
    );
    t.equal(silent, "");
    const { type, object } = JSON.parse(marked);
    t.strictSame([type, object.metadata], ["BOOKMARK", { resourceVersion: metadata.resourceVersion }]);
  });
}

t.test("watchers that stop reading are dropped, while another gets every event", async (t) => {
  // One user gets half of the seats in one namespace.
  const { api, kubeconfig } = await startPlain(t, { limits: { watches: 6 } });
  const clients = protocols.map(([, connect]) => connect(kubeconfig));
  t.teardown(() => clients.forEach((client) => client.close()));
  await Promise.all(clients.map((client) => client.open(`${paths.repositories}?watch=true`)));
  const reader = await api.watch(paths.repositories);
  t.equal((await api.watch(path)).status, 429, "the stalled watchers hold their places");

  // These objects are more than the socket buffers of both ends hold.
  const names = Array.from({ length: 16 }, (_, index) => `r${index}`);
  for (const name of names) await api.create(paths.repositories, repository(name, {}, "x".repeat(2 ** 20)));
  await reader.until(({ object }) => object.metadata.name === names.at(-1));
  for (const _ of clients)
    await until("a place to be free", async () => (await api.watch(path)).status === 200);
  await api.delete(`${paths.repositories}/r0`);
  await reader.until(isDeletion);
  t.strictSame(summaryOf(reader.events), [...names.map((name) => `ADDED ${name}`), "DELETED r0"]);
});

t.test("stalled watchers leave room for other requests on their HTTP/2 connection", async (t) => {
  const { api, kubeconfig } = await startPlain(t);
  await api.create(paths.repositories, repository("large", {}, "x".repeat(2 ** 20)));
  const client = Object.fromEntries(protocols)["HTTP/2"](kubeconfig);
  t.teardown(client.close);
  for (let count = 0; count < 100; count++) await client.open(`${paths.repositories}?watch=true`);
  t.equal((await client.open(path)).status, 200);
  client.close();
});

t.test("SIGTERM ends the watches of both protocols cleanly, and the process with 0", async (t) => {
  const chandler = await startChandler();
  const clients = protocols.map(([, connect]) => connect(chandler.kubeconfig));
  t.teardown(() => clients.forEach((client) => client.close()));
  const watches = await Promise.all(
    clients.map((client) => client.open(`${path}?watch=true&allowWatchBookmarks=true`)),
  );
  const [code, ...bodies] = await Promise.all([
    chandler.stop("SIGTERM"),
    ...watches.map(({ body }) => text(body)),
  ]);
  t.equal(code, 0);
  t.strictSame(
    bodies.map((body) => JSON.parse(body).type),
    ["BOOKMARK", "BOOKMARK"],
  );
});

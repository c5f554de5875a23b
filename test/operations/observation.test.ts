// These tests read the metrics, audit lines, logs and Events of a standalone server.
import { once } from "node:events";
import { PassThrough } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { register } from "prom-client";
import t from "tap";
import { eventsForConditions } from "../../controllers/system/events/condition-events.ts";
import { createLogger } from "../../server/logger.ts";
import { discoveryPath, MERGE_PATCH } from "../support/api.ts";
import {
  applyCatalog,
  ask,
  catalogFolders,
  catalogPath,
  folderSource,
  namesIn,
  packageOf,
} from "../support/catalogs.ts";
import { manifests, paths, startChandler } from "../support/chandler.ts";
import { needs, until } from "../support/environment.ts";
import { logOf, scrape } from "../support/observation.ts";
import { configMap, deployment, deployments, rollout } from "../support/rollouts.ts";

const question = (name, metadata) => manifests.discovery(name, { componentRef: { name: "c" } }, metadata);

t.test("a running server", async (t) => {
  const folders = catalogFolders();
  folders.write("good/catalog.json", packageOf("a", ["1.0.0"]));
  const server = await startChandler({ flags: ["--source-root", folders.root] });
  t.teardown(() => server.stop());
  const { api, kubectl } = server;
  await applyCatalog(api, "good", { source: folderSource("good") });
  await applyCatalog(api, "bad", { source: folderSource("bad") }, "False");

  await t.test("counts requests and watches as a Kubernetes server does", async (t) => {
    const collection = `${discoveryPath("counted")}/discoveries`;
    const before = await scrape(api);
    const watch = await api.watch(collection);
    await api.create(`${collection}?dryRun=All`, question("one"));
    await api.apply(`${collection}/one`, question("one"));
    await api.get(`${collection}/one/status`);
    await api.request("GET", `${collection}/none`);
    await api.get(collection);
    await api.get("/apis");
    await watch.until((event) => event.object.status.conditions);
    const after = await scrape(api);
    const grown = (name, labels) => after(name, labels) - before(name, labels);
    const of = { group: "discovery.chandler.dev", version: "v1alpha1", resource: "discoveries" };
    for (const labels of [
      { ...of, verb: "POST", dry_run: "All", scope: "namespace", code: "201" },
      { ...of, verb: "APPLY", dry_run: "", scope: "resource", code: "201" },
      { ...of, verb: "GET", subresource: "status", code: "200" },
      { ...of, verb: "GET", subresource: "", code: "404" },
      { ...of, verb: "LIST", scope: "namespace", code: "200" },
      { verb: "GET", resource: "", subresource: "/apis", code: "200" },
    ])
      t.equal(grown("apiserver_request_total", labels), 1, JSON.stringify(labels));
    t.equal(grown("apiserver_request_duration_seconds_count", of), 5);
    t.equal(grown("apiserver_watch_events_total", of), watch.events.length);
    t.equal(after("apiserver_longrunning_requests", of), 1);
    watch.close();
    await until("the watch to be counted as over", async () => {
      const metric = await scrape(api);
      const ended = metric("apiserver_request_total", { verb: "WATCH", code: "200" });
      return metric("apiserver_longrunning_requests") === 0 && ended === 1;
    });
  });

  await t.test("makes no series of a client's own text", async (t) => {
    for (const path of [
      "/invented",
      "/apis/invented",
      "/apis/invented/v1/things",
      "/openapi/v3/apis/invented/v1",
      `${discoveryPath()}/invented`,
      `${paths.discoveries}/one/invented`,
      `${paths.discoveries}?dryRun=invented`,
    ])
      for (const method of ["GET", "POST", "OPTIONS"]) await api.request(method, path);
    t.notMatch(await api.get("/metrics"), /invented|OPTIONS/);
  });

  await t.test("reports storage, queues, sources and caches", async (t) => {
    await namesIn(api, "packages");
    const before = await scrape(api);
    await namesIn(api, "packages");
    const metric = await scrape(api);
    const resource = "clustercatalogs.catalog.chandler.dev";
    t.equal(metric("apiserver_storage_objects", { resource }), 2);
    t.equal(metric("chandler_objects_not_ready", { resource, state: "reconciling" }), 1);
    t.equal(
      metric("chandler_storage_content_bytes"),
      (await api.request("GET", `${catalogPath("good")}/all`)).bytes.length,
    );
    t.equal(metric("chandler_source_duration_seconds_count", { operation: "load", result: "success" }), 1);
    t.equal(metric("chandler_view_cache_misses_total", { cache: "catalog" }), 1);
    t.ok(metric("chandler_view_cache_lookups_total") > before("chandler_view_cache_lookups_total"));
    t.equal(metric("leader_election_master_status"), 1);
    for (const [name, labels] of [
      ["chandler_source_duration_seconds_count", { kind: "ClusterCatalog", result: "failure" }],
      ["chandler_storage_write_duration_seconds_count", { result: "success" }],
      ["chandler_storage_log_bytes"],
      ["chandler_view_cache_bytes"],
      ["workqueue_adds_total", { name: "clustercatalogs" }],
      ["workqueue_retries_total", { name: "clustercatalogs" }],
      ["workqueue_work_duration_seconds_count", { name: "discoveries" }],
      ["process_cpu_seconds_total"],
    ])
      t.ok(metric(name, labels) > 0, name);
  });

  await t.test("logs one audit line for each write, and none of what was written", async (t) => {
    const collection = `${discoveryPath("audited")}/discoveries`;
    const annotations = { note: "hunter2" };
    const made = await api.create(collection, question("", { generateName: "g-", annotations }));
    await api.request("POST", collection, { body: question("wrong", { labels: { a: "hunter2!" } }) });
    await api.apply(`${collection}/b`, question("b"));
    await api.get(`${collection}/b`);
    await ask(api, {});
    await api.request("PATCH", `${collection}/b/status`, {
      body: {},
      type: MERGE_PATCH,
      headers: { "audit-id": "id-1" },
    });
    await api.delete(`${collection}/b`, { dryRun: ["All"] });
    await api.request("DELETE", `${collection}/none`);
    await api.delete(collection);
    await api.request("POST", "/apis/catalog.chandler.dev/v1alpha1/backups/new/log");
    await api.create(deployments, deployment("app", rollout({ all: [configMap("a", annotations)] })));
    const own = await until("the controller's write", () =>
      logOf(server).find((line) => line.name === "app-1"),
    );
    t.match(own, { msg: "audit", verb: "create", resource: "clusterobjectsets", user: undefined });
    t.match(
      logOf(server).find((line) => line.resource === "backups"),
      { msg: "audit", user: "admin" },
    );
    const lines = logOf(server).filter((line) => line.namespace === "audited");
    t.same(
      lines.map(({ verb, name, subresource, code, reason, dryRun, count, auditID }) =>
        [verb, name, subresource, code, reason, dryRun && "dry", count, auditID].filter(Boolean).join(" "),
      ),
      [
        `create ${made.metadata.name} 201`,
        "create wrong 422 Invalid",
        "patch b 201",
        "patch b status 200 id-1",
        "delete b 200 dry",
        "delete none 404 NotFound",
        "deletecollection 200 2",
      ],
    );
    t.match(lines[0], {
      user: "admin",
      groups: ["system:masters"],
      resourceVersion: made.metadata.resourceVersion,
    });
    t.notMatch(server.process.stderr, /hunter2|catalogqueries/);
  });

  await t.test(
    "shows Events in kubectl describe, and counts repeats",
    needs({ tools: ["kubectl"] }),
    async (t) => {
      for (const round of [1, 2]) {
        await applyCatalog(api, "bad", { source: folderSource("good") });
        await applyCatalog(api, "bad", { source: folderSource("bad") }, "False");
        const { items } = await api.get("/api/v1/events?fieldSelector=involvedObject.name%3Dbad");
        t.same(Object.fromEntries(items.map(({ type, count }) => [type, count])), {
          Normal: round,
          Warning: round + 1,
        });
      }
      const events = (await kubectl("describe", "clustercatalog", "bad")).split("\nEvents:")[1];
      t.match(events, /Normal +Succeeded .*\(x2 .* chandler +serving 1 package with 1 bundle/);
      t.match(events, /Warning +\w+ .*\(x3 .* chandler .*bad/);
      t.notMatch(await kubectl("events", "--for", "clustercatalog/good"), "Warning");
    },
  );

  await t.test("limits the Events of an object that flaps", async (t) => {
    const path = `${discoveryPath("flapping")}/discoveries/one`;
    await api.apply(path, question("one"));
    const [ready] = (await api.ready(path, "False")).status.conditions;
    for (let round = 0; round < 40; round++)
      await api.patch(`${path}/status`, {
        status: { conditions: [{ ...ready, message: `round ${round}`.padEnd(2000, ".") }] },
      });
    const { items } = await api.get("/api/v1/namespaces/flapping/events?fieldSelector=type%3DNormal");
    t.ok(items.length >= 25 && items.length < 30, `${items.length} Events`);
    t.equal(items[0].message.length, 1024);
    t.ok((await scrape(api))("chandler_events_total", { result: "dropped" }) > 10);
  });
});

t.test("a change of conditions tells each thing once", async (t) => {
  const status = (...lines) => ({
    conditions: lines.map((line) => {
      const [type, status, reason, message = ""] = line.split("/");
      return { type, status, reason, message };
    }),
  });
  const told = (current, previous) =>
    eventsForConditions(current, previous).map((what) => Object.values(what).join("/"));
  const loading = (message) =>
    status(`Ready/False/Loading/${message}`, `Reconciling/True/Progressing/${message}`);
  const failing = status(
    "Serving/False/Down/why",
    "Ready/False/Gone/why",
    "Reconciling/True/ProgressingWithRetry/why",
  );
  const done = status("Ready/True/Succeeded/v1", "Deprecated/False/No");
  t.same(told(loading("1%"), undefined), ["Normal/Loading/1%"]);
  t.same(told(loading("2%"), loading("1%")), []);
  t.same(told(failing, loading("2%")), ["Warning/Gone/why"]);
  t.same(told(failing, failing), []);
  t.same(told(done, failing), ["Normal/Succeeded/v1"]);
  t.same(told(status("Ready/True/Succeeded/v2"), done), ["Normal/Succeeded/v2"]);
  t.same(told(status("Ready/True/Succeeded/v1", "Stalled/True/Blocked/no edge"), done), [
    "Warning/Blocked/no edge",
  ]);
  t.same(told(status("Ready/True/Succeeded/v1", "Deprecated/True/Yes/old"), done), [
    "Warning/Yes/Deprecated is True: old",
  ]);
});

t.test("the log keeps credentials out of errors", async (t) => {
  const output = new PassThrough({ encoding: "utf8" });
  const secret = "hunter2hunter2hunter2";
  const message = `GET https://me:${secret}@host/a?sig=${secret} with Bearer ${secret}\n-----BEGIN RSA PRIVATE KEY-----\n${secret}`;
  const err = Object.assign(new Error(message, { cause: new Error(message) }), {
    headers: { authorization: secret },
  });
  createLogger(output).error({ err, cause: message, url: `/apis?token=${secret}` }, "failed");
  const [line] = await once(output, "data");
  t.notMatch(line, secret);
  t.match(JSON.parse(line), {
    url: /^\/apis$/,
    err: { message: "GET https://[redacted]@host/a?", stack: "observation.test" },
  });
});

t.test("a log that nobody reads drops lines, and says so", async (t) => {
  const output = new PassThrough();
  const logger = createLogger(output);
  for (let line = 0; line < 20; line++) {
    logger.info("x".repeat(2 ** 20));
    await nextTurn();
  }
  t.ok(output.writableLength < 18 * 2 ** 20);
  t.match(await register.getSingleMetricAsString("chandler_log_lines_dropped_total"), /_total 4$/);
});

// The controllers run for a term of leadership, so they must let go of everything and start again.
import { pino } from "pino";
import t from "tap";
import { startControllers } from "../../controllers/release/controllers.ts";
import { Sources } from "../../controllers/runtime/sources.ts";
import { Registry } from "../../registry/generic/registry.ts";
import { createGroup } from "../../registry/release/group.ts";
import { openDataFolder } from "../../storage/data-folder.ts";
import { conditionOf } from "../support/api.ts";
import { startChandler } from "../support/chandler.ts";
import { needs, scratch, until } from "../support/environment.ts";
import { etcdTools, faultyProxy, startEtcd } from "../support/etcd.ts";
import { startProxy, startRegistry } from "../support/registry.ts";
import { GROUP, releaseClient, versionSpec } from "../support/releases.ts";

t.test("a term that ends in the middle of a push", needs({ tools: ["crane"] }), async (t) => {
  const [storage, charts] = await Promise.all([openDataFolder(scratch()), startRegistry()]);
  const proxy = await startProxy(charts.host);
  t.teardown(() => Promise.all([storage.close(), charts.stop(), proxy.stop()]));
  const registry = await Registry.open({ log: storage.log, groups: [createGroup()], version: "test" });
  const listeners = new Set();
  const onChange = registry.onChange.bind(registry);
  registry.onChange = (kind, listener) => {
    const unsubscribe = onChange(kind, listener);
    listeners.add(unsubscribe);
    return () => listeners.delete(unsubscribe) && unsubscribe();
  };
  const access = { mirrors: [], plainHttpHosts: [], caCertificates: [], allowedHosts: [], roots: [] };
  const sources = new Sources({ ...access, serverCredentials: async () => [] });
  const lead = () =>
    startControllers(
      { registry, sources, content: storage.content, logger: pino({ level: "silent" }) },
      {},
    )[0];
  const kindOf = (name) => createGroup().kinds.find(({ kind }) => kind === name);
  const specs = {
    Registry: { hostname: proxy.host, plainHTTP: true },
    Target: { renderRegistryRef: { name: "a" } },
    ComponentVersion: versionSpec("shop", "1.0.0"),
    Release: { componentVersionRef: { name: "a" } },
    ReleaseBinding: { targetRef: { name: "a" }, releaseRef: { name: "a" } },
  };
  const metadata = { namespace: "default", name: "a" };
  for (const [kind, spec] of Object.entries(specs))
    await registry.create(kindOf(kind), { apiVersion: `${GROUP}/v1alpha1`, kind, metadata, spec });

  let upload;
  proxy.intercept = (req, _res, forward) =>
    req.method === "PUT" ? (upload = req.resume().socket) : forward();
  const first = lead();
  await until("an upload", () => upload);
  t.ok(listeners.size > 0);
  await first.stop();
  t.equal(listeners.size, 0);
  await until("the upload to be cut", () => upload.destroyed);

  proxy.intercept = undefined;
  const second = lead();
  const binding = () => registry.get(kindOf("ReleaseBinding"), "default", "a");
  await until("the next term to publish", () => conditionOf(binding(), "Ready")?.status === "True");
  await second.stop();
  t.match(binding().status.chartURL, "/default/default/release-a:");
});

t.test(
  "a replica that loses the lead aborts its pushes",
  needs({ tools: ["crane", ...etcdTools] }),
  async (t) => {
    const [etcd, charts] = await Promise.all([startEtcd(t), startRegistry()]);
    const [network, proxy] = await Promise.all([faultyProxy(t, etcd.servers[0]), startProxy(charts.host)]);
    const start = (server) => startChandler({ flags: ["--groups", "release", "--etcd-servers", server] });
    const leader = await start(network.url);
    await until("the first replica to lead", () => leader.process.stderr.includes('"msg":"leading"'));
    const follower = await start(etcd.servers[0]);
    t.teardown(() =>
      Promise.all([leader.stop("SIGKILL"), follower.stop("SIGKILL"), charts.stop(), proxy.stop()]),
    );

    const tagging = [];
    proxy.intercept = (req, _res, forward) => {
      if (req.method !== "PUT" || !req.url.includes("bootstrap-edge/manifests")) return forward();
      tagging.push({ socket: req.socket, overlaps: tagging.some(({ socket }) => !socket.destroyed) });
      return tagging.length > 1 ? forward() : req.resume();
    };
    const client = releaseClient(follower.api);
    await client.addTarget(proxy.host);
    await client.release("shop");
    await until("the leader to set the tag", () => tagging.length > 0);
    network.drops = "requests";
    t.match(await client.nextBootstrap(), /:v0\.0\.0$/);
    t.equal(leader.process.child.exitCode, null, "the old leader still runs");
    t.same(
      tagging.map(({ overlaps }) => overlaps),
      [false, false],
      "its request was cut before the new leader made one",
    );
  },
);

// These tests run replicas, backups and restores behind a real aggregator, with every group running.
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import t from "tap";
import { backupFormat } from "../../storage/backup/archive.ts";
import { catalogPath } from "../support/catalogs.ts";
import { chandlerBin, startChandler } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { needs, projectRoot, scratch, until } from "../support/environment.ts";
import { etcdTools, startEtcd } from "../support/etcd.ts";
import {
  deploymentPath,
  extensionTools,
  imageOf,
  inline,
  publishPackage,
  runDeployments,
  specOf,
} from "../support/extensions.ts";
import { run } from "../support/processes.ts";
import { startProxy, startRegistry } from "../support/registry.ts";
import { releaseClient, releasesAt } from "../support/releases.ts";

const chandler = (...args) => run(process.execPath, [chandlerBin, ...args]);
const tools = [...clusterTools, ...etcdTools, "crane", "helm"];

t.test("behind the aggregator", needs({ tools }), async (t) => {
  const [cluster, registry, etcd] = await Promise.all([
    startCluster({ controllerManager: false }),
    startRegistry(),
    startEtcd(t),
  ]);
  const { api } = cluster;
  const [proxy, kubelet] = [await startProxy(registry.host), await runDeployments(api)];
  const servers = [];
  t.teardown(async () => {
    kubelet.stop();
    await Promise.all(servers.map((server) => server.stop("SIGKILL")));
    await Promise.all([cluster.stop(), proxy.stop(), registry.stop()]);
  });
  const { install, installed, publish } = extensionTools(api);
  const releases = releaseClient(api);
  const plainHosts = [proxy.host, registry.host].flatMap((host) => ["--plain-http", host]);
  const sources = [...plainHosts, "--registry-mirror", `registry.example=${proxy.host}`];
  const onEtcd = ["--etcd-servers", etcd.servers.join()];
  const file = join(scratch(), "backup");

  /** The aggregator sends its requests to the server that started last. */
  async function start(...flags) {
    servers.push(await startChandler({ cluster, flags: [...sources, ...flags] }));
    return servers.at(-1);
  }
  async function startRestored(backup, prefix) {
    await servers.at(-1).stop();
    await chandler("restore", backup, ...onEtcd, "--etcd-prefix", prefix);
    await start(...onEtcd, "--etcd-prefix", prefix);
  }
  const getDeployment = (name) => api.get(deploymentPath(name));
  /** Healing needs the stored revision, and a new setting the stored bundle. */
  async function healsAndChanges(t, name, tier) {
    const { uid } = (await api.until(deploymentPath(name), Boolean)).metadata;
    await api.delete(deploymentPath(name));
    await api.until(deploymentPath(name), ({ metadata }) => metadata.uid !== uid);
    await install(name, specOf(name, {}, inline({ deploymentConfig: { nodeSelector: { tier } } })), "1.0.0");
    const deployment = await getDeployment(name);
    t.same(
      [imageOf(deployment), deployment.spec.template.spec.nodeSelector],
      [`registry.example/${name}:1.0.0`, { tier }],
    );
  }
  let bootstrap;
  async function release(name) {
    await releases.release(name);
    bootstrap = await releases.nextBootstrap(bootstrap);
    return Object.keys(await releasesAt(bootstrap)).sort();
  }

  const leader = await start(...onEtcd);
  const follower = await start(...onEtcd);
  await publish(registry.host, "kept", await publishPackage(registry.host, "kept", { "1.0.0": {} }));
  await install("kept", specOf("kept"), "1.0.0");
  await releases.addTarget(registry.host);
  await release("a");
  await api.delete(catalogPath("kept"));
  proxy.intercept = (request) => request.destroy();

  await t.test("a backup needs its own right and that to list everything", async (t) => {
    const { groups } = await api.get("/apis");
    const apiGroups = groups.map(({ name }) => name).filter((name) => name.endsWith(".chandler.dev"));
    const read = { apiGroups, resources: ["*"], verbs: ["get", "list", "watch"] };
    const backup = { apiGroups, resources: ["backups/log"], verbs: ["create"] };
    for (const [user, rules, status, text] of [
      ["viewer", [read], 403, /cannot create resource \\"backups\/log/],
      ["partial", [backup, { ...read, apiGroups: ["catalog.chandler.dev"] }], 403, /cannot list resource/],
      ["keeper", [backup, read], 200, /"chandlerBackup":1/],
    ]) {
      await cluster.grant(user, rules);
      const client = await cluster.clientFor(user);
      const reply = await client.request("POST", "/apis/catalog.chandler.dev/v1alpha1/backups/new/log", {
        body: {},
      });
      client.close();
      const body = reply.status === 200 ? gunzipSync(reply.bytes) : reply.bytes;
      t.match([reply.status, body.toString()], [status, text], user);
    }
    await t.resolves(
      until("an audit line", () => /"user":"keeper".*"resource":"backups"/.test(follower.process.stderr)),
    );
  });

  await t.test("a new leader keeps an extension with no source in reach, and publishes", async (t) => {
    t.notMatch(follower.process.stderr, '"msg":"leading"');
    t.equal(await leader.stop(), 0);
    await healsAndChanges(t, "kept", "second");
    t.same(await release("b"), ["a", "b"]);
  });

  await t.test("and so does a server that is restored from a backup", async (t) => {
    t.match(await chandler("backup", file, "--kubeconfig", cluster.kubeconfig), /and 1 content file,/);
    const { uid } = (await getDeployment("kept")).metadata;
    await startRestored(file, "/restored");
    t.same(await release("c"), ["a", "b", "c"]);
    await installed("kept", "1.0.0");
    t.equal((await getDeployment("kept")).metadata.uid, uid, "what runs is left alone");
    await healsAndChanges(t, "kept", "restored");
  });

  for (let format = 1; format <= backupFormat; format++) {
    await t.test(`and one restored from format ${format}, in a cluster that is new to it`, async (t) => {
      const fixture = join(projectRoot, `test/fixtures/format-${format}/cluster-backup.tar.gz`);
      await startRestored(fixture, `/format-${format}`);
      await healsAndChanges(t, "stored", `format-${format}`);
      await releases.change("Registry", "charts", { hostname: registry.host });
      const isHere = ({ status }) => status.chartURL?.includes(registry.host);
      const { status } = await releases.until("Target", "edge", isHere);
      t.same(Object.keys(await releasesAt(status.chartURL)), ["stored"]);
    });
  }
});

// These tests run real clients and controllers through the aggregator.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CustomObjectsApi, KubeConfig, makeInformer } from "@kubernetes/client-node";
import t from "tap";
import { CATALOG, discoveryPath } from "../support/api.ts";
import { manifests, paths, startChandler } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { needs, scratch, toolPath, until } from "../support/environment.ts";
import { kubectlStories } from "../support/kubectl-stories.ts";
import { run } from "../support/processes.ts";

const question = { componentRef: { name: "service-catalog" } };
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid, blockOwnerDeletion: true }],
});

t.test("behind a real control plane", needs({ tools: [...clusterTools, "helm"] }), async (t) => {
  const cluster = await startCluster({ controllerManager: false });
  const chandler = await startChandler({ cluster, flags: ["--examples"] });
  t.teardown(() => Promise.all([chandler.stop(), cluster.stop()]));
  await cluster.startControllerManager();
  const { api, kubectl } = cluster;
  const configMaps = "/api/v1/namespaces/default/configmaps";

  await kubectlStories(t, kubectl);

  await t.test("the cluster's own OpenAPI v2 still works, with ours merged in", async (t) => {
    await until(
      "the merged document",
      async () => (await api.get("/openapi/v2")).definitions["dev.chandler.discovery.v1alpha1.Discovery"],
    );
    t.match(
      await kubectl("explain", "configmap", "--output=plaintext-openapiv2"),
      /ConfigMap holds configuration data/,
    );
    t.match(await kubectl("explain", "discovery.spec", "--output=plaintext-openapiv2"), /componentRef/);
    const items = [
      { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "listed" } },
      manifests.discovery("listed", question),
    ];
    t.match(
      await kubectl("apply", "-f", "-", { input: JSON.stringify({ apiVersion: "v1", kind: "List", items }) }),
      /configmap\/listed created\n.*listed created/,
    );
  });

  await t.test("helm installs, waits for, upgrades and uninstalls a chart of our kinds", async (t) => {
    const [chart, home] = [scratch(), scratch()];
    mkdirSync(join(chart, "templates"));
    writeFileSync(join(chart, "Chart.yaml"), "apiVersion: v2\nname: questions\nversion: 1.0.0\n");
    const catalog = manifests.catalog("charted", {
      source: { type: "Directory", directory: { path: "catalog" } },
    });
    const discovery = manifests.discovery("charted", { componentRef: { name: "{{ .Values.component }}" } });
    for (const object of [catalog, discovery])
      writeFileSync(join(chart, `templates/${object.kind}.yaml`), JSON.stringify(object));
    const helm = (...args) =>
      run(toolPath("helm"), ["--kubeconfig", cluster.kubeconfig, ...args], { env: { HOME: home } });

    await helm("install", "questions", chart, "--wait", "--set", "component=service-catalog");
    t.match(
      await api.get(`${paths.catalogs}/charted`),
      { status: { summary: { packages: 2 } } },
      "ready when helm returns",
    );
    await t.rejects(
      helm("upgrade", "questions", chart, "--wait", "--timeout=3s", "--set", "component=absent"),
      /not ready/,
    );
    await helm("uninstall", "questions", "--wait");
    t.equal((await api.request("GET", `${paths.catalogs}/charted`)).status, 404);
  });

  await t.test("a client-node informer follows a view", async (t) => {
    const config = new KubeConfig();
    config.loadFromFile(cluster.kubeconfig);
    const resource = { group: "catalog.chandler.dev", version: "v1alpha1", plural: "catalogpackages" };
    const informer = makeInformer(config, `${CATALOG}/catalogpackages`, () =>
      config.makeApiClient(CustomObjectsApi).listClusterCustomObject(resource),
    );
    const seen = [];
    for (const verb of ["add", "update", "delete"])
      informer.on(verb, ({ metadata }) => seen.push(`${verb} ${metadata.name}`));
    await informer.start();
    t.teardown(() => informer.stop());
    await api.create(
      paths.catalogs,
      manifests.catalog("second", { source: { type: "Directory", directory: { path: "catalog" } } }),
    );
    await api.ready(`${paths.catalogs}/second`);
    await api.delete(`${paths.catalogs}/second`);
    await until("six events", () => seen.length >= 6);
    t.same(seen, [
      "add examples:drydock",
      "add examples:lighthouse",
      "add second:drydock",
      "add second:lighthouse",
      "delete second:drydock",
      "delete second:lighthouse",
    ]);
  });

  await t.test("the garbage collector follows owners across both servers", async (t) => {
    const discovery = (name, metadata) =>
      api.create(paths.discoveries, manifests.discovery(name, question, metadata));
    const root = await api.create(configMaps, { metadata: { name: "root" } });
    const middle = await discovery("middle", ownedBy(root));
    await api.create(configMaps, {
      metadata: { name: "leaf", ...ownedBy(await discovery("lower", ownedBy(middle))) },
    });
    await api.delete(`${configMaps}/root`);
    for (const path of [`${paths.discoveries}/middle`, `${paths.discoveries}/lower`, `${configMaps}/leaf`])
      await api.gone(path);

    await discovery("kept", ownedBy(await discovery("parent")));
    await kubectl("delete", "discovery", "parent", "--cascade=orphan");
    t.equal((await api.get(`${paths.discoveries}/kept`)).metadata.ownerReferences, undefined);

    await discovery("slow", { ...ownedBy(await discovery("patient")), finalizers: ["example.com/hold"] });
    await api.delete(`${paths.discoveries}/patient`, { propagationPolicy: "Foreground" });
    await api.until(`${paths.discoveries}/slow`, ({ metadata }) => metadata.deletionTimestamp);
    t.same((await api.get(`${paths.discoveries}/patient`)).metadata.finalizers, ["foregroundDeletion"]);
    await api.patch(`${paths.discoveries}/slow`, { metadata: { finalizers: null } });
    await api.gone(`${paths.discoveries}/patient`);
  });

  await t.test("a namespace takes its objects with it, and admits none meanwhile", async (t) => {
    const base = discoveryPath("team");
    const create = (name, metadata) =>
      api.request("POST", `${base}/discoveries`, { body: manifests.discovery(name, question, metadata) });
    t.match(await create("early"), { status: 404, body: { message: 'namespaces "team" not found' } });
    await cluster.createNamespace("team");
    t.equal((await create("held", { finalizers: ["example.com/hold"] })).status, 201);
    await api.create(
      `${base}/repositories`,
      manifests.repository("r", { repositorySpec: { type: "CTF", filePath: "absent" }, interval: "1m" }),
    );
    await api.create(
      `${base}/components`,
      manifests.component("c", {
        repositoryRef: { name: "r" },
        component: "example.com/c",
        semver: "1.0.0",
        interval: "1m",
      }),
    );
    await api.until(`${base}/repositories/r`, ({ metadata }) => metadata.finalizers);

    await api.delete("/api/v1/namespaces/team");
    await api.until(`${base}/discoveries/held`, ({ metadata }) => metadata.deletionTimestamp);
    t.match(await create("late"), {
      status: 403,
      body: { details: { causes: [{ reason: "NamespaceTerminating" }] } },
    });
    await api.patch(`${base}/discoveries/held`, { metadata: { finalizers: null } });
    await api.gone("/api/v1/namespaces/team");
    for (const plural of ["discoveries", "repositories", "components"])
      t.same((await api.get(`${base}/${plural}`)).items, []);
  });
});

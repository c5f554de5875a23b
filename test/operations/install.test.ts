// From `kubectl apply -k` to `chandler uninstall`, on a real control plane.
import { join } from "node:path";
import t from "tap";
import { createAuthority, issueClient, issueServing } from "../../lib/pki/certificates.ts";
import { groupNames } from "../../server/groups.ts";
import { apiClient, connectionOf } from "../support/api.ts";
import { applyCatalog, ask, catalogPath, imageSource, namesIn, pushCatalog } from "../support/catalogs.ts";
import { manifests, paths, startInProcess, untilAggregated } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { commandsFor } from "../support/commands.ts";
import { freePort, needs, projectRoot, scratch, until } from "../support/environment.ts";
import { startEtcd } from "../support/etcd.ts";
import {
  crdPath,
  extensionOf,
  extensions,
  extensionTools,
  planOf,
  plans,
  publishPackage,
  specOf,
  upgrades,
} from "../support/extensions.ts";
import { logOf, scrape } from "../support/observation.ts";
import { apiServices, folderOf, routeToLoopback, startPod } from "../support/pod.ts";
import { startRegistry } from "../support/registry.ts";
import { deployments } from "../support/rollouts.ts";

const rbac = "/apis/rbac.authorization.k8s.io/v1";
const home = "/api/v1/namespaces/chandler-system";
const deploymentPath = "/apis/apps/v1/namespaces/chandler-system/deployments/chandler";
const question = (name) => manifests.discovery(name, { componentRef: { name: "c" } });

t.test("the manifests", needs({ tools: [...clusterTools, "crane"] }), async (t) => {
  const [cluster, registry, port] = await Promise.all([startCluster(), startRegistry(), freePort()]);
  const { api, kubectl } = cluster;
  const chandler = commandsFor(cluster.kubeconfig);
  const volume = scratch();
  let pod;
  t.teardown(() => Promise.all([pod?.stop(), cluster.stop(), registry.stop()]));
  const install = (folder, ...flags) =>
    kubectl("apply", "-k", join(projectRoot, folder), "--warnings-as-errors", ...flags);

  async function start() {
    await routeToLoopback(api, "chandler-system", port);
    const deployment = await api.get(deploymentPath);
    deployment.spec.template.spec.containers[0].args.push(`--plain-http=${registry.host}`);
    pod = await startPod(cluster, deployment, { port, volume });
    await untilAggregated(api);
  }
  const direct = async (login) => {
    const ca = Buffer.from((await api.get(`${home}/secrets/chandler-ca`)).data["ca-bundle.crt"], "base64");
    return apiClient({ server: pod.url, ca, ...login });
  };
  const bind = (role, kind, name) =>
    api.create(`${rbac}/clusterrolebindings`, {
      metadata: { name: `test-${role}` },
      roleRef: { kind: "ClusterRole", name: role },
      subjects: [{ kind, name, namespace: kind === "User" ? undefined : "default" }],
    });

  await t.test(
    "apply, and describe a pod that the restricted profile admits and the Service reaches",
    async (t) => {
      await install("manifests");
      const { metadata, spec } = (await api.get(deploymentPath)).spec.template;
      t.ok(await api.create(`${home}/pods?dryRun=All`, { metadata: { ...metadata, name: "p" }, spec }));
      const service = (await api.get(`${home}/services/chandler`)).spec;
      t.has(metadata.labels, service.selector);
      t.match(spec.containers[0].ports, [{ name: service.ports[0].targetPort, containerPort: 8443 }]);
      const { items } = await api.get(`${apiServices}?labelSelector=chandler.dev/installation`);
      t.strictSame(
        items.map(({ spec }) => [spec.group, spec.service.port, spec.caBundle]),
        groupNames.toSorted().map((name) => [`${name}.chandler.dev`, service.ports[0].port, undefined]),
      );
    },
  );

  await t.test("the service account serves catalogs and discovery without cluster-admin", async (t) => {
    await api.delete(`${rbac}/clusterrolebindings/chandler-installer`);
    await start();
    t.comment(pod.isPod ? "running as in a pod" : "no mount namespaces here: the token came in a kubeconfig");
    const [container] = (await api.get(deploymentPath)).spec.template.spec.containers;
    for (const probe of [container.startupProbe, container.readinessProbe, container.livenessProbe])
      t.equal(await (await direct()).get(probe.httpGet.path), "ok");

    await pushCatalog(registry.host, "catalog:v1", await publishPackage("", "a", { "1.0.0": {} }));
    await kubectl(
      "create",
      "secret",
      "docker-registry",
      "-n",
      "chandler-system",
      "pull",
      "--docker-server=other.example",
      "--docker-username=u",
      "--docker-password=hunter2",
    );
    await applyCatalog(api, "main", {
      source: imageSource(`${registry.host}/catalog:v1`, { pullSecretRef: { name: "pull" } }),
    });
    t.same(await namesIn(api, "packages"), ["main:a"]);
    await api.create(paths.discoveries, question("one"));

    const eventsOf = (...what) =>
      until(`Events of ${what}`, async () => /\nEvents:\n.*/s.exec(await kubectl("describe", ...what))?.[0]);
    t.match(await eventsOf("discovery", "one"), /Warning +\w+ .* chandler +.*Component c/);
    await until("the catalog's Event", async () =>
      /Normal +Succeeded .* serving 1 package/.test(await eventsOf("clustercatalog", "main")),
    );

    const rotated = () => pod.process.stderr.includes("serving with a new certificate");
    await api.patch(`${home}/secrets/chandler-ca`, {
      metadata: { annotations: { "chandler.dev/refresh": "1" } },
      data: { "ca-bundle.crt": null },
    });
    await until("the Secret to be followed and mended", async () => rotated() && direct());
    t.same(
      logOf(pod).filter(({ level }) => level > 30),
      [],
      "nothing was refused",
    );
  });

  await t.test("with the whole base, it installs an operator", async (t) => {
    const rendered = await kubectl("kustomize", join(projectRoot, "manifests"));
    const binding = rendered.split("---\n").find((text) => text.includes("name: chandler-installer"));
    await kubectl("apply", "-f", "-", { input: binding });
    await extensionTools(api).apply("a", specOf("a"));
    const conditions = [{ type: "Available", status: "True" }];
    const status = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, conditions };
    await until("its Deployment", () =>
      api.patch("/apis/apps/v1/namespaces/default/deployments/a/status", { status }),
    );
    await extensionTools(api).installed("a", "1.0.0");
    const installed = /Normal +Succeeded .* a.v1.0.0 is installed/;
    t.ok(
      await until("its Event", async () =>
        installed.test(await kubectl("describe", "clusterextension", "a")),
      ),
    );
  });

  await t.test("the viewer reads views and asks queries, but cannot plan or write", async (t) => {
    await bind("chandler-viewer", "User", "vera");
    const vera = await cluster.clientFor("vera");
    t.same(await until("the binding", () => namesIn(vera, "bundles")), ["main:a:a.v1.0.0"]);
    t.equal((await ask(vera, { package: "a" })).total, 1);
    t.ok(await vera.get(`${paths.results}/one`));
    t.ok(await vera.get(`${catalogPath("main")}/all`));
    t.match(await vera.get(`${upgrades}/a`), { spec: { installed: { version: "1.0.0" } } });
    await t.rejects(
      vera.create(plans, planOf("a", specOf("a"))),
      /403.*cannot create resource "extensionplans"/,
    );
    await t.rejects(vera.create(paths.discoveries, question("two")), /403/);
    await t.rejects(vera.delete(catalogPath("main")), /403/);
    await t.rejects(vera.get(deployments), /403/);
    await t.rejects(vera.create(extensions, extensionOf("b", specOf("a"))), /403/);
  });

  await t.test("each role grants what the manual says, over every kind that is served", async (t) => {
    const served = await Promise.all(
      groupNames.map(async (name) => {
        const { resources } = await api.get(`/apis/${name}.chandler.dev/v1alpha1`);
        return resources.map((resource) => ({ ...resource, group: `${name}.chandler.dev` }));
      }),
    );
    const isRead = (verb) => ["get", "list", "watch"].includes(verb);
    const views = ({ group, name }, verb) =>
      !group.startsWith("objectdeployment") &&
      (isRead(verb) || name.endsWith("queries") || name === "releaseplans");
    const edits = (resource, verb) =>
      views(resource, verb) || (resource.namespaced && !/\/|^rendertasks$/.test(resource.name));
    const expectations = {
      view: views,
      edit: edits,
      admin: edits,
      "chandler-planner": (resource, verb) =>
        /^(catalog|extension)/.test(resource.group) &&
        (views(resource, verb) || (verb === "create" && resource.group.startsWith("extension"))),
      "chandler-admin": () => true,
    };
    for (const [role, isExpected] of Object.entries(expectations)) {
      await bind(role, "User", role);
      const wrong = async () => {
        const checks = served.flat().flatMap((resource) =>
          resource.verbs.map(async (verb) => {
            const [plural, subresource] = resource.name.split("/");
            const resourceAttributes = { group: resource.group, resource: plural, subresource, verb };
            const { status } = await api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", {
              spec: { user: role, resourceAttributes },
            });
            return status.allowed === isExpected(resource, verb) ? [] : `${verb} ${resource.name}`;
          }),
        );
        return (await Promise.all(checks)).flat();
      };
      await until(`${role} to take effect`, async () => (await wrong()).length === 0, 10_000).catch(() => {});
      t.same(await wrong(), [], role);
    }
    const planner = extensionTools(await cluster.clientFor("chandler-planner"));
    t.equal((await planner.plan("a", specOf("a"))).bundle.version, "1.0.0");
  });

  await t.test("metrics need their role, and a refused write is audited", async (t) => {
    const tokens = {};
    for (const name of ["scraper", "other"]) {
      await api.create("/api/v1/namespaces/default/serviceaccounts", { metadata: { name } });
      if (name === "scraper") await bind("chandler-metrics-reader", "ServiceAccount", name);
      tokens[name] = (await kubectl("create", "token", name)).trim();
    }
    await t.rejects((await direct()).get("/metrics"), /401/);
    const other = await direct({ token: tokens.other });
    await t.rejects(other.get("/metrics"), /403/);
    await t.rejects(other.delete(catalogPath("main")), /403/);
    const metric = await scrape(await direct({ token: tokens.scraper }));
    t.equal(metric("apiserver_request_total", { subresource: "/metrics", code: "403" }), 1);
    t.ok(
      metric("chandler_certificate_expiration_timestamp_seconds", { certificate: "serving" }) >
        Date.now() / 1000,
    );
    const refusal = await until("the audit line", () => logOf(pod).find(({ code }) => code === 403));
    t.match(refusal, { user: "system:serviceaccount:default:other", verb: "delete", name: "main" });
    t.match(
      logOf(pod).find(({ name }) => name === "one"),
      { user: "admin", auditID: /^[\da-f-]{36}$/ },
    );
    for (const secret of ["hunter2", "PRIVATE KEY", ...Object.values(tokens)])
      t.notOk(pod.process.stderr.includes(secret));
  });

  await t.test(
    "uninstall frees the cluster of a dead server, and keeps what it installed and its data",
    async (t) => {
      await pod.stop();
      const plan = await chandler("uninstall", "--dry-run");
      t.ok(await api.get(`${apiServices}/v1alpha1.catalog.chandler.dev`));
      const lines = (await chandler("uninstall")).trim().split("\n");
      t.same(lines, plan.replaceAll("would remove", "removed").trim().split("\n"));
      t.same(
        lines.slice(0, groupNames.length + 1).map((line) => line.split(" ")[1]),
        [...groupNames.map(() => "APIService"), "Deployment"],
      );
      const left = await kubectl.attempt(
        "get",
        "-k",
        join(projectRoot, "manifests"),
        "--ignore-not-found",
        "-o",
        "name",
      );
      t.equal(left.stdout, "namespace/chandler-system\npersistentvolumeclaim/chandler\n");
      await cluster.createNamespace("brief");
      await api.delete("/api/v1/namespaces/brief");
      await api.gone("/api/v1/namespaces/brief");
      t.ok(await api.get(crdPath("a")));
      t.match(await chandler.attempt("uninstall"), { code: 0, stdout: /^$/, stderr: "is not installed" });

      await install("manifests");
      await start();
      t.same(await namesIn(api, "packages"), ["main:a"], "a new install goes on from the volume");
      t.ok(await extensionTools(api).installed("a", "1.0.0"));
    },
  );

  await t.test("the overlay runs two replicas on the etcd that it is given", async (t) => {
    const authority = await createAuthority("etcd-ca");
    const [serving, client] = await Promise.all([
      issueServing(authority, ["127.0.0.1"]),
      issueClient(authority, { commonName: "chandler" }),
    ]);
    const files = { ca: authority.certificate, cert: serving.certificate, key: serving.key };
    const folder = folderOf(files);
    const tls = Object.fromEntries(Object.keys(files).map((name) => [name, join(folder, name)]));
    const [{ servers }] = await Promise.all([startEtcd(t, { tls }), pod.stop()]);
    t.notMatch(await install("manifests/replicas"), "persistentvolumeclaim");
    const metadata = { name: "chandler-etcd" };
    await api.create(`${home}/configmaps`, { metadata, data: { servers: servers.join() } });
    const stringData = { "ca.crt": files.ca, "tls.crt": client.certificate, "tls.key": client.key };
    await api.create(`${home}/secrets`, { metadata, stringData });
    const deployment = await api.get(deploymentPath);
    t.ok(
      await api.create(`${home}/pods?dryRun=All`, {
        metadata: { name: "p" },
        spec: deployment.spec.template.spec,
      }),
    );

    const [other] = await Promise.all([startPod(cluster, deployment, { port: 0 }), start()]);
    t.teardown(other.stop);
    await api.create(paths.discoveries, question("shared"));
    const { cert, key } = connectionOf(cluster.kubeconfig);
    const replicas = await Promise.all([pod, other].map(({ url }) => direct({ cert, key, server: url })));
    t.ok(await replicas[1].ready(`${paths.discoveries}/shared`, "False"));
    const leads = await Promise.all(
      replicas.map(async (one) => (await scrape(one))("leader_election_master_status")),
    );
    t.same(leads.sort(), [0, 1]);
    t.match(await chandler("uninstall", "--dry-run"), "PodDisruptionBudget chandler-system/chandler");
  });
});

t.test("uninstall says what to do with a standalone server", async (t) => {
  const server = await startInProcess();
  t.teardown(() => server.stop());
  t.match(await commandsFor(server.kubeconfig).attempt("uninstall"), {
    code: 1,
    stderr: "delete its data folder",
  });
});

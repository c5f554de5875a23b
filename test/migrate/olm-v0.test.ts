// These tests migrate from OLM v0 on a real control plane, with its garbage collector.
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { documentsIn, pushCatalog } from "../support/catalogs.ts";
import { chandlerBin, paths, startChandler } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { bareEnvironment, checkMistakes, commandsFor } from "../support/commands.ts";
import { dataFolder, needs, projectRoot, scratch, toolPath } from "../support/environment.ts";
import {
  deploymentPath,
  extensions,
  extensionTools,
  operator,
  publishPackage,
  runDeployments,
  webhook,
} from "../support/extensions.ts";
import {
  defineOlmV0,
  installedByOlmV0,
  listInstalled,
  olmObject,
  olmV0Definitions,
  replay,
  watchForHarm,
} from "../support/olm-v0.ts";
import { attempt, run } from "../support/processes.ts";
import { startRegistry } from "../support/registry.ts";
import { namespace, pathOf, workload } from "../support/rollouts.ts";

const OLM = "/apis/operators.coreos.com/v1alpha1";
const rbac = "/apis/rbac.authorization.k8s.io/v1";
const webhookConfigurations = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
const canRead = (resource) => ({ apiGroups: [""], resources: [resource], verbs: ["get"] });
const catalogSource = (name, spec, place = "olm") => olmObject("CatalogSource", place, name, { spec });
const operatorGroup = (place, spec = {}) => olmObject("OperatorGroup", place, "operators", { spec });

/** Gives the options of `operator` for a bundle that has namespaced permissions too. Only 1.0.0 has DROPPED. */
function bundleOptions(name, version, { csv, ...options }) {
  const isFirst = version === "1.0.0";
  const env = [{ name: "KEPT" }, ...(isFirst ? [{ name: "DROPPED" }] : [])];
  const containers = [{ name: "manager", image: `registry.example/${name}:${version}`, env }];
  const rules = isFirst ? [canRead("nodes")] : [];
  const { install } = operator(name, version, { rules, pod: { containers } })[0].spec;
  install.spec.permissions = [{ serviceAccountName: name, rules: [canRead("configmaps")] }];
  // In OLM v0 the CSV's annotation wins over this one.
  install.spec.deployments[0].spec.template.metadata.annotations = { owner: "pod" };
  return { ...options, annotations: { owner: "csv" }, csv: { ...csv, install } };
}

/** Publishes and lays out PREFIX-shop, which watches one other namespace and brought in PREFIX-store, which has webhooks. */
async function layOutPair(host, prefix) {
  const [store, shop, watched] = ["store", "shop", "watched"].map((name) => `${prefix}-${name}`);
  const rules = [
    {
      apiGroups: [`${store}.example.com`],
      apiVersions: ["v1"],
      resources: ["widgets"],
      operations: ["CREATE"],
    },
  ];
  const webhookdefinitions = [
    webhook(store, "ValidatingAdmissionWebhook", { rules }),
    webhook(store, "ConversionWebhook", { conversionCRDs: [`widgets.${store}.example.com`] }),
  ];
  const properties = [
    { type: "olm.package.required", value: { packageName: store, versionRange: ">=1.0.0" } },
  ];
  const viewer = {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata: { name: `${shop}-viewer` },
    rules: [canRead("pods")],
  };
  const installModes = [{ type: "SingleNamespace", supported: true }];
  const bundles = {
    [store]: { csv: { webhookdefinitions } },
    [shop]: { crd: null, objects: [viewer], properties, csv: { installModes } },
  };
  const documents = [];
  for (const [name, options] of Object.entries(bundles)) {
    const versions = ["1.0.0", "1.1.0"].map((version) => [version, bundleOptions(name, version, options)]);
    documents.push(...(await publishPackage(host, name, Object.fromEntries(versions))));
  }
  await pushCatalog(host, `${prefix}:latest`, documents);
  const install = (name, options) =>
    installedByOlmV0(operator(name, "1.0.0", bundleOptions(name, "1.0.0", bundles[name])), {
      namespace: name,
      catalog: prefix,
      ...options,
    });
  return [
    ...[store, shop, watched].map(namespace),
    catalogSource(prefix, { sourceType: "grpc", image: `registry.example/${prefix}` }),
    operatorGroup(store),
    operatorGroup(shop, { targetNamespaces: [watched] }),
    ...install(store, { isGenerated: true, subscription: { channel: "stable" } }),
    ...install(shop, {
      target: watched,
      properties,
      subscription: { installPlanApproval: "Manual", config: { env: [{ name: "TZ", value: "UTC" }] } },
    }),
  ];
}

/** Adds to each package of the sample a bundle that differs only in its version and its containers' images. */
function withSuccessors(documents) {
  const successors = documents
    .filter(({ schema }) => schema === "olm.bundle")
    .map((bundle) => {
      const next = { ...structuredClone(bundle), name: `${bundle.package}.v99.0.0` };
      for (const { type, value } of next.properties) {
        if (type === "olm.package") value.version = "99.0.0";
        const object =
          type === "olm.bundle.object" && JSON.parse(Buffer.from(value.data, "base64").toString());
        if (object.kind !== "ClusterServiceVersion") continue;
        [object.metadata.name, object.spec.version] = [next.name, "99.0.0"];
        for (const { spec } of object.spec.install.spec.deployments)
          spec.template.spec.containers[0].image = "registry.example/next:99";
        value.data = Buffer.from(JSON.stringify(object)).toString("base64");
      }
      const channel = documents.find((one) => one.schema === "olm.channel" && one.package === bundle.package);
      channel.entries.push({ name: next.name, replaces: bundle.name });
      return next;
    });
  return [...documents, ...successors];
}

t.test("migrate olm-v0", needs({ tools: [...clusterTools, "crane"] }), async (t) => {
  const [cluster, registry] = await Promise.all([
    startCluster({ controllerManager: false }),
    startRegistry(),
  ]);
  const { api } = cluster;
  const mirrors = ["registry.example", "quay.io"].flatMap((from) => [
    "--registry-mirror",
    `${from}=${registry.host}`,
  ]);
  const server = await startChandler({
    cluster,
    flags: ["--groups", "catalog,objectdeployment,extension", "--plain-http", registry.host, ...mirrors],
  });
  const kubelet = await runDeployments(api);
  t.teardown(async () => {
    kubelet.stop();
    await server.stop();
    await Promise.all([cluster.stop(), registry.stop()]);
  });
  const chandler = commandsFor(cluster.kubeconfig);
  const migrate = (...flags) => chandler.attempt("migrate", "olm-v0", "--timeout", "120s", ...flags);
  const tools = extensionTools(api);
  const namesIn = async (path) => (await api.get(path)).items.map(({ metadata }) => metadata.name);
  /** Both of these return how often the migration died before it was complete. */
  async function migrateWithFaults() {
    const output = await run(process.execPath, [
      join(import.meta.dirname, "interrupt.js"),
      cluster.kubeconfig,
    ]);
    return Number(/OLM owns nothing now.*\n(\d+)\n$/.exec(output)?.[1]);
  }
  async function migrateWithKills(large) {
    const env = bareEnvironment({ KUBECONFIG: cluster.kubeconfig, KILL_LOG: join(scratch(), "kills") });
    writeFileSync(env.KILL_LOG, "");
    const command = ["--import", join(import.meta.dirname, "kill.js"), chandlerBin, "migrate", "olm-v0"];
    for (let kills = 0; ; kills++) {
      // The first runs die before they reach the large operators, and would only plan those again and again.
      const skips = kills < 4 ? large.flatMap((name) => ["--skip", name]) : [];
      const { code, stdout, stderr } = await attempt(process.execPath, [...command, ...skips], { env });
      if (code === 0 && stdout.includes("OLM owns nothing now")) return kills;
      if (code !== "SIGKILL") throw new Error(`the migration ended with ${code}: ${stderr}`);
    }
  }
  /** Runs the line of the guide that starts with these words, in a shell. */
  function followGuide(start, fillIn = (line) => line) {
    const lines = readFileSync(join(projectRoot, "docs/guides/olm-v0.md"), "utf8").split("\n");
    const line = lines.map((one) => one.trim()).find((one) => one.startsWith(start));
    const env = bareEnvironment({ KUBECONFIG: cluster.kubeconfig, PATH: `${bin}:${process.env.PATH}` });
    return run("bash", ["-e", "-o", "pipefail", "-c", fillIn(line)], { env, cwd: bin });
  }
  const bin = scratch();
  symlinkSync(toolPath("kubectl"), join(bin, "kubectl"));
  writeFileSync(join(bin, "chandler"), `#!/bin/sh\nexec "${process.execPath}" "${chandlerBin}" "$@"\n`, {
    mode: 0o755,
  });

  await checkMistakes(t, chandler, [[["migrate", "olm-v0"], /there is no OLM v0 to take over from/]]);
  await defineOlmV0(api);
  await cluster.startControllerManager();
  const controllers = ["olm-operator", "catalog-operator"].map((name) => workload("Deployment", name));
  for (const { metadata } of controllers) metadata.namespace = "olm";
  const unserved = catalogSource("by-address", { sourceType: "grpc", address: "127.0.0.1:1" });
  await replay(
    api,
    [namespace("olm"), ...controllers, unserved, ...(await layOutPair(registry.host, "calm"))],
    ["calm-store-service-cert"],
  );

  await t.test("while OLM runs, only a dry run works", async (t) => {
    await checkMistakes(t, chandler, [
      [["migrate", "olm-v0"], /OLM still runs; .*kubectl scale deployment olm-operator -n olm --replicas=0/],
    ]);
    t.match(await migrate("--dry-run"), {
      code: 0,
      stdout: `catalog calm: would be imported
extension calm-shop: would adopt calm-shop/calm-shop.v1.0.0, pinned to 1.0.0
extension calm-store: would adopt calm-store/calm-store.v1.0.0, pinned to 1.0.0
Nothing was changed.
`,
      stderr: /^(warning: OLM still runs.*\n){2}warning: CatalogSource olm\/by-address is not imported/,
    });
    await api.delete(pathOf(unserved));
    await followGuide("kubectl scale");
  });

  await t.test("what cannot be taken over is refused by name, before any change", async (t) => {
    const records = (name, options, csv) =>
      installedByOlmV0(operator(name, "1.0.0", { csv }), {
        namespace: "default",
        catalog: "calm",
        ...options,
      }).slice(0, 2);
    const [[, between], [subscription, failed]] = [records("between"), records("failed")];
    const misfits = [
      ...records("twice"),
      ...records("twice", { namespace: "kube-public" }),
      ...records("multi", { target: "a,b" }),
      ...records(
        "metrics",
        {},
        { apiservicedefinitions: { owned: [{ group: "metrics.example", version: "v1" }] } },
      ),
      ...records("patient", { subscription: { config: { tolerations: [{ tolerationSeconds: 2 ** 60 }] } } }),
      ...records("stale", { target: "elsewhere" }),
      ...[between, { ...between, metadata: { ...between.metadata, name: "between.v2.0.0" } }],
      ...[subscription, { ...failed, status: { phase: "Failed" } }],
    ];
    for (const { metadata } of misfits) delete metadata.finalizers;
    await replay(api, misfits);
    const before = await listInstalled(api);
    const { code, stderr } = await migrate("--skip", "calm-store");
    t.equal(code, 1);
    t.match(stderr.trimEnd().split("\n"), [
      "error: between: OLM is between between.v1.0.0 and between.v2.0.0",
      "error: calm-shop: it requires calm-store, which is skipped",
      "error: failed: default/failed.v1.0.0 is Failed, not Succeeded",
      "error: metrics: default/metrics.v1.0.0 owns the APIService v1.metrics.example",
      "error: multi: default/multi.v1.0.0 watches a,b, and Chandler has no MultiNamespace mode",
      "error: patient: its field tolerationSeconds holds an integer beyond 2^53",
      "error: stale: it watches elsewhere, but its OperatorGroup means all",
      "error: twice: it is installed in default and kube-public",
      "error: 8 extensions cannot be taken over, so none was",
    ]);
    t.strictSame([await namesIn(paths.catalogs), await namesIn(extensions)], [[], []]);
    const marked = (objects) =>
      objects.filter(({ kind, metadata }) => kind !== "Deployment" && metadata.labels?.["olm.managed"]);
    t.strictSame(marked(await listInstalled(api)), marked(before));
    for (const misfit of misfits) await api.delete(pathOf(misfit));
  });

  await t.test("operators are adopted with no harm, one at a time with --skip", async (t) => {
    const harms = await watchForHarm(api);
    t.match(await migrate("--skip", "calm-shop"), {
      code: 1,
      stdout: "extension calm-store: adopted calm-store/calm-store.v1.0.0, pinned to 1.0.0",
      stderr: /^error: do not delete OLM's CRDs yet: that would delete 8 objects of .*calm-shop.v1.0.0\n$/,
    });
    t.strictSame(await namesIn(`${OLM}/subscriptions`), ["calm-shop-stable"]);
    t.match(await migrate(), { code: 0, stdout: /pinned to 1.0.0\nOLM owns nothing now/, stderr: /^$/ });
    t.strictSame(await harms(), []);

    const [shop, store] = (await api.get(extensions)).items;
    t.match(shop.spec, {
      namespace: "calm-shop",
      source: { catalog: { packageName: "calm-shop", version: "1.0.0", channels: ["stable"] } },
      upgrade: { approval: "Manual" },
      dependencies: { policy: "Install" },
      config: { inline: { watchNamespace: "calm-watched", deploymentConfig: { env: [{ name: "TZ" }] } } },
    });
    t.strictSame(shop.spec.install, { userRoles: true });
    t.strictSame(
      [shop.metadata.labels, store.metadata.labels],
      [undefined, { "chandler.dev/installed-as": "dependency" }],
    );
    const { data } = await api.get("/api/v1/namespaces/calm-store/secrets/calm-store-service-cert");
    t.not(data["ca.crt"], data.olmCAKey, "a certificate that was due is renewed");
  });

  await t.test("a role goes only if Chandler's grant all that it does", async (t) => {
    const ofOlm = async (plural) =>
      (await namesIn(`${rbac}/${plural}`)).filter((name) => /^calm.*-(own|cluster|condition)$/.test(name));
    t.strictSame([await ofOlm("clusterroles"), await ofOlm("clusterrolebindings")], [[], []]);
    const kept = ["calm-shop.v1.0.0-condition", "calm-shop.v1.0.0-own", "calm-store.v1.0.0-condition"];
    t.strictSame([await ofOlm("roles"), await ofOlm("rolebindings")], [kept, kept]);
    t.strictSame(
      await namesIn(`${rbac}/roles?labelSelector=chandler.dev/kept-for%3Dcalm-shop`),
      kept.slice(0, 2),
    );
  });

  await t.test("a migration that dies after each of its writes ends the same", async (t) => {
    await replay(api, await layOutPair(registry.host, "torn"), ["torn-store-service-cert"]);
    const harms = await watchForHarm(api);
    const deaths = await migrateWithFaults();
    t.ok(deaths > 35, `it died ${deaths} times`);
    t.strictSame(await harms(), []);

    const records = [
      `${OLM}/subscriptions`,
      `${OLM}/clusterserviceversions`,
      "/apis/operators.coreos.com/v1/operators",
    ];
    const lists = await Promise.all([extensions, paths.catalogs, ...records].map((path) => api.get(path)));
    const all = [...(await listInstalled(api)), ...lists.flatMap(({ items }) => items)];
    const endOf = (prefix) =>
      all
        .filter(({ metadata }) => metadata.name.includes(prefix) && metadata.namespace !== "chandler-system")
        .map(({ kind, metadata, spec, rules, subjects, data }) => {
          const {
            namespace,
            name,
            labels,
            annotations = {},
            ownerReferences,
            finalizers,
            managedFields = [],
          } = metadata;
          const managers = managedFields.map(({ manager }) => manager).sort();
          const owners = ownerReferences?.map((owner) => owner.name);
          const keys = [Object.keys(annotations), Object.keys(data ?? {})];
          return JSON.stringify([
            kind,
            namespace,
            name,
            labels,
            keys,
            owners,
            finalizers,
            managers,
            spec,
            rules,
            subjects,
          ])
            .replaceAll(prefix, "PREFIX")
            .replace(/"caBundle":"[^"]*"|127\.0\.100\.\d+|\.v1\.0\.0-[-0-9a-z]{25,}/g, "");
        })
        .sort();
    t.ok(endOf("calm").length > 25);
    t.strictSame(endOf("torn"), endOf("calm"));
  });

  const sampled = [];
  await t.test(
    "what real OLM v0 made is adopted with no harm, through SIGKILLs",
    needs({ data: true }),
    async (t) => {
      const folder = scratch();
      await run("tar", ["-xf", join(dataFolder, "olm/olm-v0-cluster.tar.xz"), "-C", folder]);
      const [objects, catalog] = ["objects.jsonl", "catalog.json"].map((file) =>
        documentsIn(readFileSync(join(folder, file), "utf8")),
      );
      await pushCatalog(registry.host, "catalog:v1", withSuccessors(catalog));
      await replay(
        api,
        objects.filter(({ kind, metadata }) => kind !== "Namespace" || metadata.name !== "olm"),
      );
      const harms = await watchForHarm(api);
      await followGuide("kubectl get catalogsources");
      await api.ready(`${paths.catalogs}/community`);
      t.match(await migrate("--dry-run"), {
        code: 0,
        stdout: /(would adopt.*\n.*){5}Nothing was changed/,
        stderr: /^$/,
      });
      const deaths = await migrateWithKills([
        "rabbitmq-cluster-operator",
        "rabbitmq-messaging-topology-operator",
      ]);
      t.ok(deaths > 8, `it died ${deaths} times`);
      t.strictSame(await harms(), []);

      sampled.push(...objects.filter(({ kind }) => kind === "Subscription").map(({ spec }) => spec.name));
      t.strictSame(
        (await namesIn(extensions)).filter((name) => !/^(calm|torn)-/.test(name)),
        sampled,
      );
      t.strictSame(await namesIn(`${extensions}?labelSelector=chandler.dev/installed-as%3Ddependency`), [
        "calm-store",
        "rabbitmq-cluster-operator",
        "torn-store",
      ]);
      const { data } = await api.get(
        "/api/v1/namespaces/operators/secrets/kepler-operator-controller-service-cert",
      );
      t.equal(data["ca.crt"], data.olmCAKey, "a fresh certificate stays");
      const userRoles = (roles) =>
        roles
          .filter(({ metadata }) => metadata.ownerReferences?.[0].kind === "customresourcedefinition")
          .map(({ metadata, rules }) => [metadata.name, rules]);
      const held = await api.get(`${rbac}/clusterroles?labelSelector=chandler.dev/owner-name`);
      t.strictSame(userRoles(held.items), userRoles(objects), "the roles of users are adopted as they are");
    },
  );

  await t.test(
    "a CSV without a Subscription is adopted as its OperatorGroup's service account",
    async (t) => {
      const rules = [
        {
          apiGroups: ["lone.example.com"],
          apiVersions: ["v1"],
          resources: ["widgets"],
          operations: ["CREATE"],
        },
      ];
      const options = {
        crd: null,
        csv: { webhookdefinitions: [webhook("lone", "ValidatingAdmissionWebhook", { rules })] },
      };
      await tools.publish(
        registry.host,
        "lone",
        await publishPackage(registry.host, "lone", { "1.0.0": options }),
      );
      const [, ...objects] = installedByOlmV0(operator("lone", "1.0.0", options), { namespace: "lone" });
      await replay(api, [
        namespace("lone"),
        operatorGroup("lone", { serviceAccountName: "scoped" }),
        ...objects,
      ]);
      const harms = await watchForHarm(api);
      t.match(await migrate(), {
        code: 1,
        stderr: /^error: lone: .* lone\/scoped lacks .* chandler migrate olm-v0 --rbac prints/,
      });
      await followGuide("chandler migrate olm-v0 --rbac");
      await followGuide("kubectl apply -f installer-rbac.yaml");
      t.match(await migrate(), {
        code: 0,
        stdout: /^extension lone: adopted lone\/lone.v1.0.0, pinned to 1.0.0\nOLM owns nothing/,
      });
      t.strictSame(await harms(), []);
      const { spec } = await api.get(`${extensions}/lone`);
      t.strictSame(
        [spec.install.impersonate, spec.source.catalog.selector],
        [{ serviceAccountName: "scoped" }, undefined],
      );
    },
  );

  await t.test("an unapproved install waits, and OLM's package server goes", async (t) => {
    const owned = [{ group: "packages.operators.coreos.com", version: "v1" }];
    const [, csv] = installedByOlmV0(
      operator("packageserver", "1.0.0", { csv: { apiservicedefinitions: { owned } } }),
      { namespace: "olm" },
    );
    const service = {
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: { name: "v1.packages.operators.coreos.com" },
      spec: {
        ...owned[0],
        groupPriorityMinimum: 1,
        versionPriority: 1,
        service: { namespace: "olm", name: "absent" },
      },
    };
    const spec = { name: "unapproved", source: "calm", channel: "stable", installPlanApproval: "Manual" };
    await replay(api, [csv, service, olmObject("Subscription", "default", "unapproved", { spec })]);
    t.match(await migrate(), {
      code: 0,
      stdout: /^extension unapproved: .* once spec.suspend is cleared\nOLM owns nothing now/,
    });
    t.equal((await api.get(`${extensions}/unapproved`)).spec.suspend, true);
    await api.gone(pathOf(service));
    t.match(await migrate(), { code: 0, stdout: /^OLM owns nothing now/, stderr: /^$/ });
  });

  await t.test("deleting OLM's CRDs does no harm", async (t) => {
    const canary = await api.create("/api/v1/namespaces/olm/configmaps", {
      metadata: {
        name: "canary",
        ownerReferences: (await api.get(`${OLM}/namespaces/olm/catalogsources`)).items.map(
          ({ apiVersion, kind, metadata: { name, uid } }) => ({ apiVersion, kind, name, uid }),
        ),
      },
    });
    const owners = (await listInstalled(api)).flatMap(({ metadata }) => metadata.ownerReferences ?? []);
    t.notMatch(JSON.stringify(owners), "operators.coreos.com");
    const harms = await watchForHarm(api);
    await followGuide("kubectl get crd");
    for (const path of [...olmV0Definitions, pathOf(canary)]) await api.gone(path);
    t.strictSame(await harms(), []);
  });

  await t.test("an upgrade then works, and drops what only OLM or the old bundle set", async (t) => {
    const harms = await watchForHarm(api);
    const upgrades = [["torn-store", "1.1.0"], ...sampled.map((name) => [name, "99.0.0"])];
    for (const [name, version] of upgrades)
      await api.patch(`${extensions}/${name}`, { spec: { source: { catalog: { version } } } });
    await followGuide("kubectl patch", (line) => line.replace("NAME", "torn-shop"));
    // The extension has Manual approval, as its Subscription had.
    await api.patch(`${extensions}/torn-shop`, { spec: { upgrade: { approvedBundle: "torn-shop.v1.1.0" } } });
    for (const [name, version] of [...upgrades, ["torn-shop", "1.1.0"]]) await tools.installed(name, version);
    const { metadata, spec } = await api.get(deploymentPath("torn-shop", "torn-shop"));
    t.strictSame(spec.template.spec.containers[0].env, [{ name: "KEPT" }, { name: "TZ", value: "UTC" }]);
    t.strictSame(spec.template.metadata.annotations, {
      owner: "pod",
      "olm.targetNamespaces": "torn-watched",
    });
    t.notMatch(JSON.stringify(metadata.annotations), "keep-pod-template");
    const { items } = await api.get("/apis/apps/v1/deployments");
    const upgraded = items.filter(({ metadata }) => !/^(calm-|lone|olm$)/.test(metadata.namespace));
    t.notMatch(JSON.stringify(upgraded.map(({ spec }) => spec)), /OPERATOR_CONDITION_NAME|olmcahash/);

    await api.until(
      `${rbac}/clusterroles`,
      (list) => !/"torn-\w+\.v1\.0\.0-/.test(JSON.stringify(list.items.map((one) => one.metadata.name))),
    );
    // A second, untrusted copy of a webhook shows that the watch would have noticed either fault.
    const original = await api.get(`${webhookConfigurations}/v.calm-store.example.com-x7k2p`);
    delete original.webhooks[0].clientConfig.caBundle;
    await api.create(webhookConfigurations, { metadata: { name: "copy" }, webhooks: original.webhooks });
    t.strictSame(
      (await harms()).sort(),
      [
        ...upgraded.map(
          (one) => `${deploymentPath(one.metadata.name, one.metadata.namespace)} changed its pod template`,
        ),
        "ValidatingWebhookConfiguration v.calm-store.example.com is not trusted",
        "ValidatingWebhookConfiguration v.calm-store.example.com is registered 2 times",
        "lost: torn-shop/torn-shop get nodes./* in *",
        "lost: torn-store/torn-store get nodes./* in *",
      ].sort(),
    );
  });
});

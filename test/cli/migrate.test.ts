// These tests migrate from OLM v1 on a real control plane, with its garbage collector.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { previewTemplate } from "../../cli/migrate/adoption-checks.ts";
import { ClusterClient } from "../../cluster/client.ts";
import { documentsIn, packageOf, pushCatalog } from "../support/catalogs.ts";
import { paths, startChandler } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { checkMistakes, commandsFor } from "../support/commands.ts";
import { dataFolder, freePort, needs, scratch } from "../support/environment.ts";
import {
  crdPath,
  deploymentPath,
  extensions,
  operator,
  publishPackage,
  runDeployments,
} from "../support/extensions.ts";
import { defineKind, installOlm, OLM, olmDefinitions, olmNamespace, renderedByOlm } from "../support/olm.ts";
import { pushImage, startRegistry } from "../support/registry.ts";
import { configMap, namespace, pathOf, sets, widget, workload } from "../support/rollouts.ts";

const withVariables = (name, version, variables) => ({
  objects: [
    { apiVersion: "v1", kind: "ConfigMap", metadata: { name, annotations: name === "helm" ? keep : {} } },
  ],
  pod: {
    containers: [
      {
        name: "manager",
        image: `registry.example/${name}:${version}`,
        env: variables.map((one) => ({ name: one })),
      },
    ],
  },
});
const bundleOf = (packageName, version) => ({
  packageName,
  name: `${packageName}.v${version}`,
  version,
  image: `registry.example/${packageName}:${version}`,
});
const keep = { "helm.sh/resource-policy": "keep" };

/** Loads a published bundle with webhooks, and the objects that OLM's own renderer made of it. */
async function upstreamSample(host, name, version) {
  const folder = join(dataFolder, "olm/bundles", name, version);
  const [{ objects }] = documentsIn(
    readFileSync(join(dataFolder, `olm/expected/render-${name}-${version}.jsonl`), "utf8"),
  );
  const shipped = readdirSync(join(folder, "manifests")).flatMap((file) =>
    parseYamlDocuments(readFileSync(join(folder, "manifests", file), "utf8")),
  );
  // The samples leave out the schemas of CRDs.
  for (const { kind, metadata, spec } of objects.filter(
    (object) => object.kind === "CustomResourceDefinition",
  ))
    Object.assign(spec, {
      ...shipped.find((one) => one.kind === kind && one.metadata.name === metadata.name).spec,
      ...spec,
    });
  // OLM gives these a namespace, which the cluster ignores.
  for (const { kind, metadata } of objects)
    if (kind.endsWith("WebhookConfiguration")) delete metadata.namespace;
  await pushImage(host, `${name}:${version}`, { folder });
  const documents = packageOf(name, [version]);
  documents[2].image = `registry.example/${name}:${version}`;
  return { objects, documents };
}

t.test("migrate olm", needs({ tools: [...clusterTools, "crane"] }), async (t) => {
  const [cluster, registry] = await Promise.all([
    startCluster({ controllerManager: false }),
    startRegistry(),
  ]);
  const server = await startChandler({
    cluster,
    flags: [
      "--plain-http",
      registry.host,
      "--registry-mirror",
      `registry.example=${registry.host}`,
      "--webhook-certs",
      "cert-manager",
    ],
  });
  const { api } = cluster;
  let kubelet = await runDeployments(api);
  t.teardown(async () => {
    kubelet.stop();
    await server.stop();
    await Promise.all([cluster.stop(), registry.stop()]);
  });
  const chandler = commandsFor(cluster.kubeconfig);
  const migrate = (...flags) => chandler.attempt("migrate", "olm", "--timeout", "90s", ...flags);
  const kubeconfigWith = (change) => {
    const config = JSON.parse(readFileSync(cluster.kubeconfig, "utf8"));
    change(config);
    const file = join(scratch(), "kubeconfig");
    writeFileSync(file, JSON.stringify(config));
    return ["--kubeconfig", file];
  };
  const port = await freePort();
  const nowhere = kubeconfigWith(
    ({ clusters }) => (clusters[0].cluster.server = `https://127.0.0.1:${port}`),
  );
  await checkMistakes(t, chandler, [
    [["migrate", "olm", "--timeout", "soon"], /must be a positive duration/],
    [["migrate", "olm", ...nowhere], /cannot reach the cluster/],
  ]);

  // There is one operator under each layout, and each has a newer version that must not be taken.
  const olm = await installOlm(api);
  const documents = [];
  const objects = [];
  const installed = {};
  for (const name of ["deployed", "helm", "sets"]) {
    const versions = {
      "1.0.0": withVariables(name, "1.0.0", ["KEPT", "DROPPED"]),
      "1.1.0": withVariables(name, "1.1.0", ["KEPT"]),
    };
    documents.push(...(await publishPackage(registry.host, name, versions)));
    const ownsNamespace = name === "deployed";
    const extension = await olm.addExtension(name, ownsNamespace ? undefined : "operators", {
      packageName: name,
      version: "1.x",
    });
    const bundle = bundleOf(name, "1.0.0");
    const rendered = renderedByOlm(operator(name, "1.0.0", versions["1.0.0"]), "operators");
    if (ownsNamespace) rendered.unshift(namespace("operators"));
    if (name === "helm") {
      rendered.push(configMap("extra", {}, "operators"));
      await olm.installByHelm(extension, bundle, rendered);
    } else await olm.installByRevisions(extension, bundle, rendered, { hasDeployment: name === "deployed" });
    const precious = widget(`${name}.example.com`, "precious");
    await api.until(`/apis/${precious.apiVersion}`, () => true);
    await api.apply(pathOf(precious), precious);
    objects.push(...rendered, precious);
    installed[name] = extension;
  }
  await pushCatalog(registry.host, "catalog:latest", documents);
  await olm.addCatalog("operators", `${registry.host}/catalog:latest`, { priority: 7 });
  const tracking = {
    labels: {
      team: "harbour",
      "app.kubernetes.io/instance": "operators",
      "argocd.argoproj.io/instance": "operators",
      "kapp.k14s.io/app": "1",
      "applyset.kubernetes.io/part-of": "applyset-1-v1",
    },
    annotations: { "argocd.argoproj.io/tracking-id": "operators" },
  };
  for (const path of ["clustercatalogs/operators", "clusterextensions/helm"])
    await api.patch(`${OLM}/${path}`, { metadata: tracking });
  const controller = workload("Deployment", "operator-controller-controller-manager");
  controller.metadata.namespace = olmNamespace;
  await api.apply(pathOf(controller), controller);
  await cluster.startControllerManager();

  const live = (some = objects) => Promise.all(some.map((object) => api.get(pathOf(object))));
  const essence = async (some) =>
    (await live(some)).map(({ kind, metadata, spec }) => ({ kind, uid: metadata.uid, pods: spec?.template }));
  const ownedCount = async () => (await live()).filter(({ metadata }) => metadata.ownerReferences).length;
  const [before, ownedBefore] = [await essence(), await ownedCount()];
  const namesIn = async (path) => (await api.get(path)).items.map(({ metadata }) => metadata.name);

  await t.test("a dry run changes nothing, and works while OLM runs", async (t) => {
    t.match(await migrate("--dry-run"), {
      code: 0,
      stdout: `catalog operators: would be imported
extension deployed: would adopt 7 objects, pinned to 1.0.0
extension helm: would adopt 7 objects, pinned to 1.0.0
extension sets: would adopt 6 objects, pinned to 1.0.0
Nothing was changed.
`,
      stderr: /^warning: OLM still runs.*\nwarning: bundles cannot be checked until/,
    });
    t.strictSame([...(await namesIn(paths.catalogs)), ...(await namesIn(extensions))], []);
  });

  await t.test("OLM must be stopped", async (t) => {
    await checkMistakes(t, chandler, [
      [["migrate", "olm"], /kubectl scale deployment operator-controller-\S+ -n olmv1-system/],
    ]);
    await api.patch(pathOf(controller), { spec: { replicas: 0 } });
    await api.until(pathOf(controller), ({ status }) => !status.replicas);
    const lease = {
      apiVersion: "coordination.k8s.io/v1",
      kind: "Lease",
      metadata: { name: "catalogd-operator-lock", namespace: olmNamespace },
    };
    const renewTime = new Date().toISOString().replace("Z", "000Z");
    await api.apply(pathOf(lease), {
      ...lease,
      spec: { holderIdentity: "laptop", renewTime, leaseDurationSeconds: 3600 },
    });
    await checkMistakes(t, chandler, [[["migrate", "olm"], /laptop holds OLM's lease/]]);
    await api.patch(pathOf(lease), { spec: { renewTime: "2020-01-01T00:00:00.000000Z" } });
    await checkMistakes(t, chandler, [
      [["migrate", "olm", "--skip", "hlem"], /OLM has no extension "hlem"; .*helm/],
    ]);
  });

  await t.test("no extension is adopted while one cannot be", async (t) => {
    const failed = await olm.addRelease(installed.helm, bundleOf("helm", "1.1.0"), 11, "failed");
    t.match(await migrate(), {
      code: 1,
      stderr: "error: helm: OLM has not finished rolling out helm.v1.1.0",
    });
    await api.delete(pathOf(failed));

    const { ownerReferences } = (await api.get("/api/v1/namespaces/operators/configmaps/sets")).metadata;
    const reown = (owners) =>
      api.patch("/api/v1/namespaces/operators/configmaps/sets?fieldManager=olm.operatorframework.io/x", {
        metadata: { ownerReferences: owners },
      });
    await reown(null);
    const inject = (value) =>
      api.patch(crdPath("deployed"), {
        metadata: { annotations: { "service.beta.openshift.io/inject-cabundle": value } },
      });
    await inject("true");
    const { code, stderr } = await migrate();
    t.equal(code, 1);
    t.match(stderr.trimEnd().split("\n"), [
      /^error: deployed: .* run Chandler with --webhook-certs openshift/,
      /^error: sets: ConfigMap operators\/sets is not OLM's/,
      /^error: 2 extensions cannot be taken over, so none was/,
    ]);
    t.strictSame(await namesIn(extensions), []);
    await reown(ownerReferences);
    await inject(null);
  });

  await t.test("OLM loses nothing until the adoption is verified", async (t) => {
    kubelet.stop();
    const killed = chandler.launch("migrate", "olm");
    await api.until(`${extensions}/deployed`, () => true);
    await killed.stop("SIGKILL");
    t.match(await migrate("--timeout", "500ms"), {
      code: 1,
      stderr: /^error: the extension deployed is not ready after 0.5 s: /m,
    });
    t.equal(await ownedCount(), ownedBefore);
    kubelet = await runDeployments(api);
  });

  await t.test("a Deployment whose status changes after it was read is still previewed", async (t) => {
    const manifest = workload("Deployment", "busy");
    const location = { path: pathOf(manifest), isNamespaced: true };
    const live = await api.apply(location.path, manifest);
    await api.patch(`${location.path}/status`, { status: { collisionCount: 1 } });
    const client = await ClusterClient.connect(cluster.kubeconfig);
    t.teardown(() => client.close());
    t.same(await previewTemplate(client, { manifest, location, live }), Array(2).fill(live.spec.template));
  });

  await t.test("a run that fails half-way through the release can be finished", async (t) => {
    await cluster.grant("limited", [
      { apiGroups: ["*"], resources: ["*"], verbs: ["get", "list", "create"] },
      { apiGroups: ["", "apps"], resources: ["*"], verbs: ["patch"] },
    ]);
    const limited = kubeconfigWith(({ users }) => (users[0].user.as = "limited"));
    t.match(await migrate(...limited), {
      code: 1,
      stderr: /^error: .* is forbidden: User "limited" cannot patch/m,
    });
    const owned = await ownedCount();
    t.ok(owned > 0 && owned < ownedBefore);

    t.match(await migrate("--skip", "sets"), {
      code: 1,
      stderr:
        /helm: ConfigMap operators\/extra is no part of the bundle.*\nerror: do not delete OLM's CRDs yet: that would delete 6 objects of ClusterObjectSet sets-/,
    });
    t.match(await migrate(), {
      code: 0,
      stdout: /extension sets: adopted 6 objects, pinned to 1.0.0\nOLM owns nothing now/,
    });
    t.match(await migrate(), { code: 0, stdout: /^OLM owns nothing now/, stderr: /^$/ });
  });

  await t.test("an API that is down is not vouched for", async (t) => {
    const path = "/apis/apiregistration.k8s.io/v1/apiservices/v1.down.example";
    await api.apply(path, {
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: { name: "v1.down.example" },
      spec: {
        group: "down.example",
        version: "v1",
        groupPriorityMinimum: 1,
        versionPriority: 1,
        service: { namespace: "default", name: "absent" },
      },
    });
    const isListed = ({ groups }) => groups.some(({ name }) => name === "down.example");
    await api.until("/apis", isListed);
    t.match(await migrate(), {
      code: 0,
      stdout: /^OLM owns nothing that could be read.* in down\.example\/v1\./,
    });
    await api.delete(path);
    await api.until("/apis", (list) => !isListed(list));
  });

  await t.test("nothing was recreated, and no trace of OLM is left on it", async (t) => {
    t.strictSame(await essence(), before);
    const held = (await live()).filter(({ metadata }) => metadata.name !== "extra");
    t.notMatch(
      JSON.stringify(held.map(({ metadata }) => metadata)),
      /olm\.operatorframework|meta\.helm|managed-by|"operator-controller"/,
    );
    t.equal((await api.get(`${paths.catalogs}/operators`)).spec.priority, 7);
    for (const { metadata, spec, status } of (await api.get(extensions)).items) {
      t.strictSame(metadata.annotations, { "chandler.dev/version-before-migration": "1.x" });
      t.strictSame(
        [spec.source.catalog.version, status.install.bundle.version, spec.install],
        ["1.0.0", "1.0.0", undefined],
      );
      t.equal(spec.namespace, "operators");
    }
  });

  await t.test("no copy bears a mark by which a deployment tool would prune it", async (t) => {
    for (const path of [`${paths.catalogs}/operators`, `${extensions}/helm`]) {
      const { labels, annotations } = (await api.get(path)).metadata;
      t.equal(labels.team, "harbour");
      t.notMatch(JSON.stringify([labels, annotations]), /instance|argocd|kapp|applyset/);
    }
  });

  await t.test("what OLM's own renderer made is adopted as it is", needs({ data: true }), async (t) => {
    for (const kind of ["Issuer", "Certificate"])
      await defineKind(api, "cert-manager.io", kind, "Namespaced");
    const sample = await upstreamSample(registry.host, "kube-green", "0.7.0");
    await pushCatalog(registry.host, "community:latest", sample.documents);
    await olm.addCatalog("community", `${registry.host}/community:latest`);
    const extension = await olm.addExtension("kube-green", "operators", { packageName: "kube-green" });
    await olm.installByHelm(extension, bundleOf("kube-green", "0.7.0"), sample.objects);
    for (const object of sample.objects.filter(({ apiVersion }) => apiVersion === "cert-manager.io/v1"))
      await api.patch(`${pathOf(object)}/status`, {
        status: { conditions: [{ type: "Ready", status: "True" }] },
      });
    const found = await essence(sample.objects);
    t.match(await migrate(), { code: 0, stdout: `adopted ${sample.objects.length} objects`, stderr: /^$/ });
    t.strictSame(await essence(sample.objects), found);
  });

  await t.test(
    "a set written by hand is released once Chandler holds it; a waiting extension is copied",
    async (t) => {
      await olm.addExtension("waiting", "operators", { packageName: "unpublished" });
      const settings = configMap("by-hand");
      const spec = {
        revision: 1,
        lifecycleState: "Active",
        collisionProtection: "None",
        phases: [{ name: "all", objects: [{ object: settings }] }],
      };
      const set = await olm.addSet("by-hand-1", spec, settings);
      t.match(await migrate(), {
        code: 1,
        stdout: "extension waiting: OLM has not installed it",
        stderr: "would delete 1 object of ClusterObjectSet by-hand-1",
      });
      t.notOk((await api.get(`${extensions}/waiting`)).spec.source.catalog.version);
      await api.create(
        sets,
        JSON.parse(await chandler("convert", "-f", "-", { input: JSON.stringify(set) })),
      );
      await api.ready(`${sets}/by-hand-1`);
      t.match(await migrate(), { code: 0 });
      t.notOk((await api.get(pathOf(settings))).metadata.ownerReferences);
    },
  );

  await t.test("deleting OLM's CRDs deletes only its records", async (t) => {
    const records = `/api/v1/namespaces/${olmNamespace}/secrets`;
    t.ok((await namesIn(records)).length >= 4);
    for (const path of olmDefinitions) await api.delete(path);
    for (const path of [...olmDefinitions, OLM]) await api.gone(path);
    await api.until(records, ({ items }) => items.length === 0, "the garbage collector's work");
    t.strictSame(await essence(), before);
    t.notOk((await live()).some(({ metadata }) => metadata.deletionTimestamp));
  });

  await t.test("a later upgrade removes what the new bundle drops", async (t) => {
    for (const name of Object.keys(installed))
      await api.patch(`${extensions}/${name}`, { spec: { source: { catalog: { version: "1.x" } } } });
    for (const name of Object.keys(installed)) {
      await api.until(`${extensions}/${name}`, ({ status }) => status.install.bundle.version === "1.1.0");
      const { spec } = await api.get(deploymentPath(name, "operators"));
      t.strictSame(spec.template.spec.containers[0].env, [{ name: "KEPT" }], name);
    }
  });
});

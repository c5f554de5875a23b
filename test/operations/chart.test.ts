// The Helm chart: what it renders, and its life from `helm install` to `helm uninstall` on a real control plane.
import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import t from "tap";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { certificateProviders } from "../../registry/extension/render/target.ts";
import { groupNames } from "../../server/groups.ts";
import { version } from "../../server/package-info.ts";
import { apiClient } from "../support/api.ts";
import { applyCatalog, imageSource, namesIn, packageOf, pushCatalog } from "../support/catalogs.ts";
import { manifests, paths, untilAggregated } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { bareEnvironment } from "../support/commands.ts";
import { freePort, needs, projectRoot, scratch, toolPath, until } from "../support/environment.ts";
import { kubectlFor } from "../support/kubectl.ts";
import { scrape } from "../support/observation.ts";
import { apiServices, routeToLoopback, startPod } from "../support/pod.ts";
import { run } from "../support/processes.ts";
import { startRegistry } from "../support/registry.ts";

const chart = join(projectRoot, "manifests/chart");
const readChart = (file) => parseYamlDocuments(readFileSync(join(chart, file), "utf8"))[0];

const helmFor = (kubeconfig, namespace) => (args, values) =>
  run(
    toolPath("helm"),
    [...args, "--kubeconfig", kubeconfig, "-n", namespace, ...(values ? ["-f", "-"] : [])],
    {
      env: bareEnvironment(),
      input: JSON.stringify(values),
    },
  );

const byName = (yaml) =>
  Object.fromEntries(parseYamlDocuments(yaml).map((one) => [`${one.kind}/${one.metadata.name}`, one]));
const render = async (values, ...flags) =>
  byName(await helmFor(devNull, "chandler-system")(["template", "chandler", chart, ...flags], values));
const podOf = (objects) => objects["Deployment/chandler"].spec.template.spec;

t.test("what the chart renders", needs({ tools: ["helm", "kubectl"] }), async (t) => {
  /** A chart cannot own the namespace that holds its release, and Helm has its own mark for what it must keep. */
  async function kustomize(folder) {
    const objects = byName(await kubectlFor(devNull)("kustomize", join(projectRoot, "manifests", folder)));
    delete objects["Namespace/chandler-system"];
    const claim = objects["PersistentVolumeClaim/chandler"];
    if (claim) claim.metadata.annotations["helm.sh/resource-policy"] = "keep";
    return objects;
  }

  await t.test("is what kustomize renders", async (t) => {
    const base = await kustomize("base");
    t.strictSame(await render({}), base);
    const emptied = { etcd: null, sources: null, extraArgs: null, serviceMonitor: null, alerts: null };
    t.strictSame(await render(emptied), base, "a section whose lines are all commented out sets nothing");
    t.equal(podOf(base).containers[0].image, `localhost/chandler:${version}`);

    const openshift = await kustomize("openshift");
    t.strictSame(Object.keys(podOf(openshift).securityContext).sort(), [
      "fsGroupChangePolicy",
      "runAsNonRoot",
      "seccompProfile",
    ]);
    t.strictSame(await render({ openshift: true }), openshift);
    t.strictSame(await render({}, "--api-versions=security.openshift.io/v1"), openshift);

    // The overlay reads the servers from a ConfigMap, since it has no values.
    const replicas = await kustomize("replicas");
    const [container] = podOf(replicas).containers;
    delete container.env;
    container.args = container.args.map((flag) => flag.replace("$(ETCD_SERVERS)", "https://a:1,https://b:1"));
    t.strictSame(await render({ replicas: 2, etcd: { servers: ["https://a:1", "https://b:1"] } }), replicas);
  });

  await t.test("has the choices that the server has", async (t) => {
    const { groups, webhookCerts } = readChart("values.schema.json").properties;
    t.strictSame([groups.items.enum, readChart("values.yaml").groups], [groupNames, groupNames]);
    t.strictSame(webhookCerts.enum, [...certificateProviders]);
  });

  await t.test("keeps users' values as text", async (t) => {
    const text = `{{ fail "x" }} "a": 'b' #c \\ <&>\n---\nkind: é $(HOME) $$`;
    const tolerations = [{ key: "on", value: "no" }];
    const objects = await render({
      image: { repository: "registry.example:5000/chandler", tag: "1.10", pullSecrets: ["007"] },
      storage: { existingClaim: "true" },
      extraArgs: [text],
      env: [{ name: "A", value: text }],
      podAnnotations: { note: text },
      tolerations,
      alerts: { enabled: true, labels: { release: text }, disabled: ["ChandlerDown"] },
    });
    const pod = podOf(objects);
    t.hasStrict(pod, { imagePullSecrets: [{ name: "007" }], tolerations });
    t.strictSame(pod.volumes[0].persistentVolumeClaim, { claimName: "true" });
    t.notOk(objects["PersistentVolumeClaim/chandler"]);
    t.hasStrict(pod.containers[0], {
      image: "registry.example:5000/chandler:1.10",
      args: ["serve", "--data-dir=/var/lib/chandler", text.split("$").join("$$")],
      env: [{ name: "A", value: text }],
    });
    t.equal(objects["Deployment/chandler"].spec.template.metadata.annotations.note, text);
    const { metadata, spec } = objects["PrometheusRule/chandler"];
    t.equal(metadata.labels.release, text);
    const { rules } = readChart("files/alerts.yaml").groups[0];
    t.strictSame(
      spec.groups[0].rules,
      rules.filter(({ alert }) => alert !== "ChandlerDown"),
    );
  });

  await t.test("is nothing, for values that the server could not start with", async (t) => {
    for (const [values, message] of [
      [{ replicas: 2 }, /set etcd.servers, or set replicas to 1/],
      [{ groups: ["extension"] }, /finds its bundles in the group catalog/],
      [{ groups: ["catalogue"] }, /groups.0.*must be one of/],
      [{ source: {} }, /'source' not allowed/],
      [{ image: { tag: 1.1 } }, /image.tag.*want string/],
      [{ sources: { allow: ["https://ghcr.io"] } }, /sources.allow.0/],
      [{ etcd: { servers: ["https://user:secret@etcd:2379"] } }, /etcd.servers.0/],
      [{ etcd: { servers: ["http://etcd:2379"] } }, /set etcd.tlsSecret to ""/],
      [{ namespaceQuota: "1.2.3Gi" }, /namespaceQuota/],
      [{ namespaceQuota: "0.5" }, /namespaceQuota/],
      [{ alerts: { enabled: true, disabled: ["Down"] } }, /alerts.disabled names \["Down"\]/],
    ])
      await t.rejects(render(values), message);
  });
});

t.test("a release of the chart", needs({ tools: [...clusterTools, "helm", "crane"] }), async (t) => {
  const [cluster, registry, port] = await Promise.all([
    startCluster({ controllerManager: false }),
    startRegistry(),
    freePort(),
  ]);
  const { api, kubectl } = cluster;
  const helm = helmFor(cluster.kubeconfig, "chandler-system");
  const home = "/api/v1/namespaces/chandler-system";
  const volume = scratch();
  let pod;
  t.teardown(() => Promise.all([pod?.stop(), cluster.stop(), registry.stop()]));
  const getDeployment = () => api.get("/apis/apps/v1/namespaces/chandler-system/deployments/chandler");
  const installed = async (kinds) =>
    (await kubectl("get", kinds, "-A", "-l", "chandler.dev/installation", "-o", "name")).match(/.+/g) ?? [];
  async function start() {
    await routeToLoopback(api, "chandler-system", port);
    pod = await startPod(cluster, await getDeployment(), { port, volume });
    await untilAggregated(api);
  }
  /** The port is put back, so that Helm finds no field of its own changed but by Chandler. */
  const stop = () => pod.stop().then(() => routeToLoopback(api, "chandler-system", 443));
  const sources = { plainHttp: [registry.host] };
  const monitoring = { serviceMonitor: { enabled: true }, alerts: { enabled: true } };

  // The Prometheus Operator is not at hand, so these CRDs take any fields.
  for (const kind of ["ServiceMonitor", "PrometheusRule"]) {
    const plural = `${kind.toLowerCase()}s`;
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    await api.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {
      metadata: { name: `${plural}.monitoring.coreos.com` },
      spec: {
        group: "monitoring.coreos.com",
        scope: "Namespaced",
        names: { kind, plural },
        versions: [{ name: "v1", served: true, storage: true, schema }],
      },
    });
  }
  const getMonitoring = (plural) =>
    api.get(`/apis/monitoring.coreos.com/v1/namespaces/chandler-system/${plural}/chandler`);

  await t.test("installs, and serves a catalog", async (t) => {
    await helm(["install", "chandler", chart, "--create-namespace"], { sources });
    await start();
    await pushCatalog(registry.host, "catalog:v1", packageOf("a", ["1.0.0"]));
    await applyCatalog(api, "main", { source: imageSource(`${registry.host}/catalog:v1`) });
    t.strictSame(await namesIn(api, "packages"), ["main:a"]);
  });
  const authority = (await api.get(`${home}/secrets/chandler-ca`)).data;

  await t.test("upgrades to fewer groups and more flags, and keeps the data and the caBundle", async (t) => {
    await stop();
    const data = { "ca.crt": cluster.clientCa.certificate };
    await api.create(`${home}/configmaps`, { metadata: { name: "cas" }, data });
    await api.create(`${home}/secrets`, {
      metadata: { name: "logins" },
      stringData: { ".dockerconfigjson": '{"auths":{}}' },
    });
    await helm(["upgrade", "chandler", chart], {
      ...monitoring,
      groups: ["catalog", "discovery"],
      sources: {
        ...sources,
        allow: ["*.example.com"],
        mirrors: [{ from: "mirrored.example", to: registry.host }],
        caConfigMap: "cas",
        authSecret: "logins",
        rootVolume: { emptyDir: {} },
      },
      namespaceQuota: "4Ki",
      requireImpersonation: true,
      webhookCerts: "cert-manager",
    });
    const { items } = await api.get(`${apiServices}?labelSelector=chandler.dev/installation`);
    t.strictSame(
      items.map(({ spec }) => [spec.group, spec.caBundle]),
      ["catalog", "discovery"].map((name) => [`${name}.chandler.dev`, authority["ca-bundle.crt"]]),
    );
    t.notMatch((await installed("clusterrolebindings")).join(), "chandler-installer");
    await start();
    await applyCatalog(api, "mirrored", { source: imageSource("mirrored.example/catalog:v1") });
    t.strictSame(await namesIn(api, "packages"), ["main:a", "mirrored:a"]);
  });

  await t.test("gives its ServiceMonitor every series that an alert reads", async (t) => {
    // These give a sample to the series that begin at their first count.
    await api.create(paths.discoveries, manifests.discovery("small", { componentRef: { name: "c" } }));
    const large = manifests.discovery(
      "large",
      { componentRef: { name: "c" } },
      { annotations: { a: "a".repeat(5000) } },
    );
    await t.rejects(api.create(paths.discoveries, large), /exceeded --namespace-quota/);
    await applyCatalog(api, "lost", { source: imageSource(`${registry.host}/catalog:lost`) }, "False");

    const [{ authorization, tlsConfig }] = (await getMonitoring("servicemonitors")).spec.endpoints;
    const { annotations } = (await api.get(`${home}/secrets/${authorization.credentials.name}`)).metadata;
    const account = annotations["kubernetes.io/service-account.name"];
    const token = (await kubectl("create", "token", "-n", "chandler-system", account)).trim();
    const { name, key } = tlsConfig.ca.secret;
    const ca = Buffer.from((await api.get(`${home}/secrets/${name}`)).data[key], "base64");
    const serving = new X509Certificate(
      readFileSync(join(volume, "pki/serving.pem"), "utf8").match(/-+BEGIN CERT[^]*/)[0],
    );
    t.ok(serving.checkHost(tlsConfig.serverName));
    const scraper = apiClient({ server: pod.url, ca, token });
    t.teardown(() => scraper.close());
    const ofChandler = (await scrape(scraper)).samples.map((one) => ({
      ...one,
      labels: { ...one.labels, job: "chandler" },
    }));
    const samples = [...ofChandler, ...(await scrape(api)).samples];

    const { rules } = (await getMonitoring("prometheusrules")).spec.groups[0];
    // No write has failed here, so the series of successes stands in for that of failures.
    const selectorsOf = ({ expr }) => [
      ...expr.replace(/(_write_\w+\{[^}]*)failure/g, "$1success").matchAll(/(\w+)\{(.*?)\}/g),
    ];
    const selectsSample = ([, name, matchers]) =>
      samples.some(
        (sample) =>
          sample.name === name &&
          [...matchers.matchAll(/(\w+)=~?"(.*?)"/g)].every(([, label, value]) =>
            new RegExp(`^(${value})$`).test(sample.labels[label]),
          ),
      );
    t.ok(rules.length > 0 && rules.every((rule) => selectorsOf(rule).length > 0));
    const unknown = rules.flatMap(selectorsOf).filter((selector) => !selectsSample(selector));
    t.strictSame(
      unknown.map(([text]) => text),
      ['up{job="chandler"}'],
      "Prometheus adds that one itself",
    );
  });

  await t.test("uninstalls while the server is down, and leaves the data but no APIService", async (t) => {
    await stop();
    await until(
      "the APIService to fail",
      async () => (await api.request("GET", paths.catalogs)).status === 503,
    );
    await helm(["uninstall", "chandler"]);
    const kinds = "apiservices,deployments,services,networkpolicies,pvc,secrets,serviceaccounts";
    const rights = "roles,rolebindings,clusterroles,clusterrolebindings,servicemonitors,prometheusrules";
    t.strictSame(await installed(`${kinds},${rights}`), ["persistentvolumeclaim/chandler"]);
    for (const path of [home, `${home}/persistentvolumeclaims/chandler`])
      t.notOk((await api.get(path)).metadata.deletionTimestamp, path);

    await helm(["install", "chandler", chart], { sources, groups: ["catalog"] });
    await start();
    t.strictSame(
      await namesIn(api, "packages"),
      ["main:a", "mirrored:a"],
      "a new install goes on from there",
    );
    t.equal((await api.get(`${home}/secrets/chandler-ca`)).data["tls.crt"], authority["tls.crt"]);
  });
});

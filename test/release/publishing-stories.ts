// These stories lead from a version to the charts in a registry. Each story takes a `world`; see worlds.ts.
import { conditionOf } from "../support/api.ts";
import { discoveryClient, parentOf, pushAll, registrySpec } from "../support/discovery.ts";
import {
  digestAt,
  helm,
  helmPull,
  helmTemplate,
  manifestPushes,
  objectsAt,
  releasesAt,
  tagsOf,
} from "../support/releases.ts";

const digest = `sha256:${"ab".repeat(32)}`;

export const awkwardValues = {
  template: "{{ .Release.Name }} {{- fail `no` -}} {{{ }}}",
  quotes: `"double" 'single' \\ back\`tick`,
  lines: "one\n---\ntwo: 2\r\n\n  three\n",
  text: "Grüße 日本語 🚢 \u0085\u2028\u0007",
  missing: "<no value>",
  "{{ key }}": { on: "on", "1": "1.10", list: [[], {}, null, 1.5, true, "~"] },
};

const service = (name, version) =>
  parentOf(`example.org/${name}`, version, [], {
    resources: [{ name: "chart", type: "helmChart" }, { name: "image" }],
  });

export const publishingStories = {
  async "a Release waits for its version, protects it, and frees it when it moves on"(t, world) {
    const client = await world.tenant("lifecycle");
    const resolution = async (reason) =>
      conditionOf(
        await client.says("Release", "shop", reason, "ComponentVersionResolved"),
        "ComponentVersionResolved",
      );
    await client.add("Release", "shop", { componentVersionRef: { name: "shop-1.0.0" } });
    t.match(await resolution("NotFound"), { status: "False", message: /shop-1.0.0 does not exist/ });

    await client.addVersion("shop", "1.0.0");
    t.match(await resolution("Resolved"), { status: "True", observedGeneration: 1 });
    t.match((await client.ready("Release", "shop")).status, { effectiveUniqueName: "shop" });
    t.same(await client.list("RenderTask"), [], "a Release renders nothing by itself");

    await client.remove("ComponentVersion", "shop-1.0.0");
    const waiting = await client.says("ComponentVersion", "shop-1.0.0", "DeletionFailed");
    t.match(conditionOf(waiting, "Ready").message, "releases that use it: shop");

    await client.addVersion("shop", "2.0.0");
    await client.change("Release", "shop", { componentVersionRef: { name: "shop-2.0.0" } });
    await client.gone("ComponentVersion", "shop-1.0.0");
    await client.ready("Release", "shop");
    t.same((await client.get("ComponentVersion", "shop-2.0.0")).metadata.finalizers, [
      "chandler.dev/componentversion-ref",
    ]);
  },

  async "helm accepts both charts, and values arrive verbatim"(t, world) {
    const client = await world.tenant("charts");
    const { host } = world.registry;
    const valuesTemplate = 'image: {{ .OCIResources.app }}\nname: "Grüße"\n';
    await client.addTarget(host, { targetPullSecretName: "charts-login" }, { userdata: awkwardValues });
    await client.add("Registry", "vendor", {
      hostname: "Vendor.example:5000",
      targetPullSecretName: "vendor-login",
    });
    await client.add("RegistryBinding", "vendor", {
      targetRef: { name: "edge" },
      registryRef: { name: "vendor" },
    });
    await client.release(
      "shop",
      { values: awkwardValues, targetNamespace: "shops" },
      {
        repository: "vendor.example:5000/shop",
        tag: "1.0.0+build.7",
        insecure: true,
        helm: { valuesTemplate },
      },
    );
    await client.release("pinned", {}, { tag: `@${digest}` });
    const [shopUrl, pinnedUrl] = [
      (await client.ready("ReleaseBinding", "shop")).status.chartURL,
      (await client.ready("ReleaseBinding", "pinned")).status.chartURL,
    ];
    t.match(shopUrl, new RegExp(`^oci://${host}/charts/charts/release-shop:v0\\.0\\.0-[0-9a-f]{8}$`));
    const target = await client.ready("Target", "edge");
    t.equal(
      target.status.chartURL,
      `oci://${host}/charts/bootstrap-edge:v0.0.${target.status.bootstrapVersion}`,
    );
    t.same(
      target.status.conditions.map(({ type, status, reason }) => `${type}=${status}/${reason}`),
      [
        "RegistryResolved=True/Resolved",
        "ReleasesResolved=True/NoConflicts",
        "ReleasesRendered=True/AllRendered",
        "BootstrapReady=True/Ready",
        "Ready=True/Succeeded",
      ],
    );

    const archives = await Promise.all([target.status.chartURL, shopUrl].map(helmPull));
    t.match(await helm("lint", ...archives), "2 chart(s) linted, 0 chart(s) failed");
    const layerSelector = {
      mediaType: "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
      operation: "copy",
    };
    const remediation = { retries: 3 };
    const helmSpec = (name) => ({
      interval: "10m",
      chartRef: { kind: "OCIRepository", name },
      releaseName: name,
      install: { remediation },
      upgrade: { remediation },
      test: { enable: true },
      driftDetection: { mode: "enabled" },
    });

    const bootstrap = await helmTemplate(archives[0]);
    t.same(
      bootstrap.HelmRelease.map(({ metadata }) => metadata.name),
      ["boot-pinned", "boot-shop"],
    );
    const marks = { "chandler.dev/release": "shop" };
    t.strictSame(bootstrap.OCIRepository[1], {
      apiVersion: "source.toolkit.fluxcd.io/v1",
      kind: "OCIRepository",
      metadata: { name: "boot-shop", namespace: "flux-system", labels: marks, annotations: marks },
      spec: {
        url: `oci://${host}/charts/charts/release-shop`,
        ref: { semver: shopUrl.split(":").at(-1) },
        interval: "10m",
        insecure: true,
        secretRef: { name: "charts-login" },
        layerSelector,
      },
    });
    t.strictSame(bootstrap.HelmRelease[1].spec, {
      ...helmSpec("boot-shop"),
      values: { userdata: awkwardValues },
    });

    const shop = await helmTemplate(archives[1], "boot-shop");
    t.strictSame(shop.OCIRepository[0].spec, {
      url: "oci://vendor.example:5000/shop",
      ref: { tag: "1.0.0_build.7" },
      interval: "4m",
      insecure: true,
      secretRef: { name: "vendor-login" },
      layerSelector,
    });
    t.equal(shop.HelmRelease[0].apiVersion, "helm.toolkit.fluxcd.io/v2");
    t.strictSame(shop.HelmRelease[0].spec, {
      ...helmSpec("boot-shop-shop"),
      install: { remediation, createNamespace: true },
      targetNamespace: "shops",
      valuesFrom: [{ kind: "ConfigMap", name: "boot-shop-shop-values", valuesKey: "values.yaml" }],
      values: awkwardValues,
    });
    t.match(shop.ConfigMap, [{ metadata: { name: "boot-shop-shop-values" } }]);
    t.strictSame(shop.ConfigMap[0].data, { "values.yaml": valuesTemplate });
    t.strictSame((await objectsAt(pinnedUrl)).OCIRepository[0].spec, {
      url: "oci://registry.example/charts/pinned",
      ref: { digest },
      interval: "4m",
      layerSelector,
    });
  },

  async "a new umbrella version reaches the bootstrap chart with no edit"(t, world) {
    const client = await world.tenant("follow");
    const { host } = world.registry;
    const discovery = discoveryClient(world.api, client.namespace);
    const publish = (version, children) =>
      pushAll(host, [...children, parentOf("example.org/umbrella", version, children)], {
        subPath: "follow",
      });
    const installed = async (url) =>
      (await objectsAt((await releasesAt(url))["example-org-shop"])).OCIRepository[0].spec.ref;
    await publish("1.0.0", [service("shop", "1.0.0"), service("shop", "1.1.0")]);
    await client.addTarget(host);
    await client.add("Release", "shop", { follow: { component: "example-org-shop", semver: "<2" } });
    await client.bind("shop");
    await client.add("ComponentFeed", "services", { discoveryRef: { name: "services" } });
    await discovery.addDiscovery("services", "umbrella", {
      referenceSelector: { matchIdentity: { name: "example.org/shop" } },
      resourceSelector: { matchIdentity: { name: "image" } },
      discoveryFields: { image: "resource.name" },
    });
    await discovery.addRepository("registry", registrySpec(`http://${host}`, "follow"));
    await discovery.addComponent("umbrella", "example.org/umbrella", { interval: "1s" });
    const first = await client.nextBootstrap();
    t.match(first, /:v0\.0\.0$/);
    t.strictSame(await installed(first), { tag: "1.1.0" });

    await publish("1.1.0", [service("shop", "1.2.0+fix.1"), service("shop", "2.0.0")]);
    const second = await client.nextBootstrap(first);
    t.strictSame(await installed(second), { tag: "1.2.0_fix.1" });
    t.match(await client.get("Release", "shop"), {
      metadata: { generation: 1 },
      status: { componentVersion: "example-org-shop-1-2-0-fix-1" },
    });
    await client.gone("ComponentVersion", "example-org-shop-1-0-0");

    await client.change("Release", "shop", { suspend: true });
    await client.ready("Release", "shop");
    await publish("1.2.0", [service("shop", "1.3.0")]);
    await client.gone("ComponentVersion", "example-org-shop-2-0-0");
    t.same(
      await client.names("ComponentVersion"),
      ["example-org-shop-1-1-0", "example-org-shop-1-2-0-fix-1", "example-org-shop-1-3-0"],
      "the versions that the Release used are kept",
    );
    t.equal((await client.get("Release", "shop")).status.componentVersion, "example-org-shop-1-2-0-fix-1");
    await client.change("Release", "shop", { suspend: false });
    t.strictSame(await installed(await client.nextBootstrap(second)), { tag: "1.3.0" });
    await discovery.change("umbrella", { suspend: true });
  },

  async "only changed input is pushed, and the last binding leaves an empty chart"(t, world) {
    const client = await world.tenant("digests");
    const proxy = await world.proxy(t);
    await client.addTarget(proxy.host);
    await client.says("Target", "edge", "NoReleaseBindings");
    await client.release("shop", { values: { a: 1, b: 2 } });
    const first = await client.nextBootstrap();
    const original = (await client.ready("ReleaseBinding", "shop")).status.chartURL;
    const originalDigest = await digestAt(original);
    t.equal(manifestPushes(proxy).length, 2);

    await client.change("Release", "shop", { priority: 5 });
    await client.ready("Release", "shop");
    const tasks = await client.list("RenderTask");
    for (const { metadata } of tasks) await client.remove("RenderTask", metadata.name);
    for (const { metadata, status } of tasks)
      t.equal(
        (await client.ready("RenderTask", metadata.name)).status.digest,
        status.digest,
        "rendered again",
      );
    t.equal((await client.ready("Target", "edge")).status.chartURL, first);
    t.equal(manifestPushes(proxy).length, 2, "and not pushed again");

    await client.change("Release", "shop", { values: { a: 3 } });
    const second = await client.nextBootstrap(first);
    await client.change("ComponentVersion", "shop-1.0.0", { resources: { chart: { tag: "moved" } } });
    const third = await client.nextBootstrap(second);
    t.equal((await tagsOf(original)).length, 3, "new values and an edited version each have a tag");

    await client.change("ComponentVersion", "shop-1.0.0", { resources: { chart: { tag: "1.0.0" } } });
    await client.nextBootstrap(third);
    const before = manifestPushes(proxy).length;
    await client.change("Release", "shop", { values: { b: 2, a: 1 } });
    await client.until("ReleaseBinding", "shop", ({ status }) => status.chartURL === original);
    const reverted = (await client.ready("Target", "edge")).status.chartURL;
    t.same(manifestPushes(proxy).slice(before), ["/v2/digests/bootstrap-edge/manifests/v0.0.4"]);
    t.equal(await digestAt(original), originalDigest);

    await client.remove("ReleaseBinding", "shop");
    const empty = await helmPull(await client.nextBootstrap(reverted));
    t.match(await helm("lint", empty), "0 chart(s) failed");
    t.same(await helmTemplate(empty), { OCIRepository: [], HelmRelease: [], ConfigMap: [] });
    await client.says("Target", "edge", "NoReleaseBindings", "ReleasesRendered");
    t.same(await client.names("RenderTask"), ["render-tgt-edge-5"]);
    t.equal((await tagsOf(first)).length, 6, "no tag is deleted");
    t.equal((await tagsOf(original)).length, 3);
  },
};

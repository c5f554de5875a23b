// These stories do not depend on the mode, and so run once.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { conditionOf } from "../support/api.ts";
import { privateTls } from "../support/auth-registry.ts";
import { startChandler } from "../support/chandler.ts";
import { discoveryClient, parentOf, pushAll, registrySpec } from "../support/discovery.ts";
import { projectRoot, until } from "../support/environment.ts";
import { pushImage, startRegistry } from "../support/registry.ts";
import {
  digestAt,
  GROUP,
  manifestPushes,
  objectsAt,
  releaseClient,
  releasesAt,
  versionSpec,
} from "../support/releases.ts";

const digest = `sha256:${"cd".repeat(32)}`;
const chart = (fields) => ({ name: "chart", type: "helmChart", ...fields });
const component = (name, version, resources = [chart()]) => parentOf(name, version, [], { resources });
const isSettling = (target) => /waiting briefly/.test(conditionOf(target, "BootstrapReady")?.message);

export const standaloneStories = {
  async "the manual's example does what it shows"(t, { chandler: { kubectl }, registry }) {
    const page = readFileSync(join(projectRoot, "docs/guides/releases.md"), "utf8").replaceAll(
      "127.0.0.1:5000",
      registry.host,
    );
    const blockOf = (language) => page.split(`\`\`\`${language}\n`)[1].split("```")[0];
    await kubectl("apply", "-f", "-", { input: blockOf("yaml") });
    const steps = blockOf("console").split("$ kubectl ").slice(1);
    t.equal(steps.length, 3);
    for (const [command, output] of steps.map((step) => step.split("\n")))
      t.equal((await kubectl(...command.split(" "))).trim(), output);
  },

  async "an empty or older store takes up what the registry holds"(t, world) {
    const proxy = await world.proxy(t);
    const before = await world.tenant("restored");
    await pushImage(world.registry.host, "restored/bootstrap-edge:v0.0.41", { files: { a: "not a chart" } });
    await before.addTarget(proxy.host);
    await before.release("shop");
    await before.ready("ReleaseBinding", "shop");
    await before.release("mail");
    await before.ready("ReleaseBinding", "mail");
    const { chartURL } = (await before.ready("Target", "edge")).status;
    t.match(chartURL, /:v0\.0\.43$/, "numbers continue from the registry's tags");
    const pushes = manifestPushes(proxy).length;

    const other = await startChandler({ flags: ["--groups", "release"] });
    t.teardown(() => other.stop("SIGKILL"));
    const after = releaseClient(other.api, "restored");
    await after.addTarget(proxy.host);
    await after.release("shop");
    await after.until("Target", "edge", isSettling);
    await after.bind("mail");
    t.equal(await after.nextBootstrap(), chartURL, "a binding whose Release is yet to come keeps its chart");
    t.equal(manifestPushes(proxy).length, pushes, "another server renders the same bytes");

    // The first server now knows less than the registry, as after the restore of an older backup.
    for (const name of ["news", "blog"]) {
      await after.release(name);
      await after.ready("ReleaseBinding", name);
    }
    const newest = await after.nextBootstrap(chartURL);
    await before.release("news");
    await before.until(
      "Target",
      "edge",
      (target) => isSettling(target) || target.status.chartURL !== chartURL,
    );
    await before.bind("blog");
    t.equal(await before.nextBootstrap(chartURL), newest, "no chart in between lacked a release");

    await after.add("ComponentFeed", "feed", { discoveryRef: { name: "services" } });
    t.match(conditionOf(await after.says("ComponentFeed", "feed", "DiscoveryNotServed"), "Stalled"), {
      status: "True",
      message: "add it to --groups",
    });
  },

  async "a tag that holds something else is left alone, and a lost chart is pushed again"(t, world) {
    const client = await world.tenant("taken");
    const proxy = await world.proxy(t);
    await client.addTarget(proxy.host);
    await client.release("shop");
    const first = await client.nextBootstrap();
    const published = await releasesAt(first);
    const foreign = await pushImage(world.registry.host, "taken/bootstrap-edge:v0.0.0", {
      files: { a: "b" },
    });
    await world.api.refresh(client.path("Target", "edge"));
    const second = await client.nextBootstrap(first);
    t.strictSame(await releasesAt(second), published);
    t.equal(await digestAt(first), foreign);

    const digests = await Promise.all([second, published.shop].map(digestAt));
    const blank = await startRegistry();
    t.teardown(blank.stop);
    proxy.upstream = blank.host;
    await world.api.refresh(client.path("Target", "edge"));
    const restored = await until("both charts", async () => {
      const found = await Promise.all([second, published.shop].map(digestAt));
      return found.every(Boolean) && found;
    });
    t.same(restored, digests);
  },

  async "charts are pushed over TLS, under the longest names"(t, world) {
    const client = await world.tenant("n".repeat(63));
    const proxy = await world.proxy(t, { tls: privateTls() });
    const [target, release] = ["t".repeat(63), `${"r".repeat(61)}.`.repeat(4).padEnd(253, "r")];
    await client.add("Registry", "charts", { hostname: `${proxy.host}/team` });
    await client.add("Target", target, { renderRegistryRef: { name: "charts" } });
    await client.addVersion("shop", "1.0.0");
    await client.add("Release", release, { componentVersionRef: { name: "shop-1.0.0" } });
    await client.bind(release, { name: target });
    const { chartURL } = (await client.ready("Target", target)).status;
    t.equal(chartURL, `oci://${proxy.host}/team/${client.namespace}/bootstrap-${target}:v0.0.0`);
    const direct = (url) => url.replace(proxy.host, world.registry.host);
    const [{ spec }] = (await objectsAt(direct(chartURL))).OCIRepository;
    t.equal(spec.insecure, undefined);
    t.ok(spec.url.length <= 255);
    t.equal((await objectsAt(direct(`${spec.url}:${spec.ref.semver}`))).HelmRelease.length, 1);
  },

  async "a RenderTask that a user wrote is pushed, and keeps its name"(t, world) {
    const client = await world.tenant("tasks");
    await client.addTarget(world.registry.host);
    await client.release("shop");
    await client.nextBootstrap();
    const [{ metadata, spec }] = await client.list("RenderTask");
    t.match(metadata.name, /^render-rel-shop-[0-9a-f]{8}$/);
    await client.remove("ReleaseBinding", "shop");
    await client.gone("RenderTask", metadata.name);

    await client.add("RenderTask", metadata.name, { ...spec, tag: "1.0.0+mine" });
    const mine = await client.ready("RenderTask", metadata.name);
    t.same(
      mine.status.conditions.map(({ type, status, reason }) => `${type}=${status}/${reason}`),
      ["JobScheduled=True/JobScheduled", "JobSucceeded=True/JobSucceeded", "Ready=True/Succeeded"],
    );
    t.equal(await digestAt(mine.status.chartURL.replace("+", "_")), mine.status.digest);
    await client.bind("shop");
    await client.ready("ReleaseBinding", "shop");
    t.strictSame(await client.get("RenderTask", metadata.name), mine);
  },

  async "a feed makes versions of what can be pulled, and says what it skips"(t, world) {
    const client = await world.tenant("feeds");
    const { host } = world.registry;
    const discovery = discoveryClient(world.api, client.namespace);
    const long = `example.org/${"very-long-".repeat(6)}name`;
    const children = [
      component("example.org/shop", "1.0.0", [
        chart({ access: { type: "relativeOciReference", reference: "charts/shop:1.0.0" } }),
        {
          name: "image",
          extraIdentity: { arch: "arm64" },
          imageReference: `registry.example/shop:1@${digest}`,
        },
        { name: "image", extraIdentity: { arch: "amd64" } },
        {
          name: "values",
          type: "yaml",
          labels: { "opendefense.cloud/helm/values-for": "chart" },
          access: { type: "localBlob", localReference: digest },
        },
      ]),
      component("example.org/shop", "1.1.0-a"),
      component("example.org/shop", "1.1.0+a"),
      component("example.org/shop", "3.0.0"),
      component(long, "1.0.0"),
      component(long, "2.0.0"),
      component("example.org/a-b", "1.0.0"),
      component("example.org/a/b", "2.0.0"),
      component("example.org/twins", "1.0.0", [chart(), chart({ name: "crds" })]),
      component("example.org/blob", "1.0.0", [
        chart({ access: { type: "localBlob", localReference: digest } }),
      ]),
    ];
    await pushAll(
      host,
      [
        ...children,
        parentOf("example.org/umbrella", "1.0.0", [...children, component("example.org/absent", "1.0.0")]),
      ],
      {
        subPath: "feeds",
      },
    );
    await client.add("ComponentVersion", "example-org-shop-3-0-0", versionSpec("mine", "3.0.0"));
    await client.add("ComponentFeed", "all", { discoveryRef: { name: "all" } });
    await client.says("ComponentFeed", "all", "NotFound");
    await discovery.addDiscovery("all", "umbrella");
    await client.says("ComponentFeed", "all", "ComponentNotFound");
    await discovery.addRepository("registry", registrySpec(`http://${host}`, "feeds"));
    await discovery.addComponent("umbrella", "example.org/umbrella", { onMissingReference: "Ignore" });
    const { status } = await client.ready("ComponentFeed", "all");
    t.equal(status.componentVersions, 6);
    t.match(conditionOf({ status }, "Ready").message, "1 have a values template");
    t.same(
      status.skipped.map(({ component: name, reason }) => `${name} ${reason}`),
      [
        "example.org/a-b NameConflict",
        "example.org/blob ChartNotPullable",
        "example.org/shop NameConflict",
        "example.org/twins SeveralCharts",
        "example.org/umbrella NoChart",
        "example.org/absent Unresolved",
      ],
    );
    t.strictSame((await client.get("ComponentVersion", "example-org-shop-1-0-0")).spec, {
      componentRef: { name: "example-org-shop" },
      tag: "1.0.0",
      entrypoint: { resourceName: "chart", type: "helm" },
      resources: {
        chart: {
          repository: `${host}/charts/shop`,
          tag: "1.0.0",
          insecure: true,
          helm: { name: "chart", version: "1.0.0" },
        },
        "image-arm64": { repository: "registry.example/shop", tag: `1@${digest}` },
        "image-amd64": { repository: "registry.example/image", tag: "1.0.0" },
      },
    });
    const names = await client.names("ComponentVersion");
    t.equal(names.length, 7, "versions whose names would be equal are told apart");
    t.ok(names.every((name) => name.length <= 63));

    await client.add("Release", "long", { follow: { component: long } });
    const followed = (await client.ready("Release", "long")).status.componentVersion;
    t.equal(
      (await client.get("ComponentVersion", followed)).spec.tag,
      "2.0.0",
      "the OCM name can be followed",
    );

    await world.api.delete(discovery.discovery("all"));
    await client.says("ComponentFeed", "all", "NotFound");
    t.same(await client.names("ComponentVersion"), names, "a feed without an answer removes nothing");

    await discovery.addDiscovery("small", "umbrella", {
      componentSelector: { matchIdentity: { name: "example.org/a/b" } },
    });
    await client.add("ComponentFeed", "small", { discoveryRef: { name: "small" } });
    await client.ready("ComponentFeed", "small");
    await client.remove("ComponentFeed", "all");
    await until(
      "the feed's versions to go",
      async () => (await client.names("ComponentVersion")).length === 3,
    );
    t.same(
      await client.names("ComponentVersion"),
      ["example-org-a-b-2-0-0", "example-org-shop-3-0-0", followed],
      "what another feed has, what a user wrote and what is in use stay",
    );
    t.equal(
      (await client.get("Release", "long")).status.componentVersion,
      followed,
      "and it is not downgraded",
    );
  },

  async "what could not be published is refused on write"(t, world) {
    const client = await world.tenant("refusals");
    const ref = { componentVersionRef: { name: "a" } };
    const refusals = [
      [
        "ComponentVersion",
        { ...versionSpec("a", "1"), resources: {} },
        /resourceName.*must be a key of resources/,
      ],
      ["ComponentVersion", versionSpec("a", "1", { repository: "oci://r.example/a" }), /without a scheme/],
      ["ComponentVersion", versionSpec("a", "1", { repository: "r.example/a:1" }), /without a tag/],
      ["ComponentVersion", versionSpec("a", "1", { tag: "{{ x }}" }), /chart.tag.*must be a tag/],
      ["ComponentVersion", versionSpec("a", "1", { tag: "@sha256:12" }), /chart.tag.*must be a tag/],
      ["Release", {}, /exactly one of componentVersionRef, follow/],
      ["Release", { ...ref, follow: { component: "a" } }, /spec.follow: Forbidden/],
      ["Release", { follow: { component: "a", semver: "newest" } }, /spec.follow.semver/],
      ["Release", { ...ref, targetNamespace: "A b" }, /spec.targetNamespace/],
      ["Release", { ...ref, values: { a: "x".repeat(2 ** 20) } }, /spec.values: Too long/],
      [
        "Release",
        { ...ref, antiAffinity: { matchExpressions: [{ key: "a", operator: "In" }] } },
        /antiAffinity/,
      ],
      ...[
        [{ timeout: "5 minutes" }, /helmRelease.timeout.*must be a duration/],
        [{ interval: "0s" }, /helmRelease.interval.*positive/],
        [{ upgrade: { timeout: "9999999h" } }, /helmRelease.upgrade.timeout/],
        [{ upgrade: { crds: "Replace" } }, /upgrade.crds: Unsupported value/],
        [
          { install: { strategy: { name: "RemediateOnFailure", retryInterval: "1m" } } },
          /retryInterval: Forbidden/,
        ],
        [{ releaseName: "Shop" }, /helmRelease.releaseName/],
        [{ releaseName: "s".repeat(54) }, /releaseName: Too long/],
        [{ valuesFrom: [{ kind: "Secret", name: "a", targetPath: "a b" }] }, /valuesFrom\[0\].targetPath/],
        [
          { postRenderers: [{ kustomize: { patches: [{ patch: "x".repeat(2 ** 18) }] } }] },
          /helmRelease: Too long/,
        ],
      ].map(([helmRelease, message]) => ["Release", { ...ref, helmRelease }, message]),
      ["Release", { ...ref, dependsOn: ["a", "{{ b }}"] }, /spec.dependsOn\[1\]/],
      ["Release", { ...ref, deletionPolicy: "Keep" }, /spec.deletionPolicy/],
      ["Registry", { hostname: "r.example", keepCharts: 0 }, /spec.keepCharts/],
      ["Registry", { hostname: "r.example", targetProvider: "ibm" }, /spec.targetProvider/],
      ["Registry", { hostname: "r.example", targetCertSecretName: "A" }, /spec.targetCertSecretName/],
      ["Registry", { hostname: "https://r.example" }, /without a scheme/],
      ["Registry", { hostname: "r.example/../x" }, /spec.hostname/],
      [
        "RegistryBinding",
        { targetRef: { name: "a", namespace: "b" }, registryRef: { name: "a" } },
        /own namespace/,
      ],
      [
        "ReferenceGrant",
        { from: [{ group: "", kind: "Release", namespace: "a" }], to: [{ group: GROUP, kind: "Target" }] },
        /from\[0\].group/,
      ],
      [
        "RenderTask",
        { type: "release", baseURL: "r.example", repository: "a", tag: "1" },
        /spec.release: Required/,
      ],
    ];
    for (const [kind, spec, message] of refusals) await t.rejects(client.add(kind, "bad", spec), message);
    await client.add("Release", "a", ref);
    await t.rejects(client.change("Release", "a", { uniqueName: "late" }), /uniqueName.*immutable/);
  },
};

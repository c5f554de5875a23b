// These stories roll Releases out in waves, and report back as Flux would.
import { isDeepStrictEqual } from "node:util";
import { gunzipSync } from "node:zlib";
import { conditionOf } from "../support/api.ts";
import { startChandler } from "../support/chandler.ts";
import { bareEnvironment, commandsFor } from "../support/commands.ts";
import { discoveryClient, registrySpec } from "../support/discovery.ts";
import { toolPath, until } from "../support/environment.ts";
import { fluxModel } from "../support/flux.ts";
import { pushComponent } from "../support/ocm.ts";
import { run } from "../support/processes.ts";
import { OCI_MANIFEST, pushImage, pushManifest, startRegistry } from "../support/registry.ts";
import { digestAt, GROUP, releaseClient, releasesAt, tagsOf } from "../support/releases.ts";
import { shop } from "./feed-stories.ts";
import { seededRandom } from "./random-fleet.ts";
import { imageTemplate, pushTemplate } from "./values-stories.ts";

let clock = Date.now() - 86_400_000;

/** Posts the event that Flux's generic Provider sends about the release chart with this digest. */
async function postEvent(api, client, target, digest, reason, fields) {
  const body = {
    involvedObject: { apiVersion: "helm.toolkit.fluxcd.io/v2", kind: "HelmRelease", name: "boot-shop" },
    timestamp: new Date((clock += 1000)).toISOString(),
    reason,
    message: `${reason} happened`,
    metadata: { "oci-digest": digest },
    ...fields,
  };
  return (await api.request("POST", `${client.path("Target", target)}/report`, { body })).status;
}

/** Reports on the chart that the TargetRelease of this name has now. */
export async function report(api, client, name, reason, fields) {
  const { target, published } = (await client.get("TargetRelease", name)).spec;
  return postEvent(api, client, target, await digestAt(published.chartURL), reason, fields);
}

export const wave = (name, fields) => ({ name, targetSelector: { matchLabels: { wave: name } }, ...fields });
const addSite = (client, name, label) =>
  client.add("Target", name, { renderRegistryRef: { name: "charts" } }, { labels: { wave: label } });
const addProfile = (client, rollout) =>
  client.add("Profile", "all", { releaseRef: { name: "shop" }, targetSelector: {}, rollout });

/** Adds the Registry, version 1.0.0 with its Release, and for each wave a Target of that name. */
async function addFleet(client, hostname, waves) {
  await client.add("Registry", "charts", { hostname, plainHTTP: true });
  await client.addVersion("shop", "1.0.0");
  await client.add("Release", "shop", { follow: { component: "shop" } });
  for (const name of waves) await addSite(client, name, name);
}

/** Returns the binding that the Profile "all" made for the Target, once it passes the test. */
const bindingOn = (client, target, test) =>
  until(`the binding of ${target}`, async () =>
    (await client.list("ReleaseBinding")).find(
      (binding) => binding.metadata.name.startsWith(`all-${target}-`) && test(binding),
    ),
  );

/** Returns the unique names in the Target's bootstrap chart, once that is pushed. */
async function namesOn(client, target) {
  const { status } = await client.says("Target", target, "Ready", "BootstrapReady");
  return Object.keys(await releasesAt(status.chartURL)).sort();
}

const versionOn = async (client, target) =>
  (await client.get("TargetRelease", `${target}:shop`)).spec.published?.version;

/** Returns the rollout once its waves wait for these, where "-" is nothing. */
async function waitsFor(client, expected, test = () => true) {
  const matches = ({ metadata, status: { rollout, observedGeneration } }) =>
    observedGeneration === metadata.generation &&
    rollout?.waves.map(({ waitingFor = "-" }) => waitingFor).join(" ") === expected &&
    test(rollout);
  return (await client.until("Profile", "all", matches)).status.rollout;
}

/** Returns the value `edit` of each bootstrap chart that the Target was ever given. */
async function editsOf(host, namespace, target) {
  async function read(repository, tag) {
    const get = (path) =>
      fetch(`http://${host}/v2/${repository}/${path}`, { headers: { accept: OCI_MANIFEST } });
    const { layers } = await (await get(`manifests/${tag}`)).json();
    return gunzipSync(await (await get(`blobs/${layers[0].digest}`)).arrayBuffer()).toString();
  }
  const repository = `${namespace}/bootstrap-${target}`;
  const edits = [];
  for (const tag of (await tagsOf(`oci://${host}/${repository}`)).sort((a, b) => a.slice(5) - b.slice(5))) {
    const [, chart] = /semver: "(.*)"/.exec(await read(repository, tag));
    edits.push(Number(/edit: (\d+)/.exec(await read(`${namespace}/${namespace}/release-shop`, chart))[1]));
  }
  return edits;
}

/** Publishes example.org/shop as its vendor would, and returns the paths of its artifacts, the descriptor's last. */
async function pushShop(host, version) {
  const paths = ["charts/shop", "images/web"].map((path) => `${path}:${version}`);
  const [chart, web] = await Promise.all(
    paths.map(async (reference) => {
      const value = (await pushImage(host, reference, { files: { reference } })).slice("sha256:".length);
      const digest = { hashAlgorithm: "SHA-256", normalisationAlgorithm: "ociArtifactDigest/v1", value };
      return { access: { type: "relativeOciReference", reference }, digest };
    }),
  );
  const template = await pushTemplate(host, "vendor", imageTemplate);
  const document = shop(version, chart, { name: "web", ...web }, template);
  document.component.repositoryContexts = [registrySpec(host, "vendor")];
  const path = "component-descriptors/example.org/shop";
  await pushComponent(host, document, { subPath: "vendor" });
  // OCM keeps a local blob as a further layer of the descriptor's manifest, which is how a copy finds it.
  const manifest = JSON.parse(await crane("manifest", `${host}/vendor/${path}:${version}`));
  const blob = {
    mediaType: "text/plain",
    digest: template.access.localReference,
    size: imageTemplate.length,
  };
  await pushManifest(host, `vendor/${path}:${version}`, { ...manifest, layers: [...manifest.layers, blob] });
  return [...paths, `vendor/${path}:${version}`];
}

const crane = (...args) => run(toolPath("crane"), args, { env: bareEnvironment() });

/** The mirror keeps descriptors under another path than the vendor. */
async function copyComponent(from, to, paths) {
  for (const path of paths)
    await crane("copy", `${from}/${path}`, `${to}/${path.replace(/^vendor/, "site")}`);
}

export const rolloutStories = {
  async "the commands plan a Release, and steer its rollout"(t, world) {
    const client = await world.tenant("commands");
    const commands = commandsFor(world.chandler.kubeconfig);
    const rollout = (verb, ...flags) => commands.attempt("rollout", verb, "all", "-n", "commands", ...flags);
    await client.add("Registry", "charts", { hostname: world.registry.host, plainHTTP: true });
    for (const name of ["one", "two"]) await addSite(client, name, name);
    await client.addVersion("shop", "1.0.0");
    const spec = { follow: { component: "shop" }, values: { a: { b: 1 } } };
    await client.add("Release", "shop", spec);
    await addProfile(client, { waves: [wave("one"), wave("two", { approval: "Manual" })] });
    const { revision } = await waitsFor(client, "- Approval");
    t.match(
      (await rollout("status")).stdout,
      new RegExp(`\\none +█{20} +1/1 .*\\ntwo +░{20} +0/1 .*approved to ${revision}`),
    );
    const watching = rollout("status", "--watch");
    t.equal((await rollout("pause")).stdout, "profile/all paused\n");
    t.match(await rollout("approve", "--revision", "other"), {
      code: 1,
      stderr: `the present revision is ${revision}`,
    });
    await rollout("approve");
    await waitsFor(client, "- Resume");
    await rollout("resume");
    t.match(await watching, { code: 0, stdout: /is complete\n.*\n.*\ntwo +█{20} +1\/1 .*\n$/ });

    const manifest = (changes) => ({
      apiVersion: `${GROUP}/v1alpha1`,
      kind: "Release",
      metadata: { name: "shop", namespace: "commands" },
      spec: { ...spec, ...changes },
    });
    const overrides = [{ targetSelector: wave("two").targetSelector, values: { a: { b: 2 }, c: [1] } }];
    const plan = (changes) =>
      commands.attempt("plan", "-f", "-", { input: JSON.stringify(manifest(changes)) });
    t.match(await plan({ overrides }), {
      code: 0,
      stdout:
        "Release shop at 1.0.0: 1 Target would change, 1 would not\n  commands/two: Upgrade\n    values.a.b: 1 -> 2\n    values.c: (unset) -> [1]\n",
    });
    t.match(await plan({ computedValues: '{"a": target.userdata.absent}' }), {
      code: 2,
      stdout: /blocked: commands\/one: spec.computedValues/,
    });
    const ask = async (changes) =>
      (await world.api.create(client.path("ReleasePlan"), { ...manifest(changes), kind: "ReleasePlan" }))
        .status;
    t.strictSame(await ask({}), { version: "1.0.0", targets: [], unchanged: 2, blockers: [] });
    t.match(
      (await ask({ targetNamespace: "shops" })).targets,
      Array(2).fill({ action: "Reinstall", reinstall: [/targetNamespace changes/] }),
    );
    t.match((await ask({ follow: { component: "shop", semver: "^2" } })).blockers, [{ reason: "NotFound" }]);
    t.match(
      (await plan({ values: {} })).stdout,
      "\n  commands/one, commands/two: Upgrade\n    values.a.b: 1 -> (unset)\n",
    );
    t.equal((await client.get("Release", "shop")).metadata.generation, 1);

    await client.change("Release", "shop", { follow: { semver: "^2" } });
    await client.says("Profile", "all", "NotFound", "Published");
    t.match(
      (await rollout("status")).stdout,
      /is rolling out\n.*\nPROBLEM\ncommands\/one: none of the 1 ComponentVersions/s,
    );
  },

  async "a mirrored component reaches 12 Targets in three waves, halts on a failure, and goes back"(
    t,
    world,
  ) {
    const { api, chandler } = world;
    const client = await world.tenant("waves");
    const [vendor, mirror] = await Promise.all([startRegistry(), startRegistry()]);
    t.teardown(() => Promise.all([vendor.stop(), mirror.stop()]));
    const discovery = discoveryClient(api, "waves");
    await discovery.addRepository("registry", registrySpec(`http://${mirror.host}`, "site"));
    await discovery.addComponent("shop", "example.org/shop");
    await discovery.addDiscovery("shop", "shop");
    await client.add("ComponentFeed", "shop", { discoveryRef: { name: "shop" }, valuesTemplates: "Render" });
    async function publish(version) {
      await copyComponent(vendor.host, mirror.host, await pushShop(vendor.host, version));
      await api.refresh(discovery.component("shop"));
    }
    const tell = (target, ...event) => report(api, client, `${target}:example-org-shop`, ...event);
    await publish("1.0.0");
    const waves = ["one", "two", "three"];
    const sites = waves.map((name) => [1, 2, 3, 4].map((number) => `${name}-${number}`));
    await client.add("Registry", "charts", { hostname: world.registry.host, plainHTTP: true });
    for (const name of sites.flat()) await addSite(client, name, name.split("-")[0]);
    await client.add("Release", "shop", {
      follow: { component: "example.org/shop" },
      computedValues: '{"site": target.name}',
    });
    await addProfile(client, { waitFor: "Installed", waves: [wave("one"), wave("two"), { name: "three" }] });
    const kubectl = (...args) => chandler.kubectl(...args, "-n", "waves");
    const published = async () =>
      (
        await kubectl("get", "targetreleases", "-o", "jsonpath={.items[*].spec.published.version}")
      ).replaceAll(".0.0", "");
    async function install(index, expected) {
      await waitsFor(client, expected);
      for (const name of sites[index]) await tell(name, "UpgradeSucceeded");
    }
    await install(0, "Reports PreviousWave PreviousWave");
    await install(1, "- Reports PreviousWave");
    await install(2, "- - Reports");
    const first = await waitsFor(client, "- - -");
    t.equal(first.completedRevision, first.revision);

    await publish("2.0.0");
    await vendor.stop();
    await install(0, "Reports PreviousWave PreviousWave");
    await waitsFor(client, "- Reports PreviousWave");
    await tell("two-1", "UpgradeFailed");
    await tell("two-1", "UpgradeSucceeded", {
      timestamp: new Date(clock - 5000).toISOString(),
    });
    for (const name of sites[1].slice(1)) await tell(name, "TestSucceeded");
    const halted = await waitsFor(client, "- Fix Fix", ({ waves }) => waves[1].installed === 3);
    t.match(halted.waves[1], { targets: 4, updated: 4, failed: 1, message: "waves/two-1" });
    const status = await commandsFor(chandler.kubeconfig).attempt(
      "rollout",
      "status",
      "all",
      "-n",
      "waves",
      "-w",
    );
    t.match(status, { code: 2, stdout: `Revision ${halted.revision} is halted` });
    t.equal(await published(), "2 2 2 2 1 1 1 1 2 2 2 2");
    t.match(
      await kubectl("get", "targetreleases", "-l", "wave=two", "--field-selector", "spec.target=two-1"),
      /^NAME.*\ntwo-1:example-org-shop +shop +2.0.0 +2.0.0 +two +Failed\n$/,
    );

    await kubectl(
      "patch",
      `releases.${GROUP}/shop`,
      "--type=merge",
      "-p",
      '{"spec":{"follow":{"semver":"<2"}}}',
    );
    await waitsFor(client, "- - -", ({ revision }) => revision === first.revision);
    t.equal(await published(), Array(12).fill(1).join(" "));
    const addresses = new Set();
    for (const name of sites.flat()) {
      const flux = await fluxModel(world.registry.host, `waves/bootstrap-${name}`).sync();
      const [{ ref, spec }] = flux.applications.values();
      t.strictSame(
        [flux.events.map(({ action }) => action), ref.tag, spec.values],
        [name.startsWith("three") ? ["install"] : ["install", "upgrade", "upgrade"], "1.0.0", { site: name }],
        name,
      );
      for (const [address] of [...flux.rendered].join().matchAll(/127\.0\.0\.1:\d+\/\w+\/\w+/g))
        addresses.add(address);
    }
    t.same(
      addresses,
      new Set([
        `${world.registry.host}/waves/waves`,
        `${mirror.host}/charts/shop`,
        `${mirror.host}/images/web`,
      ]),
      "Flux pulls Chandler's charts, and from the mirror the application's chart and image",
    );
    for (const path of ["charts/shop", "images/web"])
      t.ok(await digestAt(`oci://${mirror.host}/${path}:1.0.0`));
  },

  async "a held wave stays held through a soak, a new Target and a lost data folder"(t, world) {
    const { host } = world.registry;
    async function start(edit, approved) {
      const server = await startChandler({ flags: ["--groups", "release"] });
      t.teardown(() => server.stop("SIGKILL"));
      const client = releaseClient(server.api, "held");
      await client.add("Registry", "charts", { hostname: host, plainHTTP: true });
      await client.addVersion("shop", "1.0.0");
      await client.add("Release", "shop", { follow: { component: "shop" }, values: { edit } });
      await addProfile(client, {
        approved,
        waves: [wave("one", { soak: edit > 1 ? "1h" : "1s" }), wave("two", { approval: "Manual" })],
      });
      return { server, client };
    }
    let { server, client } = await start(1);
    await addSite(client, "early", "one");
    await addSite(client, "late", "two");
    const { revision } = await waitsFor(client, "- Approval");
    await client.change("Profile", "all", { rollout: { approved: revision } });
    await waitsFor(client, "- -");

    await client.change("Profile", "all", { rollout: { waves: [wave("one", { soak: "1h" }), wave("two")] } });
    await client.change("Release", "shop", { values: { edit: 2 } });
    const soaking = await waitsFor(client, "Soak PreviousWave", (rollout) => rollout.revision !== revision);
    server = await server.restart("SIGKILL");
    t.teardown(() => server.stop("SIGKILL"));
    client = releaseClient(server.api, "held");
    await addSite(client, "new", "two");
    await client.ready("Target", "new");
    t.same(await editsOf(host, "held", "new"), [1], "a new Target gets what its wave has");
    t.equal((await waitsFor(client, "Soak PreviousWave")).waves[0].doneTime, soaking.waves[0].doneTime);
    await server.stop("SIGKILL");

    // The late Target returns first, while its earlier wave still looks empty.
    ({ server, client } = await start(2, soaking.revision));
    await addSite(client, "late", "two");
    await client.ready("Target", "late");
    await addSite(client, "early", "one");
    await waitsFor(client, "Soak PreviousWave", ({ waves }) => waves[0].updated === 1);
    await report(server.api, client, "late:shop", "TestSucceeded");
    t.match(
      (await client.get("TargetRelease", "late:shop")).spec,
      { published: { version: "1.0.0" }, reported: { state: "Installed" } },
      "the registry tells what a held Target has",
    );
    t.same([await editsOf(host, "held", "early"), await editsOf(host, "held", "late")], [[1, 2], [1]]);
    await client.change("Profile", "all", { rollout: { waves: [wave("one"), wave("two")] } });
    await waitsFor(client, "- -");
    t.same(await editsOf(host, "held", "late"), [1, 2]);
  },

  async "Targets that a rival gives up get the Release wave by wave"(t, world) {
    const client = await world.tenant("rivals");
    await addFleet(client, world.registry.host, ["one", "two", "three"]);
    await client.addVersion("shop", "0.9.0");
    await client.add("Release", "rival", { componentVersionRef: { name: "shop-0.9.0" }, priority: 1 });
    await client.add("Profile", "rival", {
      releaseRef: { name: "rival" },
      targetSelector: { matchExpressions: [{ key: "wave", operator: "NotIn", values: ["one"] }] },
    });
    await client.says("Profile", "rival", "Published", "Published");
    await addProfile(client, { waitFor: "Installed", waves: [wave("one"), wave("two"), wave("three")] });
    await waitsFor(client, "Reports PreviousWave PreviousWave");
    await report(world.api, client, "one:shop", "InstallSucceeded");
    await waitsFor(client, "- - -");
    await client.remove("Profile", "rival");
    await waitsFor(client, "- Reports PreviousWave");
    t.same([await versionOn(client, "two"), await versionOn(client, "three")], ["1.0.0", "0.9.0"]);
    await report(world.api, client, "two:shop", "UpgradeSucceeded");
    await waitsFor(client, "- - Reports");
  },

  async "a Profile that orphans its bindings releases no held wave"(t, world) {
    const client = await world.tenant("orphaned-waves");
    const sites = ["one", "two"];
    const rollout = { waves: [wave("one"), wave("two", { approval: "Manual" })] };
    const versions = () => Promise.all(sites.map((name) => versionOn(client, name)));
    const reaches = (name, version) =>
      client.until("TargetRelease", `${name}:shop`, ({ spec }) => spec.published?.version === version);
    async function orphan() {
      await world.api.delete(`${client.path("Profile", "all")}?propagationPolicy=Orphan`);
      await client.gone("Profile", "all");
    }
    await addFleet(client, world.registry.host, sites);
    await addProfile(client, rollout);
    await waitsFor(client, "- Approval");
    await orphan();
    await client.addVersion("shop", "2.0.0");
    for (const name of sites)
      await bindingOn(client, name, (binding) =>
        /create the Profile again/.test(conditionOf(binding, "Ready")?.message),
      );
    t.strictSame(await versions(), ["1.0.0", undefined]);

    await addProfile(client, rollout);
    await waitsFor(client, "- Approval");
    t.strictSame(await versions(), ["2.0.0", undefined], "a new Profile goes on");

    await client.change("Profile", "all", { rollout: null });
    for (const name of sites)
      await bindingOn(
        client,
        name,
        ({ metadata }) => metadata.annotations?.["chandler.dev/revision"] === undefined,
      );
    await orphan();
    await client.addVersion("shop", "3.0.0");
    for (const name of sites) await reaches(name, "3.0.0");
  },

  async "a Target whose registry returns gets nothing during a pause or a halt"(t, world) {
    const client = await world.tenant("halts");
    const proxy = await world.proxy(t);
    await addFleet(client, world.registry.host, ["one"]);
    await client.add("Registry", "far", { hostname: proxy.host, plainHTTP: true });
    await client.add("Target", "far", { renderRegistryRef: { name: "far" } }, { labels: { wave: "one" } });
    await addProfile(client, { waitFor: "Installed", waves: [wave("one")] });
    await waitsFor(client, "Reports", ({ waves }) => waves[0].updated === 2);
    const farSays = (reason) =>
      bindingOn(client, "far", (binding) => conditionOf(binding, "Ready")?.reason === reason);
    const setPaused = (paused) => client.change("Profile", "all", { rollout: { paused } });
    proxy.intercept = (_req, res) => res.writeHead(503).end();
    await client.addVersion("shop", "2.0.0");
    await farSays("ReleaseFailed");
    await client.until("TargetRelease", "one:shop", ({ spec }) => spec.published.version === "2.0.0");
    await setPaused(true);
    await farSays("WaitingForWave");
    await setPaused(false);
    await farSays("ReleaseFailed");

    await report(world.api, client, "one:shop", "UpgradeFailed");
    await farSays("WaitingForWave");
    proxy.intercept = undefined;
    await waitsFor(client, "Fix");
    t.equal(await versionOn(client, "far"), "1.0.0");
    await report(world.api, client, "one:shop", "UpgradeSucceeded");
    await waitsFor(client, "Reports", ({ waves }) => waves[0].updated === 2);
  },

  async "a paused Profile keeps its release when it is pointed at a name that is in use"(t, world) {
    for (const [outcome, priority] of Object.entries({ wins: 1, loses: -1 })) {
      const client = await world.tenant(`renamed-${outcome}`);
      await addFleet(client, world.registry.host, ["edge"]);
      await client.release("mail");
      await client.ready("ReleaseBinding", "mail");
      await addProfile(client, {});
      await waitsFor(client, "-");
      await client.add("Release", "post", { follow: { component: "mail" }, priority });
      await client.change("Profile", "all", { rollout: { paused: true } });
      await client.change("Profile", "all", { releaseRef: { name: "post" } });
      await bindingOn(client, "edge", ({ status }) => status.observedGeneration === 2);
      t.same(await namesOn(client, "edge"), ["mail", "shop"], `the new Release ${outcome}`);
      await client.change("Profile", "all", { rollout: { paused: false } });
      await client.gone("TargetRelease", "edge:shop");
      await client.says("Profile", "all", priority > 0 ? "Published" : "UniqueNameConflict", "Published");
    }
  },

  async "a held wave keeps the release of an earlier releaseRef through a lost data folder"(t, world) {
    async function start() {
      const server = await startChandler({ flags: ["--groups", "release"] });
      t.teardown(() => server.stop("SIGKILL"));
      const client = releaseClient(server.api, "moved");
      await addFleet(client, world.registry.host, ["edge"]);
      return { server, client };
    }
    const first = await start();
    await first.client.release("mail");
    await first.client.ready("ReleaseBinding", "mail");
    await addProfile(first.client, {});
    await waitsFor(first.client, "-");
    await first.server.stop("SIGKILL");

    // Nothing in these manifests tells whether the Profile had published shop or mail.
    const { client } = await start();
    await client.addVersion("store", "1.0.0");
    await client.add("Release", "store", { follow: { component: "store" } });
    await client.add("Profile", "all", {
      releaseRef: { name: "store" },
      targetSelector: {},
      rollout: { waves: [wave("edge", { approval: "Manual" })] },
    });
    t.same(await namesOn(client, "edge"), ["mail", "shop"]);

    await client.release("chat");
    await client.ready("ReleaseBinding", "chat");
    await client.remove("ReleaseBinding", "chat");
    await client.gone("TargetRelease", "edge:chat");
    t.same(await namesOn(client, "edge"), ["mail", "shop"], "other releases still come and go");
    const { revision } = await waitsFor(client, "Approval");
    await client.change("Profile", "all", { rollout: { approved: revision } });
    await waitsFor(client, "-");
    t.same(await namesOn(client, "edge"), ["store"]);
  },

  async "reports are matched by digest, and limited in size and rate"(t, world) {
    const { api } = world;
    const client = await world.tenant("reports");
    await client.addTarget(world.registry.host);
    await client.release("shop");
    await client.ready("ReleaseBinding", "shop");
    const reported = async () => (await client.get("TargetRelease", "edge:shop")).spec.reported;
    const post = (reason, fields) => report(api, client, "edge:shop", reason, fields);
    t.same(
      [
        await post("InstallFailed", { metadata: { "oci-digest": `sha256:${"0".repeat(64)}` } }),
        await post("DriftDetected"),
      ],
      [200, 200],
    );
    t.strictSame(await reported(), { state: "Unknown" });
    await post("InstallSucceeded", { timestamp: "2999-01-01T00:00:00Z", message: "x".repeat(5000) });
    t.match(await reported(), { state: "Installed", version: "1.0.0", time: /^20/, message: /^x{1023}…$/ });
    const { chartURL } = (await client.get("ReleaseBinding", "shop")).status;
    await client.change("Release", "shop", { values: { a: 1 } });
    await client.until("ReleaseBinding", "shop", ({ status }) => status.chartURL !== chartURL);
    t.equal((await reported()).state, "Unknown", "silence about a new chart");
    await post("InstallFailed");
    t.equal((await reported()).state, "Unknown", "an event that is older than the last report is stale");
    await post("UpgradeSucceeded", { timestamp: new Date(Date.now() + 2000).toISOString() });
    t.equal((await reported()).state, "Installed");
    await client.remove("ReleaseBinding", "shop");
    await client.gone("TargetRelease", "edge:shop");
    await client.bind("shop");
    await client.ready("ReleaseBinding", "shop");
    t.strictSame(await reported(), { state: "Unknown" }, "Flux uninstalled the release meanwhile");
    t.same(
      [
        await post("InstallFailed", { timestamp: "soon" }),
        await post("InstallFailed", { message: "x".repeat(70_000) }),
      ],
      [400, 413],
    );
    const body = { reason: "Other", timestamp: new Date().toISOString() };
    const flood = () => api.request("POST", `${client.path("Target", "edge")}/report`, { body });
    t.ok(
      await until("a refusal", async () =>
        (await Promise.all(Array.from({ length: 30 }, flood))).some(
          ({ body }) => body.code === 429 && /events a second/.test(body.message),
        ),
      ),
    );
    t.equal((await api.request("POST", `${client.path("Target", "absent")}/report`, { body })).status, 404);
  },

  async "a list and then a watch of TargetReleases converge under random changes"(t, world) {
    const { api } = world;
    const client = await world.tenant("dice");
    const random = seededRandom(19);
    const pick = (items) => items[Math.floor(random() * items.length)];
    const existing = new Set();
    /** Creates the object, or else deletes it. */
    async function toggle(kind, name, create) {
      if (existing.delete(name)) return client.remove(kind, name);
      existing.add(name);
      return create();
    }
    const [targets, releases] = [
      ["east", "east-2", "west"],
      ["shop", "mail"],
    ];
    const toggleTarget = (name) => toggle("Target", name, () => addSite(client, name, pick(["a", "b"])));
    const toggleBinding = (target, name) =>
      toggle("ReleaseBinding", `${target}-${name}`, () =>
        client.add("ReleaseBinding", `${target}-${name}`, {
          releaseRef: { name },
          targetRef: { name: target },
        }),
      );
    let minor = 0;
    const changes = [
      toggleTarget,
      toggleBinding,
      toggleBinding,
      (_target, name) => client.addVersion(name, `1.${++minor}.0`),
      (target) =>
        existing.has(target) &&
        api.patch(client.path("Target", target), { metadata: { labels: { wave: pick(["a", "b"]) } } }),
      async (target, name) => {
        const { body } = await api.request("GET", client.path("TargetRelease", `${target}:${name}`));
        const digest = body.spec?.published && (await digestAt(body.spec.published.chartURL));
        if (digest) await postEvent(api, client, target, digest, pick(["InstallSucceeded", "InstallFailed"]));
      },
    ];
    await client.add("Registry", "charts", { hostname: world.registry.host, plainHTTP: true });
    for (const name of releases) {
      await client.addVersion(name, "1.0.0");
      await client.add("Release", name, { follow: { component: name } });
    }
    for (const target of targets) {
      await toggleTarget(target);
      for (const name of releases) await toggleBinding(target, name);
    }

    const watchers = [];
    async function follow(query) {
      const path = `${client.path("TargetRelease")}?${query}`;
      const { items, metadata } = await api.get(path);
      const watch = await api.watch(`${path}&resourceVersion=${metadata.resourceVersion}`);
      t.teardown(watch.close);
      watchers.push({ path, items, watch });
    }
    // A row's resourceVersion may rise without an event.
    const contentOf = ({ metadata: { name, uid, labels }, spec }) => [name, { uid, labels, spec }];
    async function agrees({ path, items, watch }) {
      const rows = new Map(items.map(contentOf));
      for (const { type, object } of watch.events) {
        if (rows.has(object.metadata.name) === (type === "ADDED"))
          throw new Error(`${path} gave a stray ${type}`);
        if (type === "DELETED") rows.delete(object.metadata.name);
        else rows.set(...contentOf(object));
      }
      return isDeepStrictEqual(rows, new Map((await api.get(path)).items.map(contentOf)));
    }
    for (const query of ["", "labelSelector=wave%3Da", "fieldSelector=spec.release%3Dshop", ""]) {
      // Each list is taken while the changes before it are still being reconciled.
      await follow(query);
      for (let step = 0; step < 15; step++) await pick(changes)(pick(targets), pick(releases));
      for (const watcher of watchers)
        await until(`${watcher.path} to agree with a list`, () => agrees(watcher));
    }
    for (const target of targets.filter((name) => existing.has(name))) await toggleTarget(target);
    for (const watcher of watchers) await until(`${watcher.path} to empty`, () => agrees(watcher));
    t.same(await client.list("TargetRelease"), []);
    const types = watchers.flatMap(({ watch }) => watch.events.map(({ type }) => type));
    t.same(new Set(types), new Set(["ADDED", "MODIFIED", "DELETED"]));
  },
};

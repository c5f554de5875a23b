// These stories roll Releases out in waves, and report back as Flux would.
import { gunzipSync } from "node:zlib";
import { conditionOf } from "../support/api.ts";
import { startChandler } from "../support/chandler.ts";
import { commandsFor } from "../support/commands.ts";
import { until } from "../support/environment.ts";
import { fluxModel } from "../support/flux.ts";
import { OCI_MANIFEST, startRegistry } from "../support/registry.ts";
import { digestAt, GROUP, releaseClient, tagsOf } from "../support/releases.ts";
import { shop, startFeed } from "./feed-stories.ts";
import { imageTemplate, pushTemplate } from "./values-stories.ts";

let clock = Date.now() - 86_400_000;

/** Posts the event that Flux's generic Provider sends about the Target's only release. */
async function report(api, client, target, reason, fields) {
  const [{ published }] = (await client.get("Target", target)).status.releases;
  const body = {
    involvedObject: { apiVersion: "helm.toolkit.fluxcd.io/v2", kind: "HelmRelease", name: "boot-shop" },
    timestamp: new Date((clock += 1000)).toISOString(),
    reason,
    message: `${reason} happened`,
    metadata: { "oci-digest": await digestAt(published.chartURL) },
    ...fields,
  };
  return (await api.request("POST", `${client.path("Target", target)}/report`, { body })).status;
}

const wave = (name, fields) => ({ name, targetSelector: { matchLabels: { wave: name } }, ...fields });
const addSite = (client, name, label) =>
  client.add("Target", name, { renderRegistryRef: { name: "charts" } }, { labels: { wave: label } });
const addProfile = (client, rollout) =>
  client.add("Profile", "all", { releaseRef: { name: "shop" }, targetSelector: {}, rollout });

/** Returns the rollout once its waves wait for these, where "-" is nothing. */
async function waitsFor(client, expected, test = () => true) {
  const matches = ({ metadata, status: { rollout, observedGeneration } }) =>
    observedGeneration === metadata.generation &&
    rollout?.waves.map(({ waitingFor = "-" }) => waitingFor).join(" ") === expected &&
    test(rollout);
  return (await client.until("Profile", "all", matches)).status.rollout;
}

/** Returns the value `edit` of each bootstrap chart that the Target was ever given. */
async function editsOf(host, namespace, target, cache = new Map()) {
  async function read(repository, tag) {
    const get = (path) =>
      fetch(`http://${host}/v2/${repository}/${path}`, { headers: { accept: OCI_MANIFEST } });
    if (!cache.has(repository + tag)) {
      const { layers } = await (await get(`manifests/${tag}`)).json();
      cache.set(
        repository + tag,
        gunzipSync(await (await get(`blobs/${layers[0].digest}`)).arrayBuffer()).toString(),
      );
    }
    return cache.get(repository + tag);
  }
  const repository = `${namespace}/bootstrap-${target}`;
  const edits = [];
  for (const tag of (await tagsOf(`oci://${host}/${repository}`)).sort((a, b) => a.slice(5) - b.slice(5))) {
    const [, chart] = /semver: "(.*)"/.exec(await read(repository, tag));
    edits.push(Number(/edit: (\d+)/.exec(await read(`${namespace}/${namespace}/release-shop`, chart))[1]));
  }
  return edits;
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
    t.equal((await client.get("Release", "shop")).metadata.generation, 1);
  },

  async "a mirrored component reaches 12 Targets in three waves, halts on a failure, and goes back"(
    t,
    world,
  ) {
    const { api, chandler } = world;
    const client = await world.tenant("waves");
    const mirror = await startRegistry();
    t.teardown(mirror.stop);
    const publish = await startFeed(world, client, "feed", {
      host: mirror.host,
      feed: { valuesTemplates: "Render" },
    });
    const at = (reference) => ({ access: { type: "relativeOciReference", reference } });
    const template = await pushTemplate(mirror.host, "waves/feed", imageTemplate);
    const copy = (version) =>
      shop(version, at(`charts/shop:${version}`), { name: "web", ...at(`shop/web:${version}`) }, template);
    await publish(copy("1.0.0"));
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
      for (const name of sites[index]) await report(api, client, name, "UpgradeSucceeded");
    }
    await install(0, "Reports PreviousWave PreviousWave");
    await install(1, "- Reports PreviousWave");
    await install(2, "- - Reports");
    const first = await waitsFor(client, "- - -");
    t.equal(first.completedRevision, first.revision);

    await publish(copy("2.0.0"));
    await install(0, "Reports PreviousWave PreviousWave");
    await waitsFor(client, "- Reports PreviousWave");
    await report(api, client, "two-1", "UpgradeFailed");
    await report(api, client, "two-1", "UpgradeSucceeded", {
      timestamp: new Date(clock - 5000).toISOString(),
    });
    for (const name of sites[1].slice(1)) await report(api, client, name, "TestSucceeded");
    const halted = await waitsFor(client, "- Fix Fix", ({ waves }) => waves[1].installed === 3);
    t.match(halted.waves[1], { targets: 4, updated: 4, failed: 1, message: "waves/two-1" });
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
    const flux = await fluxModel(world.registry.host, "waves/bootstrap-two-1").sync();
    t.same(
      flux.events.map(({ action }) => action),
      ["install", "upgrade", "upgrade"],
    );
    t.strictSame([...flux.applications.values()][0].spec.values, { site: "two-1" });
    const inner = [...flux.rendered].filter((text) => text.includes("chandler.dev/component")).join();
    t.match(inner, `repository: ${mirror.host}/shop/web`);
    t.same(
      new Set(inner.match(/127\.0\.0\.1:\d+|registry\.example/g)),
      new Set([mirror.host]),
      "every address is the mirror's",
    );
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
    ({ client } = await start(2, soaking.revision));
    await addSite(client, "late", "two");
    await client.ready("Target", "late");
    await addSite(client, "early", "one");
    await waitsFor(client, "Soak PreviousWave", ({ waves }) => waves[0].updated === 1);
    t.same([await editsOf(host, "held", "early"), await editsOf(host, "held", "late")], [[1, 2], [1]]);
    await client.change("Profile", "all", { rollout: { waves: [wave("one"), wave("two")] } });
    await waitsFor(client, "- -");
    t.same(await editsOf(host, "held", "late"), [1, 2]);
  },

  async "reports are matched by digest, and limited in size and rate"(t, world) {
    const { api } = world;
    const client = await world.tenant("reports");
    await client.addTarget(world.registry.host);
    await client.release("shop");
    await client.ready("ReleaseBinding", "shop");
    const reported = async () => (await client.get("TargetRelease", "edge:shop")).spec.reported;
    const post = (reason, fields) => report(api, client, "edge", reason, fields);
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

  async "under random edits, pauses, approvals and reports, no Target gets a revision early"(t, world) {
    const { api } = world;
    const client = await world.tenant("dice");
    let state = 19;
    const roll = (sides) =>
      Math.floor(((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32) * sides);
    const waves = [["a"], ["b1", "b2"], ["c"]].map((names) => names.map((name) => ({ name, edits: [] })));
    const sites = waves.flat();
    const want = { edit: 1, paused: false };
    let newest = 1;
    await client.add("Registry", "charts", { hostname: world.registry.host, plainHTTP: true });
    for (const { name } of sites) await addSite(client, name, name[0]);
    await client.addVersion("shop", "1.0.0");
    await client.add("Release", "shop", { follow: { component: "shop" }, values: { edit: 1 } });
    const listed = await api.get(client.path("TargetRelease"));
    const watch = await api.watch(
      `${client.path("TargetRelease")}?resourceVersion=${listed.metadata.resourceVersion}`,
    );
    t.teardown(watch.close);
    await addProfile(client, {
      waitFor: "Installed",
      waves: [wave("a"), wave("b", { maxConcurrent: 1 }), wave("c", { approval: "Manual" })],
    });

    const has = ({ edits }) => edits.at(-1) === want.edit;
    const said = (site, word) => has(site) && site.report?.edit === want.edit && site.report.word === word;
    const isDone = (site) => (want.goingBack ? has(site) : said(site, "Succeeded"));
    /** Gives the edit to each Target that the rules allow, as the manual states them. */
    function advance() {
      const isHalted = want.paused || (!want.goingBack && sites.some((site) => said(site, "Failed")));
      for (const [index, members] of waves.entries()) {
        const mayStart = !isHalted && (index < 2 || want.goingBack || want.approved === want.edit);
        for (const site of members)
          if (mayStart && !has(site) && !members.some((other) => has(other) && !isDone(other)))
            site.edits.push(want.edit);
        if (!members.every(isDone)) return;
      }
      want.completed = want.edit;
    }
    const cache = new Map();
    const revisions = new Map();
    async function settle() {
      advance();
      const count = (members, test) => members.filter(test).length;
      const counts = waves.map((members) => [
        count(members, has),
        count(members, (site) => said(site, "Succeeded")),
        count(members, (site) => said(site, "Failed")),
      ]);
      const { status } = await client.until(
        "Profile",
        "all",
        ({ metadata, status: { rollout, observedGeneration } }) => {
          const isCurrent = revisions.has(want.edit)
            ? revisions.get(want.edit) === rollout?.revision
            : ![...revisions.values()].includes(rollout?.revision);
          const seen = rollout?.waves.map(({ updated, installed, failed }) => [updated, installed, failed]);
          return isCurrent && observedGeneration === metadata.generation && String(seen) === String(counts);
        },
      );
      revisions.set(want.edit, status.rollout.revision);
    }
    async function setEdit(edit) {
      if (edit === want.edit) return;
      Object.assign(want, { edit, goingBack: edit === want.completed });
      await client.change("Release", "shop", { values: { edit } });
    }

    await settle();
    for (let step = 0; step < 80; step++) {
      const luck = roll(100);
      const site = sites.find((other) => has(other) && !said(other, "Succeeded"));
      if (luck < 8 || (luck < 60 && want.completed === want.edit)) await setEdit(++newest);
      else if (luck < 14) await setEdit(want.completed ?? 1);
      else if (luck < (want.paused ? 50 : 22))
        await client.change("Profile", "all", { rollout: { paused: (want.paused = !want.paused) } });
      else if (luck < 36 || !site)
        await client.change("Profile", "all", {
          rollout: { approved: revisions.get((want.approved = want.edit)) },
        });
      else {
        site.report = { edit: want.edit, word: luck < 48 ? "Failed" : "Succeeded" };
        await report(api, client, site.name, `Upgrade${site.report.word}`);
      }
      await settle();
    }
    for (const { name, edits } of sites)
      t.same(await editsOf(world.registry.host, "dice", name, cache), edits, `${name}: ${edits}`);
    t.ok(
      sites.at(-1).edits.length > 2 && sites[0].edits.length > sites.at(-1).edits.length,
      "some rollouts completed, and some did not",
    );

    const rowsOf = (items) =>
      JSON.stringify([...new Map(items.map(({ metadata, spec }) => [metadata.name, spec]))].sort());
    const isConverged = async () =>
      rowsOf([...listed.items, ...watch.events.map(({ object }) => object)]) ===
      rowsOf(await client.list("TargetRelease"));
    t.ok(await until("the watch to agree with a list", isConverged));
    t.equal(conditionOf(await client.get("Profile", "all"), "Ready").status, "True");
  },
};

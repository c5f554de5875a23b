// These stories watch a model of Flux while Releases come, go and replace each other.
import { conditionOf } from "../support/api.ts";
import { startChandler } from "../support/chandler.ts";
import { until } from "../support/environment.ts";
import { fluxModel } from "../support/flux.ts";
import { GROUP, manifestPushes, releaseClient, releasesAt } from "../support/releases.ts";

const messageOf = (object, type = "Ready") => conditionOf(object, type).message;
const pinned = (name) => ({ componentVersionRef: { name } });
const addRing = (client, ring) =>
  client.add("Profile", ring, { releaseRef: { name: ring }, targetSelector: { matchLabels: { ring } } });

/** Starts a namespace whose Target "edge" is followed by a model of Flux. */
async function startSite(t, world, namespace) {
  const client = await world.tenant(namespace);
  const proxy = await world.proxy(t);
  await client.addTarget(proxy.host);
  const move = (ring) => world.api.patch(client.path("Target", "edge"), { metadata: { labels: { ring } } });
  return { client, proxy, move, flux: fluxModel(world.registry.host, `${namespace}/bootstrap-edge`) };
}

export const handoverStories = {
  async "a Target that moves between Profiles is upgraded, however late the new Release resolves"(t, world) {
    const { client, move, flux } = await startSite(t, world, "rings");
    const published = (ring, reason) => client.says("Profile", ring, reason, "Published");
    await client.addVersion("shop", "1.0.0");
    await client.add("Release", "old", pinned("shop-1.0.0"));
    await addRing(client, "old");
    await addRing(client, "new");
    t.equal(conditionOf(await published("old", "NoTargets"), "Ready").status, "True");
    await move("old");
    await published("old", "Published");
    t.same(await flux.news(), ["install boot-shop-shop"]);

    await move("new");
    await published("old", "NoTargets");
    const waitsFor = (text) =>
      client.until("Profile", "new", (profile) => text.test(messageOf(profile, "Published")));
    await waitsFor(/rings\/edge: the Release new does not exist.*successor of shop/);
    await client.add("Release", "new", pinned("shop-2.0.0"));
    await waitsFor(/shop-2.0.0 does not exist.*successor of shop/);
    await client.change("Release", "new", {
      componentVersionRef: null,
      follow: { component: "shop", semver: "^2" },
    });
    t.match(conditionOf(await waitsFor(/matches \^2.*successor of shop/), "Published"), {
      status: "False",
      reason: "NotFound",
    });
    t.same(await flux.news(), []);
    await client.addVersion("shop", "2.0.0");
    await published("new", "Published");
    t.same(await flux.news(), ["upgrade boot-shop-shop"]);

    for (const ring of ["old", "new", "old", "new"]) {
      await move(ring);
      await published(ring, "Published");
      await published(ring === "old" ? "new" : "old", "NoTargets");
    }
    t.same(await flux.news(), Array(4).fill("upgrade boot-shop-shop"));

    await client.add("Release", "other", { follow: { component: "mail" } });
    await addRing(client, "other");
    const before = await client.nextBootstrap();
    await move("other");
    await client.nextBootstrap(before);
    t.same(await flux.news(), ["uninstall boot-shop-shop"], "a claim on another name holds nothing");
  },

  async "a successor keeps the chart's name, also after a lost data folder"(t, world) {
    const { client, proxy, flux } = await startSite(t, world, "successors");
    const settings = { helmRelease: { timeout: "9m" }, dependsOn: ["db"] };
    await client.release("db");
    await client.release("shop");
    await client.ready("ReleaseBinding", "shop");
    async function addSuccessor(owner, name, priority) {
      await owner.add("Release", name, { ...pinned("shop-1.0.0"), ...settings, priority, values: { name } });
      await owner.bind(name);
      return (await owner.ready("ReleaseBinding", name)).status.chartURL;
    }
    const second = await addSuccessor(client, "second", 1);
    t.same(await flux.news(), ["install boot-db-db", "install boot-shop-shop", "upgrade boot-shop-shop"]);
    await client.ready("Target", "edge");
    await client.remove("Target", "edge");
    const pushes = manifestPushes(proxy).length;

    const other = await startChandler({ flags: ["--groups", "release"] });
    t.teardown(() => other.stop("SIGKILL"));
    const after = releaseClient(other.api, "successors");
    await after.addTarget(proxy.host);
    await after.release("db");
    await after.addVersion("shop", "1.0.0");
    t.equal(await addSuccessor(after, "second", 1), second);
    t.equal(manifestPushes(proxy).length, pushes, "the new store renders the same charts");
    await addSuccessor(after, "third", 2);
    t.same(await flux.news(), ["upgrade boot-shop-shop"]);
  },

  async "a removal that is not pushed yet is called off when the release is claimed again"(t, world) {
    const { client, proxy, flux } = await startSite(t, world, "regrets");
    await client.release("shop");
    const first = await client.nextBootstrap();
    proxy.intercept = (req, res, forward) => (req.method === "PUT" ? res.writeHead(503).end() : forward());
    await client.remove("ReleaseBinding", "shop");
    await client.says("RenderTask", "render-tgt-edge-1", "PushFailed");
    proxy.intercept = (_req, res) => res.writeHead(503).end();
    await client.bind("late");
    await client.gone("RenderTask", "render-tgt-edge-1");
    proxy.intercept = undefined;
    t.same(Object.keys(await releasesAt(await client.nextBootstrap(first))), ["shop"]);
    t.same(await flux.news(), ["install boot-shop-shop"]);
  },

  async "Orphan leaves the application running, and a later Release takes it up"(t, world) {
    const { client, flux } = await startSite(t, world, "orphaned");
    await client.release("shop", { deletionPolicy: "Orphan" });
    let url = await client.nextBootstrap();
    await client.remove("ReleaseBinding", "shop");
    t.same(await releasesAt((url = await client.nextBootstrap(url))), {});
    t.same(await flux.news(), ["install boot-shop-shop"]);

    await client.add("Release", "heir", {
      ...pinned("shop-1.0.0"),
      deletionPolicy: "Uninstall",
      values: { a: 1 },
    });
    await client.bind("heir");
    url = await client.nextBootstrap(url);
    await client.remove("ReleaseBinding", "heir");
    await client.nextBootstrap(url);
    t.same(await flux.news(), ["upgrade boot-shop-shop", "uninstall boot-shop-shop"]);
  },

  async "a dependency that is absent or circular is reported, and never reaches Flux"(t, world) {
    const { client, proxy, flux } = await startSite(t, world, "dependencies");
    await client.release("app", { dependsOn: ["db"] });
    t.match(messageOf(await client.says("ReleaseBinding", "app", "DependencyNotFound")), "unique name db");
    proxy.intercept = (req, res, forward) =>
      req.url.includes("release-db") ? res.writeHead(403).end() : forward();
    await client.release("db");
    await client.says("ReleaseBinding", "app", "DependencyNotReady");
    proxy.intercept = undefined;
    await client.ready("ReleaseBinding", "app");
    t.same(await flux.news(), ["install boot-db-db", "install boot-app-app"]);

    const url = await client.nextBootstrap();
    await client.change("Release", "db", { dependsOn: ["app"] });
    t.match(
      messageOf(await client.says("ReleaseBinding", "db", "DependencyCycle")),
      /db -> app -> db.*stays/,
    );
    await client.says("ReleaseBinding", "app", "DependencyCycle");
    t.equal(await client.nextBootstrap(), url);

    await client.remove("ReleaseBinding", "db");
    await client.says("ReleaseBinding", "app", "DependencyNotFound");
    await client.nextBootstrap(url);
    t.same(await flux.news(), ["uninstall boot-db-db"]);
    t.same(flux.waiting, []);

    await client.release("one", { helmRelease: { releaseName: "same" } });
    await client.ready("ReleaseBinding", "one");
    await client.release("two", { helmRelease: { releaseName: "same" }, priority: 1 });
    await client.says("ReleaseBinding", "two", "ReleaseNameConflict");
    t.same(await flux.news(), ["install boot-one-one"], "nor does a second use of one releaseName");
  },

  async "an edit that reinstalls, or that has no effect, gets a warning"(t, world) {
    const { client, flux } = await startSite(t, world, "warnings");
    async function warningsOf(kind, name, spec) {
      const resource = `${kind}.v1alpha1.${GROUP}/${name}`;
      const patch = ["patch", resource, "-n", "warnings", "--type=merge", "-p", JSON.stringify({ spec })];
      const { code, stderr } = await world.chandler.kubectl.attempt(...patch);
      if (code !== 0) throw new Error(stderr);
      return stderr.split("\n").filter(Boolean);
    }
    await client.addVersion("shop", "2.0.0");
    await client.addVersion("shop", "3.0.0", { repository: "registry.example/charts/store" });
    await client.addVersion("mail", "1.0.0");
    await client.add("Release", "elsewhere", { ...pinned("mail-1.0.0"), uniqueName: "app" });
    await client.release("shop", { uniqueName: "app" });
    let url = await client.nextBootstrap();
    await flux.news();
    for (const [kind, name, spec, warning] of [
      ["Release", "shop", { ...pinned("shop-2.0.0"), values: { a: 1 } }],
      ["Release", "shop", { targetNamespace: "shops" }, /targetNamespace changes from "" to "shops"/],
      ["Release", "shop", { helmRelease: { releaseName: "store" } }, /releaseName changes/],
      ["Release", "shop", pinned("shop-3.0.0"), /chart name changes from "shop" to "store"/],
      ["ComponentVersion", "shop-3.0.0", { componentRef: { name: "store" } }, /component changes/],
      [
        "ReleaseBinding",
        "shop",
        { releaseRef: { name: "elsewhere" } },
        /component changes from "store" to "mail"/,
      ],
    ]) {
      const [first] = await warningsOf(kind, name, spec);
      url = await client.nextBootstrap(url);
      t.equal((await flux.news())[0].split(" ")[0], warning ? "uninstall" : "upgrade");
      if (warning) t.match(first, new RegExp(`^Warning: .*${warning.source}.*reinstall`));
      else t.equal(first, undefined);
    }

    await addRing(client, "none");
    await client.grant("grant", client, "Release", "ComponentVersion");
    for (const [kind, name, spec, fields] of [
      ["Release", "shop", { failedJobTTL: 0, suspend: true }, ["spec.failedJobTTL", "spec.suspend"]],
      ["Release", "shop", { priority: 1 }, []],
      [
        "Registry",
        "charts",
        { scanInterval: "1h", webhookPath: "a", flavor: "zot" },
        ["spec.scanInterval", "spec.webhookPath", "spec.flavor"],
      ],
      ["Profile", "none", { userdata: { a: 1 } }, ["spec.userdata"]],
      ["Target", "edge", { userdata: { a: 1 } }, []],
      ["ComponentVersion", "shop-2.0.0", { entrypoint: { type: "kro" } }, ["spec.entrypoint.type"]],
      ["ReferenceGrant", "grant", { to: [{ group: GROUP, kind: "Target" }] }, ["spec.from[0]", "spec.to[0]"]],
    ]) {
      const warnings = await warningsOf(kind, name, spec);
      t.same(
        warnings.map((line) => /^Warning: (\S+) has no effect: /.exec(line)?.[1]),
        fields,
      );
    }
  },

  async "a RegistryBinding says what it covers"(t, world) {
    const { client } = await startSite(t, world, "covers");
    await client.add("Registry", "vendor", {
      hostname: "registry.example/chart",
      targetPullSecretName: "login",
    });
    await client.add("RegistryBinding", "vendor", {
      targetRef: { name: "edge" },
      registryRef: { name: "vendor" },
    });
    await client.release("shop");
    const says = (text) =>
      until(text, async () => {
        const binding = await client.ready("RegistryBinding", "vendor");
        return messageOf(binding).includes(text) && binding.status;
      });
    t.same(
      (await says("covers nothing that the Target pulls; its charts are at registry.example/charts/shop"))
        .covers,
      [],
    );
    await client.change("Registry", "vendor", { hostname: "registry.example/charts" });
    t.same((await says("pulls registry.example/charts/shop with the Secret login")).covers, [
      "registry.example/charts/shop",
    ]);
  },

  async "Docker Hub is refused as a place for charts, without a request"(t, world) {
    const client = await world.tenant("hub");
    await client.addTarget("index.docker.io/team");
    t.match(messageOf(await client.says("Target", "edge", "UnsupportedRegistry")), "only two path segments");
    t.match(messageOf(await client.ready("Registry", "charts")), "can only pull");
    t.same(await client.list("RenderTask"), []);
  },
};

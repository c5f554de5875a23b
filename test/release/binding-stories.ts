// These stories show what a Target takes from its bindings when some are broken, in conflict, or from elsewhere.
import { conditionOf } from "../support/api.ts";
import { objectsAt, releasesAt } from "../support/releases.ts";

const namesAt = async (url) => Object.keys(await releasesAt(url));

export const bindingStories = {
  async "a broken binding blocks no other, and keeps what it had published"(t, world) {
    const client = await world.tenant("broken");
    const proxy = await world.proxy(t);
    await client.addTarget(proxy.host);
    await client.bind("ghost");
    await client.release("shop");
    const first = await client.nextBootstrap();
    const { shop } = await releasesAt(first);
    t.match(
      conditionOf(await client.says("Target", "edge", "MissingDependencies"), "ReleasesRendered").message,
      "broken/ghost: the Release ghost does not exist",
    );

    await client.change("Release", "shop", { componentVersionRef: { name: "typo" } });
    await client.says("ReleaseBinding", "shop", "NotFound");
    await client.release("mail");
    const second = await client.nextBootstrap(first);
    t.match(await releasesAt(second), { shop, mail: /release-mail/ }, "with its version missing");
    t.match((await client.get("ReleaseBinding", "shop")).status, { chartURL: shop });

    await client.change("Release", "shop", { componentVersionRef: { namespace: "elsewhere" } });
    t.equal(
      (await client.says("ReleaseBinding", "shop", "NotGranted")).status.chartURL,
      shop,
      "or never granted",
    );

    proxy.intercept = (req, res, forward) =>
      req.method === "POST" && req.url.includes("release-shop") ? res.writeHead(403).end() : forward();
    await client.change("Release", "shop", {
      componentVersionRef: { name: "shop-1.0.0", namespace: null },
      values: { replicas: 2 },
    });
    t.match(
      conditionOf(await client.says("ReleaseBinding", "shop", "ReleaseFailed"), "Ready").message,
      /403.*stays/,
    );
    await client.remove("ReleaseBinding", "mail");
    await client.until("ReleaseBinding", "ghost", (ghost) =>
      /successor of mail/.test(conditionOf(ghost, "Ready").message),
    );
    await client.remove("ReleaseBinding", "ghost");
    const third = await client.nextBootstrap(second);
    t.strictSame(await releasesAt(third), { shop }, "or its push refused");

    proxy.intercept = undefined;
    await world.api.refresh(client.path("Target", "edge"));
    t.not((await client.ready("ReleaseBinding", "shop")).status.chartURL, shop);
    await client.ready("Target", "edge");
  },

  async "each grant is needed, and revoking it takes effect"(t, world) {
    const [fleet, team, vendor, platform] = await Promise.all(
      ["fleet", "team", "vendor", "platform"].map(world.tenant),
    );
    await platform.add("Registry", "charts", { hostname: world.registry.host, plainHTTP: true });
    await vendor.addVersion("shop", "1.0.0");
    await fleet.add("Target", "edge", { renderRegistryRef: { name: "charts", namespace: "platform" } });
    await team.add("Release", "shop", { componentVersionRef: { name: "shop-1.0.0", namespace: "vendor" } });
    await team.bind("shop", { name: "edge", namespace: "fleet" });
    await vendor.grant("other-kind", team, "Release", "Registry");
    await vendor.grant("other-namespace", fleet, "Release", "ComponentVersion");
    await fleet.says("Target", "edge", "NotGranted", "RegistryResolved");
    await team.says("Release", "shop", "NotGranted", "ComponentVersionResolved");
    await team.says("ReleaseBinding", "shop", "NotGranted");
    t.notOk(
      (await vendor.ready("ComponentVersion", "shop-1.0.0")).metadata.finalizers,
      "no grant, no hold on it",
    );

    await platform.grant("push", fleet, "Target", "Registry");
    await fleet.grant("bind", team, "ReleaseBinding", "Target");
    await vendor.grant("use", team, "Release", "ComponentVersion");
    let url = await fleet.nextBootstrap();
    const next = async () => namesAt((url = await fleet.nextBootstrap(url)));
    t.match(await releasesAt(url), { shop: "/fleet/team/release-shop:" });

    await vendor.remove("ReferenceGrant", "use");
    t.same(await next(), [], "without the grant of the version");
    await vendor.until("ComponentVersion", "shop-1.0.0", ({ metadata }) => !metadata.finalizers?.length);
    await vendor.grant("use", team, "Release", "ComponentVersion");
    t.same(await next(), ["shop"]);
    await fleet.remove("ReferenceGrant", "bind");
    t.same(await next(), [], "without the grant of the Target");
    t.equal((await team.says("ReleaseBinding", "shop", "NotGranted")).status.chartURL, undefined);

    await fleet.grant("profiles", team, "Profile", "Target");
    await team.add("Profile", "everywhere", { releaseRef: { name: "shop" }, targetSelector: {} });
    t.same(await next(), ["shop"], "a Profile's grant covers the bindings that it makes");
    await fleet.remove("ReferenceGrant", "profiles");
    t.same(await next(), []);
    await team.until("Profile", "everywhere", ({ status }) => status.matchedTargets === 0);
    t.same(await team.names("ReleaseBinding"), ["shop"]);

    await platform.remove("Registry", "charts");
    t.match(
      conditionOf(await platform.says("Registry", "charts", "DeletionFailed"), "Ready").message,
      "fleet/edge",
    );
    await platform.remove("ReferenceGrant", "push");
    await fleet.says("Target", "edge", "NotGranted");
    t.same(await fleet.list("RenderTask"), [], "nothing is pushed any more");
    await platform.gone("Registry", "charts");
  },
};

/** These stories do not depend on the mode. */
export const conflictStories = {
  async "a push that hangs holds up no other release"(t, world) {
    const client = await world.tenant("hanging");
    const proxy = await world.proxy(t);
    proxy.intercept = (req, _res, forward) => req.url.includes("release-slow") || forward();
    await client.addTarget(proxy.host);
    await client.release("slow");
    await client.release("quick");
    t.same(await namesAt(await client.nextBootstrap()), ["quick"]);
    await client.says("ReleaseBinding", "slow", "Pending");
    await client.remove("ReleaseBinding", "slow");
    await client.ready("Target", "edge");
  },

  async "a mistyped releaseRef drops nothing, until another binding takes that Release"(t, world) {
    const client = await world.tenant("mistyped");
    await client.addTarget(world.registry.host);
    await client.release("shop");
    const { chartURL } = (await client.ready("ReleaseBinding", "shop")).status;
    await client.change("ReleaseBinding", "shop", { releaseRef: { name: "shpo" } });
    t.equal((await client.says("ReleaseBinding", "shop", "NotFound")).status.chartURL, chartURL);

    await client.change("Target", "edge", { renderRegistryRef: { name: "chrats" } });
    await client.says("ReleaseBinding", "shop", "RegistryNotResolved");
    await client.change("Target", "edge", { renderRegistryRef: { name: "charts" } });
    t.match(
      await client.nextBootstrap(),
      /:v0\.0\.0$/,
      "even when the Target's tasks were removed meanwhile",
    );

    await client.add("ReleaseBinding", "z", { releaseRef: { name: "shop" }, targetRef: { name: "edge" } });
    await client.ready("ReleaseBinding", "z");
    await client.until("ReleaseBinding", "shop", ({ status }) => !status.chartURL);
  },

  async "antiAffinity evicts a release only once its rival is pushed"(t, world) {
    const client = await world.tenant("evicting");
    const proxy = await world.proxy(t);
    proxy.intercept = (req, res, forward) =>
      req.url.includes("release-loner") ? res.writeHead(403).end() : forward();
    await client.addTarget(proxy.host);
    await client.release("shop");
    const first = await client.nextBootstrap();
    await client.release("loner", { priority: 1, antiAffinity: {} });
    await client.says("Target", "edge", "ReleaseFailed");
    t.equal(await client.nextBootstrap(), first);
    proxy.intercept = undefined;
    t.same(await namesAt(await client.nextBootstrap(first)), ["loner"]);
  },

  async "a binding that loses its Profile loses that Profile's grant, and says so"(t, world) {
    const [fleet, team] = await Promise.all(["orphans-fleet", "orphans"].map(world.tenant));
    await fleet.addTarget(world.registry.host);
    await fleet.grant("profiles", team, "Profile", "Target");
    await team.addVersion("shop", "1.0.0");
    await team.add("Release", "shop", { componentVersionRef: { name: "shop-1.0.0" } });
    await team.add("Profile", "all", { releaseRef: { name: "shop" }, targetSelector: {} });
    await team.until("Profile", "all", ({ status }) => status.readyTargets === 1);
    const [name] = await team.names("ReleaseBinding");
    await world.api.delete(`${team.path("Profile", "all")}?propagationPolicy=Orphan`);
    t.equal((await team.says("ReleaseBinding", name, "NotGranted")).status.chartURL, undefined);
  },

  async "a binding that loses a conflict says so"(t, world) {
    const client = await world.tenant("conflicts");
    await client.addTarget(world.registry.host);
    await client.release("blue", { uniqueName: "shop" });
    await client.ready("ReleaseBinding", "blue");
    await client.release("green", { uniqueName: "shop" });
    t.match(
      conditionOf(await client.says("ReleaseBinding", "green", "UniqueNameConflict"), "Stalled").message,
      "conflicts/blue ranks higher",
    );
    await client.change("Release", "green", { priority: 1 });
    await client.says("ReleaseBinding", "blue", "UniqueNameConflict");
    const { chartURL } = (await client.ready("ReleaseBinding", "green")).status;
    const target = await client.ready("Target", "edge");
    t.match(conditionOf(target, "ReleasesResolved"), {
      status: "True",
      reason: "Resolved",
      message: "conflicts/blue",
    });
    t.strictSame(await releasesAt(target.status.chartURL), { shop: chartURL });
    t.equal(target.status.bootstrapVersion, 1, "no chart in between lacked the release");

    await client.release("loner", { antiAffinity: { matchLabels: { tier: "noisy" } } });
    await client.ready("ReleaseBinding", "loner");
    const both = (await client.ready("Target", "edge")).status.chartURL;
    await world.api.patch(client.path("Release", "green"), { metadata: { labels: { tier: "noisy" } } });
    await client.says("ReleaseBinding", "loner", "AntiAffinityConflict");
    t.same(await namesAt(await client.nextBootstrap(both)), ["shop"]);
  },

  async "pull secrets that disagree hold back only the releases that they cover"(t, world) {
    const client = await world.tenant("secrets");
    const bindRegistry = async (name, hostname) => {
      await client.add("Registry", name, { hostname, targetPullSecretName: `${name}-login` });
      await client.add("RegistryBinding", name, { targetRef: { name: "edge" }, registryRef: { name } });
    };
    await client.addTarget(world.registry.host);
    await bindRegistry("one", "registry.example");
    await bindRegistry("two", "REGISTRY.example:443");
    await client.says("Target", "edge", "RegistryBindingConflict", "ReleasesRendered");
    await client.addVersion("shop", "1.0.0");
    await client.add("Release", "shop", { componentVersionRef: { name: "shop-1.0.0" } });
    await client.bind("shop", { name: "edge", namespace: client.namespace });
    await client.release("mail", {}, { repository: "public.example/mail" });
    t.same(await namesAt(await client.nextBootstrap()), ["mail"]);
    await client.says("ReleaseBinding", "shop", "RegistryBindingConflict");
    await client.says("RegistryBinding", "one", "RegistryBindingConflict");

    await client.remove("RegistryBinding", "two");
    await client.ready("RegistryBinding", "one");
    const { chartURL } = (await client.ready("ReleaseBinding", "shop")).status;
    t.strictSame((await objectsAt(chartURL)).OCIRepository[0].spec.secretRef, { name: "one-login" });

    await client.remove("Release", "shop");
    await client.remove("Registry", "one");
    await client.says("Release", "shop", "DeletionFailed");
    await client.says("Registry", "one", "DeletionFailed");
    await client.remove("ReleaseBinding", "shop");
    await client.remove("RegistryBinding", "one");
    await client.gone("Release", "shop");
    await client.gone("Registry", "one");
  },
};

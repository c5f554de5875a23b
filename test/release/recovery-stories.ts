// These stories of scale and faults need the server to themselves.
import { conditionOf } from "../support/api.ts";
import { until } from "../support/environment.ts";
import { GROUP, manifestPushes, releasesAt, tagsOf } from "../support/releases.ts";

const fleetSize = 200;

/** Returns a line for each object, which changes when the object is written. */
async function versionsIn(client) {
  const kinds = [
    "Profile",
    "Target",
    "ReleaseBinding",
    "RenderTask",
    "Release",
    "ComponentVersion",
    "Registry",
  ];
  const objects = (await Promise.all(kinds.map(client.list))).flat();
  return objects.map(
    ({ kind, metadata, spec }) => `${kind} ${metadata.name} ${spec.ownerName} ${metadata.resourceVersion}`,
  );
}

export const recoveryStories = {
  async "an outage of the registry, and a kill in the middle of a push"(t, world) {
    const client = await world.tenant("outage");
    const proxy = await world.proxy(t);
    proxy.intercept = (_req, res) => res.writeHead(503).end();
    await client.addTarget(proxy.host);
    await client.release("shop");
    const failing = await client.says("Target", "edge", "ReleaseFailed");
    t.match(conditionOf(failing, "BootstrapReady"), { status: "False", reason: "Failed", message: /503/ });
    const [task] = await client.list("RenderTask");
    t.match(task, { apiVersion: `${GROUP}/v1alpha1`, spec: { ownerKind: "Target", ownerName: "edge" } });
    t.match(conditionOf(task, "JobFailed"), { status: "True", message: /503/ });
    proxy.intercept = undefined;
    let url = await client.nextBootstrap();
    const bystander = await world.tenant("bystander");
    await bystander.addTarget(world.registry.host);
    await bystander.release("shop");
    await bystander.add("Profile", "spare", {
      releaseRef: { name: "shop" },
      targetSelector: { matchLabels: { a: "b" } },
    });
    for (const [kind, name] of Object.entries({ ReleaseBinding: "shop", Target: "edge", Profile: "spare" }))
      await bystander.ready(kind, name);
    const before = await versionsIn(bystander);

    // The server dies during a blob upload, and then once the bootstrap tag is set but not acknowledged.
    const cuts = {
      blob: (req) => req.url.includes("release-shop/blobs"),
      tag: (req) => req.url.includes("bootstrap-edge/manifests"),
    };
    for (const [cut, isDue] of Object.entries(cuts)) {
      let killed;
      proxy.intercept = (req, res, forward) => {
        if (req.method !== "PUT" || !isDue(req)) return forward();
        proxy.intercept = undefined;
        if (cut === "blob") return (killed = world.restart("SIGKILL"));
        res.end = () => (killed = world.restart("SIGKILL"));
        return forward(() => "");
      };
      await client.change("Release", "shop", { values: { cut } });
      await until("the kill", () => killed?.then(() => true));
      url = await client.nextBootstrap(url);
      t.strictSame(await releasesAt(url), {
        shop: (await client.ready("ReleaseBinding", "shop")).status.chartURL,
      });
    }
    t.same(await tagsOf(url), ["v0.0.0", "v0.0.1", "v0.0.2"]);
    t.equal(manifestPushes(proxy).length, 6, "each chart was tagged once");
    t.same(await versionsIn(bystander), before, "a start writes nothing to what had converged");
  },

  async "a Profile over 200 Targets converges, and then writes nothing"(t, world) {
    const client = await world.tenant("scale");
    const proxy = await world.proxy(t);
    const addTarget = (name, labels) =>
      client.add("Target", name, { renderRegistryRef: { name: "charts" } }, { labels });
    await client.add("Registry", "charts", { hostname: proxy.host, plainHTTP: true });
    await client.addVersion("shop", "1.0.0");
    await client.add("Release", "shop", { componentVersionRef: { name: "shop-1.0.0" } });
    await addTarget("other", { tier: "core" });
    for (let start = 0; start < fleetSize; start += 20)
      await Promise.all(
        Array.from({ length: 20 }, (_, index) => addTarget(`edge-${start + index}`, { tier: "edge" })),
      );
    await client.add("Profile", "shops", {
      releaseRef: { name: "shop" },
      targetSelector: { matchLabels: { tier: "edge" } },
    });
    const profile = await client.until("Profile", "shops", ({ status }) => status.readyTargets === fleetSize);
    t.equal(profile.status.matchedTargets, fleetSize);
    t.equal(conditionOf(profile, "Ready").status, "True");
    await world.api.until(
      `${client.path("Target")}?labelSelector=tier%3Dedge`,
      ({ items }) =>
        items.filter((target) => conditionOf(target, "Ready").status === "True").length === fleetSize,
    );
    t.equal(manifestPushes(proxy).length, fleetSize + 1, "the Targets share one release chart, pushed once");

    // The refresh wakes every Target, ahead of the one whose change is then waited for.
    const others = async () =>
      (await versionsIn(client)).filter((line) => !/^(Registry|Profile) |edge-7\b/.test(line));
    const before = await others();
    await world.api.refresh(client.path("Registry", "charts"));
    await world.api.patch(client.path("Target", "edge-7"), { metadata: { labels: { tier: "core" } } });
    await client.until("Profile", "shops", ({ status }) => status.matchedTargets === fleetSize - 1);
    const { status } = await client.until("Target", "edge-7", (target) =>
      target.status.chartURL.endsWith("v0.0.1"),
    );
    t.same(await releasesAt(status.chartURL), {}, "a Target that stops matching loses the release");
    t.same(await others(), before, "the other Targets, and their bindings and tasks, are not written");
    t.equal(manifestPushes(proxy).length, fleetSize + 2);
  },
};

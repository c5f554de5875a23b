// These stories need a cluster, for Secrets and Events, and a registry that really deletes.
import { conditionOf } from "../support/api.ts";
import { startAuthRegistry } from "../support/auth-registry.ts";
import { until } from "../support/environment.ts";
import { pushImage } from "../support/registry.ts";

const eventsIn = async (world, namespace) =>
  (await world.api.get(`/api/v1/namespaces/${namespace}/events`)).items;

async function startSite(t, world, namespace, registry, spec) {
  const client = await world.tenant(namespace);
  const { username, password } = registry;
  await world.api.create(`/api/v1/namespaces/${namespace}/secrets`, {
    metadata: { name: "login" },
    stringData: { username, password },
  });
  const proxy = await world.proxy(t);
  proxy.upstream = registry.host;
  await client.addTarget(proxy.host, { solarSecretRef: { name: "login" }, ...spec });
  await client.release("shop");
  let url = await client.nextBootstrap();
  const authorization = `Basic ${btoa(`${username}:${password}`)}`;
  return {
    client,
    proxy,
    deletes: () => proxy.requests.filter(({ method }) => method === "DELETE").length,
    async tags(repository) {
      const response = await fetch(`http://${registry.host}/v2/${namespace}/${repository}/tags/list`, {
        headers: { authorization },
      });
      return ((await response.json()).tags ?? []).sort();
    },
    /** Publishes new values, and returns the tag of their chart. */
    async edit(values) {
      await client.change("Release", "shop", { values });
      url = await client.nextBootstrap(url);
      const task = await client.get("RenderTask", `render-tgt-edge-${url.split(".").at(-1)}`);
      return task.spec.bootstrap.input.releases.shop.tag;
    },
  };
}

/** `closed` is a registry that demands a password, and refuses deletes. */
export const pruningStories = (closed) => ({
  async "keepCharts deletes only our charts that no recent bootstrap chart uses"(t, world) {
    const registry = await startAuthRegistry({ mode: "password", canDelete: true });
    t.teardown(registry.stop);
    const { client, proxy, tags, edit, deletes } = await startSite(t, world, "pruned", registry);
    const releaseTags = () => tags("pruned/release-shop");
    const [oldest] = await releaseTags();

    // This Target loses its Registry, so its Flux stays on the oldest release chart.
    await client.add("Target", "stuck", { renderRegistryRef: { name: "charts" } });
    await client.add("ReleaseBinding", "stuck", {
      releaseRef: { name: "shop" },
      targetRef: { name: "stuck" },
    });
    await client.ready("Target", "stuck");
    await client.change("Target", "stuck", { renderRegistryRef: { name: "typo" } });
    await client.says("Target", "stuck", "NotFound");
    for (const name of ["pruned/pruned/release-shop:mine", "pruned/bootstrap-edge:mine"])
      await pushImage(registry.host, name, { files: { name } });
    const charts = [await edit({ n: 1 }), await edit({ n: 2 }), await edit({ n: 3 })];
    t.equal(deletes(), 0, "nothing is deleted while keepCharts is unset");

    proxy.intercept = (req, res, forward) => (req.method === "DELETE" ? res.writeHead(500).end() : forward());
    await client.change("Registry", "charts", { keepCharts: 2 });
    await client.says("Registry", "charts", "RegistryFailed", "PruneFailed");
    proxy.intercept = undefined;
    await client.until("Registry", "charts", (object) => !conditionOf(object, "PruneFailed"));
    t.same(await tags("bootstrap-edge"), ["mine", "v0.0.2", "v0.0.3"]);
    t.same(await releaseTags(), ["mine", oldest, charts[1], charts[2]].sort());
    t.same(await tags("bootstrap-stuck"), ["v0.0.0"]);

    // The Release goes back to a chart just as that is being deleted.
    let finishDelete;
    proxy.intercept = (req, _res, forward) =>
      req.method === "DELETE" && !finishDelete ? (finishDelete = forward) : forward();
    const fourth = await edit({ n: 4 });
    await until("a delete", () => finishDelete);
    t.equal(await edit({ n: 2 }), charts[1]);
    finishDelete();
    await until("the pruning", async () => (await tags("bootstrap-edge")).join() === "mine,v0.0.4,v0.0.5");
    await until("the chart to return", async () => (await releaseTags()).includes(charts[1]));
    t.same(
      await releaseTags(),
      ["mine", oldest, fourth, charts[1]].sort(),
      "a chart that is wanted again is pushed again",
    );
  },

  async "a registry that refuses deletes is asked once, and reported once"(t, world) {
    const { client, edit, deletes } = await startSite(t, world, "undeletable", closed, { keepCharts: 1 });
    await edit({ n: 1 });
    const registry = await client.says("Registry", "charts", "DeleteRefused", "PruneFailed");
    t.match(conditionOf(registry, "PruneFailed").message, /405/);
    t.equal(conditionOf(registry, "Ready").status, "True");
    await edit({ n: 2 });
    await edit({ n: 3 });
    const refusals = async () =>
      (await eventsIn(world, "undeletable")).filter(({ reason }) => reason === "DeleteRefused");
    await until("the Event", async () => (await refusals()).length > 0);
    t.equal(deletes(), 1);

    await world.api.refresh(client.path("Registry", "charts"));
    await until("another try", () => deletes() === 2);
    await client.change("Registry", "charts", { keepCharts: null });
    await client.until("Registry", "charts", (object) => !conditionOf(object, "PruneFailed"));
    t.same(
      (await refusals()).map(({ type, count }) => [type, count]),
      [["Warning", 1]],
    );
  },
});

/** These stories run alone, because their Events would wait behind those of other stories, or be dropped. */
export const quietStories = {
  async "ordinary pushes cause no Warning"(t, world) {
    const client = await world.tenant("quiet");
    const names = ["a", "b", "c"];
    await client.add("Registry", "charts", { hostname: world.registry.host, plainHTTP: true });
    for (const name of names) await client.add("Target", name, { renderRegistryRef: { name: "charts" } });
    await client.addVersion("shop", "1.0.0");
    await client.add("Release", "shop", { follow: { component: "shop" } });
    await client.add("Profile", "all", { releaseRef: { name: "shop" }, targetSelector: {} });
    await client.says("Profile", "all", "Published", "Published");
    await client.addVersion("shop", "2.0.0");
    const events = await until("the Events of the second push", async () => {
      const all = await eventsIn(world, "quiet");
      const isDone = (name) =>
        all.some(
          ({ involvedObject, message }) => involvedObject.name === name && /v0\.0\.1 is pushed/.test(message),
        );
      return names.every(isDone) && all;
    });
    t.same(
      events.filter(({ type }) => type === "Warning").map(({ message }) => message),
      [],
    );
  },
};

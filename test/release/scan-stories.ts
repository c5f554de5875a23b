// These stories scan a real registry for versions, through a proxy that counts requests and injects faults.
import { conditionOf } from "../support/api.ts";
import { discoveryClient, parentOf, pushAll, registrySpec, signingKey } from "../support/discovery.ts";
import { pushComponent, sign } from "../support/ocm.ts";
import { releasesAt } from "../support/releases.ts";
import { shop, skippedBy } from "./feed-stories.ts";

const chart = (name) => ({ name, type: "helmChart" });
export const app = (name, version, resources = [chart("chart")]) =>
  parentOf(`example.org/${name}`, version, [], { resources });

/** Gives a new namespace the Repository "registry", and returns what the stories do with its feed "feed". */
export async function startScanning(t, world, namespace, repository) {
  const client = await world.tenant(namespace);
  const proxy = await world.proxy(t);
  const discovery = discoveryClient(world.api, namespace);
  await discovery.addRepository("registry", registrySpec(`http://${proxy.host}`, namespace), repository);
  const settled = async (test) => {
    const isCurrent = ({ metadata, status }) => status.observedGeneration === metadata.generation;
    return client.until("ComponentFeed", "feed", (feed) => isCurrent(feed) && test(feed));
  };
  return {
    client,
    proxy,
    settled,
    push: (...documents) => pushAll(world.registry.host, documents, { subPath: namespace }),
    add: (scan, spec) =>
      client.add("ComponentFeed", "feed", {
        scan: { repositoryRef: { name: "registry" }, ...scan },
        ...spec,
      }),
    poll: () => world.api.refresh(client.path("ComponentFeed", "feed")),
    requests: (part) => proxy.requests.filter(({ url }) => url.includes(part)),
    /** Waits until the namespace has exactly these ComponentVersions. */
    has: (...names) =>
      world.api.until(
        client.path("ComponentVersion"),
        ({ items }) =>
          items.map(({ metadata }) => metadata.name.replace("example-org-", "")).join() === names.join(),
        names.join(),
      ),
  };
}

const reasonOf = (feed) => conditionOf(feed, "Ready")?.reason;

export const scanStories = {
  async "a scan keeps the newest versions of each component, and those in use"(t, world) {
    const { client, push, add, poll, has, requests, settled } = await startScanning(t, world, "scanned");
    await push(...["1.0.0", "1.9.0", "1.10.0+b1", "2.0.0-rc.1"].map((version) => app("shop", version)));
    await push(app("team/cart", "v0.1.0"), parentOf("other.org/tool", "1.0.0"));
    for (const tag of ["1.11", "latest"])
      await pushComponent(world.registry.host, app("shop", "1.10.0+b1"), { subPath: "scanned", tag });
    await add({ components: ["example.org/shop", "example.org/absent"], limit: 2 });
    t.match((await client.ready("ComponentFeed", "feed")).status, {
      componentVersions: 2,
      skipped: {
        length: 1,
        0: { component: "example.org/absent", reason: "Unresolved", message: "not found" },
      },
    });
    await has("shop-1-10-0-b1", "shop-1-9-0");
    t.same(requests("_catalog"), [], "names need no list of repositories");

    await client.add("Release", "shop", { follow: { component: "example.org/shop", semver: "~1.9" } });
    await client.ready("Release", "shop");
    await push(app("shop", "1.12.0"), app("shop", "1.13.0"));
    const before = requests("/blobs/").length;
    await client.change("ComponentFeed", "feed", { scan: { components: ["example.org/*"] } });
    await has("shop-1-12-0", "shop-1-13-0", "shop-1-9-0", "team-cart-v0-1-0");
    t.equal(
      requests("/blobs/").length - before,
      3 * 2,
      "only the new descriptors and their configs are fetched",
    );

    await push(
      app("shop", "1.14.0", []),
      app("shop", "1.13.0", [{ ...chart("chart"), imageReference: "moved.example/c:1" }]),
    );
    await poll();
    t.same((await settled(({ status }) => status.skipped)).status.skipped[0].reason, "NoChart");
    const { items } = await has("shop-1-12-0", "shop-1-13-0", "shop-1-9-0", "team-cart-v0-1-0");
    t.equal(items[1].spec.resources.chart.repository, "moved.example/c", "a tag that moved is read again");

    await client.remove("Release", "shop");
    await client.change("ComponentFeed", "feed", { scan: { components: ["*/shop"], semver: ">=2.0.0-0" } });
    await has("shop-2-0-0-rc-1");
  },

  async "a registry that is down, lists nothing or pages badly removes nothing"(t, world) {
    const { client, proxy, push, add, poll, has, requests, settled } = await startScanning(
      t,
      world,
      "faulty",
    );
    await push(app("cart", "1.0.0"), app("shop", "1.0.0"), app("shop", "1.1.0"));
    await add({ components: ["example.org/*"] });
    const uids = async () => (await client.list("ComponentVersion")).map(({ metadata }) => metadata.uid);
    await has("cart-1-0-0", "shop-1-0-0", "shop-1-1-0");
    const [before, blobs] = [await uids(), requests("/blobs/").length];
    const answer = (status, body, headers) => (res) =>
      res.writeHead(status, headers).end(JSON.stringify(body));
    const failsWith = (text) => (feed) =>
      reasonOf(feed) !== "Succeeded" && conditionOf(feed, "Ready").message.includes(text);
    const counts = (count) => (feed) =>
      reasonOf(feed) === "Succeeded" && feed.status.componentVersions === count;
    const suffer = async (part, respond, test) => {
      proxy.intercept = (req, res, forward) => (req.url.includes(part) ? respond(res) : forward());
      await poll();
      await settled(test);
      t.same(await uids(), before, `a fault at ${part}`);
      proxy.intercept = undefined;
      await poll();
      await settled(counts(3));
    };
    await suffer("/v2/", answer(403, {}), failsWith("only a glob needs that list"));
    await suffer("_catalog", answer(200, { repositories: [] }), failsWith("none of the 0 components"));
    await suffer(
      "_catalog",
      answer(200, {}, { link: '</v2/_catalog>; rel="next"' }),
      failsWith("does not end"),
    );
    await suffer("/tags/", answer(404, {}), failsWith("not found"));
    await suffer("/tags/", answer(429, {}, { "retry-after": "3600" }), failsWith("wait 3600 seconds"));
    await suffer("shop/tags/", answer(200, { tags: null }), counts(1));
    await suffer("/manifests/1.0.0", answer(403, {}), counts(1));
    t.equal(requests("/blobs/").length, blobs, "none of these faults costs a descriptor");
    await suffer("shop/tags/", answer(200, { tags: ["1.0.0"] }), counts(2));
    const repositories = ["faulty/component-descriptors/example.org/cart"];
    await suffer("_catalog", answer(200, { repositories }), counts(1));

    await push(app("zoo", "1.0.0"));
    proxy.intercept = (req, res, forward) =>
      req.url.endsWith("_catalog")
        ? answer(200, { repositories }, { link: '</v2/_catalog?n=9999>; rel="next"' })(res)
        : forward();
    await poll();
    await has("cart-1-0-0", "shop-1-0-0", "shop-1-1-0", "zoo-1-0-0");
  },

  async "a scan releases only what each version's own signature covers"(t, world) {
    const { client, push, add, poll, has, settled } = await startScanning(t, world, "scan-signed");
    const [key, stranger] = [signingKey(), signingKey()];
    const signed = (document, by = key) => sign(document, { name: "vendor", ...by });
    const verifyWith = ({ value }) => ({ scan: { verify: [{ signature: "vendor", value }] } });
    await push(signed(shop("1.0.0")), shop("1.1.0"), signed(shop("1.2.0"), stranger));
    await push(signed(shop("1.3.0", { digest: undefined })));
    await add({ components: ["example.org/shop"], semver: "<1.2" });
    await has("shop-1-0-0", "shop-1-1-0");

    await client.change("ComponentFeed", "feed", { scan: { ...verifyWith(key).scan, semver: null } });
    t.same(skippedBy(await client.ready("ComponentFeed", "feed")), [
      "1.3.0 Unsigned",
      "1.2.0 NotVerified",
      "1.1.0 NotVerified",
    ]);
    const unsigned = await client.says("ComponentVersion", "example-org-shop-1-1-0", "NotVerified");
    t.match(conditionOf(unsigned, "Ready").message, "spec.scan.verify of the ComponentFeed feed");
    await client.ready("ComponentVersion", "example-org-shop-1-0-0");
    await client.add("Release", "shop", { follow: { component: "example.org/shop" } });
    t.equal((await client.ready("Release", "shop")).status.history[0].version, "1.0.0");

    await push(shop("1.0.0", { imageReference: "evil.example/chart:1" }));
    await poll();
    await settled((feed) => skippedBy(feed).includes("1.0.0 NotVerified"));
    const kept = await client.ready("ComponentVersion", "example-org-shop-1-0-0");
    t.equal(kept.spec.resources.chart.repository, "registry.example/chart", "a forged tag changes nothing");

    await client.change("ComponentFeed", "feed", verifyWith(stranger));
    await client.says("ComponentVersion", "example-org-shop-1-0-0", "NotVerified");
    await client.until("Release", "shop", ({ status }) => status.history[0].version === "1.2.0");
  },

  async "entrypoint picks one of several charts, and a bad scan is refused"(t, world) {
    const { client, push, add } = await startScanning(t, world, "entrypoint");
    await push(app("shop", "1.0.0", [chart("crds"), chart("server")]), app("cart", "1.0.0"));
    for (const [scan, spec, message] of [
      [{ components: ["a"] }, { discoveryRef: { name: "a" } }, /discoveryRef.*scan/],
      [{ components: [] }, {}, /spec.scan.components/],
      [{ components: ["a/[bc]"] }, {}, /components\[0\].*apart from \*/],
      [{ components: ["a"], limit: 0 }, {}, /spec.scan.limit/],
      [{ components: ["a"], semver: "new", interval: "often" }, {}, /spec.scan.semver.*spec.scan.interval/],
      [{ components: ["a"], verify: [{ signature: "a" }] }, {}, /spec.scan.verify\[0\]/],
    ])
      await t.rejects(add(scan, spec), message);
    await add({ components: ["*"] }, { entrypoint: "web" });
    t.match((await client.ready("ComponentFeed", "feed")).status, {
      componentVersions: 1,
      skipped: [{ reason: "SeveralCharts", message: /none is web; .* one of crds, server/ }],
    });
    await client.change("ComponentFeed", "feed", { entrypoint: "server" });
    await client.ready("ComponentFeed", "feed");
    t.match((await client.get("ComponentVersion", "example-org-shop-1-0-0")).spec, {
      entrypoint: { resourceName: "server" },
      resources: { server: { helm: { name: "server" } }, crds: { helm: undefined } },
    });
  },

  async "a Release follows another namespace while it has a grant"(t, world) {
    const [team, vendor] = await Promise.all(["follower", "followed"].map(world.tenant));
    const uses = (version) =>
      team.until("Release", "shop", ({ status }) => status.history?.[0].version === version);
    await vendor.addVersion("shop", "1.0.0");
    await team.addVersion("shop", "9.0.0");
    await team.addTarget(world.registry.host);
    const spec = { follow: { component: "shop", namespace: "followed" } };
    await team.add("Release", "shop", spec);
    await team.bind("shop");
    await team.says("Release", "shop", "NotGranted");
    t.match((await team.add("ReleasePlan", "shop", spec)).status.blockers, [{ reason: "NotGranted" }]);

    await vendor.grant("use", team, "Release", "ComponentVersion");
    t.match((await uses("1.0.0")).status.history, [{ namespace: "followed" }]);
    await team.ready("ReleaseBinding", "shop");
    const first = await team.nextBootstrap();
    await vendor.addVersion("shop", "1.1.0");
    const second = await team.nextBootstrap(first);
    t.equal((await team.add("ReleasePlan", "shop", spec)).status.version, "1.1.0");
    await vendor.until("ComponentVersion", "shop-1.1.0", ({ metadata }) => metadata.finalizers?.length);

    await vendor.remove("ReferenceGrant", "use");
    await team.says("ReleaseBinding", "shop", "NotGranted");
    await vendor.until("ComponentVersion", "shop-1.1.0", ({ metadata }) => !metadata.finalizers?.length);
    await vendor.addVersion("shop", "1.2.0");
    await team.release("cart");
    const third = await releasesAt(await team.nextBootstrap(second));
    t.equal(third.shop, (await releasesAt(second)).shop, "a revoked grant holds what is published");

    await vendor.grant("use", team, "Release", "ComponentVersion");
    await uses("1.2.0");
    await team.change("Release", "shop", { suspend: true, follow: { namespace: null } });
    t.equal(
      (await team.ready("Release", "shop")).status.componentVersion,
      "shop-1.2.0",
      "suspend holds it there",
    );
    await team.change("Release", "shop", { suspend: false });
    await uses("9.0.0");
  },
};

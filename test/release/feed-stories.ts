// These stories feed signed, forged and mirrored components to Releases.
import { conditionOf } from "../support/api.ts";
import { discoveryClient, parentOf, pushAll, registrySpec, signingKey } from "../support/discovery.ts";
import { fluxModel } from "../support/flux.ts";
import { sign } from "../support/ocm.ts";
import { releasesAt } from "../support/releases.ts";

const [signed, forged] = ["aa", "bb"].map((pair) => pair.repeat(32));
const digestOf = (normalisationAlgorithm = "ociArtifactDigest/v1") => ({
  hashAlgorithm: "SHA-256",
  normalisationAlgorithm,
  value: signed,
});
export const shop = (version, chart, ...others) =>
  parentOf("example.org/shop", version, [], {
    resources: [{ name: "chart", type: "helmChart", digest: digestOf(), ...chart }, ...others],
  });
export const skippedBy = ({ status }) =>
  (status.skipped ?? [])
    .filter(({ reason }) => reason !== "NoChart")
    .map(({ version, reason }) => `${version} ${reason}`);

/** Starts a feed, and returns the function that publishes the next umbrella component for it. */
export async function startFeed(world, client, name, { key, spec, feed, host = world.registry.host } = {}) {
  const subPath = `${client.namespace}/${name}`;
  const discovery = discoveryClient(world.api, client.namespace);
  await discovery.addRepository(name, registrySpec(`http://${host}`, subPath));
  await discovery.addDiscovery(name, name);
  await client.add("ComponentFeed", name, { discoveryRef: { name }, ...feed });
  let count = 0;
  return async (...children) => {
    const version = `${++count}.0.0`;
    const umbrella = parentOf("example.org/umbrella", version, children);
    await pushAll(host, [...children, key ? sign(umbrella, { name: "vendor", ...key }) : umbrella], {
      subPath,
    });
    if (count > 1) await world.api.refresh(discovery.component(name));
    else await discovery.addComponent(name, "example.org/umbrella", { repositoryRef: { name }, ...spec });
    await discovery.reaches(name, version);
  };
}

const verifyWith = ({ value }) => ({ verify: [{ signature: "vendor", value }] });

export const feedStories = {
  async "only a chart that is pinned to its signed digest is released"(t, world) {
    const client = await world.tenant("signed");
    const key = signingKey();
    const publish = await startFeed(world, client, "feed", { key, spec: verifyWith(key) });
    const at = (digest) => `registry.example/chart:1@sha256:${digest}`;
    const blob = {
      type: "localBlob",
      mediaType: "application/vnd.oci.image.manifest.v1+json",
      localReference: `sha256:${forged}`,
    };
    await publish(
      shop("1.0.0"),
      shop("1.1.0", { imageReference: at(signed) }),
      shop("2.0.0", { imageReference: at(forged) }),
      shop("2.1.0", { imageReference: at(forged), digest: digestOf("ociArtefactDigest/v1") }),
      shop("2.2.0", { access: blob }),
      shop("2.3.0", {}, { name: "image", imageReference: at(forged), digest: digestOf() }),
      shop("3.0.0", { imageReference: at(forged), digest: undefined }),
      shop("3.1.0", {
        access: { type: "helm", helmRepository: "oci://registry.example", helmChart: "chart:1" },
        digest: digestOf("genericBlobDigest/v1"),
      }),
      shop("3.2.0", {
        access: { type: "none", globalAccess: { type: "ociArtifact", imageReference: at(signed) } },
      }),
    );
    t.same(skippedBy(await client.ready("ComponentFeed", "feed")), [
      ...["2.0.0", "2.1.0", "2.2.0", "2.3.0"].map((version) => `${version} DigestMismatch`),
      ...["3.0.0", "3.1.0", "3.2.0"].map((version) => `${version} Unsigned`),
    ]);
    t.same(await client.names("ComponentVersion"), ["example-org-shop-1-0-0", "example-org-shop-1-1-0"]);
    const { results } = await discoveryClient(world.api, "signed").ask("feed", {
      discoveryFields: { version: "component.version", digest: "resource.location.digest" },
    });
    t.same(
      new Set(results.filter(({ version }) => version < "3").map(({ digest }) => digest)),
      new Set([`sha256:${signed}`]),
    );

    await client.addTarget(world.registry.host);
    await client.add("Release", "shop", { follow: { component: "example.org/shop" } });
    await client.bind("shop");
    await client.ready("ReleaseBinding", "shop");
    const flux = await fluxModel(world.registry.host, "signed/bootstrap-edge").sync();
    t.same(
      [...flux.applications.values()].map(({ ref }) => ref),
      [{ tag: "1", digest: `sha256:${signed}` }],
    );
  },

  async "a failed verification stops new publishing, and takes nothing away"(t, world) {
    const client = await world.tenant("distrusted");
    const [key, stranger] = [signingKey(), signingKey()];
    const setSpec = (spec) =>
      world.api.patch(discoveryClient(world.api, "distrusted").component("feed"), { spec });
    const publish = await startFeed(world, client, "feed", { key });
    await publish(shop("1.0.0"));
    await client.addTarget(world.registry.host);
    await client.add("Release", "shop", { follow: { component: "example.org/shop" } });
    await client.add("Profile", "all", { releaseRef: { name: "shop" }, targetSelector: {} });
    const first = await client.nextBootstrap();
    await publish(shop("1.1.0"));
    const url = await client.nextBootstrap(first);

    await setSpec(verifyWith(stranger));
    const version = await client.says("ComponentVersion", "example-org-shop-1-1-0", "NotVerified");
    t.match(conditionOf(version, "Ready"), { status: "False", message: "spec.verify of the Component feed" });
    await client.says("ComponentFeed", "feed", "ComponentNotResolved");
    await client.add("Target", "late", { renderRegistryRef: { name: "charts" } });
    await client.change("Release", "shop", { values: { a: 1 } });
    await client.add("Release", "fresh", { follow: { component: "example.org/shop" } });
    await client.says("Release", "fresh", "NotVerified");
    t.equal(
      (await client.says("Release", "shop", "NotVerified")).status.componentVersion,
      version.metadata.name,
    );
    t.equal((await client.says("Target", "late", "MissingDependencies")).status.chartURL, undefined);
    await client.says("Profile", "all", "NotVerified", "Published");
    await client.says("Target", "edge", "MissingDependencies");
    t.equal(await client.nextBootstrap(), url, "what is published stays");

    await setSpec(verifyWith(key));
    await client.says("Profile", "all", "Published", "Published");
    t.same(Object.keys(await releasesAt((await client.ready("Target", "late")).status.chartURL)), [
      "example-org-shop",
    ]);
    t.equal(
      conditionOf(await client.get("ComponentVersion", "example-org-shop-1-0-0"), "Ready").reason,
      "NotVerified",
      "a version that left the graph before it was verified stays unverified",
    );

    await publish(shop("1.2.0"));
    await client.until("Release", "shop", ({ status }) => status.history[0].version === "1.2.0");
    await setSpec(verifyWith(stranger));
    await client.says("ComponentVersion", "example-org-shop-1-1-0", "NotVerified");
    await setSpec(verifyWith(key));
    t.ok(
      await client.ready("ComponentVersion", "example-org-shop-1-1-0"),
      "one that passed the key before passes again",
    );
  },

  async "a Release can go back to any of its last five versions"(t, world) {
    const client = await world.tenant("history");
    const publish = await startFeed(world, client, "feed");
    const uses = (version) =>
      client.until("Release", "shop", ({ status }) => status.history?.[0].version === version);
    const versionsIn = ({ status }) => status.history.map(({ version }) => version);
    await client.add("Release", "shop", { follow: { component: "example.org/shop" } });
    for (const minor of [0, 1, 2, 3, 4, 5]) {
      await publish(shop(`1.${minor}.0`));
      await uses(`1.${minor}.0`);
    }
    await client.gone("ComponentVersion", "example-org-shop-1-0-0");
    await client.change("Release", "shop", { follow: { semver: "<1.2" } });
    const release = await uses("1.1.0");
    t.same(versionsIn(release), ["1.1.0", "1.5.0", "1.4.0", "1.3.0", "1.2.0"]);
    t.match(release.status, {
      componentVersion: "example-org-shop-1-1-0",
      history: [{ componentVersion: "example-org-shop-1-1-0", time: /^\d{4}-.*Z$/ }],
    });
    const times = release.status.history.map(({ time }) => time);
    t.same(times, times.toSorted().toReversed());

    await client.remove("Release", "shop");
    await world.api.until(client.path("ComponentVersion"), ({ items }) => items.length === 1);
    t.same(await client.names("ComponentVersion"), ["example-org-shop-1-5-0"]);
  },

  async "a second feed with another address says so, and takes over only when the first is deleted"(
    t,
    world,
  ) {
    const client = await world.tenant("mirrored");
    const address = async () =>
      (await client.get("ComponentVersion", "example-org-shop-1-0-0")).spec.resources.chart.repository;
    await (await startFeed(world, client, "central"))(shop("1.0.0"), shop("2.0.0"));
    await client.ready("ComponentFeed", "central");
    await (await startFeed(world, client, "mirror"))(
      shop("1.0.0", { imageReference: "mirror.example/chart:1.0.0" }),
      shop("2.0.0"),
    );
    const mirror = await client.ready("ComponentFeed", "mirror");
    t.same(skippedBy(mirror), ["1.0.0 AddressConflict"]);
    t.match(mirror.status, {
      componentVersions: 1,
      skipped: [{ message: "the feed central has registry.example/chart:1.0.0" }],
    });
    t.same(skippedBy(await client.ready("ComponentFeed", "central")), []);
    t.equal(await address(), "registry.example/chart");

    await client.remove("ComponentFeed", "central");
    await client.until("ComponentFeed", "mirror", (feed) => skippedBy(feed).length === 0);
    t.equal(await address(), "mirror.example/chart");
  },
};

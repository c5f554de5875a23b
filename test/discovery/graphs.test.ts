// These tests resolve real OCM graphs and archives, and show what verification catches.
import { join } from "node:path";
import t from "tap";
import { conditionOf } from "../support/api.ts";
import { startChandler } from "../support/chandler.ts";
import { discoveryClient, parentOf, pushAll, registrySpec, signingKey } from "../support/discovery.ts";
import { dataFolder, needs, scratch } from "../support/environment.ts";
import {
  descriptor,
  pushComponent,
  pushGardenerGraph,
  referenceTo,
  sign,
  writeArchive,
} from "../support/ocm.ts";
import { startRegistry } from "../support/registry.ts";

t.test("every sample archive loads through a Repository", needs({ data: true }), async (t) => {
  const { api, stop } = await startChandler({ flags: ["--source-root", join(dataFolder, "ocm/ctf")] });
  t.teardown(() => stop());
  const client = discoveryClient(api);
  const hello = "github.com/acme.org/helloworld";
  const archives = [
    ["helloworld", hello, { [hello]: 1 }],
    ["helloworld.tar", hello, { [hello]: 1 }],
    ["helloworld.tar.gz", hello, { [hello]: 1 }],
    ["helm-chart", hello, { [hello]: 1 }],
    ["no-resources", hello, { [hello]: 1 }],
    ["duplicate-names", "github.com/mandelsoft/test1", { "github.com/mandelsoft/test1": 4 }],
    ["root-and-leaf", "github.com/root", { "github.com/leaf": 2, "github.com/root": 0 }],
  ];
  for (const [name, component, resourceCounts] of archives) {
    await client.addRepository(name, { type: "CommonTransportFormat", filePath: name });
    const { status } = await client.resolve(name, component, { repositoryRef: { name } });
    const { results } = await client.ask(name, {});
    t.strictSame(
      [
        status.component.version,
        Object.fromEntries(results.map(({ component }) => [component.name, component.resources.length])),
      ],
      ["1.0.0", resourceCounts],
      name,
    );
  }
});

t.test("a resource has the digest that nestedDigests gives it, but only in a verified graph", async (t) => {
  const key = signingKey();
  const digest = { hashAlgorithm: "SHA-256", normalisationAlgorithm: "ociArtifactDigest/v1", value: "ab" };
  const leafWith = (resource) =>
    descriptor({ name: "example.org/leaf", version: "1.0.0", resources: [resource] });
  const root = parentOf("example.org/root", "1.0.0", [leafWith({ name: "chart", digest })]);
  const nestedDigests = [
    {
      name: "example.org/leaf",
      version: "1.0.0",
      resourceDigests: [{ name: "chart", version: "1.0.0", digest }],
    },
  ];
  const folder = scratch();
  const signed = sign(root, { name: "release", privateKey: key.privateKey });
  await writeArchive(folder, [leafWith({ name: "chart" }), { ...signed, nestedDigests }]);
  const { api, stop } = await startChandler({ flags: ["--source-root", folder] });
  t.teardown(() => stop());
  const client = discoveryClient(api);
  await client.addRepository("registry", { type: "CTF", filePath: "." });
  await client.resolve("plain", "example.org/root");
  await client.resolve("verified", "example.org/root", {
    verify: [{ signature: "release", value: key.value }],
  });
  const question = { discoveryFields: { digest: "resource.digest.value" } };
  t.strictSame((await client.ask("plain", question)).results, [{}]);
  t.strictSame((await client.ask("verified", question)).results, [{ digest: "ab" }]);
});

t.test("graphs in a registry", needs({ tools: ["crane"] }), async (t) => {
  const { host, stop: stopRegistry } = await startRegistry();
  const { api, stop } = await startChandler({ flags: ["--plain-http", host] });
  t.teardown(() => Promise.all([stop(), stopRegistry()]));
  const client = discoveryClient(api);
  await client.addRepository("registry", registrySpec(host));
  const [key, otherKey] = [signingKey(), signingKey()];
  const verifyWith = ({ value }) => ({ verify: [{ signature: "release", value }] });
  const signed = (document) => sign(document, { name: "release", privateKey: key.privateKey });
  const verificationFailure = (name) => client.failure(client.component(name), "GetComponentVersionFailed");

  await t.test("Gardener's has 24 component versions and 175 resources", needs({ data: true }), async (t) => {
    const root = await pushGardenerGraph(host, { form: "tar" });
    const { status } = await client.resolve("gardener", root.name);
    t.match(status.graph, { components: 24, unresolved: 0 });
    t.equal((await client.ask("gardener", {})).results.length, 24);
    const resources = await client.ask("gardener", { discoveryFields: { name: "resource.name" } });
    t.same([resources.total, resources.results.length], [175, 175]);
    t.equal(resources.component.version, root.version);
  });

  await t.test("one altered signed field of a grandchild is caught", async (t) => {
    const leafWith = (tier) =>
      descriptor({
        name: "example.org/leaf",
        version: "3.0.0",
        labels: [{ name: "tier", value: tier, signing: true }],
      });
    const [genuine, altered] = [leafWith("supported"), leafWith("deprecated")];
    const middle = parentOf("example.org/middle", "2.0.0", [genuine]);
    await pushAll(host, [altered, middle, signed(parentOf("example.org/top", "1.0.0", [middle]))]);
    const [expected, actual] = [genuine, altered].map((leaf) => referenceTo(leaf, "leaf").digest.value);

    for (const [name, spec] of Object.entries({ signed: verifyWith(key), unsigned: {} })) {
      await client.addComponent(name, "example.org/top", spec);
      t.equal(
        (await verificationFailure(name)).message,
        "component example.org/leaf:3.0.0, referenced by example.org/middle:2.0.0: digest mismatch " +
          `(SHA-256, jsonNormalisation/v4alpha1): expected ${expected}, but the descriptor has ${actual}`,
      );
      t.match(await client.ask(name, {}), { error: { reason: "ComponentNotResolved" }, results: undefined });
    }

    await pushComponent(host, genuine);
    await api.refresh(client.component("signed"));
    t.equal((await api.ready(client.component("signed"))).status.graph.components, 3);
  });

  await t.test("setting verify withdraws a graph that cannot be verified", async (t) => {
    await pushComponent(host, parentOf("example.org/plain", "1.0.0"));
    await client.resolve("plain", "example.org/plain");
    await client.addDiscovery("plain", "plain");
    t.equal((await api.get(client.result("plain"))).total, 1);
    await api.patch(client.component("plain"), { spec: verifyWith(key) });
    t.match((await verificationFailure("plain")).message, "the descriptor is not signed");
    t.equal((await api.get(client.component("plain"))).status.graph, undefined);
    t.match(await api.get(client.result("plain")), {
      error: { reason: "ComponentNotResolved", message: "the descriptor is not signed" },
      results: undefined,
    });
    await api.ready(client.discovery("plain"), "False");
  });

  await t.test("suspending does not carry an unverified graph past verify", async (t) => {
    await client.resolve("paused", "example.org/plain");
    await api.patch(client.component("paused"), { spec: { ...verifyWith(key), suspend: true } });
    t.match(await client.failure(client.component("paused"), "Suspended"), { status: "False" });
    t.equal((await client.ask("paused", {})).error.reason, "ComponentNotResolved");
  });

  await t.test(
    "a verified graph outlasts a bad release, but not the key that it was signed with",
    async (t) => {
      await pushComponent(host, signed(parentOf("example.org/rotated", "1.0.0")));
      await client.resolve("rotated", "example.org/rotated", verifyWith(key));
      await pushComponent(host, parentOf("example.org/rotated", "1.1.0"));
      await api.refresh(client.component("rotated"));
      await verificationFailure("rotated");
      t.same(await client.selected("rotated"), ["example.org/rotated:1.0.0"]);

      await api.patch(client.component("rotated"), { spec: { ...verifyWith(otherKey), semver: "1.0.0" } });
      t.match((await verificationFailure("rotated")).message, "it was not made with this key");
      t.match(await client.selected("rotated"), { reason: "ComponentNotResolved" });
    },
  );

  await t.test("a signature does not vouch for a reference without a digest", async (t) => {
    const references = [referenceTo(parentOf("example.org/plain", "1.0.0"), "loose", { digest: false })];
    await pushComponent(
      host,
      signed(descriptor({ name: "example.org/loose", version: "1.0.0", references })),
    );
    await client.addComponent("loose", "example.org/loose", verifyWith(key));
    t.match((await verificationFailure("loose")).message, "the reference has no digest");
    t.equal(conditionOf(await client.change("loose", { verify: null }), "Ready").message, "resolved 1.0.0");
  });
});

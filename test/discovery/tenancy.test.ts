// In a real cluster, with a registry that demands a password, each namespace has only what it brings.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { MERGE_PATCH } from "../support/api.ts";
import { startAuthRegistry } from "../support/auth-registry.ts";
import { manifests, startChandler } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { discoveryClient, parentOf, pushAll, registrySpec, signingKey } from "../support/discovery.ts";
import { needs, scratch, until } from "../support/environment.ts";
import { pushComponent, sign } from "../support/ocm.ts";
import { startProxy, startRegistry } from "../support/registry.ts";
import { releaseClient } from "../support/releases.ts";

const ocmConfigOf = (configuration) => ({
  ".ocmconfig": JSON.stringify({ type: "generic.config.ocm.software/v1", configurations: [configuration] }),
});

const chartDigest = {
  hashAlgorithm: "SHA-256",
  normalisationAlgorithm: "ociArtifactDigest/v1",
  value: "a".repeat(64),
};

t.test("tenants", needs({ tools: [...clusterTools, "crane", "docker-registry"] }), async (t) => {
  const [cluster, closed, open] = await Promise.all([
    startCluster({ controllerManager: false }),
    startAuthRegistry({ mode: "password" }),
    startRegistry(),
  ]);
  const unnamed = await startProxy(open.host);
  const serverLogin = join(scratch(), "config.json");
  writeFileSync(serverLogin, closed.dockerConfig);
  const flags = ["--plain-http", closed.host, "--plain-http", open.host, "--registry-auth", serverLogin];
  let chandler = await startChandler({ cluster, flags });
  t.teardown(() => Promise.all([chandler, cluster, closed, open, unnamed].map((part) => part.stop())));
  const { api } = cluster;

  const key = signingKey();
  const secretPart = parentOf("example.org/secret-part", "1.0.0");
  const product = parentOf("example.org/product", "1.0.0", [secretPart]);
  await pushAll(closed.host, [secretPart, sign(product, { name: "release", privateKey: key.privateKey })]);
  await pushComponent(open.host, parentOf("example.org/bundle", "1.0.0", [secretPart]));
  const wholeProduct = ["example.org/product:1.0.0", "example.org/secret-part:1.0.0"];

  const login = { kind: "Secret", name: "login" };
  const routes = { kind: "ConfigMap", name: "routes" };
  async function tenant(namespace) {
    await cluster.createNamespace(namespace);
    const core = `/api/v1/namespaces/${namespace}`;
    const addSecret = (name, stringData) => api.create(`${core}/secrets`, { metadata: { name }, stringData });
    const resolver = { repository: registrySpec(closed.host), componentNamePattern: "example.org/secret-*" };
    await api.create(`${core}/configmaps`, {
      metadata: { name: routes.name },
      data: ocmConfigOf({ type: "resolvers.config.ocm.software", resolvers: [resolver] }),
    });
    return {
      ...discoveryClient(api, namespace),
      addSecret,
      addLogin: () => addSecret(login.name, { ".dockerconfigjson": closed.dockerConfig }),
    };
  }
  const [owner, stranger] = [await tenant("owner"), await tenant("stranger")];
  await owner.addLogin();
  await owner.addRepository("registry", registrySpec(closed.host), { ocmConfig: [login] });
  const { status: owned } = await owner.resolve("product", "example.org/product");

  await t.test("a Component inherits its Repository's Docker login", async (t) => {
    t.same(await owner.selected("product"), wholeProduct);
    t.strictSame(owned.effectiveOCMConfig, [
      { ...login, apiVersion: "v1", namespace: "owner", policy: "Propagate" },
    ]);
  });

  await t.test(
    "another namespace gets neither that login, nor the server's, nor what was fetched",
    async (t) => {
      await stranger.addRepository("registry", registrySpec(closed.host));
      await stranger.addComponent("product", "example.org/product");
      t.match((await stranger.failure(stranger.component("product"), "CheckVersionFailed")).message, "401");
      t.match(await stranger.selected("product"), { reason: "ComponentNotResolved" });

      await stranger.addRepository("borrowed", registrySpec(closed.host), { ocmConfig: [login] });
      t.match(
        (await stranger.failure(stranger.repository("borrowed"), "GetConfigurationFailed")).message,
        "the Secret login does not exist in the namespace stranger",
      );

      await stranger.addRepository("open", registrySpec(open.host), { ocmConfig: [routes] });
      await stranger.addComponent("bundle", "example.org/bundle", { repositoryRef: { name: "open" } });
      t.match(
        (await stranger.failure(stranger.component("bundle"), "GetComponentVersionFailed")).message,
        /secret-part:1.0.0.* 401/,
        "a reference to a held descriptor is fetched, and refused",
      );
    },
  );

  await t.test("nor by naming the other's graph in its own status", async (t) => {
    const spec = { repositoryRef: { name: "open" }, suspend: true };
    await stranger.addComponent("claim", "example.org/bundle", spec);
    await stranger.failure(stranger.component("claim"), "Suspended");
    await stranger.addDiscovery("claim", "claim");
    const body = {
      status: {
        component: { ...owned.component, repositorySpec: registrySpec(open.host) },
        graph: owned.graph,
      },
    };
    const written = await api.request("PATCH", `${stranger.component("claim")}/status`, {
      body,
      type: MERGE_PATCH,
    });
    t.equal(written.body.status.graph.digest, owned.graph.digest);
    const error = {
      reason: "ComponentNotResolved",
      message: "the Component's status names no graph of the namespace stranger",
    };
    t.strictSame(await stranger.selected("claim"), error);
    t.match(await api.get(stranger.result("claim")), { error, results: undefined });

    await api.patch(stranger.component("claim"), { spec: { suspend: false } });
    const { message } = await stranger.failure(stranger.component("claim"), "GetComponentVersionFailed");
    t.match(message, /secret-part:1.0.0.* 401/, "its descriptors are not reused either");
  });

  await t.test("a login in .ocmconfig and a resolver in a ConfigMap reach a second registry", async (t) => {
    const team = await tenant("resolvers");
    await team.addRepository("registry", registrySpec(open.host), { ocmConfig: [routes, login] });
    await team.addComponent("bundle", "example.org/bundle");
    await team.failure(team.repository("registry"), "GetConfigurationFailed");
    const [hostname, port] = closed.host.split(":");
    const { username, password } = closed;
    const consumer = {
      identity: { type: "OCIRegistry", hostname, port },
      credentials: [{ type: "Credentials/v1", properties: { username, password } }],
    };
    await team.addSecret(
      login.name,
      ocmConfigOf({ type: "credentials.config.ocm.software", consumers: [consumer] }),
    );
    await api.ready(team.component("bundle"));
    t.same(await team.selected("bundle"), ["example.org/bundle:1.0.0", "example.org/secret-part:1.0.0"]);
  });

  await t.test("what is inherited, replaced, borrowed and withheld", async (t) => {
    const team = await tenant("inheritance");
    await team.addLogin();
    await team.addRepository("registry", registrySpec(closed.host), { ocmConfig: [login] });
    await team.addRepository("private", registrySpec(closed.host), {
      ocmConfig: [{ ...login, policy: "DoNotPropagate" }],
    });
    const fromPrivate = (...ocmConfig) => ({ repositoryRef: { name: "private" }, ocmConfig });
    const refused = {
      withheld: fromPrivate(),
      "withheld-from-borrowers": fromPrivate({ kind: "Repository", name: "private" }),
      replaced: { ocmConfig: [routes] },
    };
    for (const [name, spec] of Object.entries(refused)) {
      await team.addComponent(name, "example.org/product", spec);
      t.match((await team.failure(team.component(name), "CheckVersionFailed")).message, "401", name);
    }
    const served = {
      own: fromPrivate(login),
      "from-repository": fromPrivate({ kind: "Repository", name: "registry" }),
      "from-component": fromPrivate({ kind: "Component", name: "own" }),
    };
    for (const [name, spec] of Object.entries(served)) {
      await team.resolve(name, "example.org/product", spec);
      t.same(await team.selected(name), wholeProduct, name);
    }
  });

  await t.test("a public key comes from a Secret, under the signature's name", async (t) => {
    const path = owner.component("verified");
    await owner.addSecret("keys", { other: key.pem });
    await owner.addComponent("verified", "example.org/product", {
      verify: [{ signature: "release", secretRef: { name: "keys" } }],
    });
    t.equal(
      (await owner.failure(path, "GetConfigurationFailed")).message,
      "verify: the Secret keys has no key release",
    );
    const secret = "/api/v1/namespaces/owner/secrets/keys";
    const changeKey = async (change) => {
      await api.patch(secret, change);
      await api.refresh(path);
    };
    await changeKey({ stringData: { release: `\uFEFF${key.pem.replaceAll("\n", "\r\n")}` } });
    await api.ready(path);

    await changeKey({ data: { release: null } });
    await owner.failure(path, "GetConfigurationFailed");
    t.same(await owner.selected("verified"), wholeProduct, "an unreadable key leaves the verified graph");
    await changeKey({ stringData: { release: signingKey().pem } });
    await owner.failure(path, "GetComponentVersionFailed");
    t.match(await owner.selected("verified"), { reason: "ComponentNotResolved" }, "another key withdraws it");
  });

  await t.test("a feed scans with its own namespace's login, and follows a key in a Secret", async (t) => {
    const resources = [{ name: "chart", type: "helmChart", digest: chartDigest }];
    const shop = parentOf("example.org/shop", "1.0.0", [], { resources });
    await pushComponent(closed.host, sign(shop, { name: "release", privateKey: key.privateKey }));
    await owner.addSecret("scan-keys", { release: key.pem });
    const scan = {
      repositoryRef: { name: "registry" },
      components: ["example.org/sh*"],
      verify: [{ signature: "release", secretRef: { name: "scan-keys" } }],
    };
    const [own, other] = ["owner", "stranger"].map((namespace) => releaseClient(api, namespace));
    await own.add("ComponentFeed", "feed", { scan });
    t.equal((await own.ready("ComponentFeed", "feed")).status.componentVersions, 1);

    await stranger.addRepository("scanned", registrySpec(closed.host));
    await other.add("ComponentFeed", "feed", { scan: { ...scan, repositoryRef: { name: "scanned" } } });
    await other.says("ComponentFeed", "feed", "GetConfigurationFailed");
    await other.change("ComponentFeed", "feed", { scan: { verify: null } });
    t.match(
      (await other.says("ComponentFeed", "feed", "CheckVersionFailed")).status.scan.error.message,
      "401",
    );

    const changeKey = async (change) => {
      await api.patch("/api/v1/namespaces/owner/secrets/scan-keys", change);
      await api.refresh(own.path("ComponentFeed", "feed"));
    };
    const name = "example-org-shop-1-0-0";
    await changeKey({ data: { release: null } });
    await own.says("ComponentFeed", "feed", "GetConfigurationFailed");
    t.ok(await own.ready("ComponentVersion", name), "an unreadable key leaves the version verified");
    await changeKey({ stringData: { release: signingKey().pem } });
    t.ok(await own.says("ComponentVersion", name, "NotVerified"), "another key does not");
  });

  await t.test("a DiscoveryQuery needs get on its Component", async (t) => {
    const user = await cluster.clientFor("sam");
    t.teardown(user.close);
    const grant = (rule) =>
      cluster.grant("sam", [{ apiGroups: ["discovery.chandler.dev"], ...rule }], "owner");
    const ask = async (name) => {
      const body = manifests.discoveryQuery("q", { componentRef: { name } });
      return (await user.request("POST", `${owner.base}/discoveryqueries`, { body })).body;
    };
    await grant({ resources: ["discoveryqueries"], verbs: ["create"] });
    const refusal = await until("the right to ask", async () => {
      const answer = await ask("verified");
      return !answer.message?.includes("cannot create") && answer;
    });
    t.match(refusal, { code: 403, message: 'cannot get resource "components"' });
    await grant({ resources: ["components"], resourceNames: ["product"], verbs: ["get"] });
    t.equal(await until("an answer", async () => (await ask("product")).status.total), 2);
    t.equal((await ask("verified")).code, 403);
  });

  const unnamedSpec = registrySpec(`http://${unnamed.host}`);

  await t.test("a loopback registry is reached only when a flag names it", async (t) => {
    await stranger.addRepository("local", unnamedSpec);
    t.match(
      (await stranger.failure(stranger.repository("local"), "GetRepositoryFailed")).message,
      `${unnamed.host} is a loopback or link-local address`,
    );
    t.strictSame(unnamed.requests, []);
  });

  await t.test("with --allow-source, only the listed hosts are reached", async (t) => {
    await chandler.stop();
    const { dataDir, port } = chandler;
    chandler = await startChandler({
      cluster,
      dataDir,
      port,
      flags: [...flags, "--allow-source", unnamed.host],
    });
    await api.ready(stranger.repository("local"));
    const notListed = `${closed.host} is not among the hosts that --allow-source lists`;
    t.match((await owner.failure(owner.repository("registry"), "GetRepositoryFailed")).message, notListed);
    await stranger.addComponent("routed", "example.org/bundle", {
      repositoryRef: { name: "local" },
      ocmConfig: [routes],
    });
    t.match(
      (await stranger.failure(stranger.component("routed"), "GetComponentVersionFailed")).message,
      notListed,
    );
  });
});

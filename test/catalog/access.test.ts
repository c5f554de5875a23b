// Chandler logs in to registries, and its own users need rights to read what it loaded.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { apiClient, conditionOf } from "../support/api.ts";
import { startAuthRegistry } from "../support/auth-registry.ts";
import {
  applyCatalog,
  ask,
  catalogPath,
  documentsIn,
  imageSource,
  namesIn,
  packageOf,
  pushCatalog,
  untilFailed,
} from "../support/catalogs.ts";
import { startChandler } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { freePort, needs, scratch } from "../support/environment.ts";
import { setVariables, startForwardProxy } from "../support/forward-proxy.ts";
import { startRegistry } from "../support/registry.ts";

const documents = JSON.parse(JSON.stringify(packageOf("private", ["1.0.0"])));
/** The address is a closed port on loopback, so only a mirror or a proxy can answer for it. */
const origin = `127.0.0.1:${await freePort()}`;
const messageOf = (catalog) => conditionOf(catalog, "Ready").message;

for (const mode of ["password", "token"]) {
  t.test(
    `a mirror with a private CA that demands a ${mode}`,
    needs({ tools: ["docker-registry"] }),
    async (t) => {
      const registry = await startAuthRegistry({ mode, tls: true });
      t.teardown(registry.stop);
      const digest = await pushCatalog(registry.host, "mirror/team/catalog:v1", documents);
      const authFile = join(scratch(), "config.json");
      writeFileSync(authFile, registry.dockerConfig.replace(registry.password, "wrong guess"));
      const flags = ["--registry-auth", authFile, "--registry-mirror", `${origin}=${registry.host}/mirror`];

      let server = await startChandler({ flags });
      t.teardown(() => server.stop());
      const untrusted = await applyCatalog(
        server.api,
        "c",
        { source: imageSource(`${origin}/team/catalog:v1`) },
        "False",
      );
      t.match(messageOf(untrusted), "--registry-ca");

      await server.stop();
      server = await startChandler({
        flags: [...flags, "--registry-ca", registry.caFile],
        dataDir: server.dataDir,
      });
      const refused = await untilFailed(server.api, "c", /credentials/);
      t.notMatch(JSON.stringify(refused) + server.process.stderr + server.process.stdout, "wrong guess");

      writeFileSync(authFile, registry.dockerConfig);
      const { status } = await server.api.ready(catalogPath("c"));
      t.equal(
        status.resolvedSource.image.ref,
        `${origin}/team/catalog@${digest}`,
        "status keeps the original reference",
      );
      t.same(await namesIn(server.api, "packages"), ["c:private"], "the mended file needs no restart");
    },
  );
}

t.test(
  "a registry is reached through the proxy that HTTP_PROXY names",
  needs({ tools: ["crane"] }),
  async (t) => {
    const registry = await startRegistry();
    t.teardown(registry.stop);
    await pushCatalog(registry.host, "catalog:v1", documents);
    const proxy = await startForwardProxy(t, registry.host);
    setVariables(t, { HTTP_PROXY: `http://${proxy.host}`, NO_PROXY: "", no_proxy: "" });
    const server = await startChandler({ flags: ["--plain-http", origin] });
    t.teardown(() => server.stop());
    await applyCatalog(server.api, "c", { source: imageSource(`${origin}/catalog:v1`) });
    t.same(proxy.requests[0], { method: "HEAD", url: `http://${origin}/v2/catalog/manifests/v1` });
  },
);

t.test("in a cluster", needs({ tools: [...clusterTools, "docker-registry"] }), async (t) => {
  const [cluster, registry] = await Promise.all([
    startCluster({ controllerManager: false }),
    startAuthRegistry({ mode: "token" }),
  ]);
  t.teardown(() => Promise.all([cluster.stop(), registry.stop()]));
  const server = await startChandler({ cluster, flags: ["--plain-http", registry.host] });
  t.teardown(() => server.stop());
  const { api, kubectl } = cluster;
  const rule = (verb, resource, more) => ({
    apiGroups: ["catalog.chandler.dev"],
    resources: [resource],
    verbs: [verb],
    ...more,
  });

  await t.test("a pull secret logs in, even if it is made later", async (t) => {
    await pushCatalog(registry.host, "catalog:v1", documents);
    const ref = `${registry.host}/catalog:v1`;
    t.match(
      messageOf(await applyCatalog(api, "c", { source: imageSource(ref) }, "False")),
      /credentials|login/,
    );
    const waiting = await applyCatalog(
      api,
      "c",
      { source: imageSource(ref, { pullSecretRef: { name: "login" } }) },
      "False",
    );
    t.match(messageOf(waiting), "the Secret login does not exist in the namespace chandler-system");
    const login = [
      `--docker-server=${registry.host}`,
      `--docker-username=${registry.username}`,
      `--docker-password=${registry.password}`,
    ];
    await kubectl("-n", "chandler-system", "create", "secret", "docker-registry", "login", ...login);
    await api.ready(catalogPath("c"));
    t.same(await namesIn(api, "packages"), ["c:private"]);
  });

  await t.test("all and metas come through the aggregator", async (t) => {
    t.same(documentsIn(await kubectl("get", "--raw", `${catalogPath("c")}/all`)), documents);
    t.same(documentsIn(await kubectl("get", "--raw", `${catalogPath("c")}/metas?schema=olm.bundle`)), [
      documents[2],
    ]);
  });

  await t.test("the direct URLs serve the same users as the subresources", async (t) => {
    const service = await api.get(
      "/apis/apiregistration.k8s.io/v1/apiservices/v1alpha1.catalog.chandler.dev",
    );
    const directly = (token) => {
      const client = apiClient({
        server: server.url,
        ca: Buffer.from(service.spec.caBundle, "base64"),
        token,
      });
      t.teardown(client.close);
      return client;
    };
    const accountOf = async (name) => {
      await kubectl("create", "serviceaccount", name);
      return directly((await kubectl("create", "token", name)).trim());
    };
    await cluster.grant("system:serviceaccount:default:reader", [
      rule("get", "clustercatalogs/all", { resourceNames: ["c"] }),
    ]);
    await cluster.grant("system:serviceaccount:default:stranger", [rule("get", "clustercatalogs")]);
    const [reader, stranger] = [await accountOf("reader"), await accountOf("stranger")];
    const { base } = (await api.get(catalogPath("c"))).status.urls;
    t.equal(base, `${server.url}/catalogs/c`);
    t.same(documentsIn(await reader.get("/catalogs/c/api/v1/all")), documents);
    for (const [client, path, status] of [
      [reader, "/catalogs/c/api/v1/metas", 403],
      [reader, "/catalogs/other/api/v1/all", 403],
      [stranger, "/catalogs/c/api/v1/all", 403],
      [directly("forged"), "/catalogs/c/api/v1/all", 401],
      [directly(), "/catalogs/c/api/v1/all", 401],
    ])
      t.equal((await client.request("GET", path)).status, status, path);
  });

  await t.test("a query needs the right to list bundles", async (t) => {
    await cluster.grant("lister", [rule("create", "catalogqueries"), rule("list", "catalogbundles")]);
    await cluster.grant("asker", [rule("create", "catalogqueries")]);
    const [lister, asker] = [await cluster.clientFor("lister"), await cluster.clientFor("asker")];
    t.teardown(() => [lister, asker].map((client) => client.close()));
    t.equal((await ask(lister, {})).total, 1);
    await t.rejects(ask(asker, {}), /403: .*cannot list resource "catalogbundles"/);
  });
});

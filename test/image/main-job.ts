// `npm run test:image` builds the Dockerfile, and runs the main job from the image as OpenShift would run its pod.
import { chmodSync } from "node:fs";
import { dirname, join } from "node:path";
import t from "tap";
import { applyCatalog, imageSource, namesIn, packageOf, pushCatalog, streamOf } from "../support/catalogs.ts";
import { manifests, paths, readyUrl, untilAggregated } from "../support/chandler.ts";
import { startCluster } from "../support/cluster.ts";
import { connectionOf } from "../support/api.ts";
import { freePort, projectRoot, scratch, until } from "../support/environment.ts";
import { extensionTools, publishPackage, specOf } from "../support/extensions.ts";
import { startGitServer } from "../support/git-server.ts";
import { descriptor, pushComponent, referenceTo } from "../support/ocm.ts";
import { accountFolder, accountPath, routeToLoopback } from "../support/pod.ts";
import { startRegistry } from "../support/registry.ts";
import { buildah, buildImage, createContainer } from "./buildah.ts";

const image = `localhost/chandler:test-${process.pid}`;
const user = "1000680000:0";
// /var/run is an absolute link to /run, which buildah would follow out of the container.
const accountMount = accountPath.replace("/var", "");
const megabytes = (bytes) => `${Math.round(bytes / 1e6)} MB`;
const secondsSince = (start) => `${((performance.now() - start) / 1000).toFixed(1)} s`;

t.setTimeout(0);
await t.test("the image", { timeout: 0 }, async (t) => {
  const began = performance.now();
  const { config, bytes, baseBytes } = await buildImage(image);
  t.comment(`built in ${secondsSince(began)}`);
  t.comment(`size: ${megabytes(bytes)} unpacked, of which the base is ${megabytes(baseBytes)}`);

  const [container, cluster, registry, git, port] = await Promise.all([
    createContainer(image),
    startCluster({ controllerManager: false }),
    startRegistry(),
    startGitServer(),
    freePort(),
  ]);
  const { api, kubectl } = cluster;
  let server;
  t.teardown(async () => {
    await Promise.all([server?.stop(), cluster.stop(), registry.stop(), git.stop()]);
    await container.remove();
    await buildah("rmi", image);
  });
  const apply = (object) => kubectl("apply", "-f", "-", { input: JSON.stringify(object) });

  await kubectl("apply", "-k", join(projectRoot, "manifests/openshift"));
  await routeToLoopback(api, "chandler-system", port);
  const deployment = await api.get("/apis/apps/v1/namespaces/chandler-system/deployments/chandler");
  const account = await accountFolder(cluster, "chandler-system", "chandler");
  chmodSync(account, 0o755);

  async function start(...mounts) {
    const hosts = [registry.host, git.host].map((host) => `--plain-http=${host}`);
    const sources = [...hosts, `--registry-mirror=registry.example=${registry.host}`];
    const { args } = deployment.spec.template.spec.containers[0];
    const launched = performance.now();
    server = container.launch(
      user,
      [...config.Entrypoint, ...args, "--bind-address=127.0.0.1", `--port=${port}`, ...sources],
      [
        "--env=KUBERNETES_SERVICE_HOST=127.0.0.1",
        `--env=KUBERNETES_SERVICE_PORT=${new URL(connectionOf(cluster.kubeconfig).server).port}`,
        ...[`${account}:${accountMount}:ro`, ...mounts].map((mount) => `--volume=${mount}`),
      ],
    );
    await readyUrl(server);
    const time = secondsSince(launched);
    await untilAggregated(api).catch((error) => {
      throw new Error(`${error.message}; the server logged: ${server.stderr}`);
    });
    return time;
  }

  await t.test("lets its own user, and any in group 0, write only to the data folder", async (t) => {
    // buildah has no read-only root, so the folders that everyone may write are closed instead.
    await container.run("0:0", ["chmod", "755", "/tmp", "/var/tmp", "/run/lock"]);
    const find = "find / -xdev \\( -type d -o -type f \\) -writable -print 2>/dev/null; true";
    for (const one of [user, config.User])
      t.equal(await container.run(one, ["sh", "-c", find]), "/var/lib/chandler\n", one);
  });

  const resultsOf = async (name) =>
    JSON.parse(await kubectl("get", "discoveryresult", name, "-o", "json")).results;
  const charts = ["v0.9.1", "v0.9.2"].map((version) => ({
    version,
    chart: `registry.example/kro:${version}`,
  }));

  await t.test("serves a catalog and a discovery through the aggregator", async (t) => {
    t.comment(`time to ready, at the first start: ${await start()}`);
    await pushCatalog(registry.host, "catalog:v1", await publishPackage(registry.host, "a", { "1.0.0": {} }));
    await apply(manifests.catalog("main", { source: imageSource(`${registry.host}/catalog:v1`) }));
    await kubectl("wait", "--for=condition=Serving", "--timeout=120s", "clustercatalog/main");
    t.match(await kubectl("get", "catalogbundles"), /^main:a:a\.v1\.0\.0 /m);

    const children = ["v0.9.0", "v0.9.1", "v0.9.2"].map((version) =>
      descriptor({
        name: "example.com/kro",
        version,
        resources: [{ name: "kro", imageReference: `registry.example/kro:${version}` }],
      }),
    );
    const references = children.map((child) => referenceTo(child, "kro"));
    for (const one of [...children, descriptor({ name: "example.com/all", version: "1.0.0", references })])
      await pushComponent(registry.host, one);
    const repositorySpec = { type: "OCIRegistry", baseUrl: registry.host };
    await apply(manifests.repository("registry", { repositorySpec, interval: "10m" }));
    const component = {
      repositoryRef: { name: "registry" },
      component: "example.com/all",
      semver: ">=1.0.0",
    };
    await apply(manifests.component("all", { ...component, interval: "10m" }));
    await apply(
      manifests.discovery("kro", {
        componentRef: { name: "all" },
        referenceSelector: {
          matchExpressions: [{ key: "version", operator: "SemverRange", values: [">= 0.9.1"] }],
        },
        resourceSelector: { expression: "identity.name == 'kro'" },
        discoveryFields: { version: "component.version", chart: "resource.access.imageReference" },
      }),
    );
    await api.ready(`${paths.discoveries}/kro`);
    t.strictSame(await resultsOf("kro"), charts);
  });

  await t.test("renders and applies an operator", async (t) => {
    await extensionTools(api).apply("a", specOf("a"));
    t.ok(await until("its Deployment", () => api.get("/apis/apps/v1/namespaces/default/deployments/a")));
  });

  await t.test("gives the same answers after a restart with the registry stopped", async (t) => {
    t.equal(await server.stop(), 0, "SIGTERM reaches the server, which drains");
    await registry.stop();
    // Git sources need the /tmp that the manifests mount.
    const tmp = scratch();
    chmodSync(tmp, 0o770);
    t.comment(`time to ready, at a restart: ${await start(`${tmp}:/tmp`)}`);
    t.strictSame(await namesIn(api, "packages"), ["main:a"]);
    t.strictSame(await resultsOf("kro"), charts);
  });

  await t.test("reads a Git catalog, and draws a graph", async (t) => {
    const repository = await git.repository("catalog");
    await repository.commit({ "catalog.json": streamOf(packageOf("b", ["1.0.0"])) });
    await applyCatalog(api, "git", { source: { type: "Git", git: { url: repository.url } } });
    t.strictSame(await namesIn(api, "packages"), ["git:b", "main:a"]);
    const folder = dirname(cluster.kubeconfig);
    const command = ["chandler", "graph", "package", "b", "-o", "svg", "--kubeconfig=/mnt/kubeconfig"];
    t.match(await container.run("0:0", command, [`--volume=${folder}:/mnt:ro`]), /<svg[^]*1\.0\.0/);
  });
});

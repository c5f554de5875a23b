// These tests follow Repositories and Components through their life, as their owner sees it.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { conditionOf } from "../support/api.ts";
import { startChandler } from "../support/chandler.ts";
import { discoveryClient, parentOf, pushAll, registrySpec } from "../support/discovery.ts";
import { needs } from "../support/environment.ts";
import { pushComponent, referenceTo } from "../support/ocm.ts";
import { startProxy, startRegistry } from "../support/registry.ts";

t.test("following components", needs({ tools: ["crane"] }), async (t) => {
  const { host, stop: stopRegistry } = await startRegistry();
  const proxy = await startProxy(host);
  const { api, dataDir, stop } = await startChandler({
    flags: ["--plain-http", host, "--plain-http", proxy.host],
  });
  t.teardown(() => Promise.all([stop(), proxy.stop(), stopRegistry()]));
  const client = discoveryClient(api);
  await client.addRepository("registry", registrySpec(host));
  const publish = (name, ...versions) =>
    pushAll(
      host,
      versions.map((version) => parentOf(name, version)),
    );
  await publish("example.org/app", "1.2.0", "v1.9.0", "1.10.0", "1.11.0+ci.4", "2.0.0-rc.1", "2.1.0", "3.0");

  await t.test("constraints and semverFilter choose the version", async (t) => {
    const cases = [
      [{ semver: "*" }, "3.0"],
      [{ semver: "1.2.0" }, "1.2.0"],
      [{ semver: "1.11.0+ci.4" }, "1.11.0+ci.4"],
      [{ semver: ">=1.2, <1.11" }, "1.10.0"],
      [{ semver: "^1.2" }, "1.11.0+ci.4"],
      [{ semver: "~1.9" }, "v1.9.0"],
      [{ semver: "<2.1.0" }, "1.11.0+ci.4"],
      [{ semver: ">=2.0.0-0, <2.1.0-0" }, "2.0.0-rc.1"],
      [{ semver: "1.2.x || 2.1.x" }, "2.1.0"],
      [{ semver: ">=1.0.0-0", semverFilter: "-rc" }, "2.0.0-rc.1"],
      [{ semver: "*", semverFilter: "^1\\.\\d+\\.0$" }, "1.10.0"],
    ];
    const chosen = await Promise.all(
      cases.map(async ([spec], index) => {
        const { status } = await client.resolve(`range-${index}`, "example.org/app", spec);
        return [spec, status.component.version];
      }),
    );
    t.strictSame(chosen, cases);
  });

  await t.test("status names the version and its digest", async (t) => {
    const { status } = await client.resolve("pinned", "example.org/app", { semver: "1.2.0" });
    const { digest } = referenceTo(parentOf("example.org/app", "1.2.0"), "app");
    t.strictSame(status.component, {
      repositorySpec: { type: "OCIRegistry", baseUrl: host },
      component: "example.org/app",
      version: "1.2.0",
      digest,
    });
    t.strictSame((await client.ask("pinned", {})).component, {
      name: "example.org/app",
      version: "1.2.0",
      digest: `sha256:${digest.value}`,
    });
  });

  await t.test("a downgrade is refused, and the answer stays, until it is allowed", async (t) => {
    await client.resolve("down", "example.org/app", { semver: "2.x" });
    await api.patch(client.component("down"), { spec: { semver: "~1.10" } });
    t.match(
      (await client.failure(client.component("down"), "CheckVersionFailed")).message,
      "1.10.0 would be a downgrade from 2.1.0; set downgradePolicy to Allow",
    );
    t.same(await client.selected("down"), ["example.org/app:2.1.0"]);
    await client.change("down", { downgradePolicy: "Allow" });
    t.same(await client.selected("down"), ["example.org/app:1.10.0"]);
  });

  await t.test("polling goes on while no version matches", async (t) => {
    await publish("example.org/late", "0.9.0");
    await client.addComponent("late", "example.org/late", { semver: ">=1", interval: "1s" });
    t.match(
      (await client.failure(client.component("late"), "CheckVersionFailed")).message,
      'no version matches ">=1"; the newest are 0.9.0',
    );
    await publish("example.org/late", "1.0.0");
    const { status } = await client.reaches("late", "1.0.0");
    t.same(
      status.conditions.map(({ type, status }) => `${type}=${status}`),
      ["Ready=True"],
    );
  });

  await t.test("interval, refresh and suspend decide when a release is seen", async (t) => {
    await publish("example.org/polled", "1.0.0");
    await client.resolve("often", "example.org/polled", { interval: "1s" });
    await client.resolve("seldom", "example.org/polled");
    await client.resolve("paused", "example.org/polled", { interval: "1s" });
    await client.change("paused", { suspend: true });
    await api.refresh(client.component("paused"));
    for (const version of ["1.1.0", "1.2.0"]) {
      await publish("example.org/polled", version);
      await client.reaches("often", version);
    }
    t.same(await client.selected("seldom"), ["example.org/polled:1.0.0"]);
    t.same(await client.selected("paused"), ["example.org/polled:1.0.0"]);
    await api.refresh(client.component("seldom"));
    await client.reaches("seldom", "1.2.0");
    t.equal((await client.change("paused", { suspend: false })).status.component.version, "1.2.0");
  });

  await t.test("a missing reference keeps the last good graph, or is listed", async (t) => {
    const [there, absent] = [parentOf("example.org/there", "1.0.0"), parentOf("example.org/absent", "1.0.0")];
    await pushAll(host, [there, parentOf("example.org/gappy", "1.0.0", [there])]);
    await client.resolve("gappy", "example.org/gappy");
    await pushComponent(host, parentOf("example.org/gappy", "2.0.0", [there, absent]));
    await api.refresh(client.component("gappy"));
    const message = `component example.org/absent:1.0.0, referenced by example.org/gappy:2.0.0: not found in https://${host}`;
    t.equal((await client.failure(client.component("gappy"), "GetComponentVersionFailed")).message, message);
    t.same(await client.selected("gappy"), ["example.org/gappy:1.0.0", "example.org/there:1.0.0"]);

    const { status } = await client.change("gappy", { onMissingReference: "Ignore" });
    t.match(status.graph, { components: 2, unresolved: 1 });
    t.strictSame((await client.ask("gappy", {})).unresolved, [
      { name: "example.org/absent", version: "1.0.0", message },
    ]);

    await pushComponent(host, absent);
    await api.refresh(client.component("gappy"));
    await api.until(client.component("gappy"), ({ status }) => status.graph.components === 3);
    t.strictSame((await client.ask("gappy", {})).unresolved, []);
  });

  await t.test("a lost or damaged graph file heals, and is never read as an answer", async (t) => {
    const harms = { lost: (file) => rmSync(file), damaged: (file) => writeFileSync(file, "{}\n") };
    for (const [name, harm] of Object.entries(harms)) {
      await publish(`example.org/${name}`, "1.0.0");
      const { graph } = (await client.resolve(name, `example.org/${name}`)).status;
      await client.addDiscovery(name, name);
      harm(join(dataDir, "content", graph.digest.replace(":", "/")));
      t.equal((await api.request("GET", client.result(name))).status, 503);
      const { results } = await api.until(client.result(name), ({ results }) => results);
      t.strictSame(results, [parentOf(`example.org/${name}`, "1.0.0")]);
    }
  });

  await t.test("objects may be made in any order; until then a result is an error, not empty", async (t) => {
    const team = discoveryClient(api, "backwards");
    const answers = async () => [
      await api.get(team.result("app")),
      await api.get(`${team.result("app")}/results`),
      await team.ask("app", {}),
    ];
    const failsWith = async (reason, message) => {
      for (const answer of await answers())
        t.match(answer, { error: { reason, message }, results: undefined, total: undefined });
    };
    await team.addDiscovery("app", "app");
    await failsWith("ComponentNotFound", "the Component app does not exist in this namespace");
    await team.failure(team.discovery("app"), "ResourceIsNotAvailable");

    await team.addComponent("app", "example.org/app");
    await team.failure(team.component("app"), "GetResourceFailed");
    await failsWith("ComponentNotResolved", "the Repository registry does not exist in this namespace");

    await team.addRepository("registry", registrySpec(host));
    await api.ready(team.discovery("app"));
    for (const answer of await answers()) t.match(answer, { total: 1, error: undefined });

    await api.delete(team.component("app"));
    await failsWith("ComponentNotFound", "create it");
  });

  await t.test("deleting a Repository waits for its Components", async (t) => {
    const team = discoveryClient(api, "leaving");
    const path = team.repository("registry");
    await team.addRepository("registry", registrySpec(host));
    await team.resolve("app", "example.org/app");
    await api.until(path, ({ metadata }) => metadata.finalizers?.includes("chandler.dev/repository"));
    await api.delete(path);
    t.equal(
      (await team.failure(path, "DeletionFailed")).message,
      "deletion waits for the components that use it: app",
    );
    t.same(await team.selected("app"), ["example.org/app:3.0"]);
    await api.delete(team.component("app"));
    await api.gone(path);
  });

  await t.test("a registry whose refusals keep changing is retried with backoff", async (t) => {
    const team = discoveryClient(api, "outage");
    proxy.intercept = (_, res) => res.writeHead(400, { "retry-after": proxy.requests.length }).end();
    await team.addRepository("registry", registrySpec(proxy.host));
    await team.addComponent("app", "example.org/app");
    await team.failure(team.repository("registry"), "GetRepositoryFailed");
    // Two polls of another Component are the clock. Even minutes of backoff allow fewer than 15 tries.
    for (const version of ["1.3.0", "1.4.0"]) {
      await publish("example.org/polled", version);
      await client.reaches("often", version);
    }
    t.ok(proxy.requests.length < 15, `${proxy.requests.length} requests`);

    proxy.intercept = undefined;
    await api.refresh(team.component("app"));
    const component = await api.ready(team.component("app"));
    t.equal(conditionOf(component, "Ready").message, "resolved 3.0");
  });
});

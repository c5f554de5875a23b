// These tests install dependencies, and protect dependents, on a real control plane.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { conditionOf } from "../support/api.ts";
import { catalogPath } from "../support/catalogs.ts";
import { clusterTools } from "../support/cluster.ts";
import { commandsFor } from "../support/commands.ts";
import { needs, projectRoot, until } from "../support/environment.ts";
import {
  extensionOf,
  extensionTools,
  publishPackage,
  requires,
  specOf,
  startExtensionWorld,
  upgrades,
} from "../support/extensions.ts";
import { configMap, pathOf } from "../support/rollouts.ts";

const widgets = { group: "disk.example.com", version: "v1", kind: "Widget" };
const boats = { group: "river.example.com", version: "v1", kind: "Widget" };
const installing = { dependencies: { policy: "Install" } };
const version = (...properties) => ({ crd: null, properties });

const pinning = (...others) => ({
  "1.0.0": version(...others.map((other) => requires(other, "1.0.0"))),
  "2.0.0": version(...others.map((other) => requires(other, "2.0.0"))),
});

const packages = {
  app: { "1.0.0": version(requires("db", "<3.0.0")) },
  db: {
    "1.0.0": version({ type: "olm.constraint", value: { any: { constraints: [{ gvk: widgets }] } } }),
    "2.0.0": version(requires("absent")),
  },
  disk: { "1.0.0": { crd: { type: "object" }, properties: [{ type: "olm.gvk", value: widgets }] } },
  hen: { "1.0.0": version(requires("egg")) },
  egg: { "1.0.0": version(requires("hen")) },
  base: { "1.0.0": version(), "1.1.0": version(), "2.0.0": version() },
  waiter: { "1.0.0": version(requires("base", "<1.1.0"), requires("absent")) },
  user: { "1.0.0": version(requires("base", "<2.0.0")) },
  late: { "1.0.0": version(requires("base", ">=2.0.0")) },
  left: pinning("right"),
  right: pinning("left"),
  top: {
    ...pinning("left"),
    "2.0.0": { ...version(requires("left", "2.0.0")), objects: [configMap("taken")] },
  },
  roof: pinning("east", "west"),
  east: pinning("floor"),
  west: pinning("floor"),
  floor: pinning(),
  engine: { "1.0.0": version(), "2.0.0": version() },
  river: {
    "1.0.0": { crd: { type: "object" }, properties: [{ type: "olm.gvk", value: boats }] },
    "2.0.0": version(),
  },
  ferry: { "1.0.0": version(requires("river", "<2.0.0")) },
  barge: { "1.0.0": version({ type: "olm.gvk.required", value: boats }) },
  bridge: { "1.0.0": version(requires("river")) },
  well: { "1.0.0": version(), "2.0.0": version() },
  bystander: { "1.0.0": version(), "2.0.0": version() },
  greedy: { "1.0.0": version(requires("vault")) },
  vault: { "1.0.0": version(), "2.0.0": { ...version(), csv: { minKubeVersion: "9.0.0" } } },
};

t.test("dependencies", needs({ tools: [...clusterTools, "crane"] }), async (t) => {
  const world = await startExtensionWorld(t);
  const { api, apply, install, installed, held, plan, uninstall, pathTo } = world;
  const documents = Object.entries(packages).map(([name, versions]) =>
    publishPackage(undefined, name, versions),
  );
  await world.publish(world.host, "main", (await Promise.all(documents)).flat());
  const warned = (name, reason) =>
    until(`a warning on ${name}`, async () => {
      const selector = encodeURIComponent(`involvedObject.name=${name},reason=${reason},type=Warning`);
      const { items } = await api.get(`/api/v1/events?fieldSelector=${selector}`);
      return items.length > 0 && items.map(({ message }) => message).join("\n");
    });

  await t.test("Install brings in the closure, and nothing removes it", async (t) => {
    const spec = specOf(
      "app",
      {},
      { ...installing, upgrade: { approval: "Manual" }, install: { crdDeletionPolicy: "Keep" } },
    );
    const answer = await plan("app", spec);
    t.strictSame(answer.blockers, []);
    const common = { version: "1.0.0", catalog: "main", namespace: "default" };
    t.strictSame(answer.installs, [
      { package: "disk", name: "disk.v1.0.0", ...common, requiredBy: ["db"] },
      { package: "db", name: "db.v1.0.0", ...common, requiredBy: ["app"] },
    ]);
    t.match(
      await commandsFor(world.cluster.kubeconfig)("plan", "-f", "-", {
        input: JSON.stringify(extensionOf("app", spec)),
      }),
      /Installed first\n {2}\+ db.v1.0.0 from main, into default\n {4}\+ disk.v1.0.0 /,
    );
    await install("app", spec, "1.0.0");
    t.match(await api.until(pathTo("db"), ({ status }) => status.requiredBy), {
      metadata: { labels: { "chandler.dev/installed-as": "dependency" } },
      spec: { namespace: "default", upgrade: spec.upgrade, install: spec.install },
      status: { requiredBy: ["app"], install: { bundle: { version: "1.0.0" } } },
    });
    await uninstall("app");
    t.ok(await api.until(pathTo("db"), ({ status }) => !status.requiredBy));
  });

  await t.test("a CRD that was left behind meets no requirement", async (t) => {
    await uninstall("disk");
    t.match((await plan("other", specOf("db", { version: "1.0.0" }, { resolveOnly: true }))).blockers, [
      { reason: "DependenciesUnmet", message: /disk left its CRD behind/ },
    ]);
  });

  await t.test("packages that require each other install together, under either policy", async (t) => {
    await apply("hen", specOf("hen"));
    await held("hen", "DependenciesUnmet");
    await install("egg", specOf("egg"), "1.0.0");
    await installed("hen", "1.0.0");
    await Promise.all([uninstall("hen"), uninstall("egg")]);
    await install("hen", specOf("hen", {}, installing), "1.0.0");
    t.ok(await installed("egg", "1.0.0"));
  });

  await t.test("a provider does not upgrade past its dependents", async (t) => {
    await install("base", specOf("base", { version: "1.0.0" }), "1.0.0");
    await install("user", specOf("user"), "1.0.0");
    await apply("waiter", specOf("waiter"));
    await held("waiter", "DependenciesUnmet");
    await apply("base", specOf("base"));
    await held("base", "Succeeded", /base.v1.0.0 is installed.*would break waiter/);
    await uninstall("waiter");
    const message = /base.v2.0.0 would break user, which needs the package base <2.0.0/;
    t.match(conditionOf(await install("base", specOf("base"), "1.1.0"), "Ready").message, message);
    t.match((await api.get(`${upgrades}/base`)).spec, { heldBy: ["user"], path: { length: 0 } });
    await apply("base", specOf("base", { version: "2.0.0" }));
    await held("base", "BreaksDependents", message);
    await install(
      "base",
      specOf("base", { version: "2.0.0" }, { dependencies: { ignoreDependents: true } }),
      "2.0.0",
    );
  });

  await t.test("a rollback and an uninstall go ahead, and warn", async (t) => {
    await uninstall("user");
    await install("late", specOf("late"), "1.0.0");
    const [older, breach] = [specOf("base", { version: "1.1.0" }), /base.v1.1.0 would break late/];
    t.match(await plan("base", older), { blockers: { length: 0 }, warnings: [breach] });
    await install("base", older, "1.1.0");
    await until("the rollback's warning", async () => breach.test(await warned("base", "BreaksDependents")));
    await held("late", "Succeeded", /late.v1.0.0 needs the package base >=2.0.0, which is not installed/);
    const { stderr } = await world.chandler.kubectl.attempt("delete", "clusterextension", "base");
    t.match(stderr, /^Warning: base is being uninstalled, though it is required by late/);
    await until("the uninstall's warning", async () =>
      /being uninstalled, though it is required by late/.test(await warned("base", "BreaksDependents")),
    );
  });

  await t.test("packages that pin each other upgrade together, once all of them can", async (t) => {
    const names = ["left", "right", "top"];
    await Promise.all(names.map((name) => install(name, specOf(name, { version: "1.0.0" }), "1.0.0")));
    const taken = configMap("taken");
    await api.apply(pathOf(taken), taken);
    for (const name of names.toReversed()) await apply(name, specOf(name));
    await held("top", "ObjectCollision");
    await held("left", "Succeeded", /left.v1.0.0 is installed.*held back/);
    await held("right", "Succeeded", /right.v1.0.0 is installed.*held back/);
    await api.delete(pathOf(taken));
    for (const name of names) await installed(name, "2.0.0");
    t.strictSame(names.map(world.imagesOf), Array(3).fill(["1.0.0", "2.0.0"]));
  });

  await t.test("packages that pin one provider do not wait for each other", async (t) => {
    const names = ["floor", "east", "west", "roof"];
    for (const name of names) await install(name, specOf(name, { version: "1.0.0" }), "1.0.0");
    for (const name of names) await apply(name, specOf(name));
    for (const name of names) t.ok(await installed(name, "2.0.0"), name);
  });

  await t.test("a provider does not upgrade for a dependent that is still pulling", async (t) => {
    await world.offer("car", pinning("engine"));
    await install("engine", specOf("engine", { version: "1.0.0" }), "1.0.0");
    await install("car", specOf("car", { version: "1.0.0" }), "1.0.0");
    world.proxy.intercept = (_, response) => response.writeHead(404).end();
    t.teardown(() => {
      world.proxy.intercept = undefined;
    });
    await apply("car", specOf("car"));
    await held("car", "BundleUnavailable");
    let isHanging = false;
    world.proxy.intercept = () => {
      isHanging = true;
    };
    await until("the next pull to hang", () => isHanging);
    // The edit lets that pull show in the status, beside the target of the one that failed.
    await apply("car", specOf("car", { channels: ["stable"] }));
    await held("car", "Pulling");
    t.match(await plan("engine", specOf("engine")), { path: { length: 0 }, warnings: [/would break car/] });

    await apply("engine", specOf("engine"));
    world.proxy.intercept = undefined;
    world.proxy.server.closeAllConnections();
    for (const name of ["engine", "car"]) await installed(name, "2.0.0");
  });

  await t.test("a requirement must also hold for a bundle that is rolling out", async (t) => {
    await install("river", specOf("river", { version: "1.0.0" }), "1.0.0");
    world.kubelet.broken.add("registry.example/river:2.0.0");
    await apply("river", specOf("river"));
    await until("the rollout", () => world.imagesOf("river").includes("2.0.0"));
    const blockers = [{ reason: "DependenciesUnmet", message: /river 2.0.0 is rolling out/ }];
    for (const name of ["ferry", "barge"])
      for (const more of [{}, installing]) t.match(await plan(name, specOf(name, {}, more)), { blockers });
    t.ok(await install("bridge", specOf("bridge"), "1.0.0"), "one that suits both versions goes ahead");
  });

  await t.test("a dependent whose catalog stops serving holds its provider, and no other", async (t) => {
    await world.offer("pump", { "1.0.0": version(requires("well", "<2.0.0")) });
    for (const name of ["well", "bystander", "pump"])
      await install(name, specOf(name, { version: "1.0.0" }), "1.0.0");
    await api.until(pathTo("well"), ({ status }) => status.requiredBy);
    await api.patch(catalogPath("pump"), { spec: { availabilityMode: "Unavailable" } });
    await api.until(catalogPath("pump"), ({ status }) => !status.contentDigest);

    const message =
      /well.v2.0.0 may break pump, whose requirements are unknown while the catalog pump is not/;
    await apply("well", specOf("well"));
    t.match((await held("well", "Succeeded")).status, {
      install: { bundle: { version: "1.0.0" } },
      requiredBy: ["pump"],
    });
    t.match((await api.get(`${upgrades}/well`)).spec, { heldBy: ["pump"] });
    await install("bystander", specOf("bystander"), "2.0.0");
    await apply("well", specOf("well", { version: "2.0.0" }));
    await held("well", "DependentsUnknown", message);
    await install("well", specOf("well", {}, { dependencies: { ignoreDependents: true } }), "2.0.0");
  });

  await t.test(
    "nothing is installed until the dependent and its dependencies pass their checks",
    async (t) => {
      const impersonate = { serviceAccountName: "installer" };
      const spec = specOf(
        "greedy",
        {},
        { ...installing, upgrade: { approval: "Manual" }, install: { impersonate } },
      );
      await apply("greedy", spec);
      await held(
        "greedy",
        "InsufficientPermissions",
        /the dependency vault.v1.0.0 cannot be installed: .* lacks/,
      );
      t.notOk(await world.exists(pathTo("vault")));
      for (const object of (await plan("greedy", spec)).installerRBAC)
        await api.apply(pathOf(object), object);
      await installed("greedy", "1.0.0");
      t.match(
        await warned("greedy", "PreflightWarning"),
        /passed over, because vault.v2.0.0 needs Kubernetes 9.0.0/,
      );
    },
  );

  await t.test("a long Retry-After is waited out", async (t) => {
    await world.offer("slow", { "1.0.0": {} });
    world.proxy.requests.length = 0;
    world.proxy.intercept = (_, response) => response.writeHead(429, { "retry-after": "120" }).end();
    await apply("slow", specOf("slow"));
    await held("slow", "BundleUnavailable", /429/);
    await apply("slow", specOf("slow", { version: "1.0.0" }));
    await held("slow", "BundleUnavailable", /429/);
    t.equal(world.proxy.requests.length, 1);
  });

  await t.test("a previewer's plan knows nothing of the cluster", async (t) => {
    const roles = parseYamlDocuments(
      readFileSync(join(projectRoot, "manifests/base/user-roles.yaml"), "utf8"),
    );
    const role = roles.find(({ metadata }) => metadata.name === "chandler-previewer");
    const binding = {
      ...role,
      kind: "ClusterRoleBinding",
      rules: undefined,
      roleRef: { kind: "ClusterRole", name: role.metadata.name },
      subjects: [{ kind: "User", name: "robot" }],
    };
    for (const object of [role, binding]) await api.apply(pathOf(object), object);
    const robot = extensionTools(await world.cluster.clientFor("robot"));
    const answer = await until("the role to hold", () => robot.plan("user", specOf("user", {}, installing)));
    t.match(answer, {
      path: [{ version: "1.0.0" }],
      installs: [{ name: "base.v1.1.0" }],
      warnings: [/no cluster/],
    });
    const input = JSON.stringify(
      extensionOf(
        "base",
        specOf("base", {}, { install: { impersonate: { serviceAccountName: "installer" } } }),
      ),
    );
    t.match(
      await commandsFor(world.cluster.kubeconfig)("plan", "--rbac", "-f", "-", { input }),
      /^kind: List$[^]*name: chandler:installer:base/m,
    );
  });

  await t.test("spec.serviceAccount is warned of", async (t) => {
    const input = JSON.stringify(
      extensionOf("old", specOf("base", {}, { serviceAccount: { name: "installer" } })),
    );
    const { stderr } = await world.chandler.kubectl.attempt("create", "--dry-run=server", "-f", "-", {
      input,
    });
    t.match(stderr, /Warning: spec.serviceAccount has no effect.*spec.install.impersonate/);
  });
});

// These tests install, upgrade and remove made-up operators on a real control plane.
import t from "tap";
import { conditionOf } from "../support/api.ts";
import { catalogPath, statesOf } from "../support/catalogs.ts";
import { clusterTools } from "../support/cluster.ts";
import { needs, until } from "../support/environment.ts";
import {
  crdPath,
  deploymentPath,
  imageOf,
  inline,
  publishPackage,
  specOf,
  startExtensionWorld,
  upgrades,
} from "../support/extensions.ts";
import { configMap, deployments, namespace, pathOf, widget } from "../support/rollouts.ts";

const schemaOf = (properties) => ({ type: "object", properties });
const messageOf = (extension) => conditionOf(extension, "Ready").message;

t.test("extensions on a real control plane", needs({ tools: [...clusterTools, "crane"] }), async (t) => {
  const world = await startExtensionWorld(t);
  const { api, kubelet, offer, apply, install, installed, held, plan, uninstall, leftOf, pathTo } = world;
  const { kubectl } = world.chandler;
  const { imagesOf, exists } = world;

  await t.test("a new catalog digest upgrades an extension edge by edge", async (t) => {
    await offer("auto", { "1.0.0": {} });
    const first = await install("auto", specOf("auto"), "1.0.0");
    t.strictSame(statesOf(first), {
      Installed: "True/Succeeded",
      Progressing: "True/Succeeded",
      Ready: "True/Succeeded",
      Available: "True/ProbesSucceeded",
      Deprecated: "False/NotDeprecated",
      PackageDeprecated: "False/NotDeprecated",
      ChannelDeprecated: "False/NotDeprecated",
      BundleDeprecated: "False/NotDeprecated",
    });
    t.match(await kubectl("get", "clusterextensions"), /auto +auto\.v1\.0\.0 +1\.0\.0 +True +True +True/);
    await offer("auto", { "1.0.0": {}, "1.1.0": {}, "1.2.0": {} });
    await installed("auto", "1.2.0");
    t.strictSame(imagesOf("auto"), ["1.0.0", "1.1.0", "1.2.0"]);
    await until(
      "the old roles to go",
      async () => (await leftOf("auto")).filter((left) => left.startsWith("ClusterRole ")).length === 1,
    );
  });

  await t.test("with Manual, an upgrade waits, and configuration still applies", async (t) => {
    await offer("manual", { "1.0.0": {} });
    const specWith = (upgrade, more) =>
      specOf("manual", {}, { upgrade: { approval: "Manual", ...upgrade }, ...more });
    await install("manual", specWith(), "1.0.0");
    const watch = await api.watch(`${upgrades}?fieldSelector=metadata.name%3Dmanual`);
    t.teardown(watch.close);
    const rules = [{ apiGroups: [""], resources: ["secrets"], verbs: ["list", "get"] }];
    await offer("manual", { "1.0.0": {}, "1.1.0": { rules }, "1.2.0": {}, "1.3.0": {} });
    const waiting = await api.until(pathTo("manual"), ({ status }) => status.pendingUpgrade);
    t.strictSame(waiting.status.pendingUpgrade, { name: "manual.v1.1.0", version: "1.1.0" });
    t.match(conditionOf(waiting, "Ready"), { status: "True", message: /waits for approval/ });
    const { object } = await watch.until((event) => event.object.spec.path?.length === 3);
    t.match(object.spec, {
      installed: { version: "1.0.0" },
      next: { version: "1.1.0" },
      latest: { version: "1.3.0" },
    });

    const versionBefore = (await api.get(deployments)).metadata.resourceVersion;
    const answer = await plan("manual", specWith());
    t.equal((await api.get(deployments)).metadata.resourceVersion, versionBefore, "a plan writes nothing");
    t.strictSame(answer.permissions, {
      gained: [
        {
          subject: "ServiceAccount default/manual",
          apiGroup: "",
          resource: "secrets",
          verbs: ["get", "list"],
        },
      ],
      lost: [],
    });
    t.strictSame(answer.changes.find(({ kind }) => kind === "Deployment").fields, [
      {
        path: "spec.template.spec.containers[manager].image",
        before: '"registry.example/manual:1.0.0"',
        after: '"registry.example/manual:1.1.0"',
      },
    ]);

    const config = inline({ deploymentConfig: { env: [{ name: "LEVEL", value: "{{ debug }}" }] } });
    await install("manual", specWith({}, config), "1.0.0");
    t.match(await api.get(deploymentPath("manual")), {
      spec: { template: { spec: { containers: [{ env: [{ value: "{{ debug }}" }] }] } } },
    });
    const approved = await install("manual", specWith({ approvedBundle: "manual.v1.2.0" }, config), "1.2.0");
    t.equal(approved.status.pendingUpgrade.version, "1.3.0");
    t.strictSame(imagesOf("manual"), ["1.0.0", "1.1.0", "1.2.0"]);
  });

  await t.test("with Manual, what a catalog embeds later does not slip in with a setting", async (t) => {
    const embed = async (options) =>
      world.publish(
        world.host,
        "inside",
        await publishPackage(undefined, "inside", { "1.0.0": { crd: null, ...options } }),
      );
    const specWith = (more) => specOf("inside", {}, { upgrade: { approval: "Manual" }, ...more });
    await embed();
    await install("inside", specWith(), "1.0.0");
    await embed({ pod: { containers: [{ name: "manager", image: "registry.example/inside:swapped" }] } });
    await install("inside", specWith(inline({ deploymentConfig: { nodeSelector: { a: "b" } } })), "1.0.0");
    t.strictSame(imagesOf("inside"), ["1.0.0"]);
  });

  await t.test("a far pin is walked to, and a stuck step is named and can be left", async (t) => {
    await offer("pin", { "1.0.0": {}, "1.1.0": {}, "1.2.0": {}, "1.3.0": {} });
    await install("pin", specOf("pin", { version: "1.0.0" }), "1.0.0");
    kubelet.broken.add("registry.example/pin:1.2.0");
    await apply("pin", specOf("pin", { version: "1.3.0" }));
    const stuck = await held(
      "pin",
      "RollingOut",
      /pin-3: phase deploy: Deployment default\/pin: probe ConditionEqual Available=True: the condition is False/,
    );
    t.equal(stuck.status.install.bundle.version, "1.1.0");
    t.match(statesOf(stuck), { Installed: "True/Succeeded", Progressing: "True/RollingOut" });
    t.match(stuck.status.activeRevisions, [
      { name: "pin-2", conditions: undefined },
      { name: "pin-3", conditions: Array },
    ]);

    await install("pin", specOf("pin", { version: "1.1.0" }), "1.1.0");
    await api.delete(catalogPath("pin"));
    await install("pin", specOf("pin", { version: "1.0.0" }), "1.0.0");
    t.strictSame(
      imagesOf("pin"),
      ["1.0.0", "1.1.0", "1.2.0", "1.1.0", "1.0.0"],
      "a rollback needs no catalog",
    );
  });

  await t.test("suspend stops upgrades and repairs", async (t) => {
    await offer("idle", { "1.0.0": { objects: [configMap("idle")] } });
    await install("idle", specOf("idle"), "1.0.0");
    await install("idle", specOf("idle", {}, { suspend: true }), "1.0.0");
    await offer("idle", { "1.0.0": {}, "1.1.0": { objects: [configMap("idle")] } });
    await api.delete(pathOf(configMap("idle")));
    await held("idle", "ObjectsNotReady", /ConfigMap default\/idle: it is missing, and spec.suspend is set/);
    t.equal(imageOf(await api.get(deploymentPath("idle"))), "registry.example/idle:1.0.0");
    await install("idle", specOf("idle"), "1.1.0");
    t.ok(await exists(pathOf(configMap("idle"))));
  });

  await t.test("each obstacle gives a condition that says what to do", async (t) => {
    const documents = await publishPackage(world.host, "hard", {
      "1.0.0": { crd: schemaOf({ size: { type: "integer" }, mode: { type: "string" } }) },
      "2.0.0": { crd: schemaOf({ mode: { type: "string", format: "date" } }) },
    });
    for (const name of ["left", "right"]) await world.publish(world.host, name, documents);
    const specWith = (version, more) => specOf("hard", { version }, { namespace: "hard", ...more });
    await apply("hard", specWith("1.0.0", inline({ watchNamespace: "apps" })));
    const tied = await held("hard", "ResolutionFailed");
    t.match(
      messageOf(tied),
      /catalogs left, right all offer hard with priority 0; give one a higher spec.priority/,
    );
    t.match(statesOf(tied), {
      Installed: "False/Failed",
      Progressing: "True/Retrying",
      BundleDeprecated: "Unknown/Absent",
    });

    await api.patch(catalogPath("left"), { spec: { priority: 1 } });
    const misconfigured = await held("hard", "InvalidConfiguration");
    t.match(
      messageOf(misconfigured),
      /watchNamespace cannot be set, because hard.v1.0.0 watches all namespaces only; remove it/,
    );
    t.match(statesOf(misconfigured), {
      Progressing: "False/InvalidConfiguration",
      Stalled: "True/InvalidConfiguration",
    });

    await apply("hard", specWith("1.0.0"));
    await held("hard", "NamespaceNotFound", /create it with kubectl create namespace hard/);
    await api.create("/api/v1/namespaces", namespace("hard"));
    await installed("hard", "1.0.0");

    await apply("hard", specWith("2.0.0"));
    const unsafe = await held("hard", "UnsafeCRDChange");
    t.match(
      messageOf(unsafe),
      /spec.size: the field was removed \(breaking\).*add its id to spec.install.preflight.crdUpgradeSafety.waive/,
    );
    t.equal(statesOf(unsafe).Installed, "True/Succeeded");
    const { crdFindings } = await plan("hard", specWith("2.0.0"));
    t.match(crdFindings, [
      { field: "spec.mode", severity: "Unclassified" },
      { field: "spec.size", severity: "Breaking" },
    ]);
    const waiving = (findings) =>
      specWith("2.0.0", {
        install: { preflight: { crdUpgradeSafety: { waive: findings.map(({ id }) => id) } } },
      });
    await apply("hard", waiving(crdFindings.slice(1)));
    t.notMatch(messageOf(await held("hard", "UnsafeCRDChange")), /spec.size/);
    await install("hard", waiving(crdFindings), "2.0.0");
  });

  await t.test("what another tool installed is adopted only when asked", async (t) => {
    await offer("taken", { "1.0.0": { objects: [configMap("taken")] } });
    const { metadata } = await api.apply(pathOf(configMap("taken")), configMap("taken", { key: "theirs" }));
    await apply("taken", specOf("taken"));
    await held("taken", "ObjectCollision", /ConfigMap default\/taken: it exists already/);
    t.strictSame(await leftOf("taken"), [], "nothing was applied");
    await install(
      "taken",
      specOf("taken", {}, { install: { collisionProtection: "IfNoController" } }),
      "1.0.0",
    );
    t.match(await api.get(pathOf(configMap("taken"))), {
      metadata: { uid: metadata.uid },
      data: { key: "value" },
    });
  });

  await t.test("crdDeletionPolicy decides what becomes of a CRD", async (t) => {
    await offer("data", { "1.0.0": { crd: schemaOf({}) }, "2.0.0": {} });
    const specWith = (version, crdDeletionPolicy) =>
      specOf("data", { version }, crdDeletionPolicy && { install: { crdDeletionPolicy } });
    const object = widget("data.example.com", "precious");
    const onlyTheCrd = ["CustomResourceDefinition widgets.data.example.com"];
    await install("data", specWith("1.0.0", "Keep"), "1.0.0");
    await uninstall("data");
    t.strictSame(await leftOf("data"), onlyTheCrd, "Keep keeps an unused one");

    await install("data", specWith("1.0.0"), "1.0.0");
    await api.apply(pathOf(object), object);
    await uninstall("data");
    t.strictSame(await leftOf("data"), onlyTheCrd, "IfUnused keeps one that has objects");

    await install("data", specWith("1.0.0"), "1.0.0");
    await install("data", specWith("2.0.0"), "2.0.0");
    await api.until(crdPath("data"), ({ metadata }) => !metadata.annotations["chandler.dev/holder"]);
    t.ok(await exists(pathOf(object)), "also when an upgrade drops it");

    await install("data", specWith("1.0.0", "Delete"), "1.0.0");
    await uninstall("data");
    t.strictSame(await leftOf("data"), []);
  });

  await t.test("without spec.namespace, the suggested one comes and goes with the extension", async (t) => {
    const suggesting = (name) => ({ annotations: { "operatorframework.io/suggested-namespace": name } });
    await offer("homed", { "1.0.0": suggesting("home"), "1.1.0": suggesting("elsewhere") });
    const name = "9.homed";
    await install(name, specOf("homed", { version: "1.0.0" }, { namespace: undefined }), "1.0.0");
    await install(name, specOf("homed", {}, { namespace: undefined }), "1.1.0");
    t.equal(imageOf(await api.get(deploymentPath("homed", "home"))), "registry.example/homed:1.1.0");

    const adopting = { namespace: undefined, install: { collisionProtection: "None" } };
    await offer("guest", { "1.0.0": suggesting("default") });
    t.match((await plan("guest", specOf("guest", {}, adopting))).blockers, [
      { reason: "ObjectCollision", message: /namespace default that the bundle suggests exists already/ },
    ]);
    await uninstall(name);
    t.strictSame(await leftOf(name), []);
  });

  await t.test(
    "deleting with --cascade=orphan leaves the operator, and applying again takes it back",
    async (t) => {
      const { metadata } = await api.get(deploymentPath("auto"));
      await kubectl("delete", "clusterextension", "auto", "--cascade=orphan");
      t.match((await plan("auto", specOf("pin"))).blockers, [{ message: /left the package auto running/ }]);
      const { status } = await install("auto", specOf("auto"), "1.2.0");
      t.strictSame(status.activeRevisions, [{ name: "auto-3" }]);
      t.equal((await api.get(deploymentPath("auto"))).metadata.uid, metadata.uid);

      await kubectl("delete", "clusterextension", "auto", "--cascade=orphan");
      await install("auto", specOf("auto", {}, { namespace: "hard" }), "1.2.0");
      t.ok(await exists(deploymentPath("auto", "hard")), "or moves it to another namespace");
    },
  );
});

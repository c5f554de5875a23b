// These tests cover what lets upgrades finish unattended, and what an extension says when they cannot.
import t from "tap";
import { conditionOf } from "../support/api.ts";
import { statesOf } from "../support/catalogs.ts";
import { clusterTools } from "../support/cluster.ts";
import { commandsFor } from "../support/commands.ts";
import { needs, until } from "../support/environment.ts";
import {
  deploymentPath,
  extensionOf,
  imageOf,
  inline,
  objectsOf,
  publishPackage,
  specOf,
  startExtensionWorld,
} from "../support/extensions.ts";
import { configMap, definition, deployments, pathOf } from "../support/rollouts.ts";

const runtimes = { od: "ObjectDeployment", helm: "Helm" };
const withLevel = (value) => inline({ deploymentConfig: { env: [{ name: "LEVEL", value }] } });
const elevenMinutesAhead = "data:text/javascript,const { now } = Date; Date.now = () => now() + 660000;";

const monitor = (kind, name, spec = {}) => ({
  apiVersion: "monitoring.coreos.com/v1",
  kind,
  metadata: { name, namespace: "default" },
  spec,
});

function monitorDefinition(kind, schema) {
  const crd = definition("monitoring.coreos.com", schema);
  crd.spec.names = { kind, plural: `${kind.toLowerCase()}s` };
  crd.metadata.name = `${crd.spec.names.plural}.monitoring.coreos.com`;
  return crd;
}

function selecting(name, version, labels) {
  const containers = [{ name: "manager", image: `registry.example/${name}:${version}` }];
  const spec = {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers } },
  };
  return { csv: { install: { strategy: "deployment", spec: { deployments: [{ name, spec }] } } } };
}

t.test("unattended upgrades", needs({ tools: [...clusterTools, "crane"] }), async (t) => {
  const world = await startExtensionWorld(t);
  const { api, kubelet, offer, apply, install, installed, held, plan, leftOf, pathTo, imagesOf, exists } =
    world;
  const chandler = commandsFor(world.cluster.kubeconfig);
  const tableRow = (name) => world.chandler.kubectl("get", "clusterextension", name, "--no-headers");
  const hasLevel = (name, value) =>
    api.until(deploymentPath(name), ({ spec }) => spec.template.spec.containers[0].env?.[0].value === value);

  /** Runs a story for both runtimes at once. Each gets its own package, and a builder of its specs. */
  const inBothRuntimes = (stem, story) =>
    Promise.all(
      Object.entries(runtimes).map(([suffix, runtime]) => {
        const name = `${stem}-${suffix}`;
        return story(name, (version, more) =>
          specOf(name, { version }, { ...more, install: { runtime, ...more?.install } }),
        );
      }),
    );

  await t.test("a changed selector is blocked or replaced, also on the way back", (t) =>
    inBothRuntimes("swap", async (name, specAt) => {
      await offer(name, { "1.0.0": {}, "2.0.0": selecting(name, "2.0.0", { tier: name }) });
      await install(name, specAt("1.0.0"), "1.0.0");
      const read = () => api.get(deploymentPath(name));
      const first = await read();

      const blocking = specAt("2.0.0", { install: { onImmutableChange: "Block" } });
      t.match((await plan(name, blocking)).blockers, [
        { reason: "ImmutableFieldChanged", message: /spec.selector/ },
      ]);
      await apply(name, blocking);
      t.equal(statesOf(await held(name, "ImmutableFieldChanged")).Stalled, "True/ImmutableFieldChanged");
      t.equal((await read()).metadata.generation, first.metadata.generation, "nothing was applied");

      const input = JSON.stringify(extensionOf(name, specAt("2.0.0")));
      t.match(
        await chandler("plan", "-f", "-", { input }),
        /-\/\+ Deployment default\/swap[^]*1 to replace.*Nothing blocks it/,
      );
      const { status } = await install(name, specAt("2.0.0"), "2.0.0");
      t.strictSame((await read()).spec.selector.matchLabels, { tier: name });
      t.strictSame(
        status.revisions.map(({ version }) => version),
        ["1.0.0", "2.0.0"],
      );

      const { changes } = await plan(name, specAt("1.0.0"));
      t.equal(changes.find(({ kind }) => kind === "Deployment").action, "Replace");
      await install(name, specAt("1.0.0"), "1.0.0");
      t.strictSame((await read()).spec.selector, first.spec.selector);
    }),
  );

  await t.test("the policies are no part of a revision", async (t) => {
    const { spec } = await api.get(`${deployments}/swap-od`);
    const more = {
      install: { onImmutableChange: "Block", missingAPIs: "Block" },
      upgrade: { onFailure: "Rollback" },
    };
    await install("swap-od", specOf("swap-od", { version: "1.0.0" }, more), "1.0.0");
    t.strictSame((await api.get(`${deployments}/swap-od`)).spec, {
      ...spec,
      onImmutableChange: "Block",
      progressDeadlineMinutes: 10,
    });
  });

  await t.test("what the cluster would refuse shows in the plan", async (t) => {
    const policy = (kind, spec) => ({
      apiVersion: "admissionregistration.k8s.io/v1",
      kind,
      metadata: { name: "no-secrets" },
      spec,
    });
    const resourceRules = [
      { apiGroups: [""], apiVersions: ["v1"], operations: ["*"], resources: ["configmaps"] },
    ];
    for (const object of [
      policy("ValidatingAdmissionPolicy", {
        matchConstraints: { resourceRules },
        validations: [
          { expression: "!has(object.data) || !('password' in object.data)", message: "no passwords" },
        ],
      }),
      policy("ValidatingAdmissionPolicyBinding", { policyName: "no-secrets", validationActions: ["Deny"] }),
    ])
      await api.apply(pathOf(object), object);
    const denied = configMap("denied", { password: "x" });
    await until("the policy to hold", async () => {
      const reply = await api.request("POST", "/api/v1/namespaces/default/configmaps?dryRun=All", {
        body: denied,
      });
      return reply.status === 422;
    });

    const [podMonitors, rival] = [
      monitorDefinition("PodMonitor", { type: "object" }),
      definition("rival.example.com"),
    ];
    await api.apply(pathOf(rival), rival);
    const clashing = structuredClone(rival);
    clashing.metadata.name = "gadgets.rival.example.com";
    clashing.spec.names.plural = "gadgets";
    const viewer = (namespace) => ({
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name: "twice", namespace },
    });
    const cases = [
      [{ pod: { restartPolicy: "Never" } }, /Deployment .*restartPolicy/],
      [{ objects: [denied] }, /ConfigMap .*denied: .*no passwords/],
      [{ crd: { type: "object", properties: { size: {} } } }, /CustomResourceDefinition .*type: Required/],
      [
        { objects: [podMonitors, monitor("PodMonitor", "m", { colour: "red" })] },
        /PodMonitor .*spec.colour is not in/,
      ],
      [{ objects: [clashing] }, /needs the kind Widget in rival.example.com, which the CRD widgets/],
      [{ objects: [viewer("a"), viewer("b")] }, /ClusterRole twice is there twice/, "InvalidBundle"],
    ];
    await offer("bad", Object.fromEntries(cases.map(([options], index) => [`1.${index}.0`, options])));
    for (const [index, [, message, reason = "ObjectRefused"]] of cases.entries())
      for (const namespace of ["default", undefined]) {
        const { blockers } = await plan("bad", specOf("bad", { version: `1.${index}.0` }, { namespace }));
        t.match(
          blockers,
          { length: 1, 0: { reason, message } },
          `${message} in ${namespace ?? "a new namespace"}`,
        );
      }
    await apply("bad", specOf("bad", { version: "1.0.0" }, { namespace: undefined }));
    t.equal(statesOf(await held("bad", "ObjectRefused")).Stalled, "True/ObjectRefused");
    t.strictSame(await leftOf("bad"), [], "nothing was applied");
    await world.uninstall("bad");
  });

  await t.test("an object whose API is missing is left out until the API appears", async (t) => {
    const stray = { apiVersion: "ecr.example.com/v1", kind: "Secret", metadata: { name: "sample" } };
    // A plan would also warn of the other runtime's catalog while that loads.
    await inBothRuntimes("watched", (name) =>
      offer(name, { "1.0.0": { objects: [monitor("ServiceMonitor", name), stray] } }),
    );
    await inBothRuntimes("watched", async (name, specAt) => {
      t.match((await plan(name, specAt("1.0.0", { install: { missingAPIs: "Block" } }))).blockers, [
        { reason: "APIUnavailable", message: /ServiceMonitor in monitoring.coreos.com\/v1/ },
      ]);
      const answer = await plan(name, specAt("1.0.0"));
      t.match(answer.warnings, [/ServiceMonitor .* left out/, /sample/]);
      t.strictSame(
        objectsOf(answer).filter(({ kind }) => ["ServiceMonitor", "Secret"].includes(kind)),
        [],
      );
      t.match(
        conditionOf(await install(name, specAt("1.0.0"), "1.0.0"), "Ready").message,
        /ServiceMonitor.*sample/,
      );
    });
    const crd = monitorDefinition("ServiceMonitor");
    await api.apply(pathOf(crd), crd);
    await inBothRuntimes("watched", async (name) => {
      await until("the monitor to be added", () => exists(pathOf(monitor("ServiceMonitor", name))));
      await held(name, "Succeeded", /is installed; the Secret sample/);
      t.strictSame(imagesOf(name), ["1.0.0"]);
    });
  });

  await t.test("minKubeVersion and nativeAPIs are checked against the cluster", async (t) => {
    const nativeAPIs = [{ group: "", version: "v1", kind: "Pod" }];
    const route = { group: "route.openshift.io", version: "v1", kind: "Route" };
    const { gitVersion } = await api.get("/version");
    await offer("picky", {
      "1.0.0": { csv: { minKubeVersion: gitVersion, nativeAPIs } },
      "1.1.0": { csv: { minKubeVersion: "soon" } },
      "1.2.0": { csv: { minKubeVersion: "1.100.0-0", nativeAPIs: [...nativeAPIs, route] } },
    });
    const planAt = (version) => plan("picky", specOf("picky", { version }));
    t.strictSame((await planAt("1.0.0")).blockers, []);
    t.match(await planAt("1.1.0"), { blockers: { length: 0 }, warnings: [/"soon" cannot be compared/] });
    t.match((await planAt("1.2.0")).blockers, [
      {
        reason: "IncompatibleCluster",
        message: /needs Kubernetes 1.100.0-0 or later.*needs Route in route.openshift.io/,
      },
    ]);
  });

  await t.test("the installed bundle takes its config whatever blocks the upgrade", (t) =>
    inBothRuntimes("stay", async (name, specAt) => {
      const required = {
        type: "olm.package.required",
        value: { packageName: "absent", versionRange: ">=1.0.0" },
      };
      const blocked = {
        "2.0.0": ["IncompatibleCluster", { csv: { minKubeVersion: "9.0.0" } }],
        "3.0.0": ["DependenciesUnmet", { properties: [required] }],
        "4.0.0": ["InvalidBundle", { csv: { installModes: [] } }],
        "5.0.0": ["ResolutionFailed"],
      };
      const versions = Object.entries(blocked).flatMap(([version, [, options]]) =>
        options ? [[version, options]] : [],
      );
      await offer(name, { "1.0.0": {}, ...Object.fromEntries(versions) });
      await install(name, specAt("1.0.0"), "1.0.0");
      for (const [version, [reason]] of Object.entries(blocked)) {
        const spec = specAt(version, withLevel(reason));
        spec.source.catalog.upgradeConstraintPolicy = "SelfCertified";
        await apply(name, spec);
        await hasLevel(name, reason);
        await held(name, reason);
        if (version !== "2.0.0") continue;
        const row = /1\.0\.0 +True +True +False +True +2\.0\.0 +IncompatibleCluster/;
        t.ok(await until("the columns to say so", async () => row.test(await tableRow(name))));
      }
      t.strictSame(imagesOf(name), ["1.0.0"]);
      t.equal(statesOf(await held(name, "ResolutionFailed")).Stalled, "True/ResolutionFailed");
    }),
  );

  await t.test("a catalog that stops serving holds only what came from it", async (t) => {
    const path = "/apis/catalog.chandler.dev/v1alpha1/clustercatalogs/stay-od";
    const { spec } = await api.get(path);
    await install("stay-od", specOf("stay-od", { version: "1.0.0" }), "1.0.0");
    const copy = await publishPackage(world.host, "stay-od", { "1.0.0": { crd: null } });
    await world.publish(world.host, "preferred", copy, { priority: 1 });
    await api.patch(path, { spec: { availabilityMode: "Unavailable" } });
    await api.until(path, ({ status }) => !status.contentDigest);
    const mistyped = { image: { ref: "registry.example/mistyped:latest" } };
    await api.patch(path, { spec: { availabilityMode: "Available", source: mistyped } });
    await held("stay-od", "ResolutionFailed", /stay-od is not serving, and stay-od.v1.0.0 came from it/);
    const other = await held("swap-od", "Succeeded", /catalog stay-od is not serving, and is left out/);
    t.equal(statesOf(other).Ready, "True/Succeeded");
    await api.patch(path, { spec });
    await installed("stay-od", "1.0.0");
  });

  await t.test("with onFailure: Rollback, a late upgrade is given up until something changes", async (t) => {
    const rollback = { upgrade: { onFailure: "Rollback" } };
    const versions = { "1.0.0": {}, "1.1.0": {} };
    await inBothRuntimes("late", async (name, specAt) => {
      await offer(name, { ...versions, "1.1.0": { objects: [configMap(name)] } });
      await install(name, specAt("1.0.0", rollback), "1.0.0");
      kubelet.broken.add(`registry.example/${name}:1.1.0`);
      await apply(name, specAt(undefined, rollback));
      await api.until(
        pathTo(name),
        (extension) =>
          /Available=True/.test(conditionOf(extension, "Ready").message) &&
          statesOf(extension).Available === "False/Unavailable",
      );
      // In a rolling update the old pod keeps the Deployment available, while the new one never gets ready.
      const rolling = { replicas: 2, conditions: [{ type: "Available", status: "True" }] };
      await api.patch(`${deploymentPath(name)}/status`, { status: rolling });
      await api.until(pathTo(name), (extension) => conditionOf(extension, "Available").status === "True");
    });
    await world.continueOn(world.chandler.dataDir, { nodeFlags: ["--import", elevenMinutesAhead] });
    await inBothRuntimes("late", (name) => api.until(pathTo(name), ({ status }) => status.failedUpgrade));
    await world.continueOn(world.chandler.dataDir);

    await inBothRuntimes("late", async (name, specAt) => {
      const failed = await held(name, "UpgradeFailed", /was rolled back: .*chandler.dev\/refresh/);
      t.match(failed.status, {
        install: { bundle: { version: "1.0.0" } },
        failedUpgrade: { name: `${name}.v1.1.0`, version: "1.1.0", message: /Deployment default\/late/ },
        revisions: { length: 1 },
      });
      t.match(statesOf(failed), { Stalled: "True/UpgradeFailed", Available: "True/ProbesSucceeded" });
      await api.gone(pathOf(configMap(name)));
      t.match((await plan(name, specAt(undefined, rollback))).blockers, [{ reason: "UpgradeFailed" }]);

      await apply(name, specAt(undefined, { ...rollback, ...withLevel("debug") }));
      t.equal(imageOf(await hasLevel(name, "debug")), `registry.example/${name}:1.0.0`);
      await held(name, "UpgradeFailed");
      t.strictSame(
        imagesOf(name),
        ["1.0.0", "1.1.0", "1.0.0"],
        "neither a restart nor a setting tries it again",
      );
      kubelet.broken.delete(`registry.example/${name}:1.1.0`);
    });
    await api.refresh(pathTo("late-helm"));
    await offer("late-od", { ...versions, "1.2.0": {} });
    t.equal((await installed("late-helm", "1.1.0")).status.failedUpgrade, undefined, "a refresh does");
    t.equal(
      (await installed("late-od", "1.2.0")).status.failedUpgrade,
      undefined,
      "and so does a new bundle",
    );
  });
});

// The server requires impersonation, and the cluster's audit log shows under whose name each write was made.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { readBundleFolder } from "../../artifacts/sources/bundle/files.ts";
import { stringifySorted } from "../../lib/json/sorted.ts";
import { applyCatalog, catalogFolders, folderSource, packageOf } from "../support/catalogs.ts";
import { startChandler } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { commandsFor } from "../support/commands.ts";
import { dataFolder, needs, scratch, until } from "../support/environment.ts";
import {
  crdPath,
  extensionOf,
  extensions,
  extensionTools,
  inline,
  operator,
  runDeployments,
  specOf,
  webhook,
} from "../support/extensions.ts";
import {
  configMap,
  deployment,
  deployments,
  named,
  objectSet,
  pathOf,
  rollout,
  rolloutTools,
  sets,
  widget,
} from "../support/rollouts.ts";

const rbac = "rbac.authorization.k8s.io";
const account = (namespace, serviceAccountName = "installer") => ({ namespace, serviceAccountName });

async function startWorld(t) {
  const [policy, log] = ["policy.json", "audit.log"].map((name) => join(scratch(), name));
  const rules = [{ level: "Metadata", verbs: ["create", "update", "patch", "delete", "deletecollection"] }];
  writeFileSync(
    policy,
    JSON.stringify({ apiVersion: "audit.k8s.io/v1", kind: "Policy", omitStages: ["RequestReceived"], rules }),
  );
  const cluster = await startCluster({
    controllerManager: false,
    apiserverFlags: { "audit-policy-file": policy, "audit-log-path": log },
  });
  const folders = catalogFolders();
  const flags = ["--groups", "catalog,objectdeployment,extension", "--source-root", folders.root];
  const { api } = cluster;
  // These objects are from before the server required impersonation.
  const earlier = await startChandler({ cluster, flags });
  await api.create(deployments, deployment("earlier", rollout({ all: [configMap("earlier")] })));
  await api.create(extensions, extensionOf("earlier", specOf("earlier", {}, { namespace: "team" })));
  await api.ready(`${deployments}/earlier`);
  await earlier.stop();
  const { dataDir, port } = earlier;
  const chandler = await startChandler({
    cluster,
    dataDir,
    port,
    flags: [...flags, "--require-impersonation"],
  });
  const kubelet = await runDeployments(api);
  t.teardown(() => {
    kubelet.stop();
    return Promise.all([chandler.stop(), cluster.stop()]);
  });
  const tools = extensionTools(api);
  const isBookkeeping = ({ apiGroup = "", resource, namespace, name }) =>
    /^(events|apiservices|\w+reviews)$/.test(resource) ||
    name === "earlier" ||
    apiGroup.endsWith(".chandler.dev") ||
    [namespace, name].includes("chandler-system");
  return {
    ...tools,
    cluster,
    api,
    kubelet,
    /** Serves a package whose bundles, given as lists of objects by version, are embedded in the catalog. */
    async offer(name, bundles) {
      const documents = packageOf(name, Object.keys(bundles));
      for (const [index, objects] of Object.values(bundles).entries()) {
        const embedded = objects.map((object) => ({
          type: "olm.bundle.object",
          value: { data: Buffer.from(JSON.stringify(object)).toString("base64") },
        }));
        Object.assign(documents[index + 2], { image: "" }).properties.push(...embedded);
      }
      folders.write(`${name}/catalog.json`, documents);
      await applyCatalog(api, name, { source: folderSource(name) });
      await cluster.createNamespace(name);
    },
    /** Gives the account exactly the roles of the plan, and returns them once the plan has no blocker. */
    async grantPlanned(name, spec) {
      const { installerRBAC } = await tools.plan(name, spec);
      for (const object of installerRBAC) await api.apply(pathOf(object), object);
      await until("the plan to have no blocker", async () => {
        const { blockers } = await tools.plan(name, spec);
        if (blockers.length > 0) throw new Error(JSON.stringify(blockers));
        return true;
      });
      return installerRBAC;
    },
    /** Lists who wrote what for Chandler, dry runs included, apart from its own records. */
    writes: () =>
      readFileSync(log, "utf8")
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line))
        .filter(
          ({ userAgent, objectRef }) => userAgent === "chandler" && objectRef && !isBookkeeping(objectRef),
        )
        .map(
          ({ impersonatedUser, verb, requestURI }) =>
            `${impersonatedUser?.username ?? "chandler"} ${verb} ${requestURI}`,
        ),
  };
}

const pinned = (name, version, { install, ...more } = {}) =>
  specOf(
    name,
    { version, selector: { matchLabels: { "olm.operatorframework.io/metadata.name": name } } },
    {
      namespace: name,
      install: { impersonate: { serviceAccountName: "installer" }, ...install },
      ...more,
    },
  );

const wildcardsIn = (objects) =>
  objects
    .flatMap(({ rules }) => rules ?? [])
    .map(stringifySorted)
    .filter((rule) => rule.includes("*"))
    .sort();

t.test("least privilege on a real control plane", needs({ tools: clusterTools }), async (t) => {
  const world = await startWorld(t);
  const {
    api,
    cluster,
    offer,
    grantPlanned,
    apply,
    held,
    install,
    installed,
    plan,
    uninstall,
    leftOf,
    writes,
  } = world;

  await t.test("missing rights block before anything is applied, and the plan's roles suffice", async (t) => {
    const rules = [
      { nonResourceURLs: ["/metrics"], verbs: ["get"] },
      { apiGroups: ["apps"], resources: ["*"], verbs: ["list"] },
    ];
    const binding = (name) =>
      named(
        `${rbac}/v1`,
        "ClusterRoleBinding",
        "shop-delegate",
        { roleRef: { apiGroup: rbac, kind: "ClusterRole", name } },
        "",
      );
    const aggregated = named(
      `${rbac}/v1`,
      "ClusterRole",
      "shop-all",
      { aggregationRule: { clusterRoleSelectors: [{ matchLabels: { shop: "yes" } }] } },
      "",
    );
    const csv = { webhookdefinitions: [webhook("shop", "ValidatingAdmissionWebhook")] };
    const old = operator("shop", "1.0.0", {
      rules,
      csv,
      objects: [binding("view"), aggregated, configMap("dropped")],
    });
    const next = operator("shop", "2.0.0", { csv, objects: [binding("system:auth-delegator")] });
    next[0].spec.install.spec.deployments[0].spec.strategy = { type: "Recreate" };
    await offer("shop", { "1.0.0": old, "2.0.0": next });
    const spec = (version) => pinned("shop", version, { install: { userRoles: true } });

    await apply("shop", spec("1.0.0"));
    await held(
      "shop",
      "InsufficientPermissions",
      /shop\/installer lacks these rights: .*create, delete, patch deployments.apps \(shop\) in shop/,
    );
    t.same([await leftOf("shop"), writes()], [[], []]);
    const roles = await grantPlanned("shop", spec("1.0.0"));
    t.same(wildcardsIn(roles), wildcardsIn([{ rules }]));
    await installed("shop", "1.0.0");
    const { items } = await api.get(
      `/apis/${rbac}/v1/clusterroles?labelSelector=chandler.dev/owner-name%3Dshop,${rbac}/aggregate-to-view`,
    );
    t.same(
      items.map(({ metadata }) => metadata.name),
      ["widgets.shop.example.com-v1-crdview", "widgets.shop.example.com-v1-view"],
    );
    await api.until("/api/v1/namespaces/shop/secrets/shop-service-cert", ({ data }) => data);

    t.match((await plan("shop", spec("2.0.0"))).blockers, [
      { reason: "InsufficientPermissions", message: /bind clusterroles.\S+ \(system:auth-delegator\)/ },
    ]);
    const input = JSON.stringify(extensionOf("shop", spec("2.0.0")));
    const printed = await commandsFor(cluster.kubeconfig)("plan", "-f", "-", "--rbac", { input });
    await cluster.kubectl("apply", "-f", "-", { input: printed });
    await install("shop", spec("2.0.0"), "2.0.0");
    await api.gone(pathOf(configMap("dropped", {}, "shop")));
    await uninstall("shop");
    t.same(await leftOf("shop"), []);
  });

  await t.test("a Helm release, and the rewrite of a CRD's objects, use the account too", async (t) => {
    const withVersions = (version, ...names) => {
      const objects = operator("charted", version);
      const [template] = objects[1].spec.versions;
      objects[1].spec.versions = names.map((name, index) => ({ ...template, name, storage: index === 0 }));
      return objects;
    };
    const bundles = {
      "1.0.0": withVersions("1.0.0", "v1"),
      "2.0.0": withVersions("2.0.0", "v2", "v1"),
      "3.0.0": withVersions("3.0.0", "v2"),
    };
    await offer("charted", bundles);
    const settings = {
      runtime: "Helm",
      crdDeletionPolicy: "Delete",
      preflight: { crdUpgradeSafety: { enforcement: "LiveObjects" } },
    };
    for (const version of Object.keys(bundles)) {
      const spec = pinned("charted", version, { install: settings });
      await grantPlanned("charted", spec);
      await install("charted", spec, version);
      const stored = widget("charted.example.com", "one");
      if (version === "1.0.0") await until("a widget", () => api.apply(pathOf(stored), stored));
    }
    t.same((await api.get(crdPath("charted"))).status.storedVersions, ["v2"]);
    await uninstall("charted");
    t.same(await leftOf("charted"), []);
  });

  for (const runtime of ["ObjectDeployment", "Helm"])
    await t.test(`the roles of a plan remove what a stuck upgrade left, with ${runtime}`, async (t) => {
      // The name is short, so that the names of the roles keep their version.
      const name = runtime === "Helm" ? "stuck-helm" : "stuck";
      const versions = ["1.0.0", "2.0.0", "3.0.0"];
      const bundles = versions.map((version) => [version, operator(name, version, { crd: null })]);
      await offer(name, Object.fromEntries(bundles));
      // A Helm release waits for its probes only if it may have to roll back.
      const spec = (version) => {
        const result = pinned(name, version, { install: { runtime }, upgrade: { onFailure: "Rollback" } });
        result.source.catalog.upgradeConstraintPolicy = "SelfCertified";
        return result;
      };
      await grantPlanned(name, spec("1.0.0"));
      await install(name, spec("1.0.0"), "1.0.0");
      const firstRoles = (await leftOf(name)).filter((left) => left.startsWith("ClusterRole"));
      const broken = `registry.example/${name}:2.0.0`;
      world.kubelet.broken.add(broken);
      await grantPlanned(name, spec("2.0.0"));
      await apply(name, spec("2.0.0"));
      await until("the second version to roll out", () => world.kubelet.images.includes(broken));

      const granted = (await grantPlanned(name, spec("3.0.0")))
        .flatMap(({ rules = [] }) => rules)
        .flatMap(({ resourceNames = [] }) => resourceNames);
      if (!t.ok(firstRoles.length > 0 && firstRoles.every((role) => granted.includes(role.split(" ")[1]))))
        return;
      await install(name, spec("3.0.0"), "3.0.0");
      await until("the first version's roles to go", async () =>
        (await leftOf(name)).every((left) => !firstRoles.includes(left)),
      );
      await uninstall(name);
      t.same(await leftOf(name), []);
    });

  await t.test("an object deployment applies and tears down only what its account may", async (t) => {
    const { apply, deploy, reason, exists, states } = rolloutTools(api);
    const [allowed, other] = [configMap("allowed"), configMap("other", {}, "kube-system")];
    const grant = (name, verbs) =>
      cluster.grant(
        `system:serviceaccount:default:${name}`,
        [{ apiGroups: [""], resources: ["configmaps"], verbs }],
        "default",
      );
    await grant("writer", ["create", "patch"]);
    await apply("limited", rollout({ all: [allowed, other] }), { impersonate: account("default", "writer") });
    await reason(
      `${deployments}/limited`,
      "Ready",
      "RevisionPreconditionsNotMet",
      /kube-system\/other: .*"system:serviceaccount:default:writer" cannot patch/,
    );
    await deploy("limited", rollout({ all: [allowed] }), { impersonate: account("default", "writer") });
    await grant("successor", ["create", "patch"]);
    await deploy("limited", rollout({ all: [allowed] }), { impersonate: account("default", "successor") });
    t.equal((await states("limited")).at(-1), "3 Active", "another account makes another revision");
    await api.delete(`${deployments}/limited`);
    await reason(
      `${deployments}/limited`,
      "Ready",
      "Deleting",
      /"system:serviceaccount:default:successor" cannot delete/,
    );
    await grant("successor", ["delete"]);
    await api.gone(`${deployments}/limited`);
    t.same([await exists(allowed), await exists(other)], [false, false]);
  });

  await t.test("a writer lends Chandler only an account that the writer may impersonate", async (t) => {
    const alice = await cluster.clientFor("alice");
    t.teardown(() => alice.close());
    await cluster.createNamespace("team");
    await cluster.grant("alice", [
      {
        apiGroups: ["extension.chandler.dev", "objectdeployment.chandler.dev"],
        resources: ["*"],
        verbs: ["*"],
      },
    ]);
    await cluster.grant(
      "alice",
      [
        {
          apiGroups: [""],
          resources: ["serviceaccounts"],
          resourceNames: ["installer"],
          verbs: ["impersonate"],
        },
      ],
      "team",
    );
    const [empty, own] = [rollout({ all: [] }), { impersonate: account("team") }];
    await until("alice's rights", () => alice.create(deployments, deployment("hers", empty, own)));
    const fromSecret = rollout({
      all: [{ type: "SecretReference", secretRef: { name: "theirs", key: "a" } }],
    });
    const refusals = [
      [deployments, deployment("a", empty), /--require-impersonation; set spec.impersonate/],
      [sets, objectSet("a", 1, empty), /--require-impersonation; set spec.impersonate/],
      [extensions, extensionOf("a", specOf("a")), /--require-impersonation; set spec.install.impersonate/],
      [
        deployments,
        deployment("a", empty, { impersonate: account("kube-system") }),
        /may not impersonate the service account kube-system\/installer/,
      ],
      [
        extensions,
        extensionOf("a", pinned("shop", "1.0.0")),
        /may not impersonate the service account shop\/installer/,
      ],
      [deployments, deployment("a", fromSecret, own), /may not get the Secret chandler-system\/theirs/],
    ];
    for (const [path, body, message] of refusals)
      t.match(await alice.request("POST", path, { body }), { status: 403, body: { message } });
    await t.rejects(
      alice.patch(`${deployments}/hers`, { spec: { impersonate: null } }),
      /set spec.impersonate/,
    );
    const labels = { "chandler.dev/owner-kind": "ClusterExtension", "chandler.dev/owner-name": "hers" };
    await t.rejects(
      alice.patch(`${deployments}/hers`, { metadata: { labels } }),
      /only through its extension/,
    );
    await t.resolves(
      alice.create(extensions, extensionOf("team", pinned("team", "1.0.0", { suspend: true }))),
    );
    await t.resolves(alice.delete(`${deployments}/hers`));
  });

  await t.test(
    "an object from before the flag keeps running, and only an administrator leaves it so",
    async (t) => {
      const alice = await cluster.clientFor("alice");
      t.teardown(() => alice.close());
      await api.delete(pathOf(configMap("earlier")));
      await until("the repair", () => api.get(pathOf(configMap("earlier"))));
      const cases = [
        [`${deployments}/earlier`, { impersonate: account("team") }],
        [`${extensions}/earlier`, { install: { impersonate: { serviceAccountName: "installer" } } }],
      ];
      for (const [path, spec] of cases) {
        await t.resolves(alice.patch(path, { metadata: { labels: { team: "hers" } } }));
        await t.rejects(
          alice.patch(path, { spec: { suspend: true } }),
          /may not impersonate every service account, and so must set/,
        );
        await t.resolves(api.patch(path, { spec: { suspend: true } }));
        await t.resolves(alice.patch(path, { spec }));
      }
    },
  );

  await t.test(
    "each real bundle installs and uninstalls with its plan's roles alone",
    needs({ data: true }),
    async (t) => {
      const root = join(dataFolder, "olm/bundles");
      const tried = await Promise.all(
        readdirSync(root).map(async (name) => {
          const bundles = {};
          for (const version of readdirSync(join(root, name)))
            bundles[version] = (await readBundleFolder(join(root, name, version))).objects;
          await offer(name, bundles);
          for (const [version, objects] of Object.entries(bundles)) {
            const csv = objects.find(({ kind }) => kind === "ClusterServiceVersion").spec;
            const watchesAll = csv.installModes.some(
              ({ type, supported }) => type === "AllNamespaces" && supported,
            );
            const spec = pinned(name, version, watchesAll ? {} : inline({ watchNamespace: name }));
            const roles = await grantPlanned(name, spec);
            const { permissions = [], clusterPermissions = [] } = csv.install.spec;
            const asked = wildcardsIn([...permissions, ...clusterPermissions, ...objects]);
            t.same(
              wildcardsIn(roles).filter((rule) => !asked.includes(rule)),
              [],
              `${name} ${version} has only its own wildcards`,
            );
            await install(name, spec, version);
            await uninstall(name);
            t.same(await leftOf(name), []);
            for (const role of roles) await api.delete(pathOf(role));
          }
          return Object.keys(bundles);
        }),
      );
      t.equal(tried.flat().length, 12);
    },
  );

  await t.test("the audit log shows no write under Chandler's own name", async (t) => {
    t.same(
      writes().filter((line) => line.startsWith("chandler ")),
      [],
    );
    for (const expected of [
      /shop:installer patch .*chandler-certificates/,
      /shop:installer delete /,
      /charted:installer patch .*widgets\/one/,
    ])
      t.ok(
        writes().some((line) => expected.test(line)),
        String(expected),
      );
  });
});

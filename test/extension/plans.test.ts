// These tests need no cluster: they cover resolution, rendering and their refusals.
import { randomBytes } from "node:crypto";
import t from "tap";
import { applyCatalog, catalogFolders, catalogPath, folderSource, packageOf } from "../support/catalogs.ts";
import { startInProcess } from "../support/chandler.ts";
import { needs } from "../support/environment.ts";
import {
  bundleFiles,
  extensions,
  extensionTools,
  inline,
  objectsOf,
  operator,
  publishPackage,
  specOf,
  upgrades,
  webhook,
} from "../support/extensions.ts";
import { pushImage, startProxy, startRegistry } from "../support/registry.ts";
import { configMap, definition } from "../support/rollouts.ts";

async function start(t, flags) {
  const folders = catalogFolders();
  const server = await startInProcess({ sourceRoot: folders.root, ...flags });
  t.teardown(server.stop);
  let count = 0;
  async function serve(name, documents, spec) {
    folders.write(`${name}-${++count}/catalog.json`, documents);
    await applyCatalog(server.api, name, { source: folderSource(`${name}-${count}`), ...spec });
  }
  const tools = extensionTools(server.api);
  /** Plans a made-up operator. */
  async function planFor(options, more) {
    await serve("made-up", await publishPackage(undefined, "app", { "1.0.0": options }));
    return tools.plan("app", specOf("app", {}, more));
  }
  return { ...server, ...tools, serve, planFor };
}

const at = (version, name = "app") => ({
  installed: { name: `${name}.v${version}`, version },
  resolveOnly: true,
});
const versionsOf = ({ path }) => path.map(({ version }) => version);
const modes = (...types) => ({ installModes: types.map((type) => ({ type, supported: true })) });
const noise = (kibibytes) => randomBytes(kibibytes * 1024).toString("base64");
const monitor = (spec) => ({
  apiVersion: "monitoring.coreos.com/v1",
  kind: "ServiceMonitor",
  metadata: { name: "m" },
  spec,
});
const find = (answer, kind) => objectsOf(answer).find((object) => object.kind === kind);

t.test("resolution", async (t) => {
  const { api, serve, plan, apply, held, pathTo } = await start(t);
  const ask = (catalog, more = { resolveOnly: true }) => plan("app", specOf("app", catalog, more));
  const refusal = async (...args) => (await ask(...args)).blockers[0]?.message;
  t.match(await refusal(), /there is no ClusterCatalog; create one/);

  const documents = packageOf("app", ["1.0.0", "1.1.0", "1.2.0", "2.0.0"]);
  documents[1].entries.pop();
  documents[1].entries[2].skips = ["app.v1.0.0"];
  documents.push({
    schema: "olm.channel",
    package: "app",
    name: "Fast Lane",
    entries: [{ name: "app.v2.0.0", replaces: "app.v1.2.0" }],
  });
  await serve("main", documents);

  await t.test("a failure names the filter that removed the candidates", async (t) => {
    t.match(await refusal({ packageName: "nope" }), /the package nope is not in the catalog main/);
    t.match(
      await refusal({ selector: { matchLabels: { a: "b" } } }),
      /no ClusterCatalog that spec.source.catalog.selector matches/,
    );
    t.match(
      await refusal({ channels: ["beta"] }),
      /no bundle in the channel beta; set .* to some of Fast Lane, stable/,
    );
    t.match(
      await refusal({ channels: ["stable"], version: ">=2" }),
      /in the channel stable matches ">=2"; it has 1.2.0, 1.1.0, 1.0.0/,
    );
    t.match(
      await refusal({ version: "1.0.0" }, at("1.2.0")),
      /no upgrade edge leads from the installed app.v1.2.0 to 1.0.0.*SelfCertified/,
    );
  });

  await t.test("paths", async (t) => {
    t.strictSame(versionsOf(await ask({}, at("1.0.0"))), ["1.2.0", "2.0.0"]);
    t.strictSame(versionsOf(await ask({}, at("2.0.0"))), []);
    const far = await ask({ version: "2.0.0" }, at("1.0.0"));
    t.strictSame([far.bundle, versionsOf(far), far.blockers], [undefined, ["1.2.0", "2.0.0"], []]);
    t.strictSame(
      versionsOf(await ask({ version: "1.0.0", upgradeConstraintPolicy: "SelfCertified" }, at("2.0.0"))),
      ["1.0.0"],
    );
    const approving = (approvedBundle) =>
      ask({}, { ...at("1.0.0"), upgrade: { approval: "Manual", approvedBundle } });
    t.strictSame(
      versionsOf(await approving("app.v1.1.0")),
      ["1.1.0"],
      "an approval that the best path skips is still honoured",
    );
    t.match((await approving("app.v9")).warnings, [/approves nothing/, /waits until/]);
  });

  await t.test("a pin does not approve a rebuild of the installed version", async (t) => {
    await serve("rebuilds", packageOf("rebuilt", ["1.0.0", "1.1.0", "1.1.0+2"]));
    const warningsAt = async (version) =>
      (
        await ask(
          { packageName: "rebuilt", version: "1.1.0" },
          { ...at(version, "rebuilt"), upgrade: { approval: "Manual" } },
        )
      ).warnings;
    t.strictSame(await warningsAt("1.0.0"), []);
    t.match(await warningsAt("1.1.0"), [/rebuilt.v1.1.0\+2 waits until/]);
    await api.delete(catalogPath("rebuilds"));
  });

  await t.test("a bundle outside the default channel is warned of", async (t) => {
    t.match((await ask()).warnings, [/app.v2.0.0 is not in the default channel stable/]);
    t.strictSame((await ask({ channels: ["Fast Lane"] })).warnings, []);
  });

  await t.test("not being deprecated outranks priority, which outranks the version", async (t) => {
    const old = packageOf("app", ["0.1.0"]);
    await serve("preferred", old, { priority: 5 });
    t.match((await ask()).bundle, { catalog: "preferred", version: "0.1.0" });
    const entries = [{ reference: { schema: "olm.bundle", name: "app.v0.1.0" }, message: "It leaks." }];
    await serve("preferred", [...old, { schema: "olm.deprecations", package: "app", entries }], {
      priority: 5,
    });
    t.match((await ask()).bundle, { catalog: "main", version: "2.0.0" });
    t.strictSame((await ask({ version: "0.1.0" })).warnings, ["deprecated: It leaks."]);
  });

  await t.test("an unknown channel among known ones is warned of", async (t) => {
    t.strictSame((await ask({ channels: ["stable", "beta"] })).warnings, [
      "app has no channel beta; its channels are Fast Lane, stable",
    ]);
  });

  await t.test("a catalog that is not serving holds resolution only if it might win", async (t) => {
    await applyCatalog(api, "broken", { source: folderSource("missing") }, "False");
    t.match(await ask({ channels: ["stable"] }), {
      bundle: { catalog: "main" },
      blockers: { length: 0 },
      warnings: [/the catalog broken is not serving, and is left out/],
    });
    t.match(await refusal({ packageName: "nope" }), /not in the catalog .* broken is not serving/);
    await api.patch(catalogPath("broken"), { spec: { priority: 1 } });
    t.strictSame((await ask({ version: "0.1.0" })).blockers, [], "the winner has a higher priority");
    t.match(await refusal(), /the catalog broken is not serving, and has a higher priority than main/);
    t.match(await refusal({ version: "2.0.0" }, at("1.0.0")), /broken is not serving/, "also on a far pin");
    await apply("app", specOf("app"));
    t.match((await api.get(`${upgrades}/app`)).spec, { error: /broken is not serving/, path: undefined });
    await api.patch(catalogPath("broken"), { spec: { availabilityMode: "Unavailable" } });
    t.strictSame((await ask()).blockers, []);
    t.match((await api.get(`${upgrades}/app`)).spec, { next: { version: "2.0.0" }, error: undefined });
  });

  await t.test("an extension says that it needs a cluster, and can be deleted", async (t) => {
    t.ok(await held("app", "NoCluster", /--kubeconfig/));
    const moved = specOf("app", {}, { namespace: "other" });
    await t.rejects(apply("app", moved), /spec.namespace: Forbidden: field is immutable/);
    t.match((await plan("app", moved)).blockers, [{ message: /spec.namespace: Forbidden/ }]);
    await api.delete(pathTo("app"));
    await api.gone(pathTo("app"));
  });

  await t.test("a bad spec is refused on write", async (t) => {
    const cases = [
      [specOf("App"), /packageName: Invalid value/],
      [specOf("app", { version: ">=>1" }), /version: Invalid value/],
      [specOf("app", { channels: [""] }), /channels\[0\]/],
      [specOf("app", {}, { install: {} }), /spec.install: Required value/],
      [specOf("app", {}, inline({})), /spec.config.inline: Required value/],
      [specOf("app", {}, { progressDeadlineMinutes: 9 }), /progressDeadlineMinutes/],
    ];
    for (const [spec, message] of cases) {
      await t.rejects(apply("bad", spec), message);
      await t.rejects(plan("bad", spec), message);
    }
    await t.rejects(apply("a".repeat(64), specOf("app")), /at most 63/);
    t.strictSame((await api.get(extensions)).items, []);
  });
});

t.test("rendering", async (t) => {
  const { planFor, plan, serve } = await start(t, { webhookCerts: "openshift" });

  await t.test("a bundle that breaks a rule is refused, with the breach", async (t) => {
    const hooks = (...webhookdefinitions) => ({ csv: { webhookdefinitions } });
    const validating = (more) => webhook("app", "ValidatingAdmissionWebhook", more);
    const converting = webhook("app", "ConversionWebhook", { conversionCRDs: ["widgets.app.example.com"] });
    const cases = [
      [
        { objects: [{ ...configMap("job"), kind: "Job" }] },
        /the Job job is of a kind that a bundle may not hold/,
      ],
      [{ objects: [configMap("")] }, /metadata.name is required/],
      [
        { objects: operator("other", "1.0.0", { crd: null }) },
        /must hold one ClusterServiceVersion, and holds 2/,
      ],
      [{ csv: { apiservicedefinitions: { owned: [{}] } } }, /owns API services/],
      [{ csv: modes("MultiNamespace") }, /supports none of the install modes/],
      [
        { csv: { customresourcedefinitions: { owned: [{ name: "a.b.c" }] } } },
        /owns the CRD a.b.c, but does not ship it/,
      ],
      [{ pod: { containers: "one" } }, /the deployment app: template.spec.containers must be a list/],
      [
        { pod: { nodeSelector: { version: 1.1 } } },
        /nodeSelector.version must be a string; put it in quotes/,
      ],
      [
        { objects: [{ ...definition("old.example.com"), apiVersion: "apiextensions.k8s.io/v1beta1" }] },
        /is not in apiextensions.k8s.io\/v1/,
      ],
      [{ objects: [configMap("big", { text: "a".repeat(3 * 2 ** 20) })] }, /"big": it is over 3 MiB/],
      [{ objects: [configMap("dense", { text: noise(950) })] }, /"dense": .* 900 KiB when gzipped/],
      [{ objects: [monitor(JSON.parse(`${"[".repeat(200)}${"]".repeat(200)}`))] }, /nested/],
      [{ objects: Array.from({ length: 1000 }, (_, index) => configMap(`c${index}`)) }, /over 1000 objects/],
      [hooks(validating({ deploymentName: "ghost" })), /names the deployment "ghost"/],
      [hooks(validating(), validating()), /is there twice/],
      [hooks(validating({ generateName: "No Name" })), /the webhook name "No Name" must be/],
      [hooks(validating({ rules: [{ apiGroups: ["*"] }] })), /may not intercept the API group \*/],
      [hooks(validating({ rules: [{ apiGroups: ["extension.chandler.dev"] }] })), /may not intercept/],
      [hooks(converting, { ...converting, generateName: "again" }), /two webhooks convert/],
      [
        { csv: { webhookdefinitions: [converting], ...modes("AllNamespaces", "OwnNamespace") } },
        /must be its only install mode/,
      ],
    ];
    for (const [options, message] of cases)
      t.match((await planFor(options)).blockers, [{ reason: "InvalidBundle", message }], String(message));
  });

  await t.test("objects that no type describes, and rules that grant nothing, are planned", async (t) => {
    const many = Array.from({ length: 40_000 }, (_, index) => `x${index}`);
    const binding = {
      apiVersion: "rbac.authorization.k8s.io/v1beta1",
      kind: "RoleBinding",
      metadata: { name: "b" },
    };
    const answer = await planFor({
      objects: [
        monitor({ template: { spec: { containers: [null] } } }),
        { ...binding, roleRef: {}, subjects: null },
        configMap("odd", JSON.parse('{"__proto__": "text"}')),
      ],
      rules: [{ verbs: many, apiGroups: many }],
    });
    t.strictSame([answer.blockers, answer.images], [[], ["registry.example/app:1.0.0"]]);
    t.match(answer.permissions.gained, { length: 1, 0: { resource: "pods" } });
    t.equal(JSON.stringify(find(answer, "ConfigMap").data), '{"__proto__":"text"}');
  });

  await t.test("a Helm release that would not fit is a blocker", async (t) => {
    const objects = ["a", "b"].map((name) => configMap(name, { text: noise(400) }));
    t.strictSame((await planFor({ objects })).blockers, []);
    const { blockers } = await plan("app", specOf("app", {}, { install: { runtime: "Helm" } }));
    t.match(blockers, [{ reason: "ReleaseTooLarge" }]);
  });

  await t.test("bad configuration is named", async (t) => {
    await planFor({ csv: modes("SingleNamespace") });
    const cases = [
      [{ deploymentConfig: {} }, /watchNamespace is required.*other than default/],
      [{ watchNamespace: "default" }, /must differ from spec.namespace/],
      [{ watchNamespace: "Apps" }, /watchNamespace must be a lowercase/],
      [{ watchNamespace: 7 }, /must be the name of a namespace/],
      [{ watchnamespace: "apps" }, /watchnamespace is unknown/],
      [
        { watchNamespace: "apps", deploymentConfig: { env: [{ name: "A", valu: "b" }] } },
        /env\[0\].valu is not a field/,
      ],
      [{ watchNamespace: "apps", deploymentConfig: { env: [{ value: "b" }] } }, /env\[0\].name is required/],
      [{ watchNamespace: "apps", deploymentConfig: { tolerations: {} } }, /tolerations must be a list/],
    ];
    for (const [config, message] of cases)
      t.match(
        (await plan("app", specOf("app", {}, inline(config)))).blockers,
        [{ reason: "InvalidConfiguration", message }],
        String(message),
      );
  });

  await t.test("deploymentConfig replaces, appends and removes", async (t) => {
    const term = (topologyKey) => ({ requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey }] });
    const envFrom = [{ secretRef: { name: "a" } }];
    const pod = {
      affinity: { podAffinity: term("zone"), podAntiAffinity: term("host") },
      containers: [{ name: "manager", env: [{ name: "A", value: "old" }, { name: "B" }], envFrom }],
    };
    const podWith = async (deploymentConfig) =>
      find(
        await planFor({ pod, annotations: { team: "bundle" } }, inline({ deploymentConfig })),
        "Deployment",
      ).spec.template;
    const { metadata, spec } = await podWith({
      env: [{ name: "A", value: "new" }],
      envFrom: [...envFrom, { secretRef: { name: "b" } }],
      resources: { limits: { cpu: 1.5 } },
      affinity: { podAffinity: {} },
      annotations: { team: "user" },
    });
    t.strictSame(spec, {
      affinity: { podAntiAffinity: term("host") },
      containers: [
        {
          name: "manager",
          env: [{ name: "A", value: "new" }, { name: "B" }],
          envFrom: [...envFrom, { secretRef: { name: "b" } }],
          resources: { limits: { cpu: "1.5" } },
        },
      ],
    });
    t.equal(metadata.annotations.team, "bundle");
    t.equal((await podWith({ affinity: {} })).spec.affinity, undefined);
  });

  await t.test("OpenShift's service CA is asked through annotations", async (t) => {
    const answer = await planFor({
      csv: { webhookdefinitions: [webhook("app", "MutatingAdmissionWebhook", { containerPort: undefined })] },
    });
    t.match(find(answer, "Service").metadata.annotations, {
      "service.beta.openshift.io/serving-cert-secret-name": "app-service-cert",
    });
    t.match(find(answer, "MutatingWebhookConfiguration"), {
      metadata: { annotations: { "service.beta.openshift.io/inject-cabundle": "true" } },
      webhooks: [{ clientConfig: { service: { name: "app-service", port: 443 } } }],
    });
  });

  await t.test("a large phase is split, and a stray field is left out with a warning", async (t) => {
    const answer = await planFor({
      objects: Array.from({ length: 51 }, (_, index) => configMap(`c${index}`)),
      pod: { colour: "red" },
    });
    t.match(answer.phases.slice(1, 3), [
      { name: "configuration", objects: { length: 50 } },
      { name: "configuration-2", objects: { length: 1 } },
    ]);
    t.equal(find(answer, "Deployment").spec.template.spec.colour, undefined);
    t.match(answer.warnings[0], /template.spec.colour is unknown to Kubernetes/);
  });

  await t.test("a plan from a given bundle shows what changes, but no Secret's data", async (t) => {
    const secret = (password) => ({
      apiVersion: "v1",
      kind: "Secret",
      metadata: {
        name: "login",
        annotations: { "kubectl.kubernetes.io/last-applied-configuration": password },
      },
      stringData: { password },
    });
    const binding = {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRoleBinding",
      metadata: { name: "power" },
      roleRef: { kind: "ClusterRole", name: "cluster-admin" },
      subjects: [{ kind: "Group", name: "everyone" }],
    };
    const onNodes = (...verbs) => ({ apiGroups: [""], resources: ["nodes"], verbs });
    await serve(
      "made-up",
      await publishPackage(undefined, "app", {
        "1.0.0": { objects: [secret("hunter2"), configMap("old")], rules: [onNodes("*")] },
        "1.1.0": { objects: [secret("hunter3"), binding], rules: [onNodes("get")] },
      }),
    );
    const answer = await plan("app", specOf("app", {}, { installed: at("1.0.0").installed }));
    t.notMatch(JSON.stringify(answer), /hunter|aHVudGVy/);
    t.strictSame(answer.changes.find(({ kind }) => kind === "Secret").fields, [{ path: "data.password" }]);
    t.match(
      answer.changes.find(({ name }) => name === "old"),
      { action: "Delete" },
    );
    t.strictSame(answer.images, ["registry.example/app:1.1.0"]);
    t.strictSame(answer.permissions, {
      gained: [{ subject: "Group everyone", role: "ClusterRole cluster-admin" }],
      lost: [{ subject: "ServiceAccount default/app", apiGroup: "", resource: "nodes", verbs: ["*"] }],
    });
  });
});

t.test("dependencies", async (t) => {
  const { api, serve, plan, pathTo, apply, held } = await start(t);
  const certified = { type: "certified", value: true };
  await serve("base", packageOf("base", ["2.0.0"], { properties: [certified] }));
  // With no cluster nothing gets installed, so the extension's status is written here.
  await apply("base", specOf("base"));
  await held("base", "NoCluster");
  await api.patch(`${pathTo("base")}/status`, {
    status: { install: { bundle: at("2.0.0", "base").installed } },
  });

  const base = (versionRange) => ({ package: { packageName: "base", versionRange } });
  const gvk = { group: "example.com", version: "v1", kind: "Thing" };
  const of = (...constraints) => ({ constraints });
  const rule = (test) => ({ cel: { rule: `properties.exists(p, ${test})` } });
  const cases = [
    [true, "olm.package.required", base(">=1.0.0").package],
    [false, "olm.package.required", base("<2.0.0").package],
    [false, "olm.package.required", { packageName: "other", versionRange: ">=0.0.0" }],
    [false, "olm.gvk.required", gvk],
    [true, "olm.gvk.required", { ...gvk, kind: "Own" }],
    [true, "olm.constraint", { any: of({ gvk }, base("2.0.0")) }],
    [false, "olm.constraint", { all: of({ gvk }, base("2.0.0")), failureMessage: "Things come first." }],
    [true, "olm.constraint", { all: of(base("2.0.0"), { not: of({ gvk }) }) }],
    [true, "olm.constraint", rule('p.type == "certified"')],
    [true, "olm.constraint", rule('p.type == "olm.package" && semver_compare(p.value.version, "1.9.0") > 0')],
    [false, "olm.constraint", rule('p.type == "stable"')],
    [false, "olm.constraint", { cel: { rule: "(" } }],
    [false, "olm.constraint", {}],
  ];
  const properties = [
    { type: "olm.gvk", value: { ...gvk, kind: "Own" } },
    ...cases.map(([, type, value]) => ({ type, value })),
  ];
  await serve("main", packageOf("app", ["1.0.0"], { properties }));
  const { bundle, dependencies, blockers } = await plan("app", specOf("app", {}, { resolveOnly: true }));
  t.equal(bundle.version, "1.0.0");
  t.strictSame(
    dependencies.map(({ met }) => met),
    cases.map(([met]) => met),
  );
  t.match(blockers, [
    { reason: "DependenciesUnmet", message: /base <2.0.0: 2.0.0 is installed.*Things come first/ },
  ]);

  const met = { type: "olm.package.required", value: base("2.0.0").package };
  await serve("main", packageOf("app", ["1.0.0"], { properties: Array(300).fill(met) }));
  t.match((await plan("app", specOf("app", {}, { resolveOnly: true }))).blockers, [
    { message: /may have 256/ },
  ]);
});

t.test("bundle images", needs({ tools: ["crane"] }), async (t) => {
  const registry = await startRegistry();
  const proxy = await startProxy(registry.host);
  t.teardown(() => Promise.all([proxy.stop(), registry.stop()]));
  const { api, serve, plan } = await start(t, {
    plainHttp: [proxy.host],
    registryMirror: [{ from: "registry.example", to: proxy.host }],
  });
  await serve("main", await publishPackage(registry.host, "app", { "1.0.0": {} }));
  const clean = bundleFiles("app", operator("app", "1.0.0"));
  async function planWith(files) {
    await pushImage(registry.host, "app:1.0.0", { files: { ...clean, ...files } });
    return plan("app", specOf("app"));
  }

  const { phases } = await planWith({ "manifests/more.yaml": JSON.stringify(configMap("more")) });
  proxy.requests.length = 0;
  await plan("app", specOf("app"));
  t.strictSame(
    proxy.requests.map(({ method }) => method),
    ["HEAD"],
    "a known digest is not pulled again",
  );
  t.match(await api.get("/metrics"), /chandler_source_duration_seconds_count\{.*kind="ClusterExtension"/);

  const yaml = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: more\ndata:\n  key: value\n";
  const savedForms = [
    `\ufeff---\n---\n${yaml}---\n# the end\n`.replaceAll("\n", "\r\n"),
    Buffer.from(`\ufeff${yaml}`, "utf16le"),
    JSON.stringify({ apiVersion: "v1", kind: "List", items: [configMap("more")] }, null, "\t"),
  ];
  for (const content of savedForms)
    t.strictSame(
      (await planWith({ "manifests/more.yaml": content, "manifests/empty.yaml": "" })).phases,
      phases,
    );

  const large =
    "apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: a}\nvalue: 9007199254740993";
  t.match(
    (await planWith({ "manifests/more.yaml": `${large}\ndescription: "\\x7f"\n` })).warnings.join(),
    /the PriorityClass a has 9007199254740993 in value, .* rounded to 9007199254740992/,
  );

  const faults = [
    [{ "manifests/more.yaml": "a: [\n" }, /manifests\/more.yaml: .*line \d/],
    [{ "manifests/deep/more.yaml": yaml }, /manifests\/ must be flat/],
    [{ "manifests/more.yaml": "just: text\n" }, /no Kubernetes object with a kind/],
    [
      { "metadata/annotations.yaml": "annotations: {}\n" },
      /lacks operators.operatorframework.io.bundle.package.v1/,
    ],
  ];
  for (const [files, message] of faults)
    t.match((await planWith(files)).blockers, [{ reason: "InvalidBundle", message }], String(message));
});

// These stories apply the phases of one revision.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { conditionOf } from "../../support/api.ts";
import { projectRoot } from "../../support/environment.ts";
import {
  conditionIs,
  configMap,
  definition,
  deployments,
  namespace,
  networkPolicy,
  pathOf,
  probed,
  probeOn,
  rollout,
  sets,
  widget,
  workload,
} from "../../support/rollouts.ts";

export async function phaseStories(t, { api, kubectl, apply, deploy, reason, live, exists, uids, run }) {
  await t.test("a phase waits for the one before, and says for what", async (t) => {
    const [web, database, idle, after] = [
      workload("Deployment", "web", {}),
      workload("StatefulSet", "database"),
      workload("Deployment", "idle", { replicas: 0 }),
      configMap("after"),
    ];
    await apply("phased", rollout({ workloads: [web, database, idle], publish: [after] }, probed));
    await reason(
      `${deployments}/phased`,
      "Progressing",
      "NewClusterObjectSetProgressing",
      /phase workloads: Deployment default\/web: .*probe ConditionEqual Available=True/,
    );
    await run(web);
    await run(idle);
    const { status } = await api.until(`${sets}/phased-1`, ({ status }) => status.objectCounts.ready === 2);
    t.match(status, {
      completedAt: undefined,
      objectCounts: { total: 4, present: 3, synced: 3, ready: 2 },
      observedPhases: [
        {
          status: "Stabilizing",
          objectDetails: [{ group: "apps", resource: "statefulsets", name: "database" }],
        },
        { status: "Pending" },
      ],
    });
    t.equal(await exists(after), false);
    await run(database);
    t.match(
      await kubectl("wait", "--for=condition=Ready", "--timeout=90s", "clusterobjectdeployment/phased"),
      /condition met/,
    );
    t.match(conditionOf(await api.get(`${deployments}/phased`), "Progressing"), {
      status: "False",
      reason: "NewClusterObjectSetProgressed",
    });
    t.match((await live(after)).metadata, {
      ownerReferences: undefined,
      annotations: { "chandler.dev/owner": "phased", "chandler.dev/revision": "1" },
    });
    t.match(
      await kubectl("get", "clusterobjectset", "phased-1"),
      /phased-1 +Active +4\/4 +True +AllObjectsReady/,
    );
  });

  await t.test("a CRD and its object install together, and every field arrives", async (t) => {
    const ports = { type: "array", items: { type: "string" }, "x-kubernetes-list-type": "set" };
    const schema = {
      type: "object",
      properties: { size: { type: "string", default: "small", enum: ["small", "large"] }, ports },
      "x-kubernetes-validations": [{ rule: "self.size != ''" }],
    };
    const policy = networkPolicy("only-web", {
      podSelector: {},
      policyTypes: ["Ingress"],
      ingress: [{ from: [{ podSelector: { matchLabels: { app: "web" } } }] }],
    });
    const [crd, made] = [
      definition("a.example.com", schema),
      widget("a.example.com", "one", { ports: ["http"] }),
    ];
    const hasSize = {
      selector: { type: "Label", label: { matchLabels: { sized: "yes" } } },
      assertions: [{ type: "FieldValue", fieldValue: { fieldPath: "spec.size", value: "small" } }],
    };
    made.metadata.labels = { sized: "yes" };
    await deploy(
      "custom",
      rollout(
        { crds: [crd, policy], objects: [made] },
        {
          progressionProbes: [
            probeOn("apiextensions.k8s.io", "CustomResourceDefinition", conditionIs("Established")),
            hasSize,
          ],
        },
      ),
    );
    t.strictSame((await live(crd)).spec.versions[0].schema.openAPIV3Schema.properties.spec, schema);
    t.strictSame((await live(policy)).spec, policy.spec);
    t.strictSame((await live(made)).spec, { size: "small", ports: ["http"] });

    const together = [
      configMap("inside", undefined, "together"),
      widget("b.example.com", "one"),
      namespace("together"),
      definition("b.example.com"),
    ];
    await deploy("together", rollout({ all: together }));
    const before = await uids(together);
    await deploy("together", rollout({ all: together.slice(0, 2) }));
    await reason(`${sets}/together-1`, "Ready", "Archived");
    t.same(
      await uids(together),
      before,
      "a dropped namespace or CRD stays while listed objects would go with it",
    );
    t.equal((await live(together[2])).metadata.deletionTimestamp, undefined);
  });

  await t.test("manifests in a Secret must be immutable and stay the same", async (t) => {
    const secrets = "/api/v1/namespaces/chandler-system/secrets";
    const store = (value, immutable) =>
      api.create(secrets, {
        metadata: { name: "packed" },
        immutable,
        data: { one: gzipSync(JSON.stringify(configMap("packed", { key: value }))).toString("base64") },
      });
    await apply(
      "packed",
      rollout({ all: [{ type: "SecretReference", secretRef: { name: "packed", key: "one" } }] }),
    );
    await reason(
      `${deployments}/packed`,
      "Progressing",
      "RevisionPreconditionsNotMet",
      /Secret chandler-system\/packed does not exist/,
    );
    await store("first", false);
    await reason(`${sets}/packed-1`, "Ready", "PreconditionsNotMet", /is mutable/);
    t.equal(await exists(configMap("packed")), false);
    await api.patch(`${secrets}/packed`, { immutable: true });
    await api.ready(`${deployments}/packed`);

    await api.delete(`${secrets}/packed`);
    await store("second", true);
    await api.refresh(`${deployments}/packed`);
    await reason(
      `${sets}/packed-1`,
      "Ready",
      "PreconditionsNotMet",
      /other content than when it was first read/,
    );
    t.equal((await live(configMap("packed"))).data.key, "first");
    await api.delete(`${secrets}/packed`);
    await kubectl("delete", "clusterobjectdeployment", "packed");
    t.equal(await exists(configMap("packed")), false, "teardown needs no Secret");
  });

  await t.test(
    "an integer in a Secret is applied exactly or refused by its path, but a CRD's bound may be rounded",
    async (t) => {
      const crd = definition("bounded.example.com", {
        type: "object",
        properties: { id: { type: "integer" }, size: { type: "integer", maximum: "MAX" } },
      });
      const texts = {
        crd: JSON.stringify(crd).replace('"MAX"', "9223372036854775807"),
        exact: JSON.stringify(widget("bounded.example.com", "big", { id: 2 ** 53 })),
        inexact: JSON.stringify(widget("bounded.example.com", "big", { id: "ID" })).replace(
          '"ID"',
          "9007199254740993",
        ),
      };
      await api.create("/api/v1/namespaces/chandler-system/secrets", {
        metadata: { name: "big" },
        immutable: true,
        stringData: texts,
      });
      const [definitions, exact, inexact] = Object.keys(texts).map((key) => [
        { type: "SecretReference", secretRef: { name: "big", key } },
      ]);
      await deploy("big", rollout({ definitions, objects: exact }));
      await apply("big", rollout({ definitions, objects: inexact }));
      t.match(await reason(`${deployments}/big`, "Stalled", "RevisionInvalidSpecification"), {
        message: /in the key inexact of the Secret chandler-system\/big, spec.id is a number beyond 2\^53/,
      });
      t.equal((await live(JSON.parse(texts.exact))).spec.id, 2 ** 53);
    },
  );

  await t.test("a bad manifest stops its revision before anything is written", async (t) => {
    const good = configMap("innocent");
    const cases = [
      [good, "RevisionInvalidSpecification", /ConfigMap default\/innocent is listed twice/],
      [
        { ...good, metadata: { name: "x", namespace: "default", finalizers: ["a/b"] } },
        "RevisionInvalidSpecification",
        /metadata.finalizers may not be set/,
      ],
      [
        { ...good, metadata: { name: "x" } },
        "RevisionInvalidSpecification",
        /ConfigMap x: it needs metadata.namespace/,
      ],
      [{ ...configMap("x"), dta: {} }, "RevisionPreconditionsNotMet", /ConfigMap default\/x: .*dta/],
      [
        widget("absent.example.com", "x"),
        "RevisionPreconditionsNotMet",
        /does not serve Widget in absent.example.com\/v1/,
      ],
    ];
    for (const [bad, expected, message] of cases) {
      await apply("bad", rollout({ all: [good, bad] }));
      await reason(`${deployments}/bad`, "Progressing", expected, message);
      t.equal(await exists(good), false);
    }
    await deploy("bad", rollout({ all: [good] }));
    await api.patch(`${deployments}/bad`, {
      spec: { template: { metadata: { labels: { "not a key": "x" } } } },
    });
    await reason(`${deployments}/bad`, "Progressing", "InvalidSpecification", /not a key/);
  });

  await t.test("the documented manifest installs, and heals when its namespace is deleted", async (t) => {
    const page = readFileSync(join(projectRoot, "docs/guides/object-deployments.md"), "utf8");
    const input = /```yaml\n(.*?)```/s.exec(page)[1];
    await kubectl("apply", "-f", "-", { input });
    await kubectl("wait", "--for=condition=Ready", "--timeout=90s", "clusterobjectdeployment/greeter");
    t.match(await kubectl("apply", "-f", "-", { input }), /unchanged/);
    await kubectl("replace", "-f", "-", { input });
    const { metadata } = await api.get(`${deployments}/greeter`);
    t.same([metadata.generation, metadata.finalizers], [1, ["chandler.dev/teardown"]]);

    const greeting = configMap("greeting", undefined, "greeter");
    const [before] = await uids([greeting]);
    await api.delete(pathOf(namespace("greeter")));
    const { data } = await api.until(pathOf(greeting), ({ metadata }) => metadata.uid !== before);
    t.same(data, { text: "hello" });
  });

  await t.test("a key that leaves a Secret's stringData leaves the Secret", async (t) => {
    const secret = (stringData) => ({ ...configMap("login"), kind: "Secret", data: undefined, stringData });
    await deploy("login", rollout({ all: [secret({ user: "é", password: "old" })] }));
    await deploy("login", rollout({ all: [secret({ user: "é" })] }));
    t.strictSame((await live(secret())).data, { user: "w6k=" });
  });

  await t.test("a change to an immutable field is reported, and destroys nothing", async (t) => {
    const job = (image) => ({
      ...workload("Job", "migrate"),
      apiVersion: "batch/v1",
      spec: { template: { spec: { restartPolicy: "Never", containers: [{ name: "migrate", image }] } } },
    });
    await deploy("migrate", rollout({ all: [job("old")] }));
    const before = await uids([job()]);
    await apply("migrate", rollout({ all: [job("new")] }));
    await reason(`${deployments}/migrate`, "Ready", "RevisionPreconditionsNotMet", /field is immutable$/);
    await deploy("migrate", rollout({ all: [job("old")] }));
    t.same(await uids([job()]), before);
  });

  await t.test("a cluster-scoped object may name a namespace, but counts once", async (t) => {
    const role = (namespace, verb) => ({
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name: "scoped", namespace },
      rules: [{ apiGroups: [""], resources: ["pods"], verbs: [verb] }],
    });
    await deploy("scoped", rollout({ all: [role("default", "get")] }));
    const before = await uids([role()]);
    await apply("scoped", rollout({ one: [role("default", "list")], two: [role(undefined, "watch")] }));
    await reason(`${deployments}/scoped`, "Progressing", "RevisionInvalidSpecification", /listed twice/);
    t.same((await live(role())).rules[0].verbs, ["get"]);
    await deploy("scoped", rollout({ all: [role(undefined, "get")] }));
    await reason(`${sets}/scoped-1`, "Ready", "Archived");
    t.same(await uids([role()]), before);
  });
}

// A plain create accepts the manifests of these stories, but server-side apply alone would not.
import { definition, named, pathOf, rollout, workload } from "../../support/rollouts.ts";

const podOf = ({ spec }) => spec.template.spec;

export async function mergingStories(t, { api, deploy, live, uids, createByHand }) {
  await t.test("a union switches away from a defaulted member in place, and back", async (t) => {
    const old = [
      workload("Deployment", "union", { pod: { volumes: [{ name: "data" }] } }),
      workload("StatefulSet", "union"),
    ];
    const next = [
      workload("Deployment", "union", {
        strategy: { type: "Recreate" },
        pod: { volumes: [{ name: "data", configMap: { name: "data" } }] },
      }),
      workload("StatefulSet", "union", { updateStrategy: { type: "OnDelete" } }),
    ];
    await deploy("union", rollout({ all: old }));
    const [before, first] = [await uids(old), await live(old[0])];
    await deploy("union", rollout({ all: next }));
    const [app, database] = await Promise.all(next.map(live));
    t.strictSame(
      [app.spec.strategy, podOf(app).volumes, database.spec.updateStrategy],
      [
        { type: "Recreate" },
        [{ name: "data", configMap: { name: "data", defaultMode: 420 } }],
        { type: "OnDelete" },
      ],
    );
    await deploy("union", rollout({ all: old }));
    t.strictSame([(await live(old[0])).spec, await uids(old)], [first.spec, before]);
  });

  await t.test("a Service goes through every type in place", async (t) => {
    const ports = [{ port: 80 }];
    const specs = [
      { type: "LoadBalancer", externalTrafficPolicy: "Local", sessionAffinity: "ClientIP", ports },
      { type: "NodePort", ports },
      { ports },
      { type: "ExternalName", externalName: "localhost" },
      { ports },
    ];
    const seen = [];
    for (const spec of specs) {
      const service = named("v1", "Service", "union", { spec });
      await deploy("service-union", rollout({ all: [service] }));
      seen.push(await live(service));
    }
    t.same(
      seen.map(({ metadata, spec }) => [metadata.uid, spec.type]),
      specs.map(({ type = "ClusterIP" }) => [seen[0].metadata.uid, type]),
    );
  });

  await t.test("a union switches away from a member that another tool set", async (t) => {
    const theirs = {
      env: [
        { name: "A", value: "1" },
        { name: "THEIRS", value: "stays" },
      ],
      livenessProbe: { httpGet: { port: 80 }, periodSeconds: 3 },
    };
    const valueFrom = { fieldRef: { apiVersion: "v1", fieldPath: "metadata.name" } };
    const ours = { env: [{ name: "A", valueFrom }], livenessProbe: { exec: { command: ["true"] } } };
    const budget = (spec) => named("policy/v1", "PodDisruptionBudget", "adopted", { spec });
    const app = (container, seccompProfile) =>
      workload("Deployment", "adopted", { container, pod: { securityContext: { seccompProfile } } });
    await createByHand(app(theirs, { type: "Localhost", localhostProfile: "theirs.json" }));
    await createByHand(budget({ minAvailable: 1 }));
    const next = [app(ours, { type: "RuntimeDefault" }), budget({ maxUnavailable: 1 })];
    await deploy("adopted", rollout({ all: next }, { collisionProtection: "IfNoController" }));
    const {
      containers: [{ env, livenessProbe }],
      securityContext,
    } = podOf(await live(next[0]));
    t.strictSame(
      [env, livenessProbe.exec, livenessProbe.periodSeconds, securityContext, (await live(next[1])).spec],
      [
        [...ours.env, theirs.env[1]],
        ours.livenessProbe.exec,
        3,
        { seccompProfile: { type: "RuntimeDefault" } },
        { maxUnavailable: 1 },
      ],
    );
  });

  await t.test("a CRD drops its conversion webhook, though a CA was injected", async (t) => {
    const plain = definition("converted.example.com");
    const webhook = {
      conversionReviewVersions: ["v1"],
      clientConfig: { service: { namespace: "default", name: "absent" } },
    };
    await deploy(
      "converted",
      rollout({ all: [{ ...plain, spec: { ...plain.spec, conversion: { strategy: "Webhook", webhook } } }] }),
    );
    const { spec } = await api.get(
      "/apis/apiregistration.k8s.io/v1/apiservices/v1alpha1.objectdeployment.chandler.dev",
    );
    await api.patch(pathOf(plain), {
      spec: { conversion: { webhook: { clientConfig: { caBundle: spec.caBundle } } } },
    });
    await deploy("converted", rollout({ all: [plain] }));
    t.strictSame((await live(plain)).spec.conversion, { strategy: "None" });
  });

  await t.test("lists with repeated keys keep their meaning, and do not look like drift", async (t) => {
    const env = [
      { name: "A", value: "first" },
      { name: "B", value: "$(A)" },
      { name: "A", value: "last" },
    ];
    const ports = ["http", "metrics", "health", undefined].map((name) => ({ name, containerPort: 8080 }));
    const pod = {
      imagePullSecrets: [{ name: "pull" }, { name: "pull" }],
      hostAliases: ["a", "b"].map((host) => ({ ip: "127.0.0.1", hostnames: [host] })),
    };
    const app = workload("Deployment", "repeats", { container: { env, ports }, pod });
    const account = named("v1", "ServiceAccount", "repeats", { secrets: pod.imagePullSecrets });
    const rule = { rule: "true" };
    const crd = definition("repeats.example.com", {
      type: "object",
      "x-kubernetes-validations": [rule, rule],
    });
    await deploy("repeats", rollout({ all: [app, account, crd] }));
    const first = await live(app);
    const {
      containers: [container],
      imagePullSecrets,
      hostAliases,
    } = podOf(first);
    t.strictSame(
      [container.env, container.ports, imagePullSecrets, hostAliases, (await live(account)).secrets],
      [
        [
          { name: "B", value: "first" },
          { name: "A", value: "last" },
        ],
        ports.slice(0, 3).map((port) => ({ ...port, protocol: "TCP" })),
        [{ name: "pull" }],
        [{ ip: "127.0.0.1", hostnames: ["a", "b"] }],
        [{ name: "pull" }],
      ],
    );
    await deploy("repeats", rollout({ all: [app, account, crd], more: [] }));
    t.strictSame((await live(app)).spec, first.spec);
  });
}

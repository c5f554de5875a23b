import t from "tap";
import { probeFailures } from "../../registry/objectdeployment/probes.ts";
import { startInProcess } from "../support/chandler.ts";
import {
  conditionIs,
  configMap,
  deployment,
  deployments,
  objectSet,
  probeOn,
  rollout,
  rolloutTools,
  sets,
  widget,
  workload,
  workloadProbes,
} from "../support/rollouts.ts";

t.test("probes", async (t) => {
  const reporting = (manifest, status) => ({
    ...manifest,
    metadata: { ...manifest.metadata, generation: 2 },
    status,
  });
  const failures = (status, assertion) =>
    probeFailures(
      [probeOn("example.com", "Widget", assertion)],
      reporting(widget("example.com", "w", { count: 1, secret: "s" }), status),
    );
  const equal = (fieldA, fieldB) => ({ type: "FieldsEqual", fieldsEqual: { fieldA, fieldB } });
  const value = (fieldPath, value) => ({ type: "FieldValue", fieldValue: { fieldPath, value } });
  const ready = (more) => ({ conditions: [{ type: "Ready", status: "True", ...more }] });
  const cases = [
    [ready({ observedGeneration: 2 }), conditionIs("Ready"), undefined],
    [
      ready({ observedGeneration: 1 }),
      conditionIs("Ready"),
      "ConditionEqual Ready=True: the condition is of an earlier generation",
    ],
    [
      { ...ready(), observedGeneration: 1 },
      conditionIs("Ready"),
      "ConditionEqual Ready=True: its status is of an earlier generation",
    ],
    [
      ready({ message: "fine" }),
      conditionIs("Ready", "False"),
      "ConditionEqual Ready=False: the condition is True (fine)",
    ],
    [{ conditions: "none" }, conditionIs("Ready"), "ConditionEqual Ready=True: the condition is missing"],
    [{ count: 1 }, equal("spec.count", "status.count"), undefined],
    [
      {},
      equal("status.a", "status.b"),
      "FieldsEqual status.a=status.b: status.a is missing and status.b is missing",
    ],
    [{ count: 1 }, value("status.count", "1"), "FieldValue status.count=1: status.count is 1"],
    [{}, value("spec.secret", "t"), "FieldValue spec.secret=t: spec.secret differs"],
  ];
  for (const [status, assertion, expected] of cases)
    t.strictSame(failures(status, assertion), expected ? [`probe ${expected}`] : []);

  const isReady = (manifest, status) =>
    probeFailures(workloadProbes, reporting(manifest, status)).length === 0;
  const counts = { observedGeneration: 2, replicas: 1, updatedReplicas: 1 };
  t.same(
    [
      isReady(workload("StatefulSet", "s"), counts),
      isReady(workload("StatefulSet", "s"), { ...counts, availableReplicas: 1 }),
    ],
    [false, true],
  );
  const idle = workload("Deployment", "d", { replicas: 0 });
  t.same(
    [
      isReady(idle, {}),
      isReady(idle, { observedGeneration: 2, replicas: 1 }),
      isReady(idle, { observedGeneration: 2 }),
    ],
    [false, false, true],
  );
});

t.test("without a cluster", async (t) => {
  const { api, stop } = await startInProcess();
  t.teardown(stop);
  const spec = rollout({ all: [configMap("a")] });
  const refusedFields = async (path, body) =>
    (await api.request("POST", path, { body })).body.details?.causes.map(({ field }) => field);

  await t.test("what cannot work is refused on write", async (t) => {
    const phase = spec.phases[0];
    const cases = {
      "metadata.name": deployment("9lives", spec),
      "spec.template.spec.phases": deployment("a", { ...spec, phases: [] }),
      "spec.template.spec.phases[1].name": deployment("a", { ...spec, phases: [phase, phase] }),
      "spec.template.spec.phases[0].objects": deployment(
        "a",
        rollout({ all: Array.from({ length: 51 }, () => configMap("a")) }),
      ),
      "spec.template.spec.phases[0].objects[0].secretRef": deployment(
        "a",
        rollout({ all: [{ type: "SecretReference" }] }),
      ),
      "spec.template.spec.progressionProbes[0].assertions[0].fieldValue": deployment("a", {
        ...spec,
        progressionProbes: [probeOn("", "Pod", { type: "FieldValue" })],
      }),
      "spec.progressDeadlineMinutes": deployment("a", spec, { progressDeadlineMinutes: 0 }),
    };
    for (const [field, body] of Object.entries(cases))
      t.same(await refusedFields(deployments, body), [field]);
    t.same(await refusedFields(sets, { ...objectSet("a", 1, spec), metadata: { name: "a-2" } }), [
      "metadata.name",
    ]);

    await api.create(sets, objectSet("fixed", 1, spec));
    await t.rejects(
      api.patch(`${sets}/fixed-1`, { spec: { collisionProtection: "None" } }),
      /spec.collisionProtection: Forbidden: field is immutable/,
    );
    await api.patch(`${sets}/fixed-1`, { spec: { lifecycleState: "Archived" } });
    await t.rejects(
      api.patch(`${sets}/fixed-1`, { spec: { lifecycleState: "Active" } }),
      /cannot become active again/,
    );
  });

  await t.test("a deployment says that it needs one, and can be deleted", async (t) => {
    const { apply, reason, states } = rolloutTools(api);
    await apply("alone", spec);
    t.match(await reason(`${deployments}/alone`, "Ready", "NoCluster"), {
      status: "False",
      message: "start Chandler with --kubeconfig",
    });
    await api.delete(`${deployments}/alone`);
    await api.gone(`${deployments}/alone`);
    t.same(await states("alone"), []);
  });
});

// The real workload controllers make the ReplicaSets and pods. The test reports what a scheduler and a kubelet would.
import { conditionOf } from "../../support/api.ts";
import { toolPath, until } from "../../support/environment.ts";
import { launch } from "../../support/processes.ts";
import { deployments, namespace, probed, rollout, sets, workload } from "../../support/rollouts.ts";

const pods = "/api/v1/namespaces/default/pods";

export async function stuckStories(t, { cluster, api, apply, deploy, reason }) {
  const flags = ["--controllers=deployment,replicaset", "--secure-port=0", "--leader-elect=false"];
  const manager = launch(toolPath("kube-controller-manager"), [
    `--kubeconfig=${cluster.kubeconfig}`,
    ...flags,
  ]);
  t.teardown(() => manager.stop("SIGKILL"));

  /** Rolls out a Deployment, and reports this status for its pod. */
  async function rollOutWith(name, status, image = "registry.example/app:1") {
    await apply(name, rollout({ deploy: [workload("Deployment", name, { image })] }, probed));
    const { metadata } = await until("a pod", async () =>
      (await api.get(`${pods}?labelSelector=app%3D${name}`)).items.find(
        ({ spec }) => spec.containers[0].image === image,
      ),
    );
    await api.patch(`${pods}/${metadata.name}/status`, { status });
  }
  const waiting = (reason, message, more) => ({
    containerStatuses: [
      {
        name: "app",
        image: "",
        imageID: "",
        ready: false,
        restartCount: 0,
        state: { waiting: { reason, message } },
        ...more,
      },
    ],
  });
  const crashing = (restartCount) =>
    waiting("CrashLoopBackOff", "back-off 40s", {
      restartCount,
      lastState: { terminated: { reason: "OOMKilled", exitCode: 137 } },
    });
  const unschedulable = (minutesAgo) => ({
    conditions: [
      {
        type: "PodScheduled",
        status: "False",
        reason: "Unschedulable",
        message: "0/3 nodes are available",
        lastTransitionTime: new Date(Date.now() - minutesAgo * 60_000).toISOString(),
      },
    ],
  });
  const crash =
    /the container app of the pod \S+ keeps crashing \(CrashLoopBackOff: it last ended with OOMKilled and exit code 137\)/;
  const noNode = /cannot be scheduled \(Unschedulable: 0\/3 nodes are available\)/;

  await t.test("the cause is named, and the rollout stalls only when a person must act", async (t) => {
    const cases = [
      [
        "no-image",
        waiting("ImagePullBackOff", "manifest unknown"),
        /cannot pull its image \(ImagePullBackOff: manifest unknown\)/,
        "True",
      ],
      [
        "no-config",
        waiting("CreateContainerConfigError", "secret not found"),
        /cannot start .*secret not found/,
        "True",
      ],
      ["crashed-once", crashing(1), crash, undefined],
      ["crashed-often", crashing(5), crash, "True"],
      ["no-node-yet", unschedulable(0), noNode, undefined],
      ["no-node", unschedulable(10), noNode, "True"],
    ];
    await Promise.all(
      cases.map(async ([name, status, message, isStalled]) => {
        await rollOutWith(name, status);
        await reason(`${deployments}/${name}`, "Progressing", "NewClusterObjectSetProgressing", message);
        const stalled = conditionOf(await api.get(`${deployments}/${name}`), "Stalled");
        t.same([stalled?.status, stalled?.reason], [isStalled, isStalled && "WorkloadFailing"], name);
      }),
    );
  });

  await t.test("the pods of the revision before do not stall the one that mends it", async (t) => {
    await rollOutWith("no-image", crashing(1), "registry.example/app:2");
    await reason(`${sets}/no-image-2`, "Ready", "ObjectsNotReady", crash);
    t.equal(conditionOf(await api.get(`${sets}/no-image-2`), "Stalled"), undefined);
  });

  await t.test("pods that Pod Security refuses stall the rollout", async (t) => {
    const [home, app] = [namespace("restricted"), workload("Deployment", "refused")];
    home.metadata.labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    app.metadata.namespace = "restricted";
    // A pod that comes before its namespace's service account is refused for that reason instead.
    await deploy("refused", rollout({ home: [home] }));
    await api.until("/api/v1/namespaces/restricted/serviceaccounts/default", () => true);
    await apply("refused", rollout({ home: [home], deploy: [app] }, probed));
    t.match(await reason(`${deployments}/refused`, "Stalled", "WorkloadFailing"), {
      message:
        /Deployment restricted\/refused: its pods cannot be created \(FailedCreate: .*violates PodSecurity "restricted:latest"/,
    });
  });
}

// The tutorials run command by command. Each test lists all that it changes on its page.
import { cpSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { untilAggregated } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { freePort, needs } from "../support/environment.ts";
import { runDeployments } from "../support/extensions.ts";
import { followTutorial, linkClone } from "./reader.ts";

t.test("install an operator", needs({ tools: clusterTools }), async (t) => {
  // A control plane and a stand-in for the kubelet take the place of kind.
  const cluster = await startCluster({ controllerManager: false });
  const kubelet = await runDeployments(cluster.api);
  t.teardown(() => {
    kubelet.stop();
    return cluster.stop();
  });
  const clone = linkClone();
  cpSync(cluster.kubeconfig, join(clone, ".tutorial/kubeconfig"));
  await followTutorial(t, "install-an-operator.md", {
    clone,
    replacements: [
      ["npm run build", ""],
      ["kind create cluster --name chandler", ""],
      ["kind delete cluster --name chandler", ""],
      ["--bind-address 0.0.0.0", "--bind-address 127.0.0.1"],
      ["8443", await freePort()],
    ],
    variables: { ADDRESS: "127.0.0.1" },
    onServing: () => untilAggregated(cluster.api),
  });
});

t.test("release to a fleet", needs({ tools: ["kubectl", "crane", "helm"] }), async (t) => {
  await followTutorial(t, "release-to-a-fleet.md", {
    clone: linkClone(),
    replacements: [
      ["8443", await freePort()],
      ["5001", await freePort()],
    ],
  });
});

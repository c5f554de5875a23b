import { join } from "node:path";
import t from "tap";
import { chandlerBin, readyUrl } from "../support/chandler.ts";
import { freePort, needs, scratch } from "../support/environment.ts";
import { kubectlFor } from "../support/kubectl.ts";
import { folderOf, podLauncher } from "../support/pod.ts";
import { attempt } from "../support/processes.ts";

const account = folderOf({ token: "secret", namespace: "ci", "ca.crt": "" });
const launchInPod = await podLauncher(account, String(await freePort()));
const inPod = launchInPod ? needs({ tools: ["kubectl"] }) : { skip: "needs mount namespaces" };

t.test("a pod with a service account token runs standalone when asked to", inPod, async (t) => {
  const dataDir = scratch();
  const running = launchInPod([chandlerBin, "serve", "--standalone", "--port=0", "--data-dir", dataDir]);
  t.teardown(() => running.stop());
  t.match(await readyUrl(running), /^https:\/\/127\.0\.0\.1:/);
  t.match(await kubectlFor(join(dataDir, "kubeconfig"))("api-resources"), "clustercatalogs");
});

t.test("--standalone contradicts --kubeconfig", async (t) => {
  const { code, stderr } = await attempt(process.execPath, [
    chandlerBin,
    "serve",
    "--standalone",
    "--kubeconfig=x",
  ]);
  t.equal(code, 1);
  t.match(stderr, /--standalone.*cannot be used with.*--kubeconfig/);
});

// These stories delete deployments and sets.
import { ClusterClient } from "../../../cluster/client.ts";
import { configMap, deployments, pathOf, rollout, sets } from "../../support/rollouts.ts";

export async function deletionStories(
  t,
  { cluster, api, kubectl, deploy, reason, live, exists, uids, states, createByHand },
) {
  await t.test("deletion goes backwards and names what is left; orphaning leaves all running", async (t) => {
    const [base, top] = [configMap("base"), configMap("top")];
    const spec = rollout({ base: [base], top: [top] });
    await deploy("stack", spec);
    const before = await uids([base, top]);
    await kubectl("delete", "clusterobjectdeployment", "stack", "--cascade=orphan");
    t.equal((await api.get(`${sets}/stack-1`)).metadata.ownerReferences, undefined);
    await deploy("stack", spec);
    t.same(await states("stack"), ["1 Active"], "a new deployment adopts the revision");
    await kubectl("delete", "clusterobjectdeployment", "stack", "--cascade=orphan");
    await kubectl("delete", "clusterobjectset", "stack-1", "--cascade=orphan");
    await deploy("stack", spec);
    t.same(await uids([base, top]), before);

    await api.patch(pathOf(top), { metadata: { finalizers: ["example.com/hold"] } });
    await api.delete(`${deployments}/stack`, { propagationPolicy: "Foreground" });
    await reason(
      `${deployments}/stack`,
      "Ready",
      "Deleting",
      /phase top: ConfigMap default\/top: it waits for the finalizers example.com\/hold/,
    );
    t.equal((await live(base)).metadata.deletionTimestamp, undefined);
    await api.patch(pathOf(top), { metadata: { finalizers: null } });
    await api.gone(`${deployments}/stack`);
    t.same([await exists(base), await states("stack")], [false, []]);
  });

  await t.test("orphaning a deployment ends the teardown that had begun", async (t) => {
    const [base, top] = [configMap("regret-base"), configMap("regret-top")];
    await deploy("regret", rollout({ base: [base], top: [top] }));
    await api.patch(pathOf(top), { metadata: { finalizers: ["example.com/hold"] } });
    await api.delete(`${deployments}/regret`);
    await reason(`${sets}/regret-1`, "Ready", "Archiving", /example.com\/hold/);
    await api.delete(`${deployments}/regret`, { propagationPolicy: "Orphan" });
    await api.gone(`${deployments}/regret`);
    await api.patch(pathOf(top), { metadata: { finalizers: null } });
    await api.gone(`${sets}/regret-1`);
    t.equal(await exists(base), true);
  });

  await t.test("a delete's preconditions reach the cluster", async (t) => {
    const client = await ClusterClient.connect(cluster.kubeconfig);
    t.teardown(() => client.close());
    const guarded = configMap("guarded");
    await createByHand(guarded);
    const body = { preconditions: { uid: "another" } };
    await t.rejects(client.request("DELETE", pathOf(guarded), { body }), { code: 409 });
    t.equal(await exists(guarded), true);
  });
}

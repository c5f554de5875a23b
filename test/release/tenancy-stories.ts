// These stories need a cluster, for Secrets, the address guard and the deletion of namespaces.
import { conditionOf } from "../support/api.ts";
import { until } from "../support/environment.ts";
import { GROUP } from "../support/releases.ts";

const messageOf = (object) => conditionOf(object, "Ready").message;

/** `closed` is a registry that demands a password, which the server has in --registry-auth. */
export function tenancyStories(closed) {
  const addSecret = (world, { namespace }, name, stringData) =>
    world.api.create(`/api/v1/namespaces/${namespace}/secrets`, { metadata: { name }, stringData });
  const basicLogin = { username: closed.username, password: closed.password };

  return {
    async "a push uses its own namespace's Secret, and nobody else's login"(t, world) {
      const [owner, stranger] = await Promise.all(["owner", "stranger"].map(world.tenant));
      await addSecret(world, owner, "login", basicLogin);
      await owner.addTarget(closed.host, { solarSecretRef: { name: "login" } });
      await owner.release("shop");
      await owner.ready("ReleaseBinding", "shop");

      await stranger.addTarget(closed.host);
      await stranger.release("shop");
      t.match(messageOf(await stranger.says("Target", "edge", "ReleaseFailed")), /401.*push secret/);

      await owner.grant("push", stranger, "Target", "Registry");
      await stranger.change("Target", "edge", { renderRegistryRef: { namespace: "owner" } });
      const failsWith = (text) =>
        stranger.until("Target", "edge", (target) => messageOf(target).includes(text));
      await failsWith("the Secret login does not exist in the namespace stranger");
      await addSecret(world, stranger, "login", basicLogin);
      await failsWith("must be a Docker config");
      await world.api.patch("/api/v1/namespaces/stranger/secrets/login", {
        stringData: { ".dockerconfigjson": closed.dockerConfig },
      });
      await world.api.refresh(stranger.path("Target", "edge"));
      t.match((await stranger.ready("Target", "edge")).status.chartURL, "/stranger/bootstrap-edge:v0.0.0");
    },

    async "a Target's reporter may report for that Target alone"(t, world) {
      const client = await world.tenant("reporting");
      await client.addTarget(world.registry.host);
      await client.release("shop");
      await client.ready("ReleaseBinding", "shop");
      const rule = {
        apiGroups: [GROUP],
        resources: ["targets/report"],
        resourceNames: ["edge"],
        verbs: ["create"],
      };
      await world.cluster.grant("edge", [rule], "reporting");
      const reporter = await world.cluster.clientFor("edge");
      t.teardown(reporter.close);
      const [{ published }] = (await client.get("Target", "edge")).status.releases;
      const body = {
        reason: "InstallSucceeded",
        timestamp: new Date().toISOString(),
        metadata: { "oci-digest": published.digest },
      };
      const post = async (name) =>
        (await reporter.request("POST", `${client.path("Target", name)}/report`, { body })).status;
      await until("the grant to hold", async () => (await post("edge")) === 200);
      t.equal((await client.get("TargetRelease", "edge:shop")).spec.reported.state, "Installed");
      t.equal(await post("other"), 403);
    },

    async "a ReleasePlan reads no Target or version that its asker may not"(t, world) {
      const [fleet, team] = await Promise.all(["plans-fleet", "plans"].map(world.tenant));
      await fleet.addTarget(world.registry.host, {}, { userdata: { code: "private" } });
      await fleet.grant("bind", team, "ReleaseBinding", "Target");
      await team.addVersion("shop", "1.0.0");
      await team.bind("shop", { name: "edge", namespace: fleet.namespace });
      await world.cluster.grant(
        "planner",
        [{ apiGroups: [GROUP], resources: ["*"], verbs: ["list", "create"] }],
        "plans",
      );
      const planner = await world.cluster.clientFor("planner");
      t.teardown(planner.close);
      const spec = { follow: { component: "shop" }, computedValues: "target.userdata" };
      const body = { apiVersion: `${GROUP}/v1alpha1`, kind: "ReleasePlan", metadata: { name: "shop" }, spec };
      const ask = (api) => api.request("POST", team.path("ReleasePlan"), { body });
      t.match((await ask(world.api)).body.status.targets, [
        { action: "Install", changes: [{ to: '"private"' }] },
      ]);
      const reply = await ask(planner);
      t.strictSame(reply.body.status, { version: "1.0.0", targets: [], unchanged: 0, blockers: [] });
      t.match(reply.headers.warning, "plans-fleet are left out");

      await fleet.addVersion("secret", "1.0.0");
      await fleet.grant("use", team, "Release", "ComponentVersion");
      const follow = { component: "secret", namespace: fleet.namespace };
      await team.add("Release", "shop", { follow });
      await team.until("Release", "shop", ({ status }) => status.componentVersion);
      for (const foreign of [
        { componentVersionRef: { name: "secret-1.0.0", namespace: fleet.namespace } },
        { follow },
        { follow: { component: "secret" }, suspend: true },
      ]) {
        body.spec = foreign;
        t.match((await ask(planner)).body, { code: 403, message: /componentversions.*plans-fleet/ });
      }
    },

    async "a loopback host that no flag names is not contacted, and its namespace can still go"(t, world) {
      const client = await world.tenant("guarded");
      const proxy = await world.proxy(t);
      await client.addTarget(proxy.host.replace("127.0.0.1", "localhost"));
      await client.release("shop");
      await client.add("Profile", "all", { releaseRef: { name: "shop" }, targetSelector: {} });
      await client.until("Target", "edge", (target) =>
        target.status.conditions?.some(({ message }) => /loopback/.test(message)),
      );
      await client.until("Profile", "all", ({ status }) => status.matchedTargets === 1);
      t.same(proxy.requests, []);
      await world.api.delete("/api/v1/namespaces/guarded");
      await world.api.gone("/api/v1/namespaces/guarded");
    },

    async "the cluster's garbage collector takes a Profile's bindings and a Target's tasks"(t, world) {
      const client = await world.tenant("collected");
      await client.addTarget(world.registry.host);
      await client.addVersion("shop", "1.0.0");
      await client.add("Release", "shop", { componentVersionRef: { name: "shop-1.0.0" } });
      await client.add("Profile", "all", { releaseRef: { name: "shop" }, targetSelector: {} });
      const first = await client.nextBootstrap();
      await client.remove("Profile", "all");
      t.match(await client.nextBootstrap(first), /v0\.0\.1$/);
      await client.remove("Target", "edge");
      await until("the tasks to go", async () => (await client.list("RenderTask")).length === 0);
    },
  };
}

// These stories ask a ReleasePlan about edits whose effect is easy to miss.
import { GROUP } from "../support/releases.ts";

/** Publishes the Release shop on one Target. `plan` answers for an edit of a Release's spec. */
async function startSite(world, namespace) {
  const client = await world.tenant(namespace);
  await client.addTarget(world.registry.host);
  await client.release("shop", { values: { a: 1 } });
  await client.until("Target", "edge", ({ status }) => status.releases?.[0]?.published);
  await client.ready("ReleaseBinding", "shop");
  async function plan(name, changes) {
    const spec = { ...(await client.get("Release", name)).spec, ...changes };
    const body = { apiVersion: `${GROUP}/v1alpha1`, kind: "ReleasePlan", metadata: { name }, spec };
    const reply = await world.api.request("POST", client.path("ReleasePlan"), { body });
    return reply.status === 201 ? { ...reply.body.status, warning: reply.headers.warning } : reply.body;
  }
  return { client, plan };
}

export const planStories = {
  async "a plan shows an empty map, and refuses what the Release would refuse"(t, world) {
    const { plan } = await startSite(world, "plan-edits");
    const { targets } = await plan("shop", { values: { a: 1, cache: { emptyDir: {} } } });
    t.strictSame(targets[0]?.changes, [{ path: "values.cache.emptyDir", to: "{}" }]);
    t.match(await plan("shop", { uniqueName: "other" }), { code: 422, message: /uniqueName.*immutable/ });
  },

  async "a plan that may win a conflict shows what it would replace"(t, world) {
    const { client, plan } = await startSite(world, "plan-rivals");
    await client.addVersion("shop", "1.1.0");
    await client.add("Release", "rival", { componentVersionRef: { name: "shop-1.1.0" }, priority: -1 });
    await client.bind("rival");
    await client.says("ReleaseBinding", "rival", "UniqueNameConflict");
    t.strictSame((await plan("rival", { targetNamespace: "shops" })).targets, []);
    t.match(await plan("rival", { targetNamespace: "shops", priority: 10 }), {
      targets: [{ name: "edge", action: "Reinstall", fromVersion: "1.0.0" }],
      warning: "assumes that the Release wins its conflict on 1 Target",
    });
  },

  async "a plan is blocked while a Target has no Registry"(t, world) {
    const { client, plan } = await startSite(world, "plan-adrift");
    await client.change("Target", "edge", { renderRegistryRef: { name: "typo" } });
    await client.says("Target", "edge", "NotFound", "RegistryResolved");
    t.match(await plan("shop", { targetNamespace: "shops" }), {
      targets: { length: 0 },
      blockers: [{ reason: "RegistryNotResolved", message: /^plan-adrift\/edge: .*typo/ }],
    });
  },
};

// Without a cluster, Chandler follows ownerReferences itself.
import t from "tap";
import { discoveryPath } from "../support/api.ts";
import { startInProcess } from "../support/chandler.ts";
import { until } from "../support/environment.ts";
import { discovery, namesOf } from "../support/plain-server.ts";

const { api, stop } = await startInProcess();
t.teardown(stop);

const held = { finalizers: ["test.dev/hold"] };
const referenceTo = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  apiVersion,
  kind,
  name,
  uid,
  blockOwnerDeletion: true,
});

function familyIn(namespace) {
  const path = `${discoveryPath(namespace)}/discoveries`;
  const names = async () => namesOf(await api.get(path));
  return {
    names,
    add: (name, owners = [], metadata = {}) =>
      api.create(path, discovery(name, { ownerReferences: owners.map(referenceTo), ...metadata })),
    change: (name, metadata) => api.patch(`${path}/${name}`, { metadata }),
    remove: (name, propagationPolicy) => api.delete(`${path}/${name}`, { propagationPolicy }),
    metadataOf: async (name) => (await api.get(`${path}/${name}`)).metadata,
    deleting: (name) => api.until(`${path}/${name}`, ({ metadata }) => metadata.deletionTimestamp),
    /** The names that are left, once there are this many. */
    left: (count) =>
      until(`${count} objects in ${namespace}`, async () => (await names()).length === count).then(names),
  };
}

t.test("a background deletion takes a whole chain, and nothing else", async (t) => {
  const { add, remove, left } = familyIn("background");
  await add("grandchild", [await add("child", [await add("parent")])]);
  await add("stranger");
  t.equal((await remove("parent", "Background")).status, "Success");
  t.strictSame(await left(1), ["stranger"]);
});

t.test("a foreground deletion waits for the dependents that block it, at any depth", async (t) => {
  const { add, change, remove, deleting, metadataOf, left } = familyIn("foreground");
  const parent = await add("parent");
  await add("grandchild", [await add("child", [parent])], held);
  await add("loose", [], {
    ...held,
    ownerReferences: [{ ...referenceTo(parent), blockOwnerDeletion: false }],
  });
  await remove("parent", "Foreground");
  await Promise.all(["grandchild", "loose"].map(deleting));
  for (const name of ["parent", "child"])
    t.strictSame((await metadataOf(name)).finalizers, ["foregroundDeletion"]);
  await change("grandchild", { finalizers: null });
  t.strictSame(await left(1), ["loose"]);
});

t.test("an orphaning deletion leaves the dependents, without their reference", async (t) => {
  const { add, remove, metadataOf, left } = familyIn("orphan");
  await add("child", [await add("parent")]);
  await remove("parent", "Orphan");
  t.strictSame(await left(1), ["child"]);
  t.equal((await metadataOf("child")).ownerReferences, undefined);
});

t.test("a dependent stays until its last owner goes", async (t) => {
  const { add, remove, metadataOf, left } = familyIn("shared");
  const owners = [await add("first"), await add("second")];
  await add("child", owners);
  await remove("first", "Foreground");
  t.strictSame(await left(2), ["child", "second"]);
  t.strictSame((await metadataOf("child")).ownerReferences, [referenceTo(owners[1])]);
  await remove("second");
  t.strictSame(await left(0), []);
});

for (const policy of ["Background", "Foreground"]) {
  t.test(`a cycle goes in a ${policy} deletion`, async (t) => {
    const { add, change, remove, left } = familyIn(`cycle-${policy.toLowerCase()}`);
    const last = await add("c", [await add("b", [await add("a")])]);
    await change("a", { ownerReferences: [referenceTo(last)] });
    await remove("a", policy);
    t.strictSame(await left(0), []);
  });
}

t.test("an owner counts by uid, and one that cannot be checked keeps its dependent", async (t) => {
  const { add, left } = familyIn("identity");
  const parent = await add("parent");
  await add("foreign", [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a", uid: "a" } }]);
  await add("stale", [{ ...parent, metadata: { name: "parent", uid: "earlier" } }]);
  t.strictSame(await left(2), ["foreign", "parent"]);
});

t.test("garbage that was left before a start is collected", async (t) => {
  const path = `${discoveryPath()}/discoveries`;
  const idle = await startInProcess({}, { reconcile: false });
  const parent = await idle.api.create(path, discovery("parent"));
  await idle.api.create(path, discovery("child", { ownerReferences: [referenceTo(parent)] }));
  await idle.api.delete(`${path}/parent`, { propagationPolicy: "Foreground" });
  await idle.stop();
  const next = await startInProcess({ dataDir: idle.dataDir });
  t.teardown(next.stop);
  await next.api.gone(`${path}/parent`);
  t.strictSame(namesOf(await next.api.get(path)), []);
});

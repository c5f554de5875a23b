// These stories hand objects from one revision to the next.
import { until } from "../../support/environment.ts";
import {
  configMap,
  deployments,
  objectSet,
  pathOf,
  probed,
  rollout,
  sets,
  workload,
} from "../../support/rollouts.ts";

export async function updateStories(
  t,
  { api, kubectl, apply, deploy, reason, live, exists, uids, states, run },
) {
  await t.test("an update hands shared objects on, and drops the others only when it is ready", async (t) => {
    const [shared, old, app] = [
      configMap("shared", { a: "1", b: "2" }),
      configMap("old"),
      workload("Deployment", "app"),
    ];
    const first = rollout({ config: [shared, old] });
    await deploy("update", first, { revisionHistoryLimit: 2 });
    const before = await uids([shared]);
    await apply("update", rollout({ config: [configMap("shared", { a: "3" })], deploy: [app] }, probed), {
      revisionHistoryLimit: 2,
    });
    await reason(`${sets}/update-1`, "Ready", "Superseded", /revision 2 has taken it over/);
    t.strictSame([(await live(shared)).data, await exists(old)], [{ a: "3" }, true]);
    await run(app);
    await api.gone(pathOf(old));

    await deploy("update", first, { revisionHistoryLimit: 2 });
    await reason(`${sets}/update-2`, "Ready", "Archived");
    t.same(await states("update"), ["1 Archived", "2 Archived", "3 Active"]);
    t.same([await uids([shared]), await exists(old), await exists(app)], [before, true, false]);
    await deploy("update", first, { revisionHistoryLimit: 0 });
    await until("pruning", async () => (await states("update")).length === 1);

    await api.delete(`${sets}/update-3`);
    await api.gone(`${sets}/update-3`);
    await api.ready(`${sets}/update-4`);
    t.same(
      await uids([shared]),
      before,
      "a revision that is deleted by hand is replaced, and nothing is recreated",
    );
  });

  await t.test("sets work without a deployment, which does not take them unasked", async (t) => {
    const [both, first] = [configMap("by-hand"), configMap("by-hand-first")];
    await api.create(sets, objectSet("hand", 1, rollout({ all: [both, first] })));
    await api.ready(`${sets}/hand-1`);
    await api.create(
      sets,
      objectSet("hand", 2, rollout({ all: [both], deploy: [workload("Deployment", "never")] }, probed)),
    );
    await reason(`${sets}/hand-1`, "Ready", "Superseded");
    const before = await uids([both, first]);
    await kubectl("delete", "clusterobjectset", "hand-2");
    await api.until(pathOf(both), ({ metadata }) => metadata.annotations["chandler.dev/revision"] === "1");
    t.same(
      [await uids([both, first]), await exists(workload("Deployment", "never"))],
      [before, false],
      "the earlier revision gets its objects back",
    );
    await apply("hand", rollout({ all: [both] }));
    await reason(`${deployments}/hand`, "Progressing", "UnmanagedRevision");
  });

  await t.test("in a stuck update, each object is restored as the revision that had it", async (t) => {
    const [taken, waiting] = [configMap("taken", { is: "old" }), configMap("waiting", { is: "old" })];
    await deploy("stuck", rollout({ all: [taken, waiting] }));
    const gate = [configMap("taken", { is: "new" }), workload("Deployment", "stuck")];
    await apply("stuck", rollout({ gate, rest: [configMap("waiting", { is: "new" })] }, probed));
    await reason(`${sets}/stuck-2`, "Ready", "ObjectsNotReady");
    const { resourceVersion } = (await live(taken)).metadata;
    const watch = await api.watch(
      `/api/v1/namespaces/default/configmaps?fieldSelector=metadata.name%3Dtaken&resourceVersion=${resourceVersion}`,
    );
    await api.patch(pathOf(taken), { metadata: { annotations: null } });
    await api.until(pathOf(taken), ({ metadata }) => metadata.annotations["chandler.dev/revision"] === "2");
    for (const object of [taken, taken, waiting]) {
      await api.delete(pathOf(object));
      await api.until(pathOf(object), () => true);
    }
    watch.close();
    t.same([...new Set(watch.events.map(({ object }) => object.data.is))], ["new"]);
    t.same((await live(waiting)).data, { is: "old" });

    await api.patch(`${deployments}/stuck`, { spec: { suspend: true } });
    await reason(`${deployments}/stuck`, "Progressing", "Suspended", /stuck-2 is not complete/);
    await api.delete(`${deployments}/stuck`, { propagationPolicy: "Foreground" });
    await api.gone(`${deployments}/stuck`);
    t.same([await exists(taken), await exists(waiting)], [false, false]);
  });

  await t.test("an object that is handed to a revision goes with it, though never reached", async (t) => {
    const [handed, gate] = [configMap("handed"), workload("Deployment", "handed")];
    await deploy("handed", rollout({ all: [handed] }));
    await apply("handed", rollout({ gate: [gate], rest: [handed] }, probed));
    await reason(`${sets}/handed-2`, "Ready", "ObjectsNotReady");
    await api.delete(`${sets}/handed-1`);
    await api.gone(`${sets}/handed-1`);
    t.equal(await exists(handed), true);
    await api.delete(`${deployments}/handed`);
    await api.gone(`${deployments}/handed`);
    t.equal(await exists(handed), false);
  });
}

// No crash, outage or lost data folder may cost the cluster an object.
import { cpSync } from "node:fs";
import t from "tap";
import { startChandler } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { needs, scratch, until } from "../support/environment.ts";
import {
  configMap,
  definition,
  deployments,
  pathOf,
  rollout,
  rolloutTools,
  sets,
  widget,
  workload,
} from "../support/rollouts.ts";

t.test("recovery on a real control plane", needs({ tools: clusterTools }), async (t) => {
  const cluster = await startCluster({ controllerManager: false });
  const start = (options) => startChandler({ cluster, flags: ["--groups", "objectdeployment"], ...options });
  let chandler = await start();
  t.teardown(() => Promise.all([chandler.stop(), cluster.stop()]));
  await cluster.startControllerManager();
  const { api } = cluster;
  const { apply, deploy, reason, live, exists, uids, states } = rolloutTools(api);
  const continueOn = async (dataDir) => {
    await chandler.stop();
    chandler = await start({ dataDir, port: chandler.port });
  };
  const backUp = async () => {
    const copy = scratch();
    await chandler.stop();
    cpSync(chandler.dataDir, copy, { recursive: true });
    await continueOn(chandler.dataDir);
    return copy;
  };

  /** Counts the matching requests that kube-apiserver has served for the kinds that are deployed here. */
  async function counted(test) {
    const lines = (await api.get("/metrics"))
      .split("\n")
      .filter((line) =>
        /^apiserver_request_total\{.*resource="(deployments|widgets|customresourcedefinitions)"/.test(line),
      );
    return lines.filter(test).reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  }
  const writes = () =>
    counted((line) => /dry_run="".*subresource="",verb="(APPLY|PATCH|POST|PUT|DELETE)"/.test(line));

  const [crd, data, app, extra] = [
    definition("c.example.com"),
    widget("c.example.com", "data"),
    workload("Deployment", "app"),
    configMap("extra"),
  ];
  const first = rollout({ crds: [crd], apps: [data, app] });
  const second = rollout({
    crds: [crd],
    apps: [data, workload("Deployment", "app", { image: "registry.example/app:2" }), extra],
  });
  const imageOf = async () => (await live(app)).spec.template.spec.containers[0].image;

  await t.test("a settled deployment makes no writes, even after a restart", async (t) => {
    await deploy("app", first);
    const dryRuns = () => counted((line) => line.includes('dry_run="All"'));
    const versions = async () =>
      Promise.all(
        [`${deployments}/app`, `${sets}/app-1`].map(
          async (path) => (await api.get(path)).metadata.resourceVersion,
        ),
      );
    const before = { writes: await writes(), dryRuns: await dryRuns(), versions: await versions() };
    t.ok(before.writes >= 3, "the count sees writes");
    chandler = await chandler.restart();
    await until("every object to be checked", async () => (await dryRuns()) >= before.dryRuns + 3);
    t.same([await writes(), await versions()], [before.writes, before.versions]);
  });

  await t.test(
    "an older copy of the data folder changes nothing until the manifest is applied",
    async (t) => {
      const older = await backUp();
      await deploy("app", rollout({ crds: [crd], apps: [data, app, extra] }));
      await deploy("app", second);
      const before = [await uids([crd, data, app, extra]), await writes()];
      await continueOn(older);
      await reason(
        `${deployments}/app`,
        "Ready",
        "Superseded",
        /objects of revision 3, which this data folder does not know/,
      );
      t.same(
        [await uids([crd, data, app, extra]), await writes(), await imageOf()],
        [...before, "registry.example/app:2"],
      );
      await deploy("app", second);
      await reason(`${sets}/app-1`, "Ready", "Archived");
      t.same(
        [await uids([crd, data, app, extra]), await states("app")],
        [before[0], ["1 Archived", "3 Active"]],
      );
    },
  );

  await t.test("an older copy with the same template takes its objects back", async (t) => {
    const older = await backUp();
    await deploy("app", rollout({ crds: [crd], apps: [data, app, extra] }));
    await deploy("app", second);
    const before = await uids([crd, data, app, extra]);
    await continueOn(older);
    await api.until(pathOf(app), ({ metadata }) => metadata.annotations["chandler.dev/revision"] === "3");
    await api.ready(`${deployments}/app`);
    t.same(await uids([crd, data, app, extra]), before);
  });

  await t.test(
    "an older copy that was in the middle of a teardown spares what was deployed since",
    async (t) => {
      const [base, top] = [configMap("base"), configMap("top")];
      const spec = rollout({ base: [base], top: [top] });
      await deploy("again", spec);
      await api.patch(pathOf(top), { metadata: { finalizers: ["example.com/hold"] } });
      await api.delete(`${deployments}/again`);
      await reason(`${sets}/again-1`, "Ready", "Archiving", /example.com\/hold/);
      const older = await backUp();
      await api.patch(pathOf(top), { metadata: { finalizers: null } });
      await api.gone(`${deployments}/again`);
      await deploy("again", spec);
      const before = await uids([base, top]);
      await continueOn(older);
      await api.gone(`${deployments}/again`);
      t.same(await uids([base, top]), before);
    },
  );

  await t.test("after a wiped data folder the same manifest re-adopts every object", async (t) => {
    const before = await uids([crd, data, app, extra]);
    // A canary that does carry an ownerReference shows when the garbage collector has seen the loss.
    const {
      apiVersion,
      kind,
      metadata: { name, uid },
    } = await api.get(`${sets}/app-3`);
    await continueOn(scratch());
    await api.create("/api/v1/namespaces/default/configmaps", {
      metadata: { name: "canary", ownerReferences: [{ apiVersion, kind, name, uid }] },
    });
    await api.gone(pathOf(configMap("canary")));
    t.same([(await api.get(deployments)).items, await uids([crd, data, app, extra])], [[], before]);
    await deploy("app", second);
    t.same([await uids([crd, data, app, extra]), await states("app")], [before, ["3 Active"]]);
    await api.delete(`${deployments}/app`);
    await api.gone(`${deployments}/app`);
    t.same(
      [await exists(crd), await exists(app), await exists(extra)],
      [false, false, false],
      "and owns them again",
    );
  });

  await t.test(
    "a kill between deleting and creating a replaced object brings back only the new one",
    async (t) => {
      const [old, next] = [
        workload("Deployment", "moved"),
        workload("Deployment", "moved", { label: "next" }),
      ];
      await deploy("moved", rollout({ all: [old] }));
      const { metadata } = await api.patch(pathOf(old), { metadata: { finalizers: ["example.com/hold"] } });
      await apply("moved", rollout({ all: [next] }), { onImmutableChange: "Replace" });
      await api.until(pathOf(old), ({ metadata }) => metadata.deletionTimestamp);
      await chandler.stop("SIGKILL");
      const watch = await api.watch(
        `/apis/apps/v1/deployments?fieldSelector=metadata.name%3Dmoved&resourceVersion=${metadata.resourceVersion}`,
      );
      await api.patch(pathOf(old), { metadata: { finalizers: null } });
      chandler = await chandler.restart();
      await api.ready(`${deployments}/moved`);
      await watch.until(({ type }) => type === "ADDED");
      watch.close();
      const created = watch.events.filter(({ type }) => type === "ADDED");
      t.strictSame(
        created.map(({ object }) => object.spec.selector),
        [next.spec.selector],
      );
    },
  );

  await t.test(
    "kills of Chandler and kube-apiserver, during a rollout and a teardown, converge",
    async (t) => {
      const phases = Array.from({ length: 20 }, (_, phase) => [
        `p${phase}`,
        Array.from({ length: 25 }, (_, index) => configMap(`m-${phase}-${index}`, undefined, "many")),
      ]);
      await cluster.createNamespace("many");
      const listed = async () => (await api.get("/api/v1/namespaces/many/configmaps")).items;
      const killChandler = async (removeObstacle) => {
        await chandler.stop("SIGKILL");
        const count = (await listed()).length;
        await removeObstacle();
        chandler = await chandler.restart();
        return count;
      };
      const killApiserver = async () => {
        await cluster.killApiserver();
        await cluster.startApiserver();
      };
      const when = (test) => until(`a count with ${test}`, async () => test((await listed()).length));

      // An obstacle in the last phase keeps the work from ending before the kill, however late that comes.
      const [first, last] = ["m-0-0", "m-19-0"].map((name) => configMap(name, undefined, "many"));
      await api.apply(pathOf(last), last);
      await apply("many", rollout(Object.fromEntries(phases)));
      await when((count) => count > 1);
      t.ok((await killChandler(() => api.delete(pathOf(last)))) < 500, "killed in the middle of the rollout");
      const early = await listed();
      await killApiserver();
      await api.ready(`${deployments}/many`);
      const all = new Set((await listed()).map(({ metadata }) => metadata.uid));
      t.same(
        [all.size, early.filter(({ metadata }) => !all.has(metadata.uid)), await states("many")],
        [500, [], ["1 Active"]],
      );

      await api.delete(pathOf(configMap("m-3-3", undefined, "many")));
      await api.until(
        pathOf(configMap("m-3-3", undefined, "many")),
        () => true,
        "the watch to have survived",
      );

      const setFinalizers = (finalizers) => api.patch(pathOf(first), { metadata: { finalizers } });
      await setFinalizers(["test.example/hold"]);
      await api.delete(`${deployments}/many`);
      await when((count) => count < 500);
      t.ok((await killChandler(() => setFinalizers(null))) > 0, "killed in the middle of the teardown");
      await killApiserver();
      await api.gone(`${deployments}/many`);
      t.same([await listed(), await states("many")], [[], []]);
    },
  );
});

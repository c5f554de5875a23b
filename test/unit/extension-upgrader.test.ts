// These tests drive the upgrader with a planner that stands in for the catalogs and the cluster.
import t from "tap";
import { Upgrader } from "../../controllers/extension/upgrader.ts";
import { readNeighbours } from "../../registry/extension/dependencies/neighbours.ts";

const bundle = { packageName: "app", name: "app.v1", version: "1.0.0" };
const spec = { namespace: "default", source: { catalog: { packageName: "app" } } };

t.test("an extension that is deleted during its checks installs no dependency", async (t) => {
  const abort = new AbortController();
  const created = [];
  const installs = [{ install: { package: "db", name: "db.v1" }, spec, blockers: [] }];
  const planner = {
    checkDependencies: async () => ({ blockers: [], plan: { installs, awaited: [], warnings: [] } }),
    render: async () => ({}),
    async preflight() {
      abort.abort(new Error("deleted"));
      return { blockers: [] };
    },
  };
  const upgrader = new Upgrader({
    context: { registry: { create: async (_kind, object) => created.push(object) } },
    services: { planner },
    apis: { check: async () => false, forget() {} },
  });
  const history = { installed: bundle, mustAdopt: true, kept: [] };
  const advancing = upgrader.advance({
    extension: { metadata: { name: "app" }, spec },
    observed: { name: "app", spec, history, clusterCatalogs: [], signal: abort.signal },
    status: { during: (_mark, work) => work() },
  });
  await t.rejects(advancing, /deleted/);
  t.strictSame(created, []);
});

t.test("an upgrade waits until it is known what each other extension runs", async (t) => {
  const pinned = { ...spec, source: { catalog: { packageName: "app", version: "2.0.0" } } };
  const upgrader = new Upgrader({
    context: {},
    services: {
      planner: {
        checkDependencies: async () => ({ blockers: [] }),
        render: async () => ({}),
        preflight: async () => ({ blockers: [] }),
      },
    },
    apis: { check: async () => false },
  });
  const others = Object.entries({
    fresh: { observedGeneration: 0 },
    unreachable: { observedGeneration: 1, conditions: [{ type: "Ready", reason: "ClusterUnavailable" }] },
    pulling: { observedGeneration: 1, conditions: [{ type: "Ready", reason: "Pulling" }] },
  }).map(([name, status]) => ({ metadata: { name }, spec, status }));
  const { blockers } = await upgrader.advance({
    extension: { metadata: { name: "app" }, spec: pinned },
    observed: {
      name: "app",
      spec: pinned,
      history: { installed: bundle, kept: [{ ...bundle, name: "app.v2", version: "2.0.0" }] },
      clusterCatalogs: [],
      neighbours: await readNeighbours({}, others, "app"),
      signal: new AbortController().signal,
    },
    dependents: { breaches: new Map() },
    status: { during: (_mark, work) => work() },
  });
  t.match(blockers, [{ reason: "DependentsUnknown", message: /what already runs for fresh, unreachable;/ }]);
});

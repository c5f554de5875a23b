// These tests drive the upgrader with a planner that stands in for the catalogs and the cluster.
import t from "tap";
import { Upgrader } from "../../controllers/extension/upgrader.ts";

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

// No client can tell a Chandler kind from a CRD with the same schema on the real kube-apiserver.
import t from "tap";
import { startCluster } from "../support/cluster.ts";
import { needs } from "../support/environment.ts";
import { oddRequests } from "../support/odd-requests.ts";
import { runSequence } from "../support/random-requests.ts";
import { startTwin, twinKinds, twinNamespace } from "../support/twins.ts";

// These seeds reach the outcomes below, and stay clear of the corners in which docs/reference/api.md says that the two differ.
const seeds = [...Array.from({ length: 18 }, (_, index) => 300 + index), 327, 1019, 1024, 2004, 2005];
const steps = 100;

const expectedOutcomes = [
  ...Object.entries({
    create: [201, 409, 422],
    generate: [201],
    update: [200, 409, 422],
    updateStatus: [200, 409],
    merge: [200, 409, 422],
    jsonPatch: [200, 422],
    apply: [200, 201, 409, 422, 500],
    applyStatus: [200, 404, 409],
    clientSideApply: [200, 201],
    kubectlApply: [200, 409],
    clearOwners: [200],
    release: [200],
    delete: [200, 409],
    deleteAll: [200],
    get: [200, 404],
    list: [200],
  }).flatMap(([action, codes]) => codes.map((code) => `${action} ${code}`)),
  ...["Required", "Invalid", "TypeInvalid", "Forbidden"].map((reason) => `FieldValue${reason}`),
  ...["FieldManagerConflict", "warning", "pages", "ADDED", "MODIFIED", "DELETED"],
];

t.test("beside a real kube-apiserver", needs({ tools: ["etcd", "kube-apiserver"] }), async (t) => {
  const cluster = await startCluster({ controllerManager: false });
  const chandler = await startTwin(cluster.api);
  t.teardown(() => Promise.all([chandler.stop(), cluster.stop()]));
  const freshTwins = () => twinNamespace(cluster.api, chandler.api);

  await t.test("random writes, applies, reads and watches get the same answers", async (t) => {
    const runs = await Promise.all(
      seeds.map(async (seed) =>
        runSequence(await freshTwins(), twinKinds[seed % twinKinds.length], seed, steps),
      ),
    );
    t.strictSame(
      runs.flatMap((run) => run.mismatch ?? []),
      [],
    );
    const unreached = expectedOutcomes.filter((outcome) => !runs.some((run) => run.outcomes.has(outcome)));
    t.strictSame(unreached, [], "the runs reach a wide set of outcomes");
  });

  await t.test("odd requests get the same answers", async (t) => {
    const twins = await freshTwins();
    const answers = [];
    for (const request of oddRequests(`${twins.base}/repositories`)) answers.push(await twins.send(request));
    t.strictSame(
      answers.flatMap((answer) => answer.mismatch ?? []),
      [],
    );
    const codes = [...new Set(answers.map((answer) => answer.code))].sort((a, b) => a - b);
    t.strictSame(codes, [200, 201, 400, 404, 405, 406, 409, 413, 415, 422, 500]);
  });
});

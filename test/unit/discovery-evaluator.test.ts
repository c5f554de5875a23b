// The worker threads are replaced here, because a real timeout takes half a minute.
import t from "tap";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { DiscoveryEvaluator } from "../../registry/discovery/evaluator.ts";

const question = { componentRef: { name: "shop" } };
const component = {
  metadata: { namespace: "default" },
  status: { graph: { digest: "sha256:1" }, component: { digest: {} } },
};
const evaluation = { results: "{}", ends: Uint32Array.of(2), unresolved: [] };
const content = { use: (digest, read) => read(digest) };

t.test("a timeout is not kept as the answer, but an error of the question is", async (t) => {
  for (const [reason, expected] of [
    ["Aborted", { evaluation }],
    ["TooCostly", { error: { reason: "TooCostly" } }],
  ]) {
    const failures = [new ReasonError(reason, "it failed")];
    const evaluator = new DiscoveryEvaluator(content, {
      evaluate: async () => (failures.length > 0 ? Promise.reject(failures.pop()) : evaluation),
    });
    t.match(await evaluator.answer(question, component), { error: { reason } });
    t.match(await evaluator.answer(question, component), expected, `the read after ${reason}`);
  }
});

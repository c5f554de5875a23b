// The worker threads are replaced here, because a real timeout takes half a minute.
import t from "tap";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { DiscoveryEvaluator } from "../../registry/discovery/evaluator.ts";
import { until } from "../support/environment.ts";

const question = { componentRef: { name: "shop" } };
const component = {
  metadata: { namespace: "default" },
  status: { graph: { digest: "sha256:1" }, component: { digest: {} } },
};
const evaluation = { results: [Buffer.from("{}")], ends: Uint32Array.of(2), unresolved: [] };
const evaluated = {
  ...evaluation,
  encoded: new Uint8Array(evaluation.results[0]),
  runs: [{ isEarlier: false, start: 0, end: 2 }],
};
const content = { use: (_, read) => read(process.execPath) };

t.test("a timeout is not kept as the answer, but an error of the question is", async (t) => {
  for (const [reason, expected] of [
    ["Aborted", { evaluation }],
    ["MemoryLimitExceeded", { evaluation }],
    ["TooCostly", { error: { reason: "TooCostly" } }],
  ]) {
    const failures = [new ReasonError(reason, "it failed")];
    const evaluator = new DiscoveryEvaluator(content, {
      evaluate: async () => (failures.length > 0 ? Promise.reject(failures.pop()) : evaluated),
    });
    t.match(await evaluator.answer(question, component), { error: { reason } });
    t.match(await evaluator.answer(question, component), expected, `the read after ${reason}`);
  }
});

t.test("an evaluation stops when the last of its askers has left, and not before", async (t) => {
  const signals = [];
  const evaluator = new DiscoveryEvaluator(content, {
    evaluate: (_, { signal }) =>
      signals.push(signal) > 1
        ? Promise.resolve(evaluated)
        : new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason))),
  });
  const clients = [new AbortController(), new AbortController()];
  const answers = clients.map(({ signal }) => evaluator.answer(question, component, signal));
  await until("the evaluation to start", () => signals.length > 0);
  for (const [index, client] of clients.entries()) {
    t.same(
      signals.map(({ aborted }) => aborted),
      [false],
      "one evaluation is running",
    );
    client.abort(new Error("the client left"));
    await t.rejects(answers[index], /the client left/);
  }
  t.ok(signals[0].aborted);
  t.match(await evaluator.answer(question, component), { evaluation }, "the next asker starts afresh");
});

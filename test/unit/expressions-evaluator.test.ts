import t from "tap";
import { Evaluator } from "../../lib/cel/evaluator.ts";
import { until } from "../support/environment.ts";

// The worker counts each evaluation that starts, and spins on those that are told to.
const worker = `
  import { serveTasks } from "${import.meta.resolve("../../lib/threads/serve-tasks.js")}";
  serveTasks({
    evaluate({ input: { started, spins } }) {
      Atomics.add(started, 0, 1);
      while (spins);
      return "done";
    },
  });`;

t.test("an aborted evaluation leaves the queue, or is stopped and frees its thread", async (t) => {
  const evaluator = new Evaluator(new URL(`data:text/javascript,${encodeURIComponent(worker)}`));
  const started = new Int32Array(new SharedArrayBuffer(4));
  const client = new AbortController();
  const abandoned = Array.from({ length: 5 }, () =>
    evaluator.evaluate({ started, spins: true }, { signal: client.signal }).catch((error) => error),
  );
  await until("both threads to be busy", () => Atomics.load(started, 0) === 2);
  const reason = new Error("the client left");
  client.abort(reason);
  for (const error of await Promise.all(abandoned)) t.equal(error, reason);
  t.equal(await evaluator.evaluate({ started, spins: false }), "done");
  t.equal(Atomics.load(started, 0), 3, "the queued evaluations never ran");
});

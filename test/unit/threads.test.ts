import { setImmediate as nextTurn } from "node:timers/promises";
import t from "tap";
import { ThreadPool } from "../../lib/threads/thread-pool.ts";

/** The callers below run no task, so the pool never starts this script. */
const newPool = (size) => new ThreadPool(new URL("file:///unused.js"), size, 0);

t.test("a caller whose signal is aborted leaves the queue, and its work never starts", async (t) => {
  const pool = newPool(1);
  const started = [];
  let finish;
  const busy = pool.use(() => new Promise((resolve) => (finish = resolve)));
  await nextTurn();
  const client = new AbortController();
  const abandoned = pool.use(async () => started.push("abandoned"), { signal: client.signal });
  const patient = pool.use(async () => started.push("patient"));
  client.abort(new Error("the client left"));
  await t.rejects(abandoned, /the client left/, "it is refused while the thread is still busy");
  finish();
  await Promise.all([busy, patient]);
  await t.rejects(pool.use(async () => started.push("late"), { signal: client.signal }));
  t.same(started, ["patient"]);
});

import { once } from "node:events";
import t from "tap";
import { WorkQueue } from "../../controllers/runtime/work-queue.ts";
import { countRequest, isUnderLoad } from "../../lib/async/request-load.ts";
import { until } from "../support/environment.ts";

/** A queue whose work on a key lasts until `finish(key, next)`, or until it is aborted. */
function heldQueue(t, options) {
  const [started, errors, finishers] = [[], [], new Map()];
  const queue = new WorkQueue({
    ...options,
    onError: (error) => errors.push(error.message),
    async work(key, signal) {
      started.push(key);
      const next = await Promise.race([
        new Promise((resolve) => finishers.set(key, resolve)),
        once(signal, "abort"),
      ]);
      signal.throwIfAborted();
      if (next instanceof Error) throw next;
      return next;
    },
  });
  t.teardown(() => queue.stop());
  const after = (count) => until(`${count} starts`, () => started.length >= count && started);
  return { queue, errors, after, finish: (key, next) => finishers.get(key)(next) };
}

t.test("a key is never worked on twice at once, and additions meanwhile count as one", async (t) => {
  const { queue, after, finish } = heldQueue(t, { concurrency: 4 });
  queue.add("a");
  await after(1);
  for (const key of ["a", "a", "b"]) queue.add(key);
  t.same(await after(2), ["a", "b"]);
  finish("a");
  await after(3);
  finish("a");
  queue.add("c");
  t.same(await after(4), ["a", "b", "a", "c"]);
});

t.test("a failure is reported and retried; a restart aborts quietly", async (t) => {
  const { queue, after, errors, finish } = heldQueue(t, { concurrency: 1 });
  queue.add("a");
  await after(1);
  finish("a", new Error("broken"));
  await after(2);
  queue.restart("a");
  t.same([await after(3), errors], [["a", "a", "a"], ["broken"]]);
});

t.test("a namespace whose sources hang leaves room for the others", async (t) => {
  const { queue, after, finish } = heldQueue(t, { concurrency: 3, perNamespace: 2 });
  for (const key of ["slow/1", "slow/2", "slow/3", "slower/1", "other/1"]) queue.add(key);
  t.same(await after(3), ["slow/1", "slow/2", "slower/1"]);
  finish("slower/1");
  t.equal((await after(4))[3], "other/1");
  finish("slow/1");
  t.equal((await after(5))[4], "slow/3");
});

t.test("a queue gives way while requests crowd in, and still gets through its work", async (t) => {
  const times = [];
  const queue = new WorkQueue({
    concurrency: 1,
    onError: t.error,
    async work() {
      times.push(performance.now());
      for (let request = 0; request < 200; request++) countRequest();
    },
  });
  t.teardown(() => queue.stop());
  for (const key of ["a", "b", "c"]) queue.add(key);
  await until("the last key", () => times.length === 3);
  // A busy machine can only lengthen a pause.
  t.ok(times[1] - times[0] > 15 && times[2] - times[1] > 15, `the queue pauses between keys: ${times}`);
  await until("the crowd to pass", () => !isUnderLoad());
});

t.test("keys that wait for their namespace are not checked again and again", async (t) => {
  const keys = Array.from({ length: 1000 }, (_, index) => `busy/${index}`);
  const done = [];
  let checks = 0;
  const queue = new WorkQueue({
    concurrency: 64,
    get perNamespace() {
      checks++;
      return 1;
    },
    onError: t.error,
    work: async (key) => void done.push(key),
  });
  t.teardown(() => queue.stop());
  for (const key of keys) queue.add(key);
  await until("every key", () => done.length === keys.length);
  t.strictSame(done, keys);
  t.ok(checks <= 3 * keys.length, `${checks} checks`);
});

t.test("a turn counts the work that follows a first await", async (t) => {
  const order = [];
  const queue = new WorkQueue({
    concurrency: 64,
    onError: t.error,
    async work(key) {
      await Promise.resolve();
      order.push(key);
      setImmediate(() => order.push("requests"));
      // This blocks the thread for longer than a turn, however fast the machine is.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3);
    },
  });
  t.teardown(() => queue.stop());
  for (const key of ["a", "b"]) queue.add(key);
  await until("both keys", () => order.length === 4);
  t.strictSame(order, ["a", "requests", "b", "requests"]);
});

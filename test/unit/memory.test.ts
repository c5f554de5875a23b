import { totalmem } from "node:os";
import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import t from "tap";
import {
  describeMemoryLimit,
  mebibyte,
  memoryLimit,
  memoryShare,
  setMemoryLimit,
} from "../../lib/memory/limit.ts";
import { withWorkerMemory, workerMemoryUsage } from "../../lib/memory/workers.ts";
import { FairSemaphore } from "../../lib/threads/fair-semaphore.ts";
import { TaskThread } from "../../lib/threads/task-thread.ts";

const worker = `
  import { checkHeap } from "${import.meta.resolve("../../lib/memory/heap.js")}";
  import { memoryLimit } from "${import.meta.resolve("../../lib/memory/limit.js")}";
  import { serveTasks } from "${import.meta.resolve("../../lib/threads/serve-tasks.js")}";
  serveTasks({
    limit: memoryLimit,
    allocate({ keeps }) {
      const kept = [];
      for (let count = 0; count < 1000; count++) {
        checkHeap("the list", () => {});
        kept[keeps ? count : 0] = new Array(2 ** 17).fill(count);
      }
    },
    // This task takes up to 1 GiB outside the heap, one MiB for each tick, and checks nothing.
    hoard(ticks) {
      const kept = [];
      while (kept.push(Buffer.alloc(2 ** 20, 1)) < 1024) Atomics.wait(ticks, 0, 0);
    },
  });`;
const newThread = () => new TaskThread(new URL(`data:text/javascript,${encodeURIComponent(worker)}`), 0);
const refusal = (what) => ({
  reason: "MemoryLimitExceeded",
  message: `${what} needs more memory than --memory-limit (512Mi)`,
});

t.beforeEach(() => setMemoryLimit(512 * mebibyte));

t.test("the shares follow the limit, which worker threads inherit", async (t) => {
  t.same([memoryShare("workers"), memoryShare("history")], [128 * mebibyte, 16 * mebibyte]);
  t.equal(await newThread().run("limit"), 512 * mebibyte);
  setMemoryLimit(64 * 1024 * mebibyte);
  t.same([describeMemoryLimit(), memoryShare("history")], ["--memory-limit (64Gi)", 64 * mebibyte]);
  setMemoryLimit();
  t.ok(memoryLimit() > 0 && memoryLimit() <= totalmem(), "without the flag, it is what the process may have");
});

t.test("a thread that hoards memory is evicted below the limit, and its successor works", async (t) => {
  const thread = newThread();
  // The thread that evicts also ticks, so a busy machine holds up both alike.
  const ticks = new Int32Array(new SharedArrayBuffer(4));
  const ticker = setInterval(() => Atomics.notify(ticks, 0), 2);
  t.teardown(() => clearInterval(ticker));
  await t.rejects(thread.run("hoard", ticks), refusal("the work under way"));
  t.ok(process.resourceUsage().maxRSS * 1024 < memoryLimit(), "the peak stayed below the limit");
  t.equal(await thread.run("limit"), memoryLimit());
});

t.test("work that keeps too much is refused, but garbage does not count", async (t) => {
  setMemoryLimit(1024 * mebibyte);
  const thread = newThread();
  await t.rejects(thread.run("allocate", { keeps: true }), {
    reason: "MemoryLimitExceeded",
    message: "the list needs",
  });
  await t.resolves(thread.run("allocate", { keeps: false }));
});

t.test("one tenant's reservations leave room for another's", async (t) => {
  const finishers = new Map();
  const reserve = (tenant, name) =>
    withWorkerMemory(48 * mebibyte, () => new Promise((resolve) => finishers.set(name, resolve)), { tenant });
  const all = [reserve("a", "a1"), reserve("a", "a2"), reserve("b", "b1"), reserve("c", "c1")];
  await nextTurn();
  t.same([...finishers.keys()], ["a1", "b1"]);
  t.same(workerMemoryUsage(), { used: 96 * mebibyte, limit: 128 * mebibyte });
  for (const finish of finishers.values()) {
    finish();
    await nextTurn();
  }
  await Promise.all(all);
  t.equal(workerMemoryUsage().used, 0);
});

t.test("tenants take turns, however many callers each has", async (t) => {
  const semaphore = new FairSemaphore(1);
  const order = [];
  await Promise.all(
    Array.from("aaaaabcb").map((tenant) => semaphore.use(1, async () => order.push(tenant), { tenant })),
  );
  t.equal(order.join(""), "aabcabaa");
});

t.test("a semaphore keeps its bounds and serves every caller who stays", async (t) => {
  const caller = fc.record({
    tenant: fc.constantFrom("a", "b", "c"),
    amount: fc.integer({ min: 1, max: 12 }),
    turns: fc.nat(3),
    leaves: fc.boolean(),
  });
  const property = fc.asyncProperty(fc.array(caller, { maxLength: 20 }), async (callers) => {
    const semaphore = new FairSemaphore(10, 5);
    const running = new Set();
    const isWithin = (bound, some) =>
      some.length === 1 || some.reduce((sum, { amount }) => sum + amount, 0) <= bound;
    const verdicts = callers.map(async (each) => {
      const client = new AbortController();
      if (each.leaves) setImmediate(() => client.abort());
      const work = async () => {
        const all = [...running.add(each)];
        for (let turn = 0; turn < each.turns; turn++) await nextTurn();
        running.delete(each);
        return (
          isWithin(10, all) &&
          isWithin(
            5,
            all.filter(({ tenant }) => tenant === each.tenant),
          )
        );
      };
      return semaphore
        .use(each.amount, work, { tenant: each.tenant, signal: client.signal })
        .catch(() => each.leaves);
    });
    return (await Promise.all(verdicts)).every(Boolean) && semaphore.used === 0;
  });
  await t.resolves(fc.assert(property, { seed: 15, numRuns: 300 }));
});

// The clock here moves only when a step spends time, so the machine's speed does not matter.
import t from "tap";
import { yieldToEventLoop } from "../../lib/async/time-slice.ts";
import { encodeLines } from "../../registry/catalog/bundle-answers.ts";

let now = performance.now();
t.intercept(performance, "now", { value: () => now });

/** Runs `work`, and returns the names of its steps, with a bar where the event loop had a turn. */
async function traceTurns(work) {
  let trace = "";
  const mark = () => {
    trace += "|";
    marker = setImmediate(mark);
  };
  let marker = setImmediate(mark);
  now += 1000;
  await work((name, ms) => {
    trace += name;
    now += ms;
  });
  clearImmediate(marker);
  return trace.split("|").filter(Boolean).join("|");
}

const loops = (names, steps, ms) => (spend) =>
  Promise.all(
    names.map(async (name) => {
      for (let step = 0; step < steps; step++) {
        await yieldToEventLoop();
        spend(name, ms);
      }
    }),
  );

t.test("long loops share one slice in each turn, and take turns", async (t) => {
  t.equal(await traceTurns(loops(["a", "b", "c"], 4, 2)), "aa|bb|cc|aa|bb|cc");
});

t.test("short work of many callers fits into one turn", async (t) => {
  t.equal(await traceTurns(loops(["a", "b", "c"], 2, 0.1)), "aabbcc");
});

t.test("other work gets a turn while an expression's bundles are read", async (t) => {
  const trace = await traceTurns(async (spend) => {
    const readSpec = (name) => {
      spend(name, 10);
      return JSON.stringify({ name });
    };
    const lines = await encodeLines(["a", "b"].map((line) => ({ catalog: { readSpec }, bundle: { line } })));
    t.equal(lines.toString(), '{"name":"a"}\n{"name":"b"}\n');
  });
  t.equal(trace, "a|b");
});

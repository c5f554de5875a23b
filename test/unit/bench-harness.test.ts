// The published figures are only as right as the benchmark's own client and arithmetic.
import t from "tap";
import { median, percentile, range, withConnections } from "../../bench/load.ts";
import { judgeFigure } from "../../bench/results.ts";
import { connectionOf } from "../support/api.ts";
import { manifests, paths, startInProcess } from "../support/chandler.ts";
import { until } from "../support/environment.ts";

t.test("the client reads plain, chunked and watched replies, and counts no refusal as work", async (t) => {
  const { api, kubeconfig, stop } = await startInProcess({}, { reconcile: false });
  t.teardown(stop);
  const names = range(8).map((index) => `q${index}`);
  const creation = (name) => ({
    method: "POST",
    path: paths.discoveries,
    body: JSON.stringify(
      manifests.discovery(name, { componentRef: { name } }, { annotations: { a: "é0\r\n".repeat(15_000) } }),
    ),
  });
  await withConnections(connectionOf(kubeconfig), 2, async (client, watcher) => {
    const seen = [];
    await watcher.watch(`${paths.discoveries}?watch=true`, (line) => seen.push(JSON.parse(line).object));
    const created = [];
    for (const name of names) created.push(await client.json(creation(name)));
    await t.rejects(client.send(creation("q0")), /gave 409 .*AlreadyExists/);

    const { items } = await api.get(paths.discoveries);
    t.equal(items.length, names.length);
    t.same(created, items);
    t.same((await client.json({ path: paths.discoveries })).items, items);
    t.same(await until("the events", () => seen.length === names.length && seen), items);
  });
});

t.test("medians and percentiles", async (t) => {
  t.same([median([9, 1, 2]), median([10, 1, 2, 4]), median([7])], [2, 3, 7]);
  t.equal(percentile(range(200).reverse(), 0.99), 197);
});

t.test("a verdict goes by the direction of its unit and the form of its target", async (t) => {
  const verdict = (unit, target, own, baseline) =>
    judgeFigure({ samples: { case: { own: [own], baseline: baseline && [baseline] } } }, "case", {
      unit,
      target,
    }).isMet;
  const cases = [
    ["/s", { timesBetter: 4 }, 400, 399, 100],
    ["ms", { timesBetter: 4 }, 25, 26, 100],
    ["ms", { timesBaseline: 0.5 }, 50, 51, 100],
    ["MiB", { atMost: 143 }, 143, 144, undefined],
  ];
  for (const [unit, target, met, missed, baseline] of cases)
    t.same([verdict(unit, target, met, baseline), verdict(unit, target, missed, baseline)], [true, false]);
  t.equal(verdict("ms", { timesBetter: 1 }, 1), undefined, "none without the peer");
});

// These tests ask when a provider may move, in states that a cluster passes through only for a moment.
import t from "tap";
import { findDependents } from "../../registry/extension/dependencies/dependents.ts";
import { canUpgradeJointly } from "../../registry/extension/dependencies/joint-upgrade.ts";
import { packageRequirement } from "../../registry/extension/dependencies/requirements.ts";

const pinning = (name, major, others = []) => ({
  package: name,
  name: `${name}.v${major}`,
  version: `${major}.0.0`,
  catalog: "main",
  apis: [],
  requirements: others.map((other) => packageRequirement(other, `${major}.0.0`)),
});

/** Returns the packages that come to pass their dependents. The `silent` one never finishes its own checks. */
async function listPassing(pins, silent) {
  const names = Object.keys(pins);
  const passing = new Set();
  const toNeighbour = (name) => ({
    installed: pinning(name, 1, pins[name]),
    target: passing.has(name) ? pinning(name, 2, pins[name]) : undefined,
    isCommitted: passing.has(name),
    readSuccessor: async () => pinning(name, 2, pins[name]),
  });
  for (let count = -1; count < passing.size; ) {
    count = passing.size;
    for (const name of names.filter((one) => one !== silent && !passing.has(one))) {
      const [own, next] = [1, 2].map((major) => pinning(name, major, pins[name]));
      const neighbours = names.filter((other) => other !== name).map(toNeighbour);
      const isFree = names.every((other) => !pins[other].includes(name));
      if (isFree || (await canUpgradeJointly(own, next, neighbours))) passing.add(name);
    }
  }
  return passing;
}

t.test("four packages upgrade however they pin each other, but not past a silent dependent", async (t) => {
  const names = ["a", "b", "c", "d"];
  const [stuck, hasty] = [[], []];
  for (let edges = 0; edges < 2 ** 12; edges++) {
    const pinsOf = (name, row) =>
      names.filter((other) => other !== name).filter((_, column) => edges & (1 << (3 * row + column)));
    const pins = Object.fromEntries(names.map((name, row) => [name, pinsOf(name, row)]));
    const needs = (from, to) => {
      const reached = new Set(pins[from]);
      for (const name of reached) for (const next of pins[name]) reached.add(next);
      return reached.has(to);
    };
    if ((await listPassing(pins)).size < names.length) stuck.push(pins);
    if ([...(await listPassing(pins, "a"))].some((name) => needs("a", name) && !needs(name, "a")))
      hasty.push(pins);
  }
  t.same({ stuck: stuck.slice(0, 3), hasty: hasty.slice(0, 3) }, { stuck: [], hasty: [] });
});

t.test("a dependent whose requirements are unknown holds only upgrades that nobody has begun", async (t) => {
  const bundles = [1, 2, 3].map((major) => pinning("well", major));
  async function listHeld(dependent, current) {
    const { breaches } = await findDependents({
      graph: { listBundles: async () => bundles, readBundle: async () => bundles[0] },
      neighbours: [{ name: "pump", awaitedCatalogs: ["old"], ...dependent }],
      spec: { source: { catalog: { packageName: "well" } } },
      history: { installed: bundles[0], current },
    });
    return [...breaches.keys()];
  }
  t.same(await listHeld({}), ["well.v2", "well.v3"]);
  t.same(await listHeld({}, { bundle: bundles[1] }), ["well.v3"], "a rollout under way is not undone");
  const target = pinning("pump", 2, ["well"]);
  t.same(
    await listHeld({ target, isCommitted: true }),
    ["well.v3"],
    "nor is the bundle that it waits for held",
  );
  t.same(await listHeld({ target }), ["well.v2", "well.v3"], "unless something else blocks it");
});

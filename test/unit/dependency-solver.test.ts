import t from "tap";
import { canUpgradeJointly } from "../../registry/extension/dependencies/joint-upgrade.ts";
import { apiRequirement, packageRequirement } from "../../registry/extension/dependencies/requirements.ts";
import { solve } from "../../registry/extension/dependencies/solver.ts";

const api = (kind) => apiRequirement({ group: "example.com", version: "v1", kind });
const needs = packageRequirement;
const bundle = (name, major, requirements = [], more) => ({
  package: name,
  name: `${name}.v${major}`,
  version: `${major}.0.0`,
  catalog: "main",
  priority: 0,
  isInDefaultChannel: true,
  apis: [],
  requirements,
  ...more,
});
const solveFor = (requirements, candidates, installed = []) => {
  const { added, failure } = solve({
    root: bundle("app", 1, requirements),
    installed,
    candidates,
    facts: [],
  });
  return failure ?? added.map(({ name }) => name);
};

t.test("the solver backtracks, and orders its result for installing", async (t) => {
  const candidates = [
    bundle("db", 2, [needs("disk", ">=9.0.0")]),
    bundle("db", 1, [needs("disk", "")]),
    bundle("disk", 1),
  ];
  t.strictSame(solveFor([needs("db", "")], candidates), ["disk.v1", "db.v1"]);
});

t.test("providers of an API are ranked, and equal ones are a question", async (t) => {
  const provider = (name, more) => bundle(name, 1, [], { apis: [api("Disk").text], ...more });
  const [a, b] = [provider("a"), provider("b")];
  const elsewhere = (name, priority) => provider(name, { catalog: "other", priority });
  t.match(solveFor([api("Disk")], [a, b]), /each of the packages a, b provides/);
  t.strictSame(solveFor([api("Disk")], [a], [b]), []);
  t.strictSame(solveFor([api("Disk"), needs("b", "")], [a, b]), ["b.v1"]);
  t.strictSame(solveFor([api("Disk")], [elsewhere("c", 9), a]), ["a.v1"]);
  t.strictSame(solveFor([api("Disk")], [elsewhere("c", 1), elsewhere("d", 2)]), ["d.v1"]);
  t.strictSame(solveFor([api("Disk")], [{ ...a, isInDefaultChannel: false }, b]), ["b.v1"]);
  t.strictSame(solveFor([api("Disk")], [{ ...a, requirements: [needs("absent", "")] }, b]), ["b.v1"]);
});

t.test("a failure names only the requirements that conflict", async (t) => {
  const candidates = [
    bundle("log", 1),
    bundle("db", 1, [needs("disk", "<2.0.0")]),
    bundle("disk", 2),
    bundle("disk", 1),
  ];
  t.equal(
    solveFor([needs("log", ""), needs("db", ""), needs("disk", ">=2.0.0")], candidates),
    "these requirements cannot all be met: app needs the package db; app needs the package disk >=2.0.0; db needs the package disk <2.0.0",
  );
});

t.test("the search gives up on a puzzle that has too many dead ends", async (t) => {
  // Twelve packages each need one of eleven APIs to themselves.
  const names = Array.from({ length: 12 }, (_, index) => `p${index}`);
  const candidates = names.flatMap((name) =>
    names.slice(1).map((_, slot) => bundle(name, slot + 1, [], { apis: [api(`K${slot}`).text] })),
  );
  t.match(
    solveFor(
      names.map((name) => needs(name, "")),
      candidates,
    ),
    /reached its limit/,
  );
});

t.test("a provider upgrades jointly only with dependents that can follow", async (t) => {
  const pinning = (name, major, others) =>
    bundle(
      name,
      major,
      others.map((other) => needs(other, `${major}.0.0`)),
    );
  const neighbour = (name, others, { isCommitted = false, successor = pinning(name, 2, others) } = {}) => ({
    name,
    installed: pinning(name, 1, others),
    isCommitted,
    readSuccessor: async () => successor,
  });
  const committed = { isCommitted: true };
  const cases = [
    [true, "two that pin each other", ["b"], [neighbour("b", ["a"])]],
    [true, "a cycle of three", ["b"], [neighbour("b", ["c"]), neighbour("c", ["a"])]],
    [false, "a partner with no upgrade", ["b"], [neighbour("b", ["a"], { successor: null })]],
    [
      false,
      "a partner that skips the version",
      ["b"],
      [neighbour("b", ["a"], { successor: pinning("b", 3, ["a"]) })],
    ],
    [
      false,
      "a third dependent that stays",
      ["b"],
      [neighbour("b", ["a"]), neighbour("c", ["b"], { successor: null })],
    ],
    [
      false,
      "a dependent of a cycle that has not passed its checks",
      ["b"],
      [neighbour("b", ["a"], committed), neighbour("c", ["b"])],
    ],
    [
      true,
      "a dependent of a cycle that waits for it",
      ["b"],
      [neighbour("b", ["a"]), neighbour("c", ["b"], committed)],
    ],
    [true, "a dependent that waits for it", [], [neighbour("b", ["a"], committed)]],
    [false, "a dependent that has not passed its checks", [], [neighbour("b", ["a"])]],
    [
      true,
      "a dependent with a second provider",
      [],
      [neighbour("b", ["a", "c"], committed), neighbour("c", [])],
    ],
    [
      false,
      "a dependent that would lack a package",
      [],
      [neighbour("b", ["a"], { ...committed, successor: pinning("b", 2, ["a", "absent"]) })],
    ],
  ];
  for (const [expected, title, others, neighbours] of cases)
    t.equal(
      await canUpgradeJointly(pinning("a", 1, others), pinning("a", 2, others), neighbours),
      expected,
      title,
    );
  const partner = neighbour("b", ["a"], { successor: bundle("b", 2) });
  t.ok(await canUpgradeJointly(pinning("a", 1, ["b"]), bundle("a", 2), [partner]), "a cycle that ends");
});

t.test("on random catalogs the solver agrees with brute force", async (t) => {
  let seed = 18;
  const pick = (count) => (seed = (seed * 48271) % 2147483647) % count;
  const names = ["a", "b", "c", "d", "e"];
  const some = (count, make) => Array.from({ length: count }, make);
  function requirement(depth = 0) {
    const sort = pick(depth > 1 ? 6 : 9);
    if (sort < 4) return needs(names[pick(5)], `${[">=", "<=", "="][pick(3)]}${1 + pick(3)}.0.0`);
    if (sort < 6) return api(`K${pick(3)}`);
    const [type, parts] = [["all", "any", "not"][sort - 6], some(1 + pick(2), () => requirement(depth + 1))];
    return { type, parts, text: `${type}(${parts.map(({ text }) => text)})` };
  }
  function isMet({ type, parts, name, range, text }, all) {
    const count = parts?.filter((part) => isMet(part, all)).length;
    if (parts) return { all: count === parts.length, any: count > 0, not: count === 0 }[type];
    if (type === "api") return all.some(({ apis }) => apis.includes(text));
    const major = Number(all.find((one) => one.package === name)?.version[0]);
    const [, operator, bound] = /(\D+)(\d)/.exec(range);
    return { ">=": major >= bound, "<=": major <= bound, "=": major === Number(bound) }[operator];
  }
  const isDistinct = (items) => new Set(items).size === items.length;
  const isValid = (all) =>
    isDistinct(all.flatMap((one) => [one.package, ...one.apis])) &&
    all.every(({ requirements }) => requirements.every((one) => isMet(one, all)));

  const [wrong, counts] = [[], { solved: 0, failed: 0 }];
  for (let round = 0; round < 500; round++) {
    const root = bundle(
      "app",
      1,
      some(1 + pick(3), () => requirement()),
    );
    const make = (name, major) =>
      bundle(
        name,
        major,
        some(pick(3), () => requirement()),
        { apis: pick(3) ? [] : [api(`K${pick(3)}`).text] },
      );
    const installed = pick(2) ? [{ ...make("e", 1 + pick(3)), requirements: [] }] : [];
    const packages = names
      .slice(0, 5 - installed.length)
      .map((name) => [3, 2, 1].map((major) => make(name, major)));
    const exists = packages
      .reduce(
        (sets, versions) => sets.flatMap((set) => [set, ...versions.map((one) => [...set, one])]),
        [[root, ...installed]],
      )
      .some(isValid);
    const { added, failure } = solve({ root, installed, candidates: packages.flat(), facts: [] });
    // A failure with bundles is a question among several solutions.
    if (exists !== (!failure || added.length > 0) || (!failure && !isValid([root, ...installed, ...added])))
      wrong.push(round);
    counts[failure ? "failed" : "solved"]++;
  }
  t.strictSame(wrong, []);
  t.ok(counts.solved > 100 && counts.failed > 100, JSON.stringify(counts));
});

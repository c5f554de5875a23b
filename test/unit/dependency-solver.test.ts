import t from "tap";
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
  t.match(solveFor([api("Disk")], [a, b]), /the packages a, b provide alike/);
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
    const { added, isAmbiguous } = solve({ root, installed, candidates: packages.flat(), facts: [] });
    if (exists !== (!!added || !!isAmbiguous) || (added && !isValid([root, ...installed, ...added])))
      wrong.push(round);
    counts[added ? "solved" : "failed"]++;
  }
  t.strictSame(wrong, []);
  t.ok(counts.solved > 100 && counts.failed > 100, JSON.stringify(counts));
});

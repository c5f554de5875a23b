// These tests give the rollout's planner the states that only a race or a fault brings about.
import t from "tap";
import { profiles } from "../../registry/release/profile.ts";
import { planRollout } from "../../registry/release/rollout-plan.ts";

const nowMs = Date.parse("2030-01-01T00:00:00Z");
const wave = (name, fields) => ({ name, targetSelector: { matchLabels: { wave: name } }, ...fields });
/** The first letter of a member's key names its wave. */
const member = (key, fields) => ({
  key,
  labels: { wave: key[0] },
  hasChart: !!fields?.published,
  isWaiting: false,
  isLeftOut: false,
  createdMs: nowMs - 60_000,
  ...fields,
});
const heldAt = (key, revision) => member(key, { isWaiting: true, published: revision, allowed: revision });

function plan(spec, members, more) {
  const { status, allowances, dueMs } = planRollout({ spec, revision: "new", members, nowMs, ...more });
  return { status, waves: status.waves, allowed: Object.fromEntries(allowances), dueMs };
}

t.test("a Target that is created before those of an earlier wave does not go first", async (t) => {
  const spec = { waves: [wave("a"), wave("b")] };
  const members = [member("b1", { isWaiting: true, createdMs: nowMs })];
  const early = plan(spec, members);
  t.strictSame(early.allowed, {});
  t.match(early, { waves: [{}, { waitingFor: "Bindings" }], dueMs: nowMs + 10_000 });
  t.strictSame(plan(spec, members, { nowMs: early.dueMs }).allowed, { b1: "new" }, "the wave stayed empty");
  const previous = { revision: "new", completedRevision: "new", waves: [] };
  t.strictSame(
    plan(spec, members, { previous }).allowed,
    { b1: "new" },
    "a fleet that is known waits for nobody",
  );
  t.strictSame(plan(spec, [member("a1", { isWaiting: true, createdMs: nowMs })]).allowed, { a1: "new" });
});

t.test("a newer revision takes back an allowance that was never used", async (t) => {
  const members = [heldAt("a1", "old"), { ...heldAt("b1", "old"), allowed: "skipped" }, heldAt("b2", "old")];
  t.strictSame(plan({ waves: [wave("a"), wave("b")] }, members).allowed, { a1: "new", b1: "old" });
});

t.test("maxConcurrent counts a Target that has the revision without an allowance", async (t) => {
  const spec = { waitFor: "Installed", waves: [wave("a", { maxConcurrent: 1 })] };
  const { allowed, waves } = plan(spec, [member("a1", { published: "new" }), heldAt("a2", "old")]);
  t.strictSame(allowed, { a1: "new" });
  t.match(
    waves,
    [{ waitingFor: "Reports", message: "a1 has not reported" }],
    "and names it as the one that is awaited",
  );
});

t.test("a wave says why a Target cannot get the revision", async (t) => {
  const members = [
    member("a1", { allowed: "new" }),
    member("a2", { allowed: "new", problem: "no registry" }),
  ];
  t.match(plan({ waves: [wave("a")] }, members).waves, [
    { waitingFor: "Pushes", message: "a2 cannot get the revision: no registry" },
  ]);
});

t.test("a revision that no Target has is not complete", async (t) => {
  const spec = { waves: [wave("a"), wave("b")] };
  for (const members of [[], [member("a1", { isLeftOut: true }), member("b1", { isLeftOut: true })]])
    t.equal(plan(spec, members).status.completedRevision, undefined);
  const members = [member("a1", { published: "new" }), member("b1", { isLeftOut: true })];
  t.equal(plan(spec, members).status.completedRevision, "new");
});

t.test("a Target that runs a rival's chart is not new, and waits for its wave", async (t) => {
  const previous = { revision: "new", completedRevision: "new", waves: [] };
  const members = [
    ...["a1", "a2", "b1"].map((key) => member(key, { isWaiting: true, isNameInUse: true })),
    member("b2", { isWaiting: true }),
  ];
  const spec = { waves: [wave("a", { maxConcurrent: 1 }), wave("b")] };
  t.strictSame(plan(spec, members, { previous }).allowed, { a1: "new", b2: "new" });
});

t.test("a Target whose rival leaves first does not overtake an earlier wave", async (t) => {
  const spec = { waves: [wave("a"), wave("b")] };
  const members = [
    member("a1", { isLeftOut: true }),
    member("b1", { isWaiting: true, isNameInUse: true, waitingSinceMs: nowMs }),
  ];
  const early = plan(spec, members);
  t.strictSame([early.allowed, early.dueMs], [{}, nowMs + 10_000]);
  t.strictSame(plan(spec, members, { nowMs: nowMs + 10_000 }).allowed, { b1: "new" }, "the conflict stayed");
});

t.test("a new Target does not pass a gate because its wave had nothing to change", async (t) => {
  const updated = (key) => member(key, { published: "new", allowed: "new" });
  const gates = {
    report: [{ waitFor: "Installed", waves: [wave("a"), wave("b")] }, { reported: "Installed" }],
    soak: [{ waves: [wave("a", { soak: "1h" }), wave("b")] }],
    approval: [{ waves: [wave("a"), wave("b", { approval: "Manual" })] }],
  };
  for (const [gate, [spec, fields]] of Object.entries(gates))
    for (const waves of [[{ name: "b", revision: "old" }], []]) {
      const members = [updated("a1"), { ...updated("b1"), ...fields }];
      const { status } = plan(spec, members, {
        previous: { revision: "old", completedRevision: "old", waves },
      });
      const joined = [...members, member("b2", { isWaiting: true })];
      t.strictSame(plan(spec, joined, { previous: status }).allowed, { b2: "old" }, gate);
    }
  const approved = { ...gates.approval[0], approved: "new" };
  t.equal(plan(approved, [updated("a1"), updated("b1")]).waves[1].revision, "new");
});

t.test("a reported failure takes back the allowances that are not used yet", async (t) => {
  const members = (reported) => [
    member("a1", { published: "new", allowed: "new", reported }),
    member("a2", { published: "old", allowed: "new", problem: "no registry" }),
    member("a3", { allowed: "new", problem: "no registry" }),
  ];
  const spec = { waitFor: "Installed", waves: [wave("a")] };
  for (const paused of [false, true])
    t.strictSame(plan({ ...spec, paused }, members("Failed")).allowed, { a2: "old", a3: "" });
  t.strictSame(plan(spec, members("Installed")).allowed, {});
});

t.test("an empty manual wave needs its approval, since it may gain a Target", async (t) => {
  const spec = { waves: [wave("a"), wave("b", { approval: "Manual" })] };
  const members = [member("a1", { published: "new", allowed: "new" })];
  const { status } = plan(spec, members);
  t.strictSame([status.completedRevision, status.waves[1].waitingFor], [undefined, "Approval"]);
  t.strictSame(plan(spec, [...members, member("b1", { isWaiting: true })], { previous: status }).allowed, {});
  t.equal(plan({ ...spec, approved: "new" }, members).status.completedRevision, "new");
});

t.test("a second wave without a selector gets a warning", async (t) => {
  const warningsOf = (waves) =>
    profiles.warnings(
      { metadata: {}, spec: { releaseRef: { name: "shop" }, rollout: { waves } } },
      undefined,
      { get() {} },
    );
  t.strictSame(warningsOf([wave("a"), { name: "b" }]), []);
  t.match(warningsOf([{ name: "a" }, { name: "b" }]), [/the wave b can have no Targets, because the wave a/]);
});

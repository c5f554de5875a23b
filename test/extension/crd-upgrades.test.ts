import { isDeepStrictEqual } from "node:util";
import t from "tap";
import { migrateCrds } from "../../controllers/extension/crd-migration.ts";
import { freePort, needs, until } from "../support/environment.ts";
import { record, startCrdCluster, version } from "./crd-cluster.ts";
import { randomCases } from "./crd-random-schemas.ts";

const liveObjects = { enforcement: "LiveObjects" };
const text = (more) => ({ type: "string", ...more });
const v1 = (properties, more) => [version("v1", record(properties, more))];
const withRule = (rule, more) => ({ "x-kubernetes-validations": [{ rule, ...more }] });
const { signal } = new AbortController();

/** Whether `whole` still holds all of `part`. Defaults may have been added. */
function holds(whole, part) {
  if (typeof part !== "object" || part === null || typeof whole !== "object" || whole === null)
    return whole === part;
  return Object.entries(part).every(([key, value]) => holds(whole[key], value));
}

t.test("CRD changes on a real cluster", needs({ tools: ["etcd", "kube-apiserver"] }), async (t) => {
  const { api, client, install } = await startCrdCluster(t);
  // The cluster delays the first write to a new CRD by two seconds, so the cases run side by side.
  t.jobs = 16;

  t.test("LiveObjects blocks on the object that is in the way, until it is mended", async (t) => {
    const crd = await install("way", v1({ size: text(), old: text(), unused: text() }));
    await Promise.all([crd.create("fine", { size: "s" }), crd.create("big", { size: "secret", old: "x" })]);
    const next = v1({ size: text({ maxLength: 1 }) });
    t.match((await crd.check(next)).blockers, [
      {
        reason: "UnsafeCRDChange",
        message: /^3 findings in 1 CRD \(2 removed, 1 maxLength\).*enforcement to LiveObjects/,
      },
    ]);

    const { blockers, warnings, findings } = await crd.check(next, liveObjects);
    t.match(
      blockers[0].message,
      /^2 findings.*default\/big: spec.old would be lost.*default\/big: spec.size would break maxLength 1/,
    );
    t.notMatch(JSON.stringify(findings), /secret|fine/);
    t.match(warnings, [/spec.unused: the field was removed.*harms no object/]);
    t.strictSame(
      (await crd.check(next, { ...liveObjects, waiveRules: ["removed", "maxLength"] })).blockers,
      [],
    );

    await api.patch(`${crd.widgets()}/big`, { spec: { size: "m", old: null } });
    t.strictSame((await crd.check(next, liveObjects)).blockers, []);
  });

  t.test("every page is read", async (t) => {
    const crd = await install("pages", v1({ a: text() }));
    await Promise.all(
      Array.from({ length: 120 }, (_, index) =>
        crd.create(`w${1000 + index}`, index < 113 ? {} : { a: "x" }),
      ),
    );
    const [{ affected }] = (await crd.check(v1({}), liveObjects)).findings;
    t.match(affected, { count: 7, examples: { length: 5, 0: "default/w1113: spec.a would be lost" } });
  });

  t.test("rules are evaluated, and one that cannot be blocks only where its field is set", async (t) => {
    const fields = {
      "max-size": { type: "integer" },
      namespace: text(),
      at: text({ format: "date-time" }),
      unset: text(),
    };
    const crd = await install("rules", v1(fields));
    await crd.create("a", { "max-size": 3, namespace: "n", at: "2024-01-01T00:00:00Z" });
    const judge = async (next) => (await crd.check(next, liveObjects)).blockers[0]?.message ?? "passes";
    t.equal(
      await judge(v1(fields, withRule("self.max__dash__size < 4 && self.__namespace__ == 'n'"))),
      "passes",
    );
    t.match(
      await judge(v1(fields, withRule("self.max__dash__size < 3"))),
      "default/a: spec would break the rule",
    );
    t.equal(await judge(v1(fields, withRule("self == oldSelf"))), "passes");
    t.equal(await judge(v1(fields, withRule("oldSelf.hasValue()", { optionalOldSelf: true }))), "passes");
    t.match(
      await judge(v1(fields, withRule("self.at > timestamp('2020-01-01T00:00:00Z')"))),
      "cannot be checked",
    );
    t.equal(await judge(v1({ ...fields, unset: text(withRule("self.noSuchFunction()")) })), "passes");
    t.match(
      await judge(v1({ ...fields, namespace: text(withRule("self.noSuchFunction()")) })),
      "spec.namespace cannot be checked",
    );
  });

  t.test("a new default blocks where it would change an object's meaning", async (t) => {
    const crd = await install("meaning", v1({ mode: text(), name: text() }));
    await crd.create("a", {});
    t.match((await crd.check(v1({ mode: text({ default: "fast" }), name: text() }), liveObjects)).blockers, [
      { message: 'spec.mode is unset, and would become "fast"' },
    ]);
    t.strictSame(
      (await crd.check(v1({ mode: text(), name: text({ default: "" }) }), liveObjects)).blockers,
      [],
    );
  });

  t.test("a default for a whole object may repeat the defaults that its fields had", async (t) => {
    const withLog = (more) => v1({ log: record({ level: text({ default: "info" }) }, more) });
    const crd = await install("repeat", withLog());
    await crd.create("a", {});
    const countBlockers = async (value) =>
      (await crd.check(withLog({ default: value }), liveObjects)).blockers.length;
    t.strictSame(
      await Promise.all([{}, { level: "info" }, { level: "debug" }].map(countBlockers)),
      [0, 0, 1],
    );
  });

  t.test("an object keeps a default that it never stored when that default changes", async (t) => {
    const crd = await install("default", v1({}));
    await crd.create("a", {});
    await crd.apply(v1({ mode: text({ default: "slow" }) }));
    const next = v1({ mode: text({ default: "fast" }) });
    const { blockers, migrations } = await crd.check(next, liveObjects);
    t.strictSame(blockers, []);
    await migrateCrds(client, migrations, signal);
    await crd.apply(next);
    t.strictSame((await api.get(`${crd.widgets()}/a`)).spec, { mode: "slow" });
  });

  t.test("objects that cannot be read block", async (t) => {
    const spec = record({ a: text() });
    const crd = await install("unread", [version("v1", spec), version("v2", spec, { storage: false })]);
    await crd.create("a", {});
    const clientConfig = { url: `https://127.0.0.1:${await freePort()}` };
    const conversion = { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig } };
    await crd.apply([version("v1", spec), version("v2", spec, { storage: false })], { conversion });
    const next = [version("v1", spec), version("v2", record({}), { storage: false })];
    t.match((await crd.check(next, liveObjects, { conversion })).blockers, [
      { message: /the objects cannot be read: .*conversion webhook/ },
    ]);
  });

  t.test("a new storage version is judged against what is stored", async (t) => {
    const [rich, poor] = [record({ a: text() }), record({})];
    const crd = await install("move", [version("v1", rich), version("v2", poor, { storage: false })]);
    await crd.create("a", { a: "x" });
    const { blockers } = await crd.check(
      [version("v1", rich, { storage: false }), version("v2", poor)],
      liveObjects,
    );
    t.match(blockers, [{ message: /v1 to v2 spec.a.*default\/a: spec.a would be lost/ }]);
  });

  async function storeInTwoVersions(name, spec, newer) {
    const older = record({ a: text(), b: text() });
    const crd = await install(name, [version("v1beta1", older)]);
    await crd.create("old", spec, "v1beta1");
    await crd.apply([version("v1beta1", older, { storage: false }), version("v1", newer)]);
    return crd;
  }

  for (const options of [liveObjects, { waiveRules: ["storedVersion"] }])
    t.test(`a stored version is dropped under ${JSON.stringify(options)}`, async (t) => {
      const next = v1({ a: text() });
      const crd = await storeInTwoVersions(
        options.enforcement ? "live" : "waived",
        { a: "x" },
        record({ a: text() }),
      );
      await t.rejects(crd.apply(next), /storedVersions/, "the cluster refuses the CRD as things stand");
      const { blockers, warnings, migrations } = await crd.check(next, options);
      t.strictSame(blockers, []);
      t.match(warnings[0], /\(1\) are first rewritten in v1, and v1beta1 leaves/);
      t.strictSame(
        (await api.get(crd.path)).status.storedVersions,
        ["v1beta1", "v1"],
        "the check writes nothing",
      );
      for (let run = 0; run < 2; run++) await migrateCrds(client, migrations, signal);
      await crd.apply(next);
      t.strictSame((await api.get(`${crd.widgets()}/old`)).spec, { a: "x" });
    });

  t.test("a rewrite that would prune a field blocks", async (t) => {
    const crd = await storeInTwoVersions("prune", { b: "x" }, record({ a: text() }));
    t.match(await crd.check(v1({ a: text() }), liveObjects), {
      blockers: [{ message: "default/old: spec.b would be lost" }],
      migrations: { length: 0 },
    });
  });

  t.test("a rewrite that admission refuses blocks, even under a waiver", async (t) => {
    const crd = await storeInTwoVersions("refused", { a: "x" }, record({ a: text() }));
    const rules = [
      { apiGroups: ["refused.example.com"], apiVersions: ["*"], operations: ["UPDATE"], resources: ["*"] },
    ];
    const clientConfig = { url: `https://127.0.0.1:${await freePort()}` };
    await api.create("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", {
      metadata: { name: "down" },
      webhooks: [
        {
          name: "down.example.com",
          rules,
          clientConfig,
          sideEffects: "None",
          admissionReviewVersions: ["v1"],
        },
      ],
    });
    const blocker = await until(
      "the webhook",
      async () => (await crd.check(v1({ a: text() }), { waiveRules: ["storedVersion"] })).blockers[0],
    );
    t.match(
      blocker.message,
      /must be rewritten first, which is impossible: default\/old: .*failed calling webhook/,
    );
  });

  t.test("the storage version itself is dropped only while it has no objects", async (t) => {
    const crd = await install("renamed", [version("v1beta1", record({}))]);
    await crd.create("a", {}, "v1beta1");
    t.match((await crd.check(v1({}), liveObjects)).blockers, [
      { message: "impossible: v1beta1 is the storage version, and has objects" },
    ]);
    await api.delete(`${crd.widgets("v1beta1")}/a`);
    const { blockers, migrations } = await crd.check(v1({}), liveObjects);
    t.strictSame(blockers, []);
    await migrateCrds(client, migrations, signal);
    await crd.apply(v1({}));
    t.strictSame((await api.get(crd.path)).status.storedVersions, ["v1"]);
  });

  t.test(
    "when the check passes a random change, every object reads back whole and can be written",
    async (t) => {
      const seed = Number(process.env.SEED ?? 1);
      const verdicts = { Strict: 0, LiveObjects: 0, blocked: 0 };
      async function tryCase({ before, after, values }, index) {
        const next = [version("v1", after)];
        // The cluster refuses some of the schemas and values, which then prove nothing.
        const crd = await install(`random${index}`, [version("v1", before)]).catch(() => undefined);
        if (!crd) return;
        await Promise.allSettled(values.map((spec, number) => crd.create(`w${number}`, spec)));
        const { items } = await api.get(crd.widgets());
        const [strict, live] = [await crd.check(next), await crd.check(next, liveObjects)];
        if (items.length === 0 || live.blockers[0]?.message.includes("cannot be checked")) return;
        await migrateCrds(client, live.migrations, signal);
        if (await crd.apply(next).catch(() => "refused")) return;
        const outcomes = await Promise.all(
          items.map(async ({ metadata: { name }, spec }) => {
            const read = (await api.get(`${crd.widgets()}/${name}`)).spec;
            // An update would forgive unchanged fields, so a copy is created.
            const { status } = await api.request("POST", `${crd.widgets()}?dryRun=All`, {
              body: crd.widget("copy", read),
            });
            return {
              isSafe: holds(read, spec) && status === 201,
              isSame: isDeepStrictEqual(read, spec),
              spec,
              read,
              status,
            };
          }),
        );
        const verdict =
          live.blockers.length > 0 ? "blocked" : strict.blockers.length > 0 ? "LiveObjects" : "Strict";
        verdicts[verdict]++;
        const isRight =
          verdict === "blocked"
            ? outcomes.some(({ isSafe, isSame }) => !isSafe || !isSame)
            : outcomes.every(({ isSafe }) => isSafe);
        t.ok(
          isRight,
          `seed ${seed}, case ${index}: ${verdict}`,
          isRight ? {} : { case: JSON.stringify({ before, after, outcomes, live }) },
        );
      }
      await Promise.all(randomCases(seed, Number(process.env.CASES ?? 120)).map(tryCase));
      t.ok(
        Object.values(verdicts).every((count) => count >= 8),
        JSON.stringify(verdicts),
      );
    },
  );
});

// These tests give exact values for every selector clause and projection rule, and for kubectl's output.
import t from "tap";
import { manifests, startChandler } from "../support/chandler.ts";
import { discoveryClient, pushAll, registrySpec, versionsOnly } from "../support/discovery.ts";
import { needs } from "../support/environment.ts";
import { descriptor, referenceTo } from "../support/ocm.ts";
import { digestOf, startRegistry } from "../support/registry.ts";

const [blobDigest, imageDigest] = [digestOf("blob"), digestOf("image")];
const named = (name, version, fields) => descriptor({ name: `x.io/${name}`, version, ...fields });
const db = (version, labels) =>
  named("db", version, {
    labels,
    resources: [
      { name: "image", extraIdentity: { arch: "arm64" }, labels: { scan: "passed" } },
      { name: "chart", type: "helmChart" },
    ],
  });

const dbs = {
  old: db("v1.9.0", { tier: "gold", owner: "data" }),
  current: db("1.10.0", { tier: "gold", limits: { cpu: 2 } }),
  candidate: db("1.10.0-rc.1", { tier: "bronze" }),
  nightly: db("nightly"),
};
const web = named("web", "2.0.0", {
  resources: [
    { name: "blob", access: { type: "localBlob", localReference: blobDigest, mediaType: "text/plain" } },
    { name: "relative", access: { type: "relativeOciReference", reference: "images/web:2" } },
    { name: "pinned", imageReference: `registry.example/web:2@${imageDigest}` },
    { name: "download", access: { type: "wget", url: "https://downloads.example/web" } },
  ],
  references: [
    referenceTo(dbs.old, "legacy", { extraIdentity: { region: "eu" } }),
    referenceTo(dbs.current, "cache"),
  ],
});
const root = named("shop", "1.0.0", {
  labels: { tier: "gold" },
  references: [
    referenceTo(web, "frontend"),
    referenceTo(dbs.nightly, "next"),
    referenceTo(dbs.current, "primary", { labels: { tier: "silver" } }),
    referenceTo(dbs.candidate, "next"),
  ],
});
const [OLD, RC, CURRENT, NIGHTLY, ROOT, WEB] = [
  "db:v1.9.0",
  "db:1.10.0-rc.1",
  "db:1.10.0",
  "db:nightly",
  "shop:1.0.0",
  "web:2.0.0",
].map((name) => `x.io/${name}`);

const requiring = (key, operator, ...values) => ({ matchExpressions: [{ key, operator, values }] });
const only = (name, version) => ({
  componentSelector: { matchIdentity: { name: `x.io/${name}`, version } },
});

t.test("asking about a graph", needs({ tools: ["crane", "kubectl"] }), async (t) => {
  const { host, stop: stopRegistry } = await startRegistry();
  const { api, kubectl, stop } = await startChandler({ flags: ["--plain-http", host] });
  t.teardown(() => Promise.all([stop(), stopRegistry()]));
  const client = discoveryClient(api);
  await pushAll(host, [...Object.values(dbs), web, root], { subPath: "ocm" });
  await client.addRepository("registry", registrySpec(host, "ocm"));
  await client.resolve("shop", "x.io/shop");
  const resultsOf = async (question) => {
    const { results, error } = await client.ask("shop", question);
    return results ?? error;
  };
  const selects = async (t, field, cases) => {
    for (const [selector, expected] of cases)
      t.strictSame(await client.selected("shop", { [field]: selector }), expected, JSON.stringify(selector));
  };

  await t.test("referenceSelector", (t) =>
    selects(t, "referenceSelector", [
      [{}, [OLD, RC, CURRENT, NIGHTLY, ROOT, WEB]],
      [{ matchIdentity: {}, matchExpressions: [], expression: "" }, [OLD, RC, CURRENT, NIGHTLY, ROOT, WEB]],
      [{ expression: "true" }, [OLD, RC, CURRENT, NIGHTLY, WEB]],
      [{ matchIdentity: { name: "x.io/db" } }, [OLD, RC, CURRENT, NIGHTLY]],
      [{ matchIdentity: { componentName: "x.io/web" } }, [WEB]],
      [{ matchIdentity: { name: "x.io/shop" } }, []],
      [{ matchIdentity: { name: "primary" } }, []],
      [{ matchIdentity: { referenceName: "next" } }, [RC, NIGHTLY]],
      [{ matchIdentity: { referenceName: "cache" } }, [CURRENT]],
      [{ matchIdentity: { region: "eu" } }, [OLD]],
      [{ matchIdentity: { version: "1.9.0" } }, []],
      [{ matchLabels: { tier: "gold" } }, [OLD, CURRENT]],
      [{ matchLabels: { tier: "silver" } }, [CURRENT]],
      [{ matchLabels: { tier: "gold" }, matchIdentity: { referenceName: "primary" } }, []],
      [requiring("version", "SemverRange", ">=1.9 <2"), [OLD, CURRENT]],
      [requiring("version", "SemverRange", ">=1.10.0-0"), [RC, CURRENT, WEB]],
      [requiring("region", "SemverRange", "*"), []],
      [requiring("referenceName", "In", "legacy", "frontend"), [OLD, WEB]],
      [requiring("region", "NotIn", "eu"), [RC, CURRENT, NIGHTLY, WEB]],
      [requiring("region", "Exists"), [OLD]],
      [requiring("region", "DoesNotExist"), [RC, CURRENT, NIGHTLY, WEB]],
      [requiring("constructor", "Exists"), []],
      [{ expression: 'identity.referenceName == "primary" && labels.limits.cpu == 2' }, [CURRENT]],
    ]),
  );

  await t.test("componentSelector", (t) =>
    selects(t, "componentSelector", [
      [{ matchIdentity: { name: "x.io/shop" } }, [ROOT]],
      [{ matchLabels: { tier: "gold" } }, [OLD, CURRENT, ROOT]],
      [{ matchLabels: { tier: "silver" } }, []],
      [{ matchLabels: { limits: '{"cpu":2}' } }, []],
      [requiring("labels", "Exists", "tier", "owner"), [OLD]],
      [requiring("labels", "Exists", "limits"), []],
      [requiring("labels", "DoesNotExist", "tier", "owner"), [NIGHTLY, WEB]],
      [requiring("labels", "In", "tier=bronze", "owner=data"), [OLD, RC]],
      [requiring("labels", "NotIn", "tier=bronze", "owner=data"), [CURRENT, NIGHTLY, ROOT, WEB]],
      [{ expression: "labels.limits.cpu > 1" }, [CURRENT]],
      [{ expression: 'semverCheck(identity.version, "^1.9")' }, [OLD, CURRENT]],
      [{ expression: 'identity.name.endsWith("db")', matchLabels: { tier: "gold" } }, [OLD, CURRENT]],
    ]),
  );

  await t.test("the selectors combine, and a component without resources stays", async (t) => {
    const question = {
      referenceSelector: requiring("referenceName", "In", "primary", "frontend", "next"),
      componentSelector: requiring("version", "SemverRange", ">=1"),
    };
    const trimmed = ({ component, ...rest }, resources) => ({
      ...rest,
      component: { ...component, resources },
    });
    for (const resourceSelector of [
      { matchIdentity: { arch: "arm64" } },
      { matchLabels: { scan: "passed" } },
      requiring("name", "In", "image"),
      { expression: 'identity.version == "1.10.0" && has(labels.scan)' },
    ])
      t.strictSame(await resultsOf({ ...question, resourceSelector }), [
        trimmed(dbs.current, dbs.current.component.resources.slice(0, 1)),
        trimmed(web, []),
      ]);
    t.strictSame(await resultsOf(only("shop")), [root], "one descriptor is still an array");
  });

  await t.test("discoveryFields", async (t) => {
    const question = { componentSelector: requiring("version", "In", "1.0.0", "1.10.0") };
    t.strictSame(await resultsOf({ ...question, discoveryFields: { version: "component.version" } }), [
      { version: "1.10.0" },
      { version: "1.0.0" },
    ]);
    const discoveryFields = {
      of: "component.name",
      name: "resource.name",
      identity: "resource.extraIdentity",
      inherited: "resource.constructor",
      inList: "component.labels.length",
    };
    t.strictSame(await resultsOf({ ...question, discoveryFields }), [
      { of: "x.io/db", name: "image", identity: { arch: "arm64" } },
      { of: "x.io/db", name: "chart" },
    ]);
  });

  await t.test("resource.location is a pullable address", async (t) => {
    const expected = [
      { at: { repository: `${host}/ocm/component-descriptors/x.io/web`, digest: blobDigest } },
      { at: { repository: `${host}/images/web`, tag: "2" } },
      { at: { repository: "registry.example/web", tag: "2", digest: imageDigest } },
      {},
    ];
    const fields = { at: "resource.location" };
    t.strictSame(await resultsOf({ ...only("web"), discoveryFields: fields }), expected);
    t.strictSame(await resultsOf({ ...only("web"), extract: { byResources: fields } }), expected);

    const addresses = expected.flatMap(({ at }) => at ?? []);
    const inList = "resources.filter(r, has(r.location)).map(r, r.location)";
    for (const extract of [
      { byComponents: { addresses: `component.${inList}` } },
      { expression: `components.map(c, {"addresses": c.component.${inList}})` },
    ])
      t.strictSame(await resultsOf({ ...only("web"), extract }), [{ addresses }]);
    t.strictSame(
      await resultsOf({ ...only("web"), extract: { byComponents: { all: "component.resources" } } }),
      [{ all: web.component.resources }],
      "an expression that reads no location sees the resources as they were written",
    );
  });

  await t.test("a resource can be selected by its type", async (t) => {
    const discoveryFields = { name: "resource.name" };
    for (const resourceSelector of [
      { matchIdentity: { type: "helmChart" } },
      requiring("type", "NotIn", "ociImage"),
      { expression: 'identity.type == "helmChart"' },
    ])
      t.strictSame(await resultsOf({ ...only("db", "nightly"), resourceSelector, discoveryFields }), [
        { name: "chart" },
      ]);
  });

  await t.test("extract", async (t) => {
    const byResources = {
      id: 'component.version + "/" + resource.name',
      arch: "resource.extraIdentity.arch",
    };
    t.strictSame(await resultsOf({ ...only("db", "nightly"), extract: { byResources } }), [
      { id: "nightly/image", arch: "arm64" },
      { id: "nightly/chart" },
    ]);
    const byComponents = { tier: 'component.labels.filter(l, l.name == "tier")[0].value' };
    t.strictSame(await resultsOf({ ...only("db"), extract: { byComponents } }), [
      { tier: "gold" },
      { tier: "bronze" },
      { tier: "gold" },
      {},
    ]);
    const expression = '[{"count": size(components), "versions": components.map(c, c.component.version)}]';
    t.strictSame(await resultsOf({ ...only("db"), extract: { expression } }), [
      { count: 4, versions: ["v1.9.0", "1.10.0-rc.1", "1.10.0", "nightly"] },
    ]);
    t.strictSame(await resultsOf({ ...only("none"), extract: { expression } }), []);
  });

  await t.test("an expression that fails on the data names its field", async (t) => {
    for (const [question, reason, message] of [
      [
        { componentSelector: { expression: "identity.name" } },
        "SelectorFailed",
        /^spec.componentSelector.expression: .* true or false/,
      ],
      [
        { resourceSelector: { expression: "identity.name > 1" } },
        "SelectorFailed",
        /^spec.resourceSelector.expression: /,
      ],
      [
        { extract: { byComponents: { n: "component.name / 2" } } },
        "ExtractFailed",
        /^spec.extract.byComponents.n: /,
      ],
      [{ extract: { expression: "[1]" } }, "ExtractFailed", /^spec.extract.expression: .* a list of objects/],
      [
        { extract: { expression: "[components[0].absent]" } },
        "ExtractFailed",
        /^spec.extract.expression: .*absent/,
      ],
    ])
      t.match(await client.ask("shop", question), { error: { reason, message }, results: undefined });
  });

  await t.test("a result has its Discovery's labels, and follows an edit at once", async (t) => {
    await client.addDiscovery("edited", "shop", only("db"), { labels: { team: "data" } });
    await api.patch(client.discovery("edited"), { spec: only("web") });
    const { items } = await api.get(`${client.base}/discoveryresults?labelSelector=team=data`);
    t.strictSame(
      items.map(({ metadata, observedGeneration, results }) => [metadata.name, observedGeneration, results]),
      [["edited", 2, [web]]],
    );
  });

  await t.test("paging refuses what it cannot read", async (t) => {
    await client.addDiscovery("whole", "shop");
    const statusOf = async (name, query) =>
      (await api.request("GET", `${client.result(name)}/results?${query}`)).status;
    const { metadata } = await api.get(`${client.result("whole")}/results?limit=1`);
    t.equal(await statusOf("whole", `continue=${metadata.continue}`), 200);
    t.equal(await statusOf("edited", `continue=${metadata.continue}`), 400);
    t.equal(await statusOf("whole", "continue=nonsense"), 400);
    t.equal(await statusOf("whole", "limit=-1"), 400);
    t.equal(await statusOf("absent", ""), 404);
  });

  await t.test("kubectl shows a row per result of a named one, and else a row per Discovery", async (t) => {
    const table = async (...args) =>
      (await kubectl("get", "discoveryresults", ...args))
        .trim()
        .split("\n")
        .map((line) => line.trim().split(/\s{2,}/));
    const discoveryFields = { resource: "resource.name", tag: "resource.location.tag" };
    await client.addDiscovery("images", "shop", { ...only("db", "1.10.0"), discoveryFields });
    await client.addDiscovery("empty", "shop", only("none"));
    await client.addDiscovery("orphan", "absent");
    const rows = [
      ["NAME", "RESOURCE", "TAG"],
      ["images", "image", "1.10.0"],
      ["images", "chart", "1.10.0"],
    ];
    t.strictSame(await table("images"), rows);
    t.strictSame(await table("--field-selector", "metadata.name=images"), rows);
    t.strictSame(await table("edited"), [
      ["NAME", "COMPONENT", "VERSION", "RESOURCES"],
      ["edited", "x.io/web", "2.0.0", "4"],
    ]);
    t.strictSame(await table("empty", "--no-headers"), [["empty", "0"]]);
    t.strictSame(await table("orphan", "--no-headers"), [
      ["orphan", "ComponentNotFound", "the Component absent does not exist in this namespace; create it"],
    ]);
    t.strictSame(
      (await table()).map((cells) => cells.slice(0, -1)),
      [
        ["NAME", "COMPONENT", "VERSION", "RESULTS", "ERROR"],
        ["edited", "x.io/shop", "1.0.0", "1"],
        ["empty", "x.io/shop", "1.0.0", "0"],
        ["images", "x.io/shop", "1.0.0", "2"],
        ["orphan", "ComponentNotFound"],
        ["whole", "x.io/shop", "1.0.0", "6"],
      ],
    );
  });

  await t.test("kubectl asks a one-off question with create or apply", async (t) => {
    const query = manifests.discoveryQuery("once", {
      componentRef: { name: "shop" },
      ...only("web"),
      ...versionsOnly,
    });
    for (const verb of ["create", "apply"]) {
      const output = await kubectl(verb, "-f", "-", "-o", "json", { input: JSON.stringify(query) });
      t.strictSame(JSON.parse(output).status.results, [{ name: "x.io/web", version: "2.0.0" }]);
    }
  });
});

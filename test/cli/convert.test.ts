import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { dump } from "js-yaml";
import t from "tap";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { rewrite } from "../../cli/convert/rewrite.ts";
import { startChandler } from "../support/chandler.ts";
import { checkMistakes, commandsFor } from "../support/commands.ts";
import { needs, scratch } from "../support/environment.ts";

const chandler = commandsFor(undefined);
const convert = (input, ...flags) => chandler.attempt("convert", "-f", "-", ...flags, { input });

/** A line that starts with < is only in the input, and one with > only in the output. */
function sides(text) {
  const without = (other) => text.replace(new RegExp(`^${other}.*\n`, "gm"), "").replace(/^[<>]/gm, "");
  return { before: without(">"), after: without("<") };
}

const olm = sides(`# Kept, with the blank line below.

<apiVersion: olm.operatorframework.io/v1 # beside
>apiVersion: catalog.chandler.dev/v1alpha1 # beside
kind: ClusterCatalog
metadata:
    name: 'operatorhub'
<    uid: 3c1f
<    finalizers:
<    - olm.operatorframework.io/delete-server-cache
    labels: {on: "yes", tier: '010'}
spec:
    priority: 0100   # octal, to kubectl
    source: {type: Image, image: {ref: "registry.example/catalog:latest", pollIntervalMinutes: 10}}
<status:
<    conditions: []
# After the last field.
---
---   # not ours
apiVersion: v1
kind:    Namespace
metadata: {name: apps}
---
<apiVersion: "olm.operatorframework.io/v1"
>apiVersion: "objectdeployment.chandler.dev/v1alpha1"
kind: ClusterObjectSet
metadata:
  name: app-1
spec:
  revision: 1
  lifecycleState: Active
  collisionProtection: Prevent
<  progressDeadlineMinutes: 10
  phases:
  - name: configuration
    objects:
<    - object: # the settings
>    - inlineManifest: # the settings
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: app, namespace: apps}
>      type: InlineManifest
>  group: app
---
<apiVersion: olm.operatorframework.io/v1
>apiVersion: extension.chandler.dev/v1alpha1
kind: ClusterExtension
metadata:
  name: lighthouse
<  annotations:
<    olm.operatorframework.io/watch-namespace: apps
spec:
  namespace: apps
<  serviceAccount:
<    name: installer
  source:
    sourceType: Catalog
    catalog: {packageName: lighthouse, version: "1.x"}
>  config:
>    configType: Inline
>    inline:
>      watchNamespace: apps
`);

const ocm = sides(`<apiVersion: delivery.ocm.software/v1alpha1
>apiVersion: discovery.chandler.dev/v1alpha1
kind: Repository
metadata: {name: releases}
spec:
  repositorySpec: {type: CommonTransportFormat, filePath: service-catalog/archive}
  interval: 10m
---
<apiVersion: delivery.ocm.software/v1alpha1
>apiVersion: discovery.chandler.dev/v1alpha1
kind: Component
metadata: {name: services}
spec:
  component: ocm.software/service-catalog
  repositoryRef: {name: releases}
  semver: ">=1.0.0"
  interval: 10m
  ocmConfig:
<    - {apiVersion: delivery.ocm.software/v1alpha1, kind: Repository, name: releases}
>    - {apiVersion: discovery.chandler.dev/v1alpha1, kind: Repository, name: releases}
---
<apiVersion: delivery.ocm.software/v1alpha1
>apiVersion: discovery.chandler.dev/v1alpha1
kind: Discovery
metadata: {name: by-alias}
spec:
  componentRef: {name: services}
<  suspend: false
  referenceSelector:
    matchIdentity:
<      name: kro-0-9-1 # the alias
>      referenceName: kro-0-9-1 # the alias
    expression: |
<      identity.name != "identity.name" &&
<        identity['name'].startsWith("kro-")
>      identity.referenceName != "identity.name" &&
>        identity['referenceName'].startsWith("kro-")
  extract:
    byComponents: {version: component.version}
---
<apiVersion: delivery.ocm.software/v1alpha1
>apiVersion: discovery.chandler.dev/v1alpha1
kind: Discovery
metadata: {name: children}
spec:
  componentRef: {name: services}
<  referenceSelector: {}
>  referenceSelector: {"matchExpressions":[{"key":"name","operator":"Exists"}]}
<  recursive: 0
  discoveryFields:
    name: component.name
---
apiVersion: delivery.ocm.software/v1alpha1
kind: Deployer
metadata: {name: app}
`);

const solar = sides(`<apiVersion: solar.opendefense.cloud/v1alpha1
>apiVersion: release.chandler.dev/v1alpha1
kind: Release
metadata: {name: app, labels: {solar.opendefense.cloud/component: app}}
spec:
  componentVersionRef: {name: app-v1, namespace: catalog}
<  failedJobTTL: 60
  values:
<    region: "{{ .Values.userdata.region }}"
    name: "{{ .Release.Name }}"
>  computedValues: "{'region': string(target.userdata['region'])}"
---
<apiVersion: solar.opendefense.cloud/v1alpha1
>apiVersion: release.chandler.dev/v1alpha1
kind: ReferenceGrant
metadata: {name: apps}
spec:
  from:
<    - {group: solar.opendefense.cloud, kind: Release, namespace: apps}
>    - {group: release.chandler.dev, kind: Release, namespace: apps}
  to:
<    - group: solar.opendefense.cloud
>    - group: release.chandler.dev
      kind: ComponentVersion
---
<apiVersion: solar.opendefense.cloud/v1alpha1
>apiVersion: release.chandler.dev/v1alpha1
kind: Registry
metadata: {name: charts}
<spec: {scanInterval: 1h, hostname: registry.example, flavor: zot}
>spec: {hostname: registry.example}
>---
>apiVersion: discovery.chandler.dev/v1alpha1
>kind: Repository
>metadata:
>  name: charts
>spec:
>  repositorySpec:
>    type: OCIRegistry
>    baseUrl: registry.example
>  interval: 1h
>---
>apiVersion: release.chandler.dev/v1alpha1
>kind: ComponentFeed
>metadata:
>  name: charts
>spec:
>  scan:
>    repositoryRef:
>      name: charts
>    components:
>      - '*'
>    semver: '>=0.0.0-0'
>    interval: 1h
>  valuesTemplates: Render
`);

t.test("only what must change is touched, and the rest is reported", async (t) => {
  t.strictSame(await convert(olm.before), {
    code: 0,
    stdout: olm.after,
    stderr: `warning: standard input:23: ClusterObjectSet app-1: spec.progressDeadlineMinutes is left out: only a ClusterObjectDeployment has a deadline
note: standard input:40: ClusterExtension lighthouse: spec.serviceAccount is left out: it has no effect; to install as an account, set spec.install.impersonate
Converted 3 objects, with 1 warning.
`,
  });
  const { code, stdout, stderr } = await convert(ocm.before, "--strict");
  t.equal(stdout, ocm.after);
  t.equal(code, 1);
  t.match(stderr.match(/^warning: .*/gm), [
    /Discovery children: spec.recursive is left out/,
    /Deployer app: it is left as it is: Chandler has no such kind/,
  ]);
  t.match(stderr, /^note: .* children: .* a row per component, not per resource/m);
  const released = await convert(solar.before);
  t.equal(released.stdout, solar.after);
  t.match(released.stderr.match(/^warning: .*/gm), [/spec.values holds \{\{/]);
  t.match(await convert(olm.after, "--strict"), { code: 0, stdout: olm.after, stderr: /^There is no / });
});

t.test(
  "the server takes the result, which asks what upstream asked",
  needs({ tools: ["kubectl"] }),
  async (t) => {
    const { kubectl, stop } = await startChandler({ flags: ["--examples"] });
    t.teardown(() => stop());
    const ours = (text) =>
      JSON.stringify({
        apiVersion: "v1",
        kind: "List",
        items: parseYamlDocuments(text).filter(({ apiVersion }) => apiVersion.includes("chandler.dev")),
      });
    const create = (text, ...flags) =>
      kubectl("create", "-f", "-", "-o", "name", ...flags, { input: ours(text) });
    t.equal((await create(`${olm.after}---\n${solar.after}`, "--dry-run=server")).match(/\n/g).length, 8);
    await create(ocm.after);
    await kubectl("wait", "--for=condition=Ready", "discoveries", "--all");
    const answer = (name, path) => kubectl("get", "discoveryresult", name, "-o", `jsonpath={${path}}`);
    t.equal(await answer("by-alias", ".results[*].version"), "v0.9.1");
    t.equal(await answer("children", ".total"), "6");
  },
);

const catalog = (name, spec = {}, metadata = {}) => ({
  apiVersion: "olm.operatorframework.io/v1",
  kind: "ClusterCatalog",
  metadata: { name, ...metadata },
  spec: { source: { type: "Image", image: { ref: "registry.example/catalog:1" } }, ...spec },
});
const ourCatalog = (name) => ({ ...catalog(name), apiVersion: "catalog.chandler.dev/v1alpha1" });

t.test("files as people have them", async (t) => {
  const folder = scratch();
  const windows = `\ufeff${dump(catalog("a")).replaceAll("\n", "\r\n").trimEnd()}`;
  writeFileSync(join(folder, "a.yaml"), Buffer.from(windows, "utf16le"));
  writeFileSync(
    join(folder, "b.json"),
    JSON.stringify(catalog("b"), null, "\t") + JSON.stringify(catalog("c")),
  );
  writeFileSync(join(folder, "README.md"), "not: [yaml");
  mkdirSync(join(folder, "folder.yaml"));
  t.strictSame(parseYamlDocuments(await chandler("convert", "-f", folder)), ["a", "b", "c"].map(ourCatalog));

  const exported = { ...catalog("a", {}, { uid: "1", managedFields: [{}], generation: 2 }), status: {} };
  const listOf = (item) => `${JSON.stringify({ apiVersion: "v1", kind: "List", items: [item] }, null, 4)}\n`;
  t.equal((await convert(listOf(exported))).stdout, listOf(ourCatalog("a")), "JSON stays JSON");

  const shared = await convert(
    `# lost\n${dump(catalog("a")).replace(/^apiVersion: (.*)/, "<<: {apiVersion: $1, status: {}}")}`,
  );
  t.strictSame(parseYamlDocuments(shared.stdout), [ourCatalog("a")]);
  t.match(shared.stderr, "written out without its comments and anchors");
});

t.test("no document is lost between its neighbours", async (t) => {
  const [a, b] = ["a", "b"].map((name) => dump(catalog(name)));
  const merged = a.replace(/^apiVersion: (.*)/, "<<: {apiVersion: $1, status: {}}");
  const inputs = {
    "a comment after the end marker": `${a}... # end\n${b}`,
    "an end marker first": `...\n${a}...\n${b}`,
    "a byte order mark before the separator": `\ufeff${a}\ufeff---\n${b}`,
    "a byte order mark after the separator": `\ufeff${a}---\n\ufeff${b}`,
    "the end marker of a document that is written anew": `${merged}...\n${b}`,
  };
  for (const [what, input] of Object.entries(inputs))
    t.strictSame(parseYamlDocuments((await convert(input)).stdout), ["a", "b"].map(ourCatalog), what);

  const json = (name) =>
    JSON.stringify(catalog(name, {}, { uid: "1" })).replace("{", '{"metadata":{"name":"x"},');
  const { stdout } = await convert(json("a").replace('"uid"', '"annotations":{},"uid"') + json("b"));
  t.strictSame(
    stdout.split(/(?<=\}\n)(?=\{)/).map((text) => JSON.parse(text)),
    ["a", "b"].map(ourCatalog),
  );
});

t.test("objects are found in every sort of list", async (t) => {
  const list = (item) => ({ apiVersion: "v1", kind: "List", items: [item] });
  const foreign = (item) => ({ apiVersion: "config.kubernetes.io/v1", kind: "ResourceList", items: [item] });
  const { apiVersion, kind, ...untyped } = catalog("a");
  for (const [before, after] of [
    [{ apiVersion, kind: `${kind}List`, items: [untyped] }, list(ourCatalog("a"))],
    [list(list(catalog("a"))), list(list(ourCatalog("a")))],
    [[catalog("a")], [ourCatalog("a")]],
    [foreign(catalog("a")), foreign(ourCatalog("a"))],
  ]) {
    const { stdout, stderr } = await convert(dump(before));
    t.strictSame([parseYamlDocuments(stdout), stderr], [[after], "Converted 1 object.\n"]);
  }
});

t.test("a repeated key is not passed over in silence", async (t) => {
  const joined = dump(catalog("a")) + dump({ apiVersion: "v1", kind: "Namespace", metadata: { name: "b" } });
  const missing = /^warning: standard input:1: kind is repeated, .* is a --- line missing\?\n/;
  t.match(await convert(joined, "--strict"), { code: 1, stdout: joined, stderr: missing });
  t.match(await chandler.attempt("plan", "-f", "-", { input: joined }), { stderr: missing });
  t.match(await convert(`${dump(catalog("a"))}  priority: 1\n  priority: 2\n`), {
    stderr: /^warning: standard input:1: only the last value is read of the repeated spec.priority\n/,
  });
});

t.test("what would go wrong later is said now", async (t) => {
  const owner = { apiVersion: "olm.operatorframework.io/v1", kind: "ClusterExtension", controller: true };
  const objects = [
    catalog("typo", { priorty: 1 }),
    catalog("invalid", { availabilityMode: "Maybe" }),
    { ...catalog("old"), apiVersion: "olm.operatorframework.io/v1alpha1" },
    { ...catalog("misspelt"), kind: "ClusterCatalogue" },
    { ...catalog("made-1", {}, { ownerReferences: [owner] }), kind: "ClusterObjectSet" },
    {
      kind: "ClusterRole",
      metadata: { name: "\x1b[2J" },
      rules: [{ apiGroups: ["olm.operatorframework.io"] }],
    },
    { ...catalog("shapeless"), spec: "text" },
  ];
  const { stdout, stderr } = await convert(objects.map((object) => JSON.stringify(object)).join("\n"));
  t.match(stderr.trimEnd().split("\n"), [
    ":1: ClusterCatalog typo: spec.priorty is left out: Chandler has no such field",
    /:2: .* Chandler will refuse it: spec.availabilityMode: Unsupported value/,
    /:3: .* only olm.operatorframework.io\/v1 can be converted/,
    /:4: .* did you mean ClusterCatalog\?/,
    /:5: .* its ClusterExtension made it/,
    ":6: ClusterRole \\u001b[2J: it refers to olm.operatorframework.io",
    /:7: .* Chandler will refuse it: spec: /,
    "Converted 3 objects, with 7 warnings.",
  ]);
  t.strictSame(stdout.split("\n").slice(2, 6).map(JSON.parse), objects.slice(2, 6));
});

t.test("an integer beyond 2^53 keeps its digits, or is refused by its path", async (t) => {
  const release = (values, rest = "") =>
    `apiVersion: solar.opendefense.cloud/v1alpha1\nkind: Release\nmetadata: {name: a}\n${rest}` +
    `spec: {componentVersionRef: {name: a}, values: ${values}}\n`;
  t.match(await convert(release("{id: 9007199254740993}", "status: {n: 9007199254740995}\n")), {
    code: 0,
    stdout: "{id: 9007199254740993}",
    stderr: /^warning: standard input:1: spec.values.id: 9007199254740993 .* will refuse.*\nConverted 1/,
  });
  // A merge key keeps the document from being edited in place.
  const merged = (values) => release(values).replace(/^apiVersion: (.*)/, "<<: {apiVersion: $1, status: {}}");
  for (const integer of ["9007199254740993", "-123456789012345678901234567890"])
    t.match(await convert(merged(`{ids: [1, ${integer}]}`)), {
      code: 1,
      stdout: /^$/,
      stderr: `error: standard input:1: spec.values.ids[1]: ${integer} is beyond 2^53 and would be rounded`,
    });
});

t.test("a file that cannot be read gives one line, and no output", (t) =>
  checkMistakes(t, chandler, [
    [["convert"], /required option '-f, --filename <file>'/],
    [["convert", "-f", "nope.yaml"], /cannot read nope.yaml: there is no such file/],
    [["convert", "-f", scratch()], /has no .yaml, .yml or .json file/],
    [["convert", "-f", "-", { input: "a: 1\n---\nb: 1\n  c: 2\n" }], /^error: standard input:4: /],
    [["convert", "-f", "-", { input: Buffer.from("a: é", "latin1") }], /it is not UTF-8 text/],
    [["convert", "-f", "-", { input: Buffer.alloc(33 * 2 ** 20, " ") }], /it is larger than 32 MiB/],
  ]),
);

t.test("any value can be edited into any other, in each layout", async (t) => {
  const { tree } = fc.letrec((tie) => ({
    tree: fc.dictionary(fc.constantFrom("a", "b", "c", "on", "x y"), tie("value"), {
      maxKeys: 4,
      noNullPrototype: true,
    }),
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(1, true, null, "word", "yes", "a: #b", "two\nlines\n"),
      tie("tree"),
      fc.array(tie("value"), { maxLength: 2 }),
    ),
  }));
  const layouts = [
    (value) => dump(value),
    (value) => dump(value, { indent: 4, seqNoIndent: true }),
    (value) => dump(value, { flowLevel: 1 }),
    (value) => JSON.stringify(value, null, 2),
  ];
  fc.assert(
    fc.property(tree, tree, fc.constantFrom(...layouts), (before, after, layout) => {
      const text = rewrite(`# first\n${layout(before)}\n# last\n`, before, after);
      if (!/^# first\n[^]*\n# last\n$/.test(text)) throw new Error(`${layout(before)} became ${text}`);
      if (layout === layouts[3]) JSON.parse(text.replace(/^#.*/gm, ""));
    }),
    { seed: 11, numRuns: 1500 },
  );
  t.pass();
});

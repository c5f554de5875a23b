import { dump } from "js-yaml";
import t from "tap";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { commandsFor } from "../support/commands.ts";
import { olmObject } from "../support/olm-v0.ts";

const chandler = commandsFor(undefined);
const convert = (input, ...flags) => chandler.attempt("convert", "-f", "-", ...flags, { input });

/** Converts one document for each object. Remarks lose their file and line. */
async function convertObjects(...objects) {
  const { stdout, stderr } = await convert(objects.map((object) => dump(object)).join("---\n"));
  const remarks = stderr
    .replace(/ standard input:\d+:/g, "")
    .trimEnd()
    .split("\n")
    .slice(0, -1);
  return { objects: parseYamlDocuments(stdout), remarks };
}

const source = (name, spec, namespace = "olm") =>
  olmObject("CatalogSource", namespace, name, { spec: { image: "registry.example/catalog:1", ...spec } });
const group = (namespace, spec, rest) => olmObject("OperatorGroup", namespace, "group", { spec, ...rest });
const subscription = (namespace, name, spec, metadata) =>
  olmObject("Subscription", namespace, name, { spec: { name, channel: "stable", ...spec } }, metadata);

const before = `# Our catalog.
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata:
  name: community
  namespace: olm
spec:
  sourceType: grpc
  priority: 10 # stays
  image: registry.example/catalog:v1
  updateStrategy:
    registryPoll:
      interval: 1h30m
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata:
  name: my-cats
  namespace: cats
spec:
  channel: "4.10" # moves
  name: cat-facts
  source: community
  sourceNamespace: olm
  installPlanApproval: Manual
  config:
    env:
    - {name: DEBUG, value: "true"}
---
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata: {name: own, namespace: cats}
spec:
  serviceAccountName: installer
  targetNamespaces: [cats]
`;

const after = `# Our catalog.
apiVersion: catalog.chandler.dev/v1alpha1
kind: ClusterCatalog
metadata:
  name: community
spec:
  priority: 10 # stays
  source:
    type: Image
    image:
      ref: "registry.example/catalog:v1"
      pollIntervalMinutes: 90
---
# moves
apiVersion: extension.chandler.dev/v1alpha1
kind: ClusterExtension
metadata:
  name: cat-facts
spec:
  source:
    sourceType: Catalog
    catalog:
      packageName: cat-facts
      channels:
        - "4.10"
      selector:
        matchLabels:
          olm.operatorframework.io/metadata.name: community
  config:
    configType: Inline
    inline:
      watchNamespace: cats
      deploymentConfig:
        env:
          - name: DEBUG
            value: "true"
  namespace: cats
  upgrade:
    approval: Manual
  dependencies:
    policy: Install
  install:
    userRoles: true
    impersonate:
      serviceAccountName: installer
`;

t.test("the three kinds become two, in YAML and in a list of JSON", async (t) => {
  t.match(await convert(before, "--strict"), { code: 0, stderr: /\nConverted 3 objects\.\n$/ });
  t.equal((await convert(before)).stdout, after);
  const list = (text) => ({ apiVersion: "v1", kind: "List", items: parseYamlDocuments(text) });
  t.strictSame(JSON.parse((await convert(JSON.stringify(list(before)))).stdout), list(after));
  const [catalog, subscribed, grouped] = before.split("---\n");
  t.strictSame(
    parseYamlDocuments((await convert(`${catalog}---\n${grouped}...\n${subscribed}`)).stdout),
    parseYamlDocuments(after),
    "the neighbours of a removed document stay apart",
  );
});

t.test("a catalog says what it loses", async (t) => {
  const poll = (interval) => ({ updateStrategy: { registryPoll: { interval } } });
  const digest = `registry.example/catalog@sha256:${"a".repeat(64)}`;
  const { objects, remarks } = await convertObjects(
    source("pinned", { image: digest, ...poll("10m") }),
    source("untagged", { image: "registry.example:5000/catalog", ...poll("90s"), grpcPodConfig: {} }),
    source("private", { secrets: ["first", "second"], ...poll("soon") }),
    source("private", {}, "team"),
    source("served", { image: "", address: "catalog.example:50051" }),
    subscription("team", "app", { source: "private", sourceNamespace: "team" }),
  );
  const ref = "registry.example/catalog:1";
  t.strictSame(
    objects.slice(0, 4).map(({ metadata, spec }) => [metadata.name, spec.source.image]),
    [
      ["pinned", { ref: digest }],
      ["untagged", { ref: "registry.example:5000/catalog:latest", pollIntervalMinutes: 2 }],
      ["private-olm", { ref, pollIntervalMinutes: 15, pullSecretRef: { name: "first" } }],
      ["private-team", { ref }],
    ],
  );
  t.equal(objects[4].kind, "CatalogSource");
  t.strictSame(Object.values(objects[5].spec.source.catalog.selector.matchLabels), ["private-team"]);
  t.match(remarks, [
    /^note: .* pinned: .*interval is left out/,
    /^note: .* untagged: .* rounded up/,
    /^note: .* untagged: spec.grpcPodConfig is left out/,
    /^note: .* it is named private-olm/,
    /^warning: .*interval must be a positive duration/,
    /^warning: .* copy the Secret "first" into Chandler's namespace/,
    /^warning: .* merge \["second"\] into the first/,
    /^note: .* it is named private-team/,
    /^note: .* serves the whole cluster/,
    /^warning: CatalogSource served: it is left as it is: it is not served from spec.image/,
    /^note: Subscription app: no OperatorGroup of its namespace is given/,
  ]);
});

t.test("a Subscription says what it loses", async (t) => {
  const generated = { labels: { "olm.managed": "true" }, annotations: { "olm.generated-by": "install-1" } };
  const selector = { matchLabels: { team: "a" } };
  const { objects, remarks } = await convertObjects(
    group("all", { selector: {}, upgradeStrategy: "TechPreviewUnsafeFailForward" }),
    subscription("all", "manual", { installPlanApproval: "Manual" }),
    subscription(
      "all",
      "needed",
      { channel: "", startingCSV: "x", config: { selector, envs: [] } },
      generated,
    ),
    group("picky", { selector }, { status: { namespaces: ["a"] } }),
    subscription("picky", "picky", { channel: 4.1 }),
  );
  t.strictSame(
    objects.map(({ metadata, spec }) => [metadata, spec.config?.inline]),
    [
      [{ name: "manual" }, undefined],
      [{ name: "needed", labels: { "chandler.dev/installed-as": "dependency" } }, undefined],
      [{ name: "picky" }, { watchNamespace: "a" }],
    ],
  );
  t.match(remarks, [
    /^note: OperatorGroup group: it is now part of each/,
    /^warning: .* spec.upgradeStrategy is left out/,
    /^note: Subscription manual: .* not the first install/,
    /^note: Subscription needed: with no channel it follows all/,
    /^note: .* the Manual approval of manual no longer holds its upgrades/,
    /^note: .* spec.startingCSV is left out/,
    /^note: .* spec.config.selector is left out/,
    /^warning: .* spec.config.envs is left out/,
    /^note: OperatorGroup group: it is now part of each/,
    /^warning: Subscription picky: it watches the one namespace that its OperatorGroup selects now/,
    /^warning: Subscription picky: Chandler will refuse it: spec.source.catalog.channels/,
  ]);
});

t.test("what would run differently is left as it is", async (t) => {
  const given = [
    subscription("multi", "multi"),
    group("multi", { targetNamespaces: ["a", "b"] }),
    subscription("picky", "picky"),
    group("picky", { selector: { matchLabels: { team: "a" } } }),
    subscription("a", "twice"),
    subscription("b", "twice"),
    group("alone", {}),
    olmObject("Subscription", "default", "shapeless", { spec: "text" }),
    olmObject("InstallPlan", "default", "install-1"),
  ];
  const { objects, remarks } = await convertObjects(...given);
  t.strictSame(objects, given);
  t.match(
    remarks.map((remark) => remark.replace(/^warning: (.*) it is left as it is:/, "$1")),
    [
      "Subscription multi: the OperatorGroup group targets a, b, and Chandler has no MultiNamespace mode",
      "OperatorGroup group: a Subscription of its namespace cannot be converted",
      "Subscription picky: the OperatorGroup group selects namespaces by label",
      "OperatorGroup group: a Subscription",
      "Subscription twice: the package twice is subscribed to more than once, in a, b",
      "Subscription twice: the package",
      "OperatorGroup group: it becomes part of each Subscription of its namespace; convert them together",
      "Subscription shapeless: spec.name must name its package",
      "InstallPlan install-1: OLM makes it from a Subscription",
    ],
  );
});

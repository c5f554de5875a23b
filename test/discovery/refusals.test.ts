// What is wrong with a manifest is refused when it is written, and the refusal names the field.
import t from "tap";
import { discoveryPath } from "../support/api.ts";
import { manifests, startInProcess } from "../support/chandler.ts";

const { api, stop } = await startInProcess({}, { reconcile: false });
t.teardown(stop);

/** Each case is [what is changed in a valid spec, the field, a part of the message]. */
async function refuses(t, plural, manifest, valid, cases) {
  const write = (spec) =>
    api.request("POST", `${discoveryPath()}/${plural}?dryRun=All`, { body: manifest("sample", spec) });
  t.equal((await write(valid)).status, 201);
  for (const [change, field, message] of cases) {
    const { status, body } = await write({ ...valid, ...change });
    t.match({ status, causes: body.details?.causes }, { status: 422, causes: [{ field, message }] }, field);
  }
}

const requirement = (key, operator, values) => ({
  referenceSelector: { matchExpressions: [{ key, operator, values }] },
});
const first = "spec.referenceSelector.matchExpressions[0]";
const badPath = (path) => [
  { discoveryFields: { a: path } },
  "spec.discoveryFields.a",
  "must be a dotted path",
];
const badQuestions = [
  [{ componentRef: undefined }, "spec.componentRef", "Required"],
  [{ componentRef: { name: "other/shop" } }, "spec.componentRef.name", "Invalid value"],
  [requirement("version", "Above", ["1"]), `${first}.operator`, "Unsupported value"],
  [requirement("version", "SemverRange", ["newest"]), `${first}.values[0]`, "newest"],
  [requirement("version", "SemverRange", [">1", "<2"]), `${first}.values`, "exactly one range"],
  [requirement("version", "In", []), `${first}.values`, "Required"],
  [requirement("version", "Exists", ["1"]), `${first}.values`, "Forbidden"],
  [requirement("labels", "SemverRange", [">1"]), `${first}.operator`, "does not apply to labels"],
  [requirement("labels", "In", ["tier"]), `${first}.values`, "name=value"],
  [requirement("labels", "Exists", []), `${first}.values`, "label names"],
  [{ resourceSelector: { matchLabels: { a: 1 } } }, "spec.resourceSelector.matchLabels", "string"],
  [
    { componentSelector: { expression: "identity.name ==" } },
    "spec.componentSelector.expression",
    "syntax error",
  ],
  [
    { resourceSelector: { expression: "resource.name == 'a'" } },
    "spec.resourceSelector.expression",
    "resource",
  ],
  [
    { resourceSelector: { expression: "identity.name.matches('(')" } },
    "spec.resourceSelector.expression",
    "regexp",
  ],
  [
    { resourceSelector: { expression: "semverCheck(identity.version, 'new')" } },
    "spec.resourceSelector.expression",
    "new",
  ],
  [
    { resourceSelector: { expression: `${"1+".repeat(2048)}1` } },
    "spec.resourceSelector.expression",
    "longer than 4096",
  ],
  ...["name", "source.name", "component.", "component..name", "component.labels[0]"].map(badPath),
  [{ discoveryFields: { a: "component.name" }, extract: { expression: "[]" } }, "spec.extract", "together"],
  [{ extract: {} }, "spec.extract", "exactly one of"],
  [{ extract: { byResources: { a: "1" }, expression: "[]" } }, "spec.extract.expression", "exactly one of"],
  [{ extract: { byComponents: { a: "resource.name" } } }, "spec.extract.byComponents.a", "resource"],
  [
    { extract: { byResources: { a: "resource.name.shout()" } } },
    "spec.extract.byResources.a",
    "unknown method",
  ],
  [{ extract: { expression: "" } }, "spec.extract.expression", "empty"],
];
const question = { componentRef: { name: "shop" } };

t.test("a Discovery", (t) => refuses(t, "discoveries", manifests.discovery, question, badQuestions));

t.test("a DiscoveryQuery", (t) =>
  refuses(t, "discoveryqueries", manifests.discoveryQuery, question, badQuestions),
);

const badPolling = [
  [{ interval: undefined }, "spec.interval", "Required"],
  [{ interval: "10" }, "spec.interval", "positive duration"],
  [{ interval: "0s" }, "spec.interval", "positive duration"],
  [{ ocmConfig: [{ kind: "Pod", name: "a" }] }, "spec.ocmConfig[0].kind", "Unsupported value"],
  [{ ocmConfig: [{ kind: "Secret", name: "../a" }] }, "spec.ocmConfig[0].name", "Invalid value"],
  [
    { ocmConfig: [{ kind: "Secret", name: "a", namespace: "other" }] },
    "spec.ocmConfig[0].namespace",
    "own namespace",
  ],
];

t.test("a Repository", async (t) => {
  const valid = { repositorySpec: { type: "OCIRegistry", baseUrl: "registry.example" }, interval: "10m" };
  const at = (repositorySpec, message) => [{ repositorySpec }, "spec.repositorySpec", message];
  const withLogin = { type: "OCIRegistry", baseUrl: "https://me:hunter2@registry.example" };
  await refuses(t, "repositories", manifests.repository, valid, [
    ...badPolling,
    at({ type: "ComponentArchive" }, "use OCIRegistry or CommonTransportFormat"),
    at({ type: "OCIRegistry" }, "baseUrl"),
    at({ type: "CTF", filePath: "../outside" }, "stays below --source-root"),
    at(withLogin, "credentials go in ocmConfig"),
  ]);
  const body = manifests.repository("sample", { ...valid, repositorySpec: withLogin });
  const { bytes } = await api.request("POST", `${discoveryPath()}/repositories`, { body });
  t.notMatch(String(bytes), "hunter2");
});

t.test("a Component", (t) => {
  const valid = { repositoryRef: { name: "registry" }, component: "x.io/shop", semver: "*", interval: "10m" };
  const value = Buffer.from("-----BEGIN PUBLIC KEY-----").toString("base64");
  const verifying = (entry) => ({ verify: [{ signature: "release", ...entry }] });
  return refuses(t, "components", manifests.component, valid, [
    ...badPolling,
    [{ component: "X.io/Shop" }, "spec.component", "lower-case"],
    [{ semver: "latest" }, "spec.semver", "latest"],
    [{ semver: "" }, "spec.semver", "Invalid value"],
    [{ semverFilter: "(" }, "spec.semverFilter", "invalid semverFilter"],
    [{ downgradePolicy: "Enforce" }, "spec.downgradePolicy", "Unsupported value"],
    [{ onMissingReference: "Skip" }, "spec.onMissingReference", "Unsupported value"],
    [verifying({}), "spec.verify[0]", "exactly one of value, secretRef"],
    [verifying({ value, secretRef: { name: "keys" } }), "spec.verify[0].secretRef", "exactly one of"],
    [verifying({ value: "-----BEGIN PUBLIC KEY-----" }), "spec.verify[0].value", "encoded in base64"],
  ]);
});

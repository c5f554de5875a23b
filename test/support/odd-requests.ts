// Both twins get these requests, which ordinary clients do not send. They run in order, beside an object named `one`.
import { APPLY_PATCH, JSON_PATCH, MERGE_PATCH } from "./api.ts";
import { manifests } from "./chandler.ts";

const spec = { repositorySpec: { list: [1, 2, 3], map: { a: 1 } }, interval: "1m" };
const object = (metadata, name = "new") => manifests.repository(name, spec, metadata);
const json = JSON.stringify(object());
const yaml =
  "apiVersion: discovery.chandler.dev/v1alpha1\nkind: Repository\nmetadata: {name: new}\nspec:\n  interval: 1m\n  repositorySpec: {}\n";
const words = (text) => text.trim().split(/\s+/);

const listQueries = words(`
  limit=x limit=-1 limit= limit=1.5 continue=x resourceVersion=x resourceVersion=-1 timeoutSeconds=x watch=false
  resourceVersionMatch=Exact resourceVersionMatch=Exact&resourceVersion=0 resourceVersionMatch=x&resourceVersion=1
  resourceVersionMatch=NotOlderThan&resourceVersion=1&continue=x sendInitialEvents=true sendInitialEvents=false
  watch=1&sendInitialEvents=true watch=1&resourceVersionMatch=NotOlderThan watch=1&resourceVersion=x
  watch=1&sendInitialEvents=true&resourceVersionMatch=Exact watch=1&labelSelector=! unknown=1 pretty=true`);

const labelSelectors = [
  ...words(
    "a a= a==1 a=1, ,a a,,b ! !a=1 =1 a=1=2 a!1 a!= a>x a>0 a<-1 a>= a=(1) a/b/c -a a=-1 in in=in é constructor __proto__",
  ),
  ...[
    "a in ()",
    "a in (1,)",
    "a in (,)",
    "a in(1)",
    "a in 1",
    "a in (1",
    "a in (1 2)",
    "a notin ()",
    " a = 1 ",
    "a b",
    "! a",
    " ",
    "a IN (1)",
  ],
  `a=${"x".repeat(64)}`,
];

const fieldSelectors = words(`
  metadata.name metadata.name= metadata.name==one metadata.name!=one metadata.name=one, , =one = spec.interval=1m
  metadata.name=a\\,b metadata.name=a\\b metadata.name=a=b metadata.name=one,metadata.name=two metadata.namespace=x`);

const bodies = [
  ...["", "{", "null", "[]", "7", "{}", `${json}x`, json.replace('"1m"', '"1m","interval":"2m"')],
  json.replace('"a":1', '"__proto__":{"a":1},"constructor":null,"":1.5'),
  json.replace('"interval"', '"__proto__":{},"constructor":1,"interval"'),
  { ...object(), kind: undefined },
  { ...object(), apiVersion: undefined },
  { ...object(), apiVersion: "discovery.chandler.dev/v2" },
  { ...object(), metadata: undefined },
  { ...object(), metadata: "new" },
  { ...object(), status: null },
  ...["", "New", "a/b", "..", "a.b-c", "x".repeat(254), 7].map((name) => object({}, name)),
  ...[
    { namespace: "other" },
    { generateName: "-" },
    { uid: "mine", generation: 5, selfLink: "/x", unknown: 1 },
    { creationTimestamp: null },
    { creationTimestamp: "yesterday" },
    { deletionTimestamp: "2020-01-01T00:00:00Z", deletionGracePeriodSeconds: 5 },
    { labels: { a: null, constructor: "b" } },
    { labels: { "a b": "c d" } },
    { annotations: { "UPPER.dev/a": "b" } },
    { annotations: { a: "x".repeat(256 * 1024) } },
    { finalizers: ["plain", "orphan"] },
    { finalizers: ["a.dev/b", "a.dev/b"] },
    { finalizers: ["orphan", "foregroundDeletion"] },
    { ownerReferences: [{}] },
    { ownerReferences: [{ apiVersion: "a/b/c", kind: "A", name: "a", uid: "a" }] },
    { ownerReferences: [{ apiVersion: "v1", kind: "Event", name: "a", uid: "a" }] },
    { managedFields: [{ manager: "broken", operation: "Guess" }] },
  ].map((metadata) => object(metadata)),
];

const at = (op, path, more) => [{ op, path: `/spec/repositorySpec${path}`, ...more }];
const jsonPatches = [
  ...["", "{}", "[]", "[7]", "[{}]"],
  ...words(
    "/list/- /list/3 /list/4 /list/-1 /list/-5 /list/x /map/a /map/b /map/a/b /no/b /a~1b~0 /constructor /__proto__ /constructor/name",
  ).flatMap((path) => [
    ...["add", "replace", "test"].map((op) => at(op, path, { value: 1 })),
    at("remove", path),
    at("test", path, { value: null }),
    ...["copy", "move"].map((op) => at(op, "/to", { from: `/spec/repositorySpec${path}` })),
  ]),
  at("add", "/b"),
  at("guess", "/b"),
  at("move", "/map/inner", { from: "/spec/repositorySpec/map" }),
  [{ op: "replace", path: "/metadata/name", value: "two" }],
  [{ op: "replace", path: "/metadata/uid", value: "other" }],
  [{ op: "remove", path: "/metadata/resourceVersion" }],
  [{ op: "remove", path: "/metadata/uid" }],
  Array(10_001).fill({ op: "test", path: "/kind", value: "Repository" }),
];

const mergePatches = [
  ...["", "{", "[]", "7", '{"spec":{"interval":"1m","interval":"2m"}}'],
  { spec: null },
  { kind: "Other" },
  { apiVersion: "v1" },
  ...[
    { name: "two" },
    { namespace: "other" },
    { generation: 9, creationTimestamp: "2021-01-01T00:00:00Z" },
    { deletionTimestamp: "2021-01-01T00:00:00Z" },
    { deletionGracePeriodSeconds: 1 },
    { resourceVersion: "x" },
    { labels: "a" },
  ].map((metadata) => ({ metadata })),
];

const deleteBodies = [
  ...["{", "[]"],
  { kind: "DeleteOptions", apiVersion: "v1", gracePeriodSeconds: 30 },
  { propagationPolicy: "Sideways" },
  { propagationPolicy: "Orphan", orphanDependents: true },
  { orphanDependents: true },
  { orphanDependents: false },
  { orphanDependents: "yes" },
  { preconditions: { uid: 7 } },
  { preconditions: { uid: "" } },
].map((body) => (typeof body === "string" ? body : { ...body, dryRun: ["All"] }));

export function oddRequests(collection) {
  const to = (method) => (suffix, body, type) => ({ method, path: collection + suffix, body, type });
  const [get, post, put, patch, remove] = ["GET", "POST", "PUT", "PATCH", "DELETE"].map(to);
  const writeQueries = [
    ...words("dryRun=Some dryRun= fieldValidation=Loose fieldManager=%00"),
    `fieldManager=${"x".repeat(129)}`,
  ];
  const one = object({ labels: { a: "1" } }, "one");
  const apply = (query, body) => patch(`/new?dryRun=All&${query}`, body, APPLY_PATCH);
  return [
    post("", one),
    ...listQueries.map((query) => get(`?${query}`)),
    ...labelSelectors.map((selector) => get(`?labelSelector=${encodeURIComponent(selector)}`)),
    ...fieldSelectors.map((selector) => get(`?fieldSelector=${encodeURIComponent(selector)}`)),
    ...words(
      "/ /one/ /one/scale /none /none/status /ONE /a%25b /one?resourceVersion=0 /one?resourceVersion=x",
    ).map((suffix) => get(suffix)),
    ...[
      "text/html",
      "application/json;as=Other;g=meta.k8s.io;v=v1",
      "text/html, */*",
      "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
    ].map((accept) => ({ ...get("/one"), headers: { accept } })),
    ...bodies.map((body) => post("?dryRun=All", body)),
    ...writeQueries.flatMap((query) => [post(`?${query}`, json), patch(`/one?${query}`, {}, MERGE_PATCH)]),
    ...["text/plain", "application/json; charset=utf-8", MERGE_PATCH].map((type) =>
      post("?dryRun=All", json, type),
    ),
    ...[yaml, `\uFEFF${yaml.replaceAll("\n", "\r\n")}`, `${yaml}  suspend: yes\n`, "a: [", "- a", ""].flatMap(
      (body) => [post("?dryRun=All", body, "application/yaml"), apply("fieldManager=a", body)],
    ),
    post("?fieldValidation=Strict", `${yaml}  interval: 2m\n`, "application/yaml"),
    post("", object({ resourceVersion: "1" })),
    apply("", json),
    ...[
      object({}, "other"),
      object({}, ""),
      object({ uid: "a" }),
      object({ managedFields: [{}] }),
      object({ namespace: "other" }),
    ].map((body) => apply("fieldManager=a", body)),
    ...jsonPatches.map((body) => patch("/one?dryRun=All", body, JSON_PATCH)),
    ...mergePatches.map((body) => patch("/one?dryRun=All", body, MERGE_PATCH)),
    patch("/one?force=true", {}, MERGE_PATCH),
    ...["application/strategic-merge-patch+json", "application/json"].map((type) => patch("/one", {}, type)),
    put("/one", one),
    put("/one", object()),
    put("/new", object()),
    remove("/one/status"),
    ...deleteBodies.map((body) => remove("/one", body)),
    ...words(
      "propagationPolicy=Foreground propagationPolicy=x orphanDependents=true gracePeriodSeconds=x",
    ).map((query) => remove(`/one?dryRun=All&${query}`)),
    remove("?labelSelector=!"),
    remove("/one"),
  ];
}

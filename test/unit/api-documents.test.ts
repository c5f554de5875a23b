// These tests check discovery and OpenAPI for every kind that is served.
import t from "tap";
import { startPlain } from "../support/plain-server.ts";

const { api } = await startPlain(t);
const aggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const { groups } = await api.get("/apis");
const resourceLists = await Promise.all(
  groups.map((group) => api.get(`/apis/${group.preferredVersion.groupVersion}`)),
);

/** Returns every object inside a value, with its path. */
function nodesOf(value, path = "") {
  if (typeof value !== "object" || value === null) return [];
  return [[path, value], ...Object.entries(value).flatMap(([key, part]) => nodesOf(part, `${path}/${key}`))];
}

function schemasOf(schema, path) {
  const parts = Object.entries({
    ...schema.properties,
    "[]": schema.items,
    "{}": schema.additionalProperties,
  });
  return [
    [path, schema],
    ...parts.flatMap(([name, part]) => (part ? schemasOf(part, `${path}.${name}`) : [])),
  ];
}

function danglingIn(document) {
  const nodes = nodesOf(document, "#");
  const known = new Set(nodes.map(([path]) => path));
  return nodes.flatMap(([, { $ref }]) => ($ref && !known.has($ref) ? [$ref] : []));
}

t.test("discovery gives each resource type its verbs", async (t) => {
  const { resources } = await api.get("/apis/discovery.chandler.dev/v1alpha1");
  const named = (name) => resources.find((resource) => resource.name === name);
  t.strictSame(named("components"), {
    name: "components",
    singularName: "component",
    namespaced: true,
    kind: "Component",
    verbs: ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"],
    categories: ["chandler"],
  });
  t.strictSame(named("components/status").verbs, ["get", "patch", "update"]);
  t.strictSame(named("discoveryresults").verbs, ["get", "list", "watch"]);
  t.equal(named("discoveryresults").categories, undefined);
  t.strictSame(named("discoveryqueries").verbs, ["create"]);
});

t.test("aggregated discovery says what the older documents say", async (t) => {
  const { headers, body } = await api.request("GET", "/apis", {
    headers: { accept: `${aggregated},application/json` },
  });
  t.equal(headers["content-type"], aggregated);
  const flattened = body.items.map(({ metadata, versions: [{ version, resources }] }) => [
    `${metadata.name}/${version}`,
    resources.flatMap(({ resource, scope, responseKind, verbs, subresources }) => [
      [resource, scope === "Namespaced", responseKind.kind, verbs],
      ...subresources.map((sub) => [
        `${resource}/${sub.subresource}`,
        scope === "Namespaced",
        sub.responseKind.kind,
        sub.verbs,
      ]),
    ]),
  ]);
  t.strictSame(
    flattened,
    resourceLists.map(({ groupVersion, resources }) => [
      groupVersion,
      resources.map(({ name, namespaced, kind, verbs }) => [name, namespaced, kind, verbs]),
    ]),
  );
});

for (const { groupVersion, resources } of resourceLists) {
  t.test(`OpenAPI v3 of ${groupVersion} describes every field of every kind`, async (t) => {
    const { serverRelativeURL } = (await api.get("/openapi/v3")).paths[`apis/${groupVersion}`];
    const { body: document, headers } = await api.request("GET", serverRelativeURL);
    const definitions = Object.entries(document.components.schemas);
    const kinds = definitions.flatMap(([, schema]) => schema["x-kubernetes-group-version-kind"] ?? []);
    t.strictSame(
      resources.filter(({ kind }) => !kinds.some((other) => other.kind === kind)),
      [],
    );
    const fields = definitions.flatMap(([name, schema]) => schemasOf(schema, name));
    t.strictSame(
      fields.filter(([path, { description }]) => !description && !/[\]}]$/.test(path)).map(([path]) => path),
      [],
    );
    t.strictSame(danglingIn(document), []);

    const patches = Object.values(document.paths).flatMap(({ patch }) => patch ?? []);
    t.equal(
      patches.length,
      resources.filter(({ name, verbs }) => verbs.includes(name.includes("/") ? "patch" : "create")).length,
    );
    const misleading = patches.filter(
      ({ parameters, requestBody }) =>
        !parameters.some(({ name }) => name === "fieldValidation") ||
        Object.keys(requestBody.content).some((type) => type.includes("strategic")),
    );
    t.strictSame(misleading, [], "kubectl leaves validation to the server, and sends no strategic patch");
    t.equal(
      (await api.request("GET", serverRelativeURL, { headers: { "if-none-match": headers.etag } })).status,
      304,
    );
  });
}

t.test("OpenAPI v2 holds nothing that could break the cluster's own document", async (t) => {
  const document = await api.get("/openapi/v2", { accept: "application/json" });
  const definitions = Object.entries(document.definitions);
  t.ok(definitions.length > resourceLists.length);
  t.strictSame(danglingIn(document), []);
  t.strictSame(
    definitions.map(([name]) => name).filter((name) => !/^\w+(\.[\w-]+)+$/.test(name)),
    [],
  );
  const risky = definitions
    .flatMap(([name, schema]) => schemasOf(schema, name))
    .filter(
      ([, schema]) =>
        ["oneOf", "anyOf", "allOf", "nullable"].some((keyword) => keyword in schema) ||
        typeof (schema.$ref ?? schema.type) !== "string" ||
        (schema.type === "array" && !schema.items),
    );
  t.strictSame(risky, []);
});

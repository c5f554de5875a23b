// Reads what a build of Chandler offers. Everything comes from its API and its --help, so any release can be read.
import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import canonicalize from "canonicalize";
import { apiClient, connectionOf, TABLE } from "../support/api.ts";
import { readyUrl } from "../support/chandler.ts";
import { scratch } from "../support/environment.ts";
import { launch, run } from "../support/processes.ts";
import { startRegistry } from "../support/registry.ts";
import { releaseClient } from "../support/releases.ts";
import * as inputs from "./inputs.ts";

async function withServer(bin, flags, use) {
  const dataDir = scratch();
  const server = launch(process.execPath, [bin, "serve", "--data-dir", dataDir, "--port", "0", ...flags]);
  await readyUrl(server);
  const api = apiClient(connectionOf(join(dataDir, "kubeconfig")));
  try {
    return await use(api);
  } finally {
    api.close();
    await server.stop("SIGKILL");
  }
}

/** Selectable fields appear in no document, but the refusal of an unknown one lists them. */
async function readListTraits(api, path) {
  const { columnDefinitions } = await api.get(path, { accept: TABLE });
  const { body } = await api.request("GET", `${path}?fieldSelector=unknown%3Dx`);
  return {
    columns: columnDefinitions.map(
      ({ name, type, priority }) => `${name}: ${type}${priority ? ", wide" : ""}`,
    ),
    selectableFields: /\(supported: (.*)\)/.exec(body.message)[1].split(", "),
  };
}

function* walkSchema(name, schema, required) {
  const attributes = {
    type: schema.type ?? (schema.$ref ?? schema.allOf?.[0].$ref)?.split(".").at(-1),
    format: schema.format,
    required: required || undefined,
    default: schema.default,
    enum: schema.enum,
    preservesUnknownFields: schema["x-kubernetes-preserve-unknown-fields"],
    listType: schema["x-kubernetes-list-type"],
    listMapKeys: schema["x-kubernetes-list-map-keys"]?.join(),
  };
  yield [name, attributes];
  for (const [key, property] of Object.entries(schema.properties ?? {}))
    yield* walkSchema(`${name}.${key}`, property, schema.required?.includes(key));
  if (schema.items) yield* walkSchema(`${name}[]`, schema.items);
  if (typeof schema.additionalProperties === "object")
    yield* walkSchema(`${name}.*`, schema.additionalProperties);
}

function readApi(bin) {
  return withServer(bin, [], async (api) => {
    const surface = {};
    for (const { groupVersion } of (await api.get("/apis")).groups.flatMap(({ versions }) => versions)) {
      for (const resource of (await api.get(`/apis/${groupVersion}`)).resources) {
        const { name, singularName, namespaced, kind, verbs, shortNames, categories } = resource;
        const traits = verbs.includes("list") && (await readListTraits(api, `/apis/${groupVersion}/${name}`));
        const attributes = { kind, singularName, namespaced, verbs, shortNames, categories, ...traits };
        surface[`resource ${groupVersion}/${name}`] = attributes;
      }
      const { components } = await api.get(`/openapi/v3/apis/${groupVersion}`);
      for (const [name, schema] of Object.entries(components.schemas)) {
        const shortName = name.replace(/^dev\.chandler\./, "").replaceAll(".", "/");
        Object.assign(surface, Object.fromEntries(walkSchema(`field ${shortName}`, schema)));
      }
    }
    return surface;
  });
}

function parseFlag(line) {
  const [, short, long, value] = /^ {2}(?:(-\w), )?(--[\w-]+)(?: ([<[]))?/.exec(line);
  const choices = /\(choices: ((?:"[^"]*"(?:, )?)+)/.exec(line)?.[1].match(/(?<=^"|, ")[^"]*/g);
  // A default that is described in words is left out, since its wording may improve.
  const literal = /default: ("[^"]*"|\d+)\)/.exec(line)?.[1];
  const takes = { "<": "a value", "[": "an optional value" }[value];
  return [long, { short, takes, choices, default: literal && JSON.parse(literal) }];
}

async function readCommand(bin, words = []) {
  const name = ["command chandler", ...words].join(" ");
  const help = (await run(process.execPath, [bin, ...words, "--help"])).replace(/\n {5,}/g, " ");
  const surface = { [name]: {} };
  const usage = help.split("\n")[0].split(" ");
  const positional = usage.filter((word) => /^[<[]/.test(word) && !/^\[(options|command)\]$/.test(word));
  for (const [index, word] of positional.entries())
    surface[`${name} argument ${index + 1}`] = { required: word[0] === "<", variadic: word.includes("...") };
  for (const [long, attributes] of help.match(/^ {2}-.*/gm).map(parseFlag))
    surface[`${name} ${long}`] = attributes;
  const subcommands = /^Commands:\n((?: {2}.*\n)+)/m.exec(help)?.[1].match(/(?<=^ {2})[\w-]+/gm) ?? [];
  for (const subcommand of subcommands.filter((word) => word !== "help"))
    Object.assign(surface, await readCommand(bin, [...words, subcommand]));
  return surface;
}

const digestJson = (value) => `sha256:${createHash("sha256").update(canonicalize(value)).digest("hex")}`;

async function planExtensions(api, provider) {
  const catalogs = "/apis/catalog.chandler.dev/v1alpha1/clustercatalogs";
  await api.create(catalogs, {
    apiVersion: "catalog.chandler.dev/v1alpha1",
    kind: "ClusterCatalog",
    metadata: { name: "fixed" },
    spec: { source: { type: "Directory", directory: { path: "fixed" } } },
  });
  await api.ready(`${catalogs}/fixed`);
  const surface = {};
  for (const [name, spec] of Object.entries(inputs.extensions)) {
    const apiVersion = "extension.chandler.dev/v1alpha1";
    const plan = { apiVersion, kind: "ExtensionPlan", metadata: { name }, spec };
    const { status } = await api.create(`/apis/${apiVersion}/extensionplans`, plan);
    if (status.blockers?.length) throw new Error(`${name} is blocked: ${JSON.stringify(status.blockers)}`);
    const layout = status.phases.map((phase) => [phase.name, phase.objects.map(({ kind }) => kind)]);
    const digests = status.phases
      .flatMap(({ objects }) => objects)
      .map((object) => [`${object.kind}/${object.metadata.name}`, digestJson(object)]);
    // One entry holds all the objects, so that an added object counts as a change.
    surface[`plan ${name} with ${provider}`] = { phases: digestJson(layout), ...Object.fromEntries(digests) };
  }
  return surface;
}

async function readRenderedObjects(bin) {
  const root = scratch();
  mkdirSync(join(root, "fixed"));
  writeFileSync(
    join(root, "fixed/catalog.json"),
    inputs.catalog.map((item) => JSON.stringify(item)).join("\n"),
  );
  const surface = {};
  for (const provider of ["chandler", "cert-manager", "openshift"]) {
    const flags = ["--source-root", root, "--webhook-certs", provider];
    Object.assign(surface, await withServer(bin, flags, (api) => planExtensions(api, provider)));
  }
  return surface;
}

async function publishReleases(client, host) {
  await client.add("Registry", "sources", inputs.pullRegistry);
  await client.add("RegistryBinding", "sources", {
    targetRef: { name: "edge" },
    registryRef: { name: "sources" },
  });
  for (const [name, { version, release }] of Object.entries(inputs.releases)) {
    const entrypoint = { resourceName: "chart", type: "helm" };
    await client.add("ComponentVersion", name, {
      componentRef: { name },
      tag: "1.0.0",
      entrypoint,
      ...version,
    });
    await client.add("Release", name, { componentVersionRef: { name }, ...release });
    await client.bind(name);
  }
  await client.addTarget(host, { targetPullSecretName: "pull-charts" }, { userdata: inputs.userdata });
  for (const name of Object.keys(inputs.releases)) await client.ready("ReleaseBinding", name);
  return client.ready("Target", "edge");
}

async function pushCharts(api, host) {
  const client = releaseClient(api);
  const target = await publishReleases(client, host);
  const tasks = await client.list("RenderTask");
  const surface = {};
  for (const { spec, status } of tasks.filter(({ spec }) => spec.type === "release"))
    surface[`chart ${spec.repository}`] = { tag: spec.tag, digest: status.digest };

  // The Target's own chart holds the registry's port and a number that depends on timing, so a copy fixes both.
  const { spec } = tasks.find(({ status }) => status.chartURL === target.status.chartURL);
  const fixed = JSON.stringify(spec.bootstrap)
    .replaceAll(host, "charts.example")
    .replaceAll(`"${spec.tag}"`, '"v0.0.7"');
  const destination = { baseURL: host, plainHTTP: true, repository: "copy", tag: "v0.0.7" };
  await client.add("RenderTask", "copy", { type: "bootstrap", bootstrap: JSON.parse(fixed), ...destination });
  surface[`chart ${spec.repository}`] = { digest: (await client.ready("RenderTask", "copy")).status.digest };
  return surface;
}

async function readCharts(bin) {
  const registry = await startRegistry();
  try {
    return await withServer(bin, [], (api) => pushCharts(api, registry.host));
  } finally {
    await registry.stop();
  }
}

/** Each part of a record has a file of this name. `read` takes the path of a build's main.js. */
export const parts = {
  api: { read: readApi },
  commands: { read: readCommand },
  "rendered-objects": { read: readRenderedObjects },
  charts: { read: readCharts, tools: ["crane"] },
};

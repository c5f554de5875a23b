// Chandler runs beside a real kube-apiserver that serves the same kinds as CRDs. Each request goes to both.
import { isDeepStrictEqual } from "node:util";
import { components } from "../../registry/discovery/component.ts";
import { discoveries } from "../../registry/discovery/discovery.ts";
import { repositories } from "../../registry/discovery/repository.ts";
import { discoveryPath } from "./api.ts";
import { startInProcess } from "./chandler.ts";
import { until } from "./environment.ts";

export const twinKinds = [components, discoveries, repositories];

function buildCrd({ group, kind, plural, schema, selectableFields }) {
  const version = {
    name: "v1alpha1",
    served: true,
    storage: true,
    subresources: { status: {} },
    selectableFields: selectableFields?.map((path) => ({ jsonPath: `.${path}` })),
    schema: {
      openAPIV3Schema: { ...schema, properties: { ...schema.properties, metadata: { type: "object" } } },
    },
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: "Namespaced", names: { kind, plural }, versions: [version] },
  };
}

/** Installs the CRDs, and starts a Chandler whose kinds have, like them, no rules beyond their schemas. */
export async function startTwin(clusterApi) {
  for (const kind of twinKinds) {
    delete kind.validate;
    const crd = buildCrd(kind);
    await clusterApi.apply(
      `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${crd.metadata.name}`,
      crd,
    );
    await until(kind.plural, () => clusterApi.get(`${discoveryPath()}/${kind.plural}`));
  }
  return startInProcess({}, { reconcile: false });
}

const chosenByServer = {
  uid: /\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b/g,
  version: /(?<="resourceVersion\\?":\\?")\d+/g,
  generated: /(?<="name":")made-[a-z\d]{5}/g,
};

const byJson = (a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1);

function comparable(key, value) {
  if (key === "time") return undefined;
  if (["creationTimestamp", "deletionTimestamp"].includes(key)) return "2020-01-01T00:00:00Z";
  // Upstream may echo these as they were sent, though it never stores them so.
  if (["labels", "annotations", "finalizers", "ownerReferences"].includes(key))
    return Object.keys(value ?? {}).length > 0 ? value : undefined;
  if (key !== "managedFields") return value;
  // The order of the entries follows their times, which differ between the twins.
  const identity = ({ manager, operation, subresource }) => [manager, operation, subresource];
  return value.toSorted((a, b) => byJson(identity(a), identity(b)));
}

/** Returns what each warning is about, without its advice. */
const subjectsOf = (header = "") => header.match(/(?<=299 - ")(\w+ field \\".*?\\"|\S+)/g) ?? [];

/** Wraps one server. Whatever the server chooses is known outside by an alias, such as `<uid 2>`, in order of appearance. */
function createSide(api, isUpstream) {
  const [aliases, actual] = [new Map(), new Map()];
  const aliasOf = (field, value) => {
    const alias = aliases.get(value) ?? `<${field} ${actual.size}>`;
    aliases.set(value, alias);
    actual.set(alias, value);
    return alias;
  };
  const conceal = (value) => {
    let text = JSON.stringify(value);
    for (const [field, pattern] of Object.entries(chosenByServer))
      text = text.replace(pattern, (found) => aliasOf(field, found));
    return JSON.parse(text, comparable);
  };
  const reveal = (text) => text.replace(/<\w+ \d+>/g, (alias) => actual.get(alias));

  // Upstream stores an object again for changes that no client sees: a default that it had only filled in on
  // reading, or managedFields in a new order of time. Such a version counts as the one before it.
  const [newest, repeats] = [new Map(), new Set()];
  function noteVersion(object) {
    const { uid, resourceVersion: version } = object.metadata;
    const content = conceal({ ...object, metadata: { ...object.metadata, resourceVersion: undefined } });
    const before = newest.get(uid);
    if (before?.version === version) return;
    newest.set(uid, { version, content });
    if (!isUpstream || !isDeepStrictEqual(before?.content, content)) return;
    aliases.set(version, aliases.get(before.version));
    actual.set(aliases.get(version), version);
    repeats.add(version);
  }
  const eventsOf = ({ events }) =>
    conceal(events.filter(({ object }) => !repeats.has(object.metadata.resourceVersion)));

  function summarize(body) {
    if (body.kind === "Status") {
      const causes = (body.details?.causes ?? []).map(({ reason, field }) => `${reason} ${field}`);
      // Upstream repeats a cause for each layer that checks it.
      const distinct = [...new Set(causes)].filter(
        (cause) =>
          !cause.includes("ValueInvalid") || !causes.includes(cause.replace("Invalid", "TypeInvalid")),
      );
      return { status: body.status, reason: body.reason, causes: distinct.sort(byJson) };
    }
    if (typeof body === "string") return "not JSON";
    for (const object of body.items ?? [body]) if (object.metadata?.uid) noteVersion(object);
    if (!body.items) return conceal(body);
    return { kind: body.kind, items: conceal(body.items), remaining: body.metadata.remainingItemCount };
  }

  async function send({ method, path, body, type, headers }) {
    const text = typeof body === "object" ? JSON.stringify(body) : body;
    const exchange = (url) => api.request(method, url, { body: text && reveal(text), type, headers });
    const reply = await exchange(reveal(path));
    const laterPages = [];
    for (let page = reply.body; method === "GET" && page.metadata?.continue; ) {
      page = (await exchange(`${path}&continue=${page.metadata.continue}`)).body;
      // Upstream may need one more page to find that nothing else matches.
      if (page.items.length > 0) laterPages.push(summarize(page));
    }
    const warnings = reply.status < 300 ? subjectsOf(reply.headers.warning) : [];
    const answer = { code: reply.status, body: summarize(reply.body), warnings, laterPages };
    return { answer, message: reply.body.message };
  }
  return { api, eventsOf, send };
}

/** Returns the places where two values differ, each as `path: one | other`. */
export function differences(a, b, path = "") {
  if (isDeepStrictEqual(a, b)) return [];
  if (!(a instanceof Object && b instanceof Object) || path.endsWith("causes"))
    return [`${path}: ${JSON.stringify(a)} | ${JSON.stringify(b)}`];
  const keys = new Set([...Object.keys(a), ...Object.keys(b)]);
  return [...keys].flatMap((key) => differences(a[key], b[key], `${path}/${key}`));
}

/** Upstream answers these mistakes of a client with 500. Chandler says that they are the client's. */
const clientMistake =
  /resourceVersion should not be set on objects to be created|failed to create typed patch object|strconv.ParseUint|json parse error|cannot unmarshal/;

/** Makes a new, empty namespace on both servers. */
export async function twinNamespace(clusterApi, chandlerApi) {
  const { metadata } = await clusterApi.create("/api/v1/namespaces", { metadata: { generateName: "twin-" } });
  const sides = [createSide(clusterApi, true), createSide(chandlerApi, false)];
  return {
    base: discoveryPath(metadata.name),

    /** Returns upstream's answer, and how Chandler's differs. */
    async send(request) {
      const [upstream, ours] = await Promise.all(sides.map((side) => side.send(request)));
      const isExcused =
        upstream.answer.code === 500 &&
        clientMistake.test(upstream.message) &&
        [400, 409, 422].includes(ours.answer.code);
      const found = isExcused ? [] : differences(upstream.answer, ours.answer);
      const messages = [upstream.message, ours.message];
      return { ...upstream.answer, mismatch: found.length > 0 ? { request, found, messages } : undefined };
    },

    /** Starts a watch on both. The function returned gives each one's events, up to the object so named. */
    async watch(path) {
      const watches = await Promise.all(
        sides.map(async ({ api }) =>
          api.watch(`${path}&resourceVersion=${(await api.get(path)).metadata.resourceVersion}`),
        ),
      );
      return (lastName) =>
        Promise.all(
          watches.map(async (watch, index) => {
            if (lastName) await watch.until((event) => event.object.metadata.name === lastName);
            watch.close();
            return sides[index].eventsOf(watch);
          }),
        );
    },
  };
}

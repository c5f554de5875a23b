// Both twins get these seeded sequences of requests.
import { APPLY_PATCH, JSON_PATCH, MERGE_PATCH } from "./api.ts";
import { placesIn, randomMetadata, randomValue, seededRandom, spoil } from "./random-objects.ts";
import { differences } from "./twins.ts";

const names = ["one", "two", "three"];
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration";
const labelSelectors = ["a", "!a", "a=1", "a!=1", "b in (1,2)", "b notin (2),c", "c>1", "a<2", "a==2,!b"];

/** Mistakes stay out of the part that a write ignores: upstream would drop managedFields, and log that as a bug. */
const ignoredBy = (suffix) => (suffix ? "/spec" : "/status");

/** Returns, for each action, the function that makes a request for the object `live`, which may not exist. */
function requestMakers(random, kind, collection, name, live, stale) {
  const { pick, chance } = random;
  const { spec, status } = kind.schema.properties;
  const path = `${collection}/${name}`;
  const sometimes = (probability, value) => (chance(probability) ? value : undefined);
  const query = (parameters) =>
    `?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== undefined))}`;
  const options = (more) =>
    query({
      fieldManager: pick(["red", "green", "blue", undefined]),
      dryRun: sometimes(0.07, "All"),
      fieldValidation: sometimes(0.3, pick(["Strict", "Warn", "Ignore"])),
      ...more,
    });
  const flawed = (object, suffix) => {
    if (chance(0.2)) spoil(random, object, ignoredBy(suffix));
    return object;
  };
  const manifest = (completeness = 1, statusChance = 0.1) => ({
    apiVersion: kind.apiVersion,
    kind: kind.kind,
    metadata: { name, ...randomMetadata(random) },
    spec: randomValue(random, spec, completeness),
    ...(chance(statusChance) && { status: randomValue(random, status) }),
  });
  const guards = () => ({
    ...(chance(0.12) && { resourceVersion: pick([live, stale])?.metadata.resourceVersion }),
    ...(chance(0.08) && { uid: pick([live?.metadata.uid, "other"]) }),
  });
  const guarded = (object) => ({ ...object, metadata: { ...object.metadata, ...guards() } });
  const edited = (suffix) => {
    const [object, other] = [structuredClone(live ?? manifest()), manifest(1, 1)];
    if (chance(0.5)) Object.assign(object.spec, other.spec);
    if (chance(0.4)) Object.assign(object.metadata, other.metadata);
    if (chance(0.5)) object.status = other.status;
    if (chance(0.3)) delete object.metadata.managedFields;
    return flawed(guarded(object), suffix);
  };
  const create = (body) => ({ method: "POST", path: collection + options(), body });
  const patch = (type, body, suffix = "", more = {}) => ({
    method: "PATCH",
    path: path + suffix + options(more),
    type,
    body,
  });
  const apply = (body, suffix, fieldManager = pick(["red", "green", "blue", "kubectl"])) =>
    patch(APPLY_PATCH, body, suffix, { fieldManager, force: sometimes(0.5, chance(0.9)) });
  const operation = (suffix) => {
    const [{ pointer, parent, key }, other] = [live ?? manifest(1, 1), manifest(1, 1)].map(
      (object) =>
        pick(placesIn(object, ignoredBy(suffix))) ?? { pointer: "/spec", parent: object, key: "spec" },
    );
    const value = other.parent[other.key];
    const areWords = typeof value === "string" && typeof parent[key] === "string";
    return pick([
      { op: "remove", path: pointer },
      { op: "test", path: pointer, value: chance(0.7) ? parent[key] : "b" },
      { op: pick(["add", "replace"]), path: other.pointer, value },
      ...(areWords ? [{ op: pick(["copy", "move"]), from: pointer, path: other.pointer }] : []),
    ]);
  };
  const selectors = () => ({
    labelSelector: sometimes(0.5, pick(labelSelectors)),
    fieldSelector: sometimes(
      0.3,
      pick([
        `metadata.name=${name}`,
        `metadata.name!=${name}`,
        `${kind.selectableFields?.[0] ?? "spec.x"}=a`,
      ]),
    ),
  });
  const deleteOptions = () => ({
    propagationPolicy: sometimes(0.4, pick(["Background", "Foreground", "Orphan"])),
    dryRun: sometimes(0.1, ["All"]),
  });

  return {
    create: () => create(flawed(manifest())),
    generate: () => create({ ...manifest(), metadata: { generateName: "made-" } }),
    update: () => ({ method: "PUT", path: path + options(), body: edited() }),
    updateStatus: () => ({ method: "PUT", path: `${path}/status${options()}`, body: edited("/status") }),
    merge: (suffix = sometimes(0.25, "/status")) =>
      patch(MERGE_PATCH, flawed(guarded(manifest(0.3, 0.3)), suffix), suffix),
    jsonPatch: (suffix = sometimes(0.15, "/status")) =>
      patch(JSON_PATCH, [operation(suffix), ...(chance(0.3) ? [operation(suffix)] : [])], suffix),
    apply: () => apply(flawed(guarded(manifest(pick([1, 1, 0.4]))))),
    applyStatus: () => apply(flawed(manifest(0.2, 0.9), "/status"), "/status"),
    clientSideApply: () => {
      const body = manifest();
      body.metadata.annotations = { [lastApplied]: JSON.stringify(body) };
      return live ? patch(MERGE_PATCH, body) : create(body);
    },
    kubectlApply: () => apply(manifest(), "", "kubectl"),
    clearOwners: () => patch(MERGE_PATCH, { metadata: { managedFields: pick([[{}], [{}], [], null]) } }),
    release: () => patch(MERGE_PATCH, { metadata: { finalizers: null } }),
    delete: () => ({ method: "DELETE", path, body: { ...deleteOptions(), preconditions: guards() } }),
    deleteAll: () => ({ method: "DELETE", path: collection + query(selectors()), body: deleteOptions() }),
    get: () => ({ method: "GET", path: path + pick(["", "/status"]) }),
    list: () => ({ method: "GET", path: collection + query({ ...selectors(), limit: pick([0, 1, 2]) }) }),
  };
}

const likelier = ["apply", "apply", "apply", "apply", "applyStatus", "merge", "update", "jsonPatch"];

/** Sends `steps` requests, or fewer if the twins part. Returns that mismatch, and the outcomes that were met. */
export async function runSequence(twins, kind, seed, steps) {
  const random = seededRandom(seed);
  const collection = `${twins.base}/${kind.plural}`;
  const watches = await Promise.all(
    ["", "a=1"].map((selector) => twins.watch(`${collection}?labelSelector=${selector}`)),
  );
  const outcomes = new Set();
  const firstSeen = new Map();
  let mismatch;
  const send = async (request) => {
    const answer = await twins.send(request);
    mismatch ??= answer.mismatch;
    return answer;
  };

  for (let step = 0; step < steps && !mismatch; step++) {
    const name = random.pick(names);
    const { code, body } = await send({ method: "GET", path: `${collection}/${name}` });
    const live = code === 200 ? body : undefined;
    if (live && !firstSeen.has(name)) firstSeen.set(name, live);
    const makers = requestMakers(random, kind, collection, name, live, firstSeen.get(name));
    const action = random.pick(
      live || random.chance(0.2)
        ? [...Object.keys(makers), ...likelier]
        : ["create", "apply", "clientSideApply"],
    );
    const answer = await send(makers[action]());
    if (mismatch) mismatch = { seed, step, live, ...mismatch };
    outcomes.add(`${action} ${answer.code}`);
    for (const cause of answer.body.causes ?? []) outcomes.add(cause.split(" ")[0]);
    if (answer.warnings.length > 0) outcomes.add("warning");
    if (answer.laterPages.length > 0) outcomes.add("pages");
    // A random name would sort differently on each side.
    if (action === "generate")
      await send({ method: "DELETE", path: `${collection}/${answer.body.metadata.name}` });
  }

  const metadata = { name: "last", labels: { a: "1" } };
  const spec = randomValue(random, kind.schema.properties.spec);
  await send({
    method: "POST",
    path: collection,
    body: { apiVersion: kind.apiVersion, kind: kind.kind, metadata, spec },
  });
  for (const eventsUpTo of watches) {
    const [upstream, ours] = await eventsUpTo("last");
    const found = differences(upstream, ours).slice(0, 10);
    if (found.length > 0) mismatch ??= { seed, request: "watch", found };
    for (const { type } of upstream) outcomes.add(type);
  }
  return { mismatch, outcomes };
}

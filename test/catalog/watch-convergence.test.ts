// Over random updates, deletions, cut watches and restarts, list-then-watch always equals a fresh list.
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import t from "tap";
import {
  applyCatalog,
  catalogFolders,
  catalogPath,
  folderSource,
  packageOf,
  viewPath,
} from "../support/catalogs.ts";
import { startChandler, startInProcess } from "../support/chandler.ts";
import { needs } from "../support/environment.ts";
import { etcdTools, startEtcd } from "../support/etcd.ts";

const selections = [
  ["packages", ""],
  ["packages", "spec.catalog=a"],
  ["channels", ""],
  ["channels", "spec.package=p,spec.channel=stable"],
  ["bundles", ""],
  ["bundles", "spec.catalog=a-b,spec.package!=p"],
  ["bundles", "spec.version=1.1.0"],
  ["bundles", "metadata.name=a:p:p.v1.0.0"],
];

const catalog = fc.constantFrom("a", "a-b", "a.b");
const versions = fc.subarray(["1.0.0", "1.1.0", "1.2.0", "2.0.0"], { minLength: 1 });
const content = fc.dictionary(
  fc.constantFrom("p", "p-q", "p q", "r"),
  fc.record({ versions, isRelabelled: fc.boolean() }),
  { minKeys: 2 },
);
const step = fc.oneof(
  { weight: 7, arbitrary: fc.record({ action: fc.constant("update"), catalog, content }) },
  { weight: 3, arbitrary: fc.record({ action: fc.constantFrom("delete", "switchOff", "touch"), catalog }) },
  {
    weight: 1,
    arbitrary: fc.record({ action: fc.constant("restart"), signal: fc.constantFrom("SIGTERM", "SIGKILL") }),
  },
);
/** After each step, every follower takes so many events and is cut off; or it catches up. */
const appetites = fc.array(fc.constantFrom(0, 1, 2, 3, 5, Infinity), {
  minLength: selections.length,
  maxLength: selections.length,
});

/** A relabelled package gives its bundles other versions, which moves them in and out of selections. */
function documentsOf(packages) {
  return Object.entries(packages).flatMap(([name, { versions, isRelabelled }]) => {
    const documents = packageOf(name, versions);
    if (isRelabelled) documents[2].properties[0].value.version = "1.1.0";
    return documents;
  });
}

const essence = ({ metadata: { name, uid }, spec }) => ({ name, uid, spec });
const revisionOf = (resourceVersion) => BigInt(resourceVersion) / 1_000_000n;

/** A follower is a client's cache, which is filled by one list and from then on by watches alone. */
class Follower {
  constructor(selection, list, record) {
    this.path = viewPath(...selection);
    this.record = record;
    this.position = list.metadata.resourceVersion;
    this.cache = new Map(list.items.map((item) => [item.metadata.name, essence(item)]));
  }

  /** Reads up to `appetite` events. The closing bookmark of a watch shows that nothing else was due. */
  async follow(api, appetite) {
    if (appetite === 0) return;
    const parameters = `resourceVersion=${this.position}&allowWatchBookmarks=true&timeoutSeconds=1`;
    const watch = await api.watch(`${this.path}&${parameters}`);
    await watch.ended;
    for (const event of watch.events.slice(0, appetite)) this.take(event);
    const next = watch.events[appetite];
    if (
      next &&
      next.type !== "BOOKMARK" &&
      revisionOf(next.object.metadata.resourceVersion) === revisionOf(this.position)
    )
      this.record.cutsMidBurst++;
  }

  take({ type, object }) {
    const { name, resourceVersion } = object.metadata;
    const fault = (what) =>
      this.record.faults.push(`${this.path}: ${type} ${name ?? object.message} ${what}`);
    if (type === "ERROR") return fault("ended the watch");
    if (BigInt(resourceVersion) < BigInt(this.position) + (type === "BOOKMARK" ? 0n : 1n)) fault("went back");
    this.position = resourceVersion;
    if (type === "BOOKMARK") return;
    this.record.types.add(type);
    if (this.cache.has(name) === (type === "ADDED")) fault("does not fit the cache");
    if (isDeepStrictEqual(this.cache.get(name), essence(object)) !== (type === "DELETED"))
      fault(type === "DELETED" ? "is not the last state" : "changed nothing");
    if (type === "DELETED") return void this.cache.delete(name);
    this.cache.set(name, essence(object));
    this.record.observe(object);
  }

  async compare(api) {
    const { items } = await api.get(this.path);
    for (const item of items) this.record.observeListed(item);
    const cached = [...this.cache.keys()]
      .sort((a, b) => (a < b ? -1 : 1))
      .map((name) => this.cache.get(name));
    if (!isDeepStrictEqual(cached, items.map(essence)))
      this.record.faults.push(`${this.path} differs from a fresh list`);
  }
}

/** Returns what all followers saw. */
class Record {
  faults = [];
  types = new Set();
  cutsMidBurst = 0;
  #contents = new Map();
  #newest = new Map();

  observe({ metadata: { name, uid, resourceVersion }, spec }) {
    const key = `${uid} ${resourceVersion}`;
    if (!isDeepStrictEqual(this.#contents.get(key) ?? spec, spec))
      this.faults.push(`${name} has two contents at ${key}`);
    this.#contents.set(key, spec);
    if (BigInt(resourceVersion) > (this.#newest.get(uid) ?? 0n))
      this.#newest.set(uid, BigInt(resourceVersion));
  }

  observeListed(item) {
    const { name, uid, resourceVersion } = item.metadata;
    if (BigInt(resourceVersion) < this.#newest.get(uid))
      this.faults.push(`the resourceVersion of ${name} fell`);
    this.observe(item);
  }
}

const seed = Number(process.env.SEED ?? 1);

// Both tests mostly wait for watches to time out.
t.jobs = 2;

t.test(`list, then watch, converges (seed ${seed})`, (t) => converges(t));

t.test(
  `and on etcd, going back and forth between replicas (seed ${seed})`,
  needs({ tools: etcdTools }),
  async (t) => converges(t, await startEtcd(t)),
);

async function converges(t, etcd) {
  const folders = catalogFolders();
  const storage = etcd ? ["--etcd-servers", etcd.servers.join()] : [];
  let server = await startChandler({ flags: ["--source-root", folders.root, ...storage] });
  const peer = etcd && (await startInProcess({ etcdServers: etcd.servers }, { reconcile: false }));
  t.teardown(() => Promise.all([server.stop(), peer?.stop()]));
  const actions = {
    async update({ catalog, content }, number) {
      folders.write(`${number}/catalog.json`, documentsOf(content));
      await applyCatalog(server.api, catalog, {
        source: folderSource(String(number)),
        availabilityMode: "Available",
      });
    },
    delete: ({ catalog }) => server.api.request("DELETE", catalogPath(catalog)),
    switchOff: ({ catalog }) =>
      applyCatalog(server.api, catalog, { source: folderSource("none"), availabilityMode: "Unavailable" }),
    touch: ({ catalog }, number) =>
      server.api.request("PATCH", catalogPath(catalog), {
        type: "application/merge-patch+json",
        body: { metadata: { labels: { step: String(number) } } },
      }),
    async restart({ signal }) {
      await server.stop(signal);
      // This choice spares the wait for a killed leader's lease.
      await etcd?.ctl("del", "/chandler/now/leader");
      server = await server.restart();
    },
  };

  const record = new Record();
  const followers = await Promise.all(
    selections.map(
      async (selection) => new Follower(selection, await server.api.get(viewPath(...selection)), record),
    ),
  );
  let round = 0;
  const apiAt = (turn) => (peer && turn % 2 ? peer : server).api;
  const followAll = (appetiteOf) => {
    round++;
    return Promise.all(
      followers.map(async (follower, index) => {
        await follower.follow(apiAt(round + index), appetiteOf(index));
        if (appetiteOf(index) === Infinity) await follower.compare(apiAt(round + index + 1));
      }),
    );
  };
  const rounds = fc.sample(fc.tuple(fc.array(step, { minLength: 3, maxLength: 3 }), appetites), {
    seed,
    numRuns: 10,
  });
  let number = 0;
  for (const [steps, appetite] of rounds) {
    for (const each of steps) await actions[each.action](each, number++);
    await followAll((index) => appetite[index]);
  }
  await actions.restart({ signal: "SIGKILL" });
  await followAll(() => Infinity);

  t.same(record.faults, []);
  t.same(record.types, new Set(["ADDED", "DELETED", "MODIFIED"]), "the run had every type of event");
  t.ok(record.cutsMidBurst >= 5, `${record.cutsMidBurst} watches were cut within a burst`);
  t.equal(
    new Set(rounds.flatMap(([steps]) => steps.map(({ action }) => action))).size,
    5,
    "and every action",
  );
}

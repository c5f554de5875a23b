// These tests run whole servers that share one real etcd.
import { join } from "node:path";
import t from "tap";
import {
  applyCatalog,
  catalogFolders,
  folderSource,
  namesIn,
  packageOf,
  viewPath,
} from "../support/catalogs.ts";
import { chandlerBin, paths, startChandler } from "../support/chandler.ts";
import { needs, scratch, until } from "../support/environment.ts";
import { etcdTools, faultyProxy, startEtcd } from "../support/etcd.ts";
import { startLoad } from "../support/load.ts";
import { discovery, startPlain, summaryOf } from "../support/plain-server.ts";
import { attempt } from "../support/processes.ts";

const withEtcd = needs({ tools: etcdTools });
const path = paths.discoveries;
const hasLed = (replica) => replica.process.stderr.includes('"msg":"leading"');
const named = (name) => (event) => event.object.metadata.name === name;
const getVersion = async (api, url) => (await api.get(url)).metadata.resourceVersion;
const listItems = async (api, url) => (await api.get(url)).items;

const startPeer = (t, flags, tuning) => startPlain(t, tuning, flags);

// The stories wait for leases to run out, so they run side by side.
t.jobs = 3;

t.test("two replicas under load survive the loss of the leader, and of etcd", withEtcd, async (t) => {
  const etcd = await startEtcd(t);
  const folders = catalogFolders();
  const flags = ["--etcd-servers", etcd.servers.join(), "--source-root", folders.root];
  const leader = await startChandler({ flags: [...flags, "--examples"] });
  const survivor = await startChandler({ flags: [...flags, "--examples"] });
  t.teardown(() => Promise.all([leader.stop(), survivor.stop()]));
  t.same([hasLed(leader), hasLed(survivor)], [true, false]);

  folders.write("1/catalog.json", packageOf("p", ["1.0.0"]));
  await applyCatalog(survivor.api, "own", { source: folderSource("1") });
  const views = [viewPath("packages"), viewPath("channels"), viewPath("bundles"), paths.results];
  const listViews = ({ api }) => Promise.all(views.map((view) => listItems(api, view)));
  const seen = await listViews(survivor);
  t.same(seen, await listViews(leader), "views agree, uids and resourceVersions included");
  t.ok(seen.every((items) => items.length > 0) && seen.at(-1).every(({ results }) => results.length > 0));

  const firstPage = await leader.api.get(`${views[2]}&limit=2`);
  const rest = await listItems(survivor.api, `${views[2]}&continue=${firstPage.metadata.continue}`);
  t.same([...firstPage.items, ...rest], seen[2], "a list goes on at the other replica");

  const staleReads = [];
  for (let index = 0; index < 20; index++) {
    const [writer, reader] = index % 2 ? [leader, survivor] : [survivor, leader];
    await writer.api.create(path, discovery(`read-${index}`));
    if ((await reader.api.request("GET", `${path}/read-${index}`)).status !== 200) staleReads.push(index);
  }
  t.same(staleReads, [], "each reads at once what the other acknowledged");

  const start = await getVersion(leader.api, path);
  const cut = await leader.api.watch(`${path}?resourceVersion=${start}`);
  const load = startLoad([leader.api, survivor.api, leader.api, survivor.api]);
  await load.more(100);
  await leader.process.stop("SIGKILL");
  await cut.ended;
  const resumed = await survivor.api.watch(
    `${path}?resourceVersion=${cut.events.at(-1).object.metadata.resourceVersion}`,
  );
  await load.more(50);
  await etcd.compact();
  await load.more(20);
  await etcd.kill();
  await etcd.start();
  await load.more(50);
  await load.stop();
  t.same(
    load.failures.map(({ writer }) => writer).sort((a, b) => a - b),
    [0, 2],
    "only the killed replica's clients saw a failure",
  );

  await survivor.api.create(path, discovery("last"));
  const stored = new Map(
    (await listItems(survivor.api, path)).map(({ metadata }) => [metadata.name, metadata.uid]),
  );
  t.same(
    load.acknowledged.filter(({ name, uid }) => stored.get(name) !== uid),
    [],
    "no acknowledged write is lost",
  );

  folders.write("2/catalog.json", packageOf("p", ["1.0.0", "2.0.0"]));
  await applyCatalog(survivor.api, "own", { source: folderSource("2") });
  t.ok(hasLed(survivor), "the survivor takes the lead");
  t.same(await namesIn(survivor.api, "bundles", "spec.catalog=own"), ["own:p:p.v1.0.0", "own:p:p.v2.0.0"]);

  const newcomer = await startPeer(t, { etcdServers: etcd.servers });
  const replay = await newcomer.api.watch(`${path}?resourceVersion=${start}`);
  await Promise.all([resumed, replay].map((watch) => watch.until(named("last"))));
  const untilLast = (events) => events.slice(0, events.findIndex(named("last")) + 1);
  const events = untilLast([...cut.events, ...resumed.events]);
  t.same(events, untilLast(replay.events), "the resumed watch has no gap and no repeat");
  t.same(
    events
      .filter(({ type }) => type === "ADDED")
      .map(({ object }) => object.metadata.name)
      .sort(),
    [...stored.keys()].filter((name) => /^\d|^last$/.test(name)).sort(),
  );
  t.same(
    await listItems(newcomer.api, views[2]),
    await listItems(survivor.api, views[2]),
    "a new replica needs no source",
  );
  t.equal((await etcd.keys("/chandler/now/leader")).length, 1);
  t.equal(await survivor.stop(), 0);
  t.same(await etcd.keys("/chandler/now/leader"), [], "a replica that stops hands the lead on at once");
});

t.test("a leader that is cut off from etcd steps back, and returns", withEtcd, async (t) => {
  const etcd = await startEtcd(t);
  const proxy = await faultyProxy(t, etcd.servers[0]);
  const cutOff = await startChandler({ flags: ["--etcd-servers", proxy.url] });
  t.teardown(() => cutOff.stop());
  await until("it to lead", () => hasLed(cutOff));
  const other = await startPeer(t, { etcdServers: etcd.servers }, { reconcile: true });
  const watch = await cutOff.api.watch(`${path}?allowWatchBookmarks=true`);

  proxy.drops = "requests";
  await other.api.create(path, discovery("meanwhile"));
  await watch.ended;
  const statusOf = async (url) => (await cutOff.api.request("GET", url)).status;
  t.same([await statusOf("/readyz"), await statusOf("/livez")], [500, 200]);
  t.match((await cutOff.api.request("GET", path)).body, { code: 503, message: /^cannot reach etcd at/ });
  await other.api.ready(`${path}/meanwhile`, "False");
  t.match(cutOff.process.stderr, /no longer leading/, "it has stepped back when the other reconciles");

  proxy.cut();
  await until("it to be ready", async () => (await statusOf("/readyz")) === 200);
  const resumed = await cutOff.api.watch(
    `${path}?resourceVersion=${watch.events.at(-1).object.metadata.resourceVersion}`,
  );
  t.equal((await resumed.until(named("meanwhile"))).type, "ADDED");
});

t.test("watches end with 410 when they could have missed something", withEtcd, async (t) => {
  const etcd = await startEtcd(t);
  const flags = { etcdServers: etcd.servers };
  const waitForEnd = async (watch) => {
    await watch.ended;
    return watch.events.at(-1).object.code;
  };
  const old = await startPeer(t, flags, { build: "old" });
  const { api } = await startPeer(t, flags);
  const [objects, view] = [await api.watch(path), await api.watch(paths.results)];
  const fromOld = await getVersion(old.api, paths.results);
  await old.stop();
  t.equal(await waitForEnd(view), 410, "of a view, when a replica of another version stops");
  t.equal(
    await waitForEnd(await api.watch(`${paths.results}?resourceVersion=${fromOld}`)),
    410,
    "or from its positions",
  );
  await api.create(path, discovery("a"));
  await objects.until(named("a"));
  t.same(summaryOf(objects.events), ["ADDED a"], "while watches of stored kinds go on");

  await etcd.ctl("del", "--prefix", "/chandler/");
  t.equal(await waitForEnd(objects), 410, "of any kind, when etcd is wiped");
  t.same(await listItems(api, path), []);
});

t.test("bad etcd flags are refused before anything starts", async (t) => {
  for (const [flags, message] of [
    [["--etcd-servers", "etcd.example:2379"], /Expected URLs/],
    [["--etcd-servers", "http://127.0.0.1:1/v3"], /no path/],
    [["--etcd-servers", "etcd.example,https://me:secret@etcd.example"], /^(?!.*secret).*takes no login/s],
    [["--etcd-prefix", "/"], /Expected a path/],
    [["--etcd-prefix", "/a"], /need --etcd-servers/],
  ]) {
    const args = [chandlerBin, "serve", "--data-dir", join(scratch(), "data"), ...flags];
    t.match(await attempt(process.execPath, args), { code: 1, stderr: message });
  }
});

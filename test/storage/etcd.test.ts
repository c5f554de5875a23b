// These tests run the etcd driver by itself, on a real etcd.
import { createHash, randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import t from "tap";
import { ClusterClient } from "../../cluster/client.ts";
import { whileLeading } from "../../controllers/runtime/leadership.ts";
import { createAuthority, issueClient, issueServing } from "../../lib/pki/certificates.ts";
import { Registry } from "../../registry/generic/registry.ts";
import { loadEtcdOptions } from "../../server/etcd-options.ts";
import { restoreIntoEtcd } from "../../storage/backup/restore.ts";
import { Etcd } from "../../storage/etcd/client.ts";
import { openEtcd } from "../../storage/etcd/etcd-storage.ts";
import { LeadLostError, StaleWriteError } from "../../storage/log.ts";
import { needs, projectRoot, scratch, until } from "../support/environment.ts";
import { etcdTools, faultyProxy, startEtcd } from "../support/etcd.ts";
import { logContract } from "./log-contract.ts";

const withEtcd = needs({ tools: etcdTools });
const noHistory = { ageMs: 0, bytes: 0 };
const never = new AbortController().signal;
const stateOf = (log) => [...log.range("")];

const open = (options) =>
  openEtcd({
    prefix: "/chandler",
    folder: scratch(),
    build: "test",
    logger: { info() {}, warn() {} },
    ...options,
  });

/** Returns a function that opens one more replica of a new store. */
function newStore(t, { servers }, shared = {}) {
  const prefix = `/${randomUUID()}`;
  const replica = async (options) => {
    const storage = await open({ servers, prefix, ...shared, ...options });
    t.teardown(storage.close);
    return storage;
  };
  return Object.assign(replica, { prefix });
}

t.test("on one etcd", withEtcd, async (t) => {
  const etcd = await startEtcd(t);

  await t.test("the log keeps the contract", (t) =>
    logContract(t, (retention) => {
      const [prefix, folder] = [`/${randomUUID()}`, scratch()];
      return async () => {
        const { log, close } = await open({ servers: etcd.servers, prefix, folder, retention });
        const closeLog = log.close.bind(log);
        log.close = () => {
          log.close = closeLog;
          return close();
        };
        return log;
      };
    }),
  );

  await t.test("three replicas that race lose no update, and agree on the history", async (t) => {
    const replica = newStore(t, etcd);
    const logs = [(await replica()).log, (await replica()).log, (await replica()).log];
    const { revision: start } = await logs[0].put("counter", "0", 0);
    const increment = async (log) => {
      await log.sync();
      const { value, revision } = log.get("counter");
      await log.put("counter", String(Number(value) + 1), revision).catch((error) => {
        if (!(error instanceof StaleWriteError)) throw error;
        return increment(log);
      });
    };
    await Promise.all(
      [...logs, ...logs].map(async (log, index) => {
        for (let count = 0; count < 10; count++)
          await Promise.all([increment(log), log.put(`${index}/${count}`, "v", 0)]);
      }),
    );
    await Promise.all(logs.map((log) => log.sync()));
    t.equal(logs[0].get("counter").value, "60");
    t.equal(logs[0].changesAfter(start, 1000).length, 120);
    for (const log of logs.slice(1)) t.same(log.changesAfter(start, 1000), logs[0].changesAfter(start, 1000));
  });

  await t.test("a replica that writes without pause lets another write too", async (t) => {
    const replica = newStore(t, etcd);
    const [busy, other] = [(await replica()).log, (await replica()).log];
    let [count, isDone] = [0, false];
    const flood = (async () => {
      while (!isDone && count < 2000) await busy.put(`busy/${count++}`, "v", 0);
    })();
    for (let index = 0; index < 20; index++) await other.put(`other/${index}`, "v", 0);
    isDone = true;
    await flood;
    t.ok(count < 200, `${count} writes for the other's 20`);
  });

  await t.test("values and batches past etcd's limits arrive whole, and compaction frees them", async (t) => {
    const replica = newStore(t, etcd, { retention: noHistory });
    const { log } = await replica();
    const large = await log.put("large", "é".repeat(3 * 2 ** 20), 0);
    const many = await Promise.all(
      Array.from({ length: 600 }, (_, index) =>
        log.put(`k/${index}`, "v".repeat(index % 30 ? 9 : 200_000), 0),
      ),
    );
    const late = (await replica()).log;
    t.equal(stateOf(late).length, 601);
    t.ok(stateOf(late).every(({ key, value }) => value === log.get(key).value));
    await Promise.all([large, ...many].map(({ key, revision }) => late.remove(key, revision)));
    await late.compact();
    const kept = (await etcd.keys(replica.prefix)).map((key) => key.split("/")[2]);
    t.same(
      kept.filter((folder) => folder === "log" || folder === "part"),
      ["log"],
    );
  });

  await t.test("compaction keeps up with writers that fill every commit", async (t) => {
    const replica = newStore(t, etcd, { retention: noHistory });
    const { log } = await replica();
    await Promise.all(
      Array.from({ length: 200 }, async (_, index) => {
        for (let [count, revision] = [0, 0]; count < 5; count++)
          ({ revision } = await log.put(`k/${index}`, "v", revision));
      }),
    );
    const { length } = await etcd.keys(`${replica.prefix}/log/`);
    t.ok(length <= 260, `${length} rows: one for each key, and the last commit`);
    t.same(stateOf((await replica()).log), stateOf(log));
  });

  await t.test("a write whose request or reply is lost is stored once, and acknowledged", async (t) => {
    const replica = newStore(t, etcd);
    const proxy = await faultyProxy(t, etcd.servers[0]);
    const [{ log: witness }, { log }] = [await replica(), await replica({ servers: [proxy.url] })];
    const start = log.revision;

    await log.sync();
    proxy.drops = "replies";
    const unanswered = log.put("a", "1", 0);
    await until("the write to be stored", () => witness.get("a"));
    proxy.cut();
    t.same(await unanswered, witness.get("a"));

    proxy.drops = "requests";
    const unsent = log.put("b", "1", 0);
    await witness.put("c", "1", 0);
    proxy.cut();
    await unsent;
    t.same(
      log.changesAfter(start, 9).map(({ key }) => key),
      ["a", "c", "b"],
    );
  });

  await t.test(
    "a replica that misses compacted history reads all again, and says what it cannot know",
    async (t) => {
      const replica = newStore(t, etcd, { retention: noHistory });
      const proxy = await faultyProxy(t, etcd.servers[0]);
      const [{ log: other }, { log, replicas }] = [await replica(), await replica({ servers: [proxy.url] })];
      const term = await replicas.lead(never);
      const before = log.revision;
      proxy.drops = "replies";
      const refused = t.rejects(log.put("a", "1", 0), /may or may not have been stored/);
      await other.remove("a", (await until("the write to be stored", () => other.get("a"))).revision);
      await other.put("b", "1", 0);
      await other.compact();
      proxy.cut();
      await refused;
      t.same([stateOf(log), log.holds(before), term.signal.aborted], [stateOf(other), false, true]);
      await term.resign();
    },
  );

  await t.test("one replica leads, and etcd refuses the writes of a deposed one", async (t) => {
    const replica = newStore(t, etcd);
    const [first, second] = [await replica(), await replica()];
    const term = await first.replicas.lead(never);
    t.equal(await second.replicas.lead(AbortSignal.timeout(200)), undefined);
    const { revision } = await term.log.put("a", "1", 0);

    const client = new Etcd({ servers: etcd.servers, prefix: replica.prefix });
    await client.txn([], [{ remove: { key: "now/leader" } }]);
    client.close();
    await t.rejects(term.log.put("a", "2", revision), new LeadLostError(), "before it has noticed");
    const next = await second.replicas.lead(never);
    await until("the term to end", () => term.signal.aborted);
    t.throws(term.check, new LeadLostError());
    await term.resign();
    await next.log.remove("a", revision);
    await t.resolves(first.log.put("user", "1", 0), "its users' writes go on");

    await next.resign();
    await (await first.replicas.lead(never)).resign();
  });

  await t.test(
    "controllers run afresh for each term, and those of an old one cannot write to the cluster",
    async (t) => {
      const replica = newStore(t, etcd);
      const { log, replicas } = await replica();
      const methods = [];
      const host = createServer((request, response) => {
        methods.push(request.method);
        response.end("{}");
      }).listen(0, "127.0.0.1");
      await once(host, "listening");
      const server = `http://127.0.0.1:${host.address().port}`;
      const client = new ClusterClient({ cluster: { server }, user: {} });
      const registry = await Registry.open({ log, groups: [], version: "test" });
      const [terms, stopped] = [[], []];
      const leading = whileLeading(replicas, { registry, cluster: { client } }, (context) => {
        terms.push(context);
        return [{ stop: () => stopped.push(terms.indexOf(context)) }];
      });
      await until("a term", () => terms[0]);
      await etcd.ctl("del", `${replica.prefix}/now/leader`);
      await until("another term", () => terms[1]);
      await t.rejects(terms[0].cluster.client.request("DELETE", "/a"), new LeadLostError());
      await t.rejects(terms[0].registry.log.put("a", "1", 0), new LeadLostError());
      await terms[1].cluster.client.request("PATCH", "/a");
      t.same([methods, stopped], [["PATCH"], [0]]);
      await leading.stop();
      host.close();
    },
  );

  await t.test("content is shared in chunks, repaired from either side, and swept", async (t) => {
    const replica = newStore(t, etcd, { retention: noHistory });
    const [{ content: first }, { content: second }] = [await replica(), await replica()];
    const bytes = Buffer.concat([randomBytes(2.5 * 2 ** 20), Buffer.alloc(2 ** 20)]);
    const digest = `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
    const add = (store) =>
      store.stage(async (stage) => {
        writeFileSync(join(stage.folder, "file"), bytes);
        await stage.commit(join(stage.folder, "file"), digest);
      });
    const reads = (store) => store.use(digest, async (path) => readFileSync(path).equals(bytes));
    const chunks = () => etcd.keys(`${replica.prefix}/chunk/`);

    await add(first);
    t.ok(await reads(second));
    writeFileSync(second.pathOf(digest), "altered");
    t.ok(await reads(second), "a damaged copy is fetched again");

    await etcd.ctl("put", (await chunks())[1], "altered");
    rmSync(second.pathOf(digest));
    await t.rejects(reads(second), /is missing or corrupt/);
    await first.sweep(() => [digest]);
    t.ok(await reads(second), "damage in etcd is repaired from a copy");

    await second.sweep(() => []);
    await add(first);
    await second.sweep(() => []);
    t.equal((await chunks()).length, 4, "storing it again holds off a sweep, and adds no chunk");
    await second.sweep(() => []);
    t.same([await chunks(), await etcd.keys(`${replica.prefix}/content/`)], [[], []]);
  });

  await t.test("a newer format, foreign keys and a shared folder are refused", async (t) => {
    const replica = newStore(t, etcd);
    await etcd.ctl("put", `${replica.prefix}/now/head`, '{"format":2}');
    await t.rejects(
      replica(),
      /records storage format 2, and this version reads format 1: run a newer Chandler/,
    );
    await etcd.ctl("put", `${replica.prefix}/now/head`, "other");
    await t.rejects(replica(), /is not Chandler's: choose another --etcd-prefix/);
    t.same(await etcd.keys(replica.prefix), [`${replica.prefix}/now/head`]);
    await etcd.ctl("put", `${replica.prefix}/now/head`, '{"format":1,"commit":"x","floor":1}');
    await etcd.ctl("put", `${replica.prefix}/log/0000000000000001`, "other");
    await t.rejects(replica(), /log\/0000000000000001 in etcd is damaged, or not Chandler's/);
    const sharing = newStore(t, etcd, { folder: scratch() });
    await sharing();
    await t.rejects(sharing(), /as this replica's own --data-dir: another process is using it/);
  });

  await t.test("a row that is altered or lost is refused", async (t) => {
    const replica = newStore(t, etcd);
    const { log, close } = await replica();
    const { revision } = await log.put("a", "first", 0);
    await log.put("b", "second", 0);
    await close();
    const key = `${replica.prefix}/log/${String(revision).padStart(16, "0")}`;
    const row = (await etcd.ctl("get", key, "--print-value-only")).trimEnd();
    await etcd.ctl("put", key, row.replace("first", "fir5t"));
    await t.rejects(replica(), /in etcd fails its checksum: restore a backup/);
    await etcd.ctl("del", key);
    await t.rejects(replica(), /etcd has lost a row of the log/);
    await etcd.ctl("put", key, row);
    t.same(stateOf((await replica()).log), stateOf(log));
  });

  await t.test("a store is not started above or below another", async (t) => {
    const replica = newStore(t, etcd);
    const middle = `${replica.prefix}/a/b`;
    await (await replica({ prefix: middle })).close();
    const before = await etcd.keys(replica.prefix);
    const backup = join(projectRoot, "test/fixtures/format-1/backup.tar.gz");
    for (const prefix of [replica.prefix, `${replica.prefix}/a/`, `${middle}/c`, `${middle}/log/c`]) {
      const message = { message: `would be nested with the store at ${middle}/:` };
      await t.rejects(replica({ prefix }), message);
      await t.rejects(
        restoreIntoEtcd(backup, { servers: etcd.servers, prefix }, { isData: Boolean }),
        message,
      );
    }
    t.same(await etcd.keys(replica.prefix), before);
    await t.resolves(replica({ prefix: `${middle}c` }), "a name that only starts alike is not nested");
  });

  await t.test("an etcd that is set back reuses no revision", async (t) => {
    const { log } = await newStore(t, etcd)();
    const kept = await log.put("kept", "1", 0);
    await etcd.kill();
    const setBack = etcd.saveFiles();
    await etcd.start();
    const lost = await log.put("lost", "1", 0);
    await etcd.kill();
    setBack();
    await etcd.start();
    await until("a revision past the lost one", () => log.revision > lost.revision);
    t.same([stateOf(log), log.holds(kept.revision), log.holds(lost.revision)], [[kept], true, false]);
  });
});

t.test("writes go on when the leader of three members is killed", withEtcd, async (t) => {
  const etcd = await startEtcd(t, { size: 3 });
  const replica = newStore(t, etcd);
  const { log } = await replica();
  const statuses = JSON.parse(await etcd.ctl("endpoint", "status", "--write-out=json"));
  const { Endpoint } = statuses.find(({ Status }) => Status.leader === Status.header.member_id);
  const acknowledged = [];
  for (let index = 0; index < 40; index++) {
    if (index === 20) etcd.members.find(({ url }) => url === Endpoint).process.stop("SIGKILL");
    acknowledged.push(await log.put(`k${index + 10}`, "v", 0));
  }
  t.same(stateOf((await replica()).log), acknowledged);
});

t.test("a full etcd refuses writes with the remedy, and still serves reads", withEtcd, async (t) => {
  const { log } = await newStore(t, await startEtcd(t, { flags: ["--quota-backend-bytes=1000000"] }))();
  const acknowledged = [];
  const fill = async () => {
    for (let index = 100; index < 600; index++)
      acknowledged.push((await log.put(`k${index}`, "v".repeat(100_000), 0)).key);
  };
  await t.rejects(fill(), /space exceeded; compact and defragment etcd, then disarm its alarm/);
  await log.sync();
  t.same(
    stateOf(log).map(({ key }) => key),
    acknowledged,
  );
});

t.test("TLS", withEtcd, async (t) => {
  const folder = scratch();
  const file = (name, text) => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const [authority, stranger] = await Promise.all([createAuthority("etcd-ca"), createAuthority("other")]);
  const [serving, client] = await Promise.all([
    issueServing(authority, ["127.0.0.1"]),
    issueClient(authority, { commonName: "chandler" }),
  ]);
  const tls = {
    ca: file("ca", authority.certificate),
    cert: file("cert", serving.certificate),
    key: file("key", serving.key),
  };
  const { servers } = await startEtcd(t, { tls });
  const flags = {
    etcdServers: servers,
    etcdCafile: file("saved-on-windows", `\ufeff${authority.certificate.replace(/\r?\n/g, "\r\n")}`),
    etcdCertfile: file("client", client.certificate),
    etcdKeyfile: file("client-key", client.key),
  };
  const storage = await open(await loadEtcdOptions(flags));
  await t.resolves(storage.log.put("a", "1", 0));
  await storage.close();

  const rotating = new Etcd(
    await loadEtcdOptions({ ...flags, etcdCafile: file("rotating", stranger.certificate) }),
  );
  await t.rejects(rotating.read({ key: "now/head" }), /cannot reach etcd at https:.*certificate/);
  file("rotating", authority.certificate);
  t.equal((await rotating.read({ key: "now/head" })).length, 1, "files are read again for each connection");
  rotating.close();
  const anonymous = new Etcd(await loadEtcdOptions({ etcdServers: servers, etcdCafile: tls.ca }));
  await t.rejects(anonymous.read({ key: "now/head" }), /cannot reach etcd at https:/);
  anonymous.close();

  for (const [change, message] of [
    [{ etcdServers: undefined }, /need --etcd-servers/],
    [{ etcdServers: ["http://127.0.0.1:1"] }, /would not use the certificates/],
    [{ etcdKeyfile: undefined }, /need each other/],
    [{ etcdKeyfile: tls.key }, /cannot use --etcd-certfile with --etcd-keyfile/],
    [{ etcdCafile: tls.key }, /holds no certificate in PEM/],
    [{ etcdCafile: join(folder, "absent") }, /cannot read --etcd-cafile/],
  ])
    await t.rejects(loadEtcdOptions(Object.assign({ ...flags }, change)), message);
});

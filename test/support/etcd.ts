// These helpers start a real etcd on loopback, and a proxy that injects network faults in front of it.
import { once } from "node:events";
import { cpSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { freePort, scratch, toolPath, until } from "./environment.ts";
import { launch, run } from "./processes.ts";

export const etcdTools = ["etcd", "etcdctl"];

/** `tls` is {ca, cert, key}, all files; clients then need a certificate. etcd ends with the test `t`. */
export async function startEtcd(t, { size = 1, tls, flags = [] } = {}) {
  const members = [];
  for (let index = 0; index < size; index++) {
    const url = `${tls ? "https" : "http"}://127.0.0.1:${await freePort()}`;
    members.push({ name: `m${index}`, url, peer: `http://127.0.0.1:${await freePort()}`, folder: scratch() });
  }
  const servers = members.map(({ url }) => url);
  const start = (member) => {
    member.process = launch(toolPath("etcd"), [
      `--name=${member.name}`,
      `--data-dir=${join(member.folder, "data")}`,
      `--listen-client-urls=${member.url}`,
      `--advertise-client-urls=${member.url}`,
      `--listen-peer-urls=${member.peer}`,
      `--initial-advertise-peer-urls=${member.peer}`,
      `--initial-cluster=${members.map(({ name, peer }) => `${name}=${peer}`).join()}`,
      ...(size === 1 ? ["--heartbeat-interval=20", "--election-timeout=100"] : []),
      ...(tls
        ? [
            "--client-cert-auth",
            `--trusted-ca-file=${tls.ca}`,
            `--cert-file=${tls.cert}`,
            `--key-file=${tls.key}`,
          ]
        : []),
      ...flags,
    ]);
  };
  const ctl = (...args) => run(toolPath("etcdctl"), [`--endpoints=${servers.join()}`, ...args], { env: {} });
  const etcd = {
    servers,
    members,
    ctl,
    keys: async (prefix) => (await ctl("get", "--prefix", "--keys-only", prefix)).split("\n").filter(Boolean),
    async start() {
      members.forEach(start);
      await until("etcd", () =>
        members.every(({ process }) => process.stderr.includes("ready to serve client requests")),
      );
    },
    kill: () => Promise.all(members.map(({ process }) => process.stop("SIGKILL"))),
    /** Drops all of etcd's own history. */
    async compact() {
      const { header } = JSON.parse(await ctl("put", "/unrelated", "x", "--write-out=json"));
      await ctl("compact", "--physical", String(header.revision));
    },
    /** Copies the files of a stopped etcd, and returns the function that puts them back. */
    saveFiles() {
      const [{ folder }] = members;
      cpSync(join(folder, "data"), join(folder, "saved"), { recursive: true });
      return () => {
        rmSync(join(folder, "data"), { recursive: true });
        cpSync(join(folder, "saved"), join(folder, "data"), { recursive: true });
      };
    },
  };
  t.teardown(etcd.kill);
  await etcd.start();
  return etcd;
}

/** Set `drops` to "requests" or "replies" to swallow that traffic. */
export async function faultyProxy(t, url) {
  const sockets = new Set();
  const proxy = {
    drops: undefined,
    /** Breaks the open connections, and lets new ones work. */
    cut() {
      for (const socket of sockets) socket.destroy();
      proxy.drops = undefined;
    },
  };
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: "127.0.0.1", port: Number(new URL(url).port), noDelay: true });
    for (const [from, to, sort] of [
      [client, upstream, "requests"],
      [upstream, client, "replies"],
    ]) {
      sockets.add(from);
      from.on("data", (bytes) => proxy.drops === sort || to.write(bytes)).on("error", () => {});
      from.on("close", () => sockets.delete(from) && to.destroy());
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.teardown(() => {
    server.close();
    proxy.cut();
  });
  return Object.assign(proxy, { url: `http://127.0.0.1:${server.address().port}` });
}

// Both sides have one interface: Chandler, and kube-apiserver on etcd with the same kind as a CRD.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { discoveries } from "../registry/discovery/discovery.ts";
import { poll, timed, withConnections } from "./load.ts";
import { type Api, type ChandlerOptions, type Cluster, type Endpoint, harness } from "./support.ts";

export interface Server {
  endpoint: Endpoint;
  api: Api;
  /** This is the API version of the kind Discovery. */
  apiVersion: string;
  /** This is the path of the Discoveries in the namespace "default". */
  collection: string;
  /** A LIST needs this parameter to be served from memory. */
  fromCache: string;
  /** Returns the resident memory in MiB, now or at its peak. */
  memory(field?: "VmRSS" | "VmHWM"): number;
  /** Kills the server, and returns the milliseconds from starting it again until it serves `path`. */
  restart(path: string): Promise<number>;
  stop(): Promise<unknown>;
}

export interface OwnServer extends Server {
  dataDir: string;
  /** Returns the size of the data folder in MiB. */
  disk(): number;
  /** Returns the CPU time that the threads beside the serving one have used, ended ones included. */
  workerCpuMs(): number;
}

export const discoveryPath = `/apis/${discoveries.apiVersion}/namespaces/default`;

/** Returns a figure in MiB from the text of a process's status file. */
export function statusMemory(status: string, field: string): number {
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(status)?.[1]) / 1024;
}

function readMemory(processIds: (number | undefined)[], field = "VmRSS"): number {
  return processIds
    .map((id) => statusMemory(readFileSync(`/proc/${id}/status`, "utf8"), field))
    .reduce((total, size) => total + size);
}

function readCpuMs(statFile: string): number {
  const [user, system] = readFileSync(statFile, "utf8").split(") ")[1]?.split(" ").slice(11, 13) ?? [];
  return 10 * (Number(user) + Number(system));
}

async function timeToServe(endpoint: Endpoint, path: string, start: () => Promise<unknown>): Promise<number> {
  const serves = (): Promise<boolean> =>
    withConnections(endpoint, 1, async (connection) => {
      await connection.send({ path: "/readyz" });
      await connection.send({ path });
      return true;
    });
  const [elapsedMs] = await Promise.all([timed(() => poll("a restart", serves, 25)), start()]);
  return elapsedMs;
}

/** Starts the real program, with its controllers, audit log and metrics. `cluster` makes it aggregated. */
export async function startChandler(options: ChandlerOptions): Promise<OwnServer> {
  let running = await harness.startChandler(options);
  const { dataDir, port } = running;
  const endpoint = harness.connectionOf(running.kubeconfig);
  return {
    endpoint,
    get api() {
      return running.api;
    },
    apiVersion: discoveries.apiVersion,
    collection: `${discoveryPath}/discoveries`,
    fromCache: "",
    dataDir,
    memory: (field) => readMemory([running.process.child.pid], field),
    workerCpuMs() {
      const { pid } = running.process.child;
      return readCpuMs(`/proc/${pid}/stat`) - readCpuMs(`/proc/${pid}/task/${pid}/stat`);
    },
    disk: () =>
      readdirSync(dataDir, { recursive: true, encoding: "utf8" })
        .map((name) => statSync(join(dataDir, name), { throwIfNoEntry: false })?.size ?? 0)
        .reduce((total, size) => total + size) /
      2 ** 20,
    async restart(path) {
      // A profile is written only by a process that ends in order.
      await running.stop(options.nodeFlags?.length ? "SIGTERM" : "SIGKILL");
      return timeToServe(endpoint, path, async () => {
        running = await harness.startChandler({ ...options, dataDir, port });
      });
    },
    stop: () => running.stop(),
  };
}

/** `resultSchema` adds to the status, where a controller without views would keep its results. */
export async function startPeer(resultSchema: object = {}): Promise<Server & { cluster: Cluster }> {
  const cluster = await harness.startCluster({ controllerManager: false });
  const group = "discovery.peer.example";
  const { spec, status } = discoveries.schema.properties ?? {};
  const properties = { spec, status: { ...status, properties: { ...status?.properties, ...resultSchema } } };
  await cluster.api.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {
    metadata: { name: `discoveries.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: discoveries.kind, plural: discoveries.plural },
      versions: [
        {
          name: "v1alpha1",
          served: true,
          storage: true,
          subresources: { status: {} },
          schema: { openAPIV3Schema: { type: "object", properties } },
        },
      ],
    },
  });
  const collection = `/apis/${group}/v1alpha1/namespaces/default/discoveries`;
  // For five seconds after a CRD is established, kube-apiserver delays each create on purpose.
  const usableAt = performance.now() + 6000;
  await poll("the CRD", async () => (await cluster.api.get(collection)) && performance.now() > usableAt, 250);
  const endpoint = harness.connectionOf(cluster.kubeconfig);
  return {
    cluster,
    endpoint,
    api: cluster.api,
    apiVersion: `${group}/v1alpha1`,
    collection,
    // On etcd 3.4 a consistent list bypasses the cache, and is many times slower.
    fromCache: "resourceVersion=0",
    memory: (field) => readMemory(cluster.processIds(), field),
    async restart(path) {
      await cluster.killApiserver();
      return timeToServe(endpoint, path, () => cluster.startApiserver());
    },
    stop: () => cluster.stop(),
  };
}

export async function using<S extends Server>(
  starting: Promise<S>,
  work: (server: S) => Promise<void>,
): Promise<void> {
  const server = await starting;
  try {
    await work(server);
  } finally {
    await server.stop();
  }
}

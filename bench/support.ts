// The tests' harness carries no types, so this file gives types to what the benchmark uses of it.
import type { ChildProcess } from "node:child_process";
import type { IncomingMessage } from "node:http";
import type { KubeObject } from "../registry/generic/object-meta.ts";

export interface Endpoint {
  server: string;
  ca: string;
  cert: string;
  key: string;
}

export interface Api {
  get<T = KubeObject>(path: string): Promise<T>;
  create(path: string, body: object): Promise<KubeObject>;
  apply(path: string, body: object): Promise<KubeObject>;
  /** Returns the reply unread, whatever its status. */
  open(method: string, path: string, options?: { body: object | string }): Promise<IncomingMessage>;
  close(): void;
  patch(path: string, body: object): Promise<KubeObject>;
  /** Returns the object once its Ready condition has this status. */
  ready(path: string, status?: "True" | "False"): Promise<KubeObject>;
}

export interface Chandler {
  api: Api;
  kubeconfig: string;
  dataDir: string;
  port: number;
  process: { child: ChildProcess };
  stop(signal?: NodeJS.Signals): Promise<unknown>;
}

export interface ChandlerOptions {
  flags?: string[];
  nodeFlags?: string[];
  dataDir?: string;
  port?: number;
  cluster?: Cluster;
}

export interface Cluster {
  api: Api;
  kubeconfig: string;
  processIds(): number[];
  startApiserver(): Promise<void>;
  killApiserver(): Promise<unknown>;
  stop(): Promise<void>;
}

interface Harness {
  startChandler(this: void, options: ChandlerOptions): Promise<Chandler>;
  startCluster(this: void, options: { controllerManager: boolean }): Promise<Cluster>;
  connectionOf(this: void, kubeconfig: string): Endpoint;
  apiClient(this: void, endpoint: Endpoint): Api;
  runDeployments(this: void, api: Api): Promise<{ stop(): void }>;
  projectRoot: string;
  dataFolder: string;
  /** Makes an empty folder that is removed when the process ends. */
  scratch(this: void): string;
  toolPath(this: void, name: string): string | undefined;
  run(this: void, program: string, args: string[]): Promise<string>;
  launch(this: void, program: string, args: string[]): { stop(): Promise<unknown> };
  freePort(this: void): Promise<number>;
  until(this: void, what: string, probe: () => Promise<boolean>): Promise<unknown>;
  chandlerBin: string;
  pushImage(this: void, host: string, name: string, image: { layers: { bytes: Buffer }[] }): Promise<string>;
  publishOperator(this: void, host: string, name: string, versions: string[]): Promise<object[]>;
  applyCatalog(this: void, api: Api, name: string, spec: object): Promise<KubeObject>;
  packageOf(this: void, name: string, versions: string[], more: { csv: object }): object[];
  catalogFolders(this: void, root?: string): { root: string; write(path: string, documents: object[]): void };
  descriptor(this: void, fields: { name: string; version: string; resources?: object[] }): object;
  parentOf(this: void, name: string, version: string, children: object[]): object;
  writeArchive(this: void, folder: string, descriptors: object[]): Promise<void>;
}

const modules = [
  "api",
  "catalogs",
  "chandler",
  "cluster",
  "discovery",
  "environment",
  "extensions",
  "mirror",
  "ocm",
  "processes",
  "registry",
];

export const harness = Object.assign(
  {},
  ...(await Promise.all(modules.map((name): Promise<object> => import(`../test/support/${name}.js`)))),
) as Harness;

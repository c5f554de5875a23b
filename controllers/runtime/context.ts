import type { Logger } from "pino";
import type { HostCluster } from "../../cluster/client.ts";
import type { KubeObject } from "../../registry/generic/object-meta.ts";
import type { Registry } from "../../registry/generic/registry.ts";
import type { ContentStore } from "../../storage/content-store.ts";
import type { Sources } from "./sources.ts";

/** What every controller works with. */
export interface Context {
  registry: Registry;
  content: ContentStore;
  sources: Sources;
  /** Absent when standalone. */
  cluster?: HostCluster;
  logger: Logger;
  /** Clients reach the server directly at this URL. */
  baseUrl: string;
  /** For what no condition says: changes of conditions become Events by themselves. */
  events?: { warn(object: KubeObject, reason: string, message: string): void };
}

export interface Stoppable {
  stop(): void | Promise<void>;
}

import type { Logger } from "pino";
import type { HostCluster } from "../../cluster/client.ts";
import type { KubeObject } from "../../registry/generic/object-meta.ts";
import type { Registry } from "../../registry/generic/registry.ts";
import type { ContentStore } from "../../storage/content-store.ts";
import type { Sources } from "./sources.ts";

/** Every controller works with one Context. */
export interface Context {
  registry: Registry;
  content: ContentStore;
  sources: Sources;
  /** A standalone server has no cluster. */
  cluster?: HostCluster;
  logger: Logger;
  /** Clients reach the server directly at this URL. */
  baseUrl: string;
  /** Changes of conditions become Events by themselves, so this is for what no condition says. */
  events?: { warn(object: KubeObject, reason: string, message: string): void };
}

export interface Stoppable {
  stop(): void | Promise<void>;
}

import type { ClusterClient } from "../../cluster/client.ts";
import { ResourceMapper } from "../../cluster/resource-mapper.ts";
import { type Api, describeApi, findMissingApis } from "../../registry/extension/checks/apis.ts";

const pollMs = 5000;

/** Wakes an extension when an API appears that it waits for. One poll serves all extensions that wait for an API. */
export class ApiPoller {
  readonly #client: ClusterClient;
  readonly #wake: (extension: string) => void;
  readonly #awaited = new Map<string, Api[]>();
  readonly #timer = setInterval(() => void this.#poll(), pollMs).unref();

  constructor(client: ClusterClient, wake: (extension: string) => void) {
    this.#client = client;
    this.#wake = wake;
  }

  /** Reports whether any of the APIs is served by now, and waits for the others. */
  async check(extension: string, apis: Api[]): Promise<boolean> {
    const missing = await findMissingApis(new ResourceMapper(this.#client), apis);
    this.#awaited.set(extension, missing);
    return missing.length < apis.length;
  }

  forget(extension: string): void {
    this.#awaited.delete(extension);
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  async #poll(): Promise<void> {
    const awaited = [...this.#awaited];
    const all = awaited.flatMap(([, apis]) => apis);
    // If the cluster cannot be asked, the next poll asks again.
    const missing = await findMissingApis(new ResourceMapper(this.#client), all).catch(() => all);
    const stillMissing = new Set(missing.map(describeApi));
    for (const [extension, apis] of awaited) {
      if (apis.every((api) => stillMissing.has(describeApi(api)))) continue;
      this.forget(extension);
      this.#wake(extension);
    }
  }
}

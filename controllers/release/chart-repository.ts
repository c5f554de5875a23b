import { addAbortListener } from "node:events";
import { LRUCache } from "lru-cache";
import type { Artifact } from "../../artifacts/formats/oci/artifact.ts";
import type { Credential } from "../../artifacts/formats/oci/docker-config.ts";
import { NotFoundError } from "../../artifacts/formats/oci/manifest.ts";
import { parseLocation, type RepositoryName } from "../../artifacts/formats/oci/reference.ts";
import { pullValues } from "../../artifacts/sources/chart/pull-values.ts";
import { OciPusher } from "../../artifacts/sources/oci/pusher.ts";
import { stringFields } from "../../lib/json/object.ts";
import { parseJsonObject } from "../../lib/json/parse.ts";
import type { Destination } from "../../registry/release/task-specs.ts";
import { obeyRetryAfter } from "../runtime/controller.ts";
import { parseDockerSecret, type Sources } from "../runtime/sources.ts";
import type { Result } from "../runtime/work-queue.ts";

const deadlineMs = 120_000;
const maxConfigBytes = 64 * 1024;
const maxBackoffMs = 30_000;

/** A fleet's pushes come in bursts, and would each cost a new connection. The value says who may use the client. */
const idleClients = new LRUCache<OciPusher, string>({
  max: 128,
  ttl: 2000,
  ttlAutopurge: true,
  dispose: (_owner, client, reason) => reason !== "delete" && void client.close(),
});

function takeIdleClient(owner: string): OciPusher | undefined {
  for (const [client, other] of idleClients) if (other === owner && idleClients.delete(client)) return client;
  return undefined;
}

/** Says when to try again after a failure to reach a registry. */
export function retryAfter(error: unknown): Result {
  return obeyRetryAfter(error) ?? { maxBackoffMs };
}

async function readCredentials(
  sources: Sources,
  namespace: string,
  { baseURL, pushSecretRef }: Destination,
): Promise<Credential[]> {
  if (!pushSecretRef) return [];
  const { name, dockerConfigOnly } = pushSecretRef;
  const data = await sources.read("Secret", name, namespace);
  const logins = parseDockerSecret(name, data);
  if (logins) return logins;
  if (dockerConfigOnly)
    throw new Error(
      `the Secret ${name} must be a Docker config, which names its hosts, because the Registry is in another namespace`,
    );
  const [username, password] = ["username", "password"].map((key) => data.get(key)?.replace(/\r?\n$/, ""));
  if (password === undefined)
    throw new Error(`the Secret ${name} has neither the key .dockerconfigjson nor username and password`);
  return [{ registry: parseLocation(baseURL).registry, username, password }];
}

function unlessNotFound(error: unknown): undefined {
  if (!(error instanceof NotFoundError)) throw error;
  return undefined;
}

export class ChartRepository {
  readonly #client: OciPusher;
  readonly #name: RepositoryName;

  /** Runs `work` with the Secrets of `namespace`, and under the address rules for a namespaced object. */
  static async use<R>(
    sources: Sources,
    namespace: string,
    destination: Destination,
    signal: AbortSignal,
    work: (repository: ChartRepository) => Promise<R>,
  ): Promise<R> {
    const { baseURL, repository, plainHTTP } = destination;
    const access = await sources.tenantAccess(await readCredentials(sources, namespace, destination));
    signal.throwIfAborted();
    const owner = JSON.stringify([namespace, baseURL, access]);
    const client = takeIdleClient(owner) ?? new OciPusher(access);
    const aborting = addAbortListener(signal, () => void client.close(signal.reason as Error));
    const deadline = setTimeout(
      () => void client.close(new Error(`${baseURL} took more than ${deadlineMs / 1000} s`)),
      deadlineMs,
    );
    try {
      const name = { ...parseLocation(`${baseURL}/${repository}`), plainHttp: plainHTTP };
      return await work(new ChartRepository(client, name));
    } catch (error) {
      // A client remembers a host that it could not resolve, so one that has failed is not used again.
      await client.close();
      throw error;
    } finally {
      clearTimeout(deadline);
      aborting[Symbol.dispose]();
      if (!client.signal.aborted) idleClients.set(client, owner);
    }
  }

  private constructor(client: OciPusher, name: RepositoryName) {
    this.#client = client;
    this.#name = name;
  }

  async tags(): Promise<string[]> {
    return (await this.#client.tags(this.#name).catch(unlessNotFound)) ?? [];
  }

  resolveDigest(tag: string): Promise<string | undefined> {
    return this.#client.resolveDigest(this.#name, tag).catch(unlessNotFound);
  }

  pullValues(tag: string): Promise<string | undefined> {
    return pullValues(this.#client, this.#name, tag).catch(unlessNotFound);
  }

  /** Returns the chart's digest, and the version of the application in it. */
  async describe(tag: string): Promise<{ digest: string; version?: string } | undefined> {
    const found = await this.#client.findManifest(this.#name, tag);
    if (!found) return undefined;
    const { digest, manifest } = found;
    const config = manifest.config && (await this.#client.blob(this.#name, manifest.config, maxConfigBytes));
    return {
      digest,
      version: config && stringFields(parseJsonObject(config, `the config of ${tag}`)).appVersion,
    };
  }

  async delete(tag: string): Promise<void> {
    const digest = await this.resolveDigest(tag);
    if (digest) await this.#client.deleteManifest(this.#name, digest);
  }

  push(tag: string, chart: Artifact): Promise<void> {
    return this.#client.push(this.#name, tag, chart);
  }
}

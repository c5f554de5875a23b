import type { Artifact } from "../../artifacts/formats/oci/artifact.ts";
import type { Credential } from "../../artifacts/formats/oci/docker-config.ts";
import { NotFoundError } from "../../artifacts/formats/oci/manifest.ts";
import { parseLocation, type RepositoryName } from "../../artifacts/formats/oci/reference.ts";
import { pullValues } from "../../artifacts/sources/chart/pull-values.ts";
import { OciPusher } from "../../artifacts/sources/oci/pusher.ts";
import { RetryLaterError } from "../../lib/async/retry.ts";
import type { Destination } from "../../registry/release/task-specs.ts";
import { parseDockerSecret, type Sources } from "../runtime/sources.ts";
import type { Result } from "../runtime/work-queue.ts";

const deadlineMs = 120_000;
const maxBackoffMs = 30_000;
const maxRetryAfterMs = 600_000;

/** Says when to try again after a failure to reach a registry. */
export function retryAfter(error: unknown): Result {
  return error instanceof RetryLaterError
    ? { requeueAfterMs: Math.min(error.waitMs, maxRetryAfterMs) }
    : { maxBackoffMs };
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
    const client = new OciPusher(access, signal);
    const deadline = setTimeout(
      () => void client.close(new Error(`${baseURL} took more than ${deadlineMs / 1000} s`)),
      deadlineMs,
    );
    try {
      const name = { ...parseLocation(`${baseURL}/${repository}`), plainHttp: plainHTTP };
      return await work(new ChartRepository(client, name));
    } finally {
      clearTimeout(deadline);
      await client.close();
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

  async delete(tag: string): Promise<void> {
    const digest = await this.resolveDigest(tag);
    if (digest) await this.#client.deleteManifest(this.#name, digest);
  }

  push(tag: string, chart: Artifact): Promise<void> {
    return this.#client.push(this.#name, tag, chart);
  }
}

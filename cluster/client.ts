import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

export interface ClusterObject {
  metadata: {
    name: string;
    namespace?: string;
    uid?: string;
    resourceVersion?: string;
    generation?: number;
    creationTimestamp?: string;
    deletionTimestamp?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    ownerReferences?: { kind: string; name: string; controller?: boolean }[];
  };
}

/** The cluster that Chandler runs behind, and its own namespace there. */
export interface HostCluster {
  client: ClusterClient;
  namespace: string;
}

/** Where a cluster is, and how to log in: the part of the library's KubeConfig that the client needs. */
export interface ClusterAccess {
  getCurrentCluster(): { server: string; proxyUrl?: string } | null;
  applyToHTTPSOptions(options: https.RequestOptions): Promise<void>;
}

/** Accept headers that ask for metadata alone. */
export const metadataOnly = {
  object: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
  list: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json",
};

/** A refusal by the cluster, or with code 0 a failure to reach it. */
export class ClusterError extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }

  static is(error: unknown, ...codes: number[]): boolean {
    return error instanceof ClusterError && codes.includes(error.code);
  }

  /** Whether the cluster was reached, so that the trouble may lie with one object or kind alone. */
  static isAnswer(error: unknown): error is ClusterError {
    return error instanceof ClusterError && error.code !== 0;
  }

  /** Whether the same request may well succeed later. */
  get isTransient(): boolean {
    return this.code === 0 || this.code === 429 || this.code >= 500;
  }
}

export interface CallOptions {
  body?: unknown;
  contentType?: string;
  accept?: string;
  signal?: AbortSignal;
  onWarning?(this: void, message: string): void;
}

/** Longer than a webhook may take, so that its own error arrives. */
const timeoutMs = 35_000;
/** Tokens and certificates in files rotate, so they are read again this often. */
const credentialLifeMs = 60_000;

/** Raw JSON requests to the host cluster. The typed client would drop fields that it does not know. */
export class ClusterClient {
  readonly #config: ClusterAccess;
  readonly #server: string;
  readonly #transport: typeof http | typeof https;
  readonly #agent: http.Agent;
  #guard: (() => void) | undefined;
  #credentials: { options: https.RequestOptions; readAt: number } | undefined;

  /** Without a file, the pod's service account. Never the ambient kubeconfig. */
  static async connect(kubeconfigFile?: string): Promise<ClusterClient> {
    const config = new (await import("@kubernetes/client-node")).KubeConfig();
    try {
      if (kubeconfigFile) config.loadFromFile(kubeconfigFile);
      else config.loadFromCluster();
      return new ClusterClient(config);
    } catch (error) {
      // The library trips over a file that is empty or holds no map.
      const why =
        error instanceof TypeError
          ? "it is empty, or no kubeconfig"
          : (error as Error).message.split("\n")[0];
      throw new Error(`cannot use the kubeconfig ${kubeconfigFile ?? "of this pod"}: ${why}`);
    }
  }

  constructor(config: ClusterAccess) {
    const server = config.getCurrentCluster()?.server;
    if (!server) throw new Error("it has no current context with a cluster");
    this.#config = config;
    this.#server = server.replace(/\/$/, "");
    this.#transport = server.startsWith("http:") ? http : https;
    this.#agent = new this.#transport.Agent({ keepAlive: true });
  }

  async request<T>(method: string, path: string, options: CallOptions = {}): Promise<T> {
    const response = await this.#send(method, path, { signal: AbortSignal.timeout(timeoutMs), ...options });
    const body = await text(response).catch(this.#unreachable);
    try {
      return JSON.parse(body) as T;
    } catch {
      throw new ClusterError(0, `${this.#server} does not answer as a Kubernetes API server does, with JSON`);
    }
  }

  /** Undefined when there is no such object. */
  async find<T>(path: string, accept?: string): Promise<T | undefined> {
    try {
      return await this.request<T>("GET", path, { accept });
    } catch (error) {
      if (ClusterError.is(error, 404)) return undefined;
      throw error;
    }
  }

  /** Server-side apply, taking the fields that `object` sets. */
  apply<T>(path: string, object: object, dryRun = false): Promise<T> {
    return this.request(
      "PATCH",
      `${path}?fieldManager=chandler&force=true&fieldValidation=Strict${dryRun ? "&dryRun=All" : ""}`,
      {
        body: object,
        contentType: "application/apply-patch+yaml",
      },
    );
  }

  /** The JSON lines of a streamed reply. */
  async *stream<T>(path: string, signal: AbortSignal, accept?: string): AsyncIterable<T> {
    const response = await this.#send("GET", path, { signal, accept });
    try {
      for await (const line of createInterface({ input: response })) yield JSON.parse(line) as T;
    } finally {
      response.on("error", () => {}).destroy();
    }
  }

  /** The body of a reply that is not JSON, as it arrives. */
  async *bytes(method: string, path: string, options: CallOptions): AsyncIterable<Buffer> {
    const response = await this.#send(method, path, options);
    try {
      yield* response;
    } catch (error) {
      this.#unreachable(error as Error);
    }
  }

  /** A client of the same cluster that calls `guard` just before each write, which a throw prevents. */
  guardedBy(guard: () => void): ClusterClient {
    const client = new ClusterClient(this.#config);
    client.#guard = guard;
    return client;
  }

  close(): void {
    this.#agent.destroy();
  }

  async #send(
    method: string,
    path: string,
    { body, contentType = "application/json", accept = "application/json", signal, onWarning }: CallOptions,
  ): Promise<http.IncomingMessage> {
    const { headers, agent, ...tls } = await this.#requestOptions();
    if (method !== "GET") this.#guard?.();
    const payload = body === undefined ? undefined : JSON.stringify(body);
    const request = this.#transport.request(this.#server + path, {
      ...tls,
      method,
      signal,
      // The library's agent opens a connection for each request; it is needed only to go through a proxy.
      agent: this.#config.getCurrentCluster()?.proxyUrl ? agent : this.#agent,
      headers: {
        ...(headers as http.OutgoingHttpHeaders),
        accept,
        "content-type": contentType,
        // Node frames no body of a DELETE by itself, and the cluster would read it as the next request.
        ...(payload && { "content-length": Buffer.byteLength(payload) }),
        "user-agent": "chandler",
      },
    });
    request.on("error", () => {}).end(payload);
    const [response] = (await once(request, "response").catch(this.#unreachable)) as [http.IncomingMessage];
    const code = response.statusCode ?? 0;
    for (const [, warning = ""] of (response.headers.warning ?? "").matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g))
      onWarning?.(warning.replace(/\\(.)/g, "$1"));
    if (code < 300) return response;
    if (code === 401) this.#credentials = undefined;
    throw new ClusterError(
      code,
      statusMessage(await text(response).catch(this.#unreachable)) || `the cluster answered ${code}`,
    );
  }

  async #requestOptions(): Promise<https.RequestOptions> {
    if (!this.#credentials || Date.now() - this.#credentials.readAt > credentialLifeMs) {
      const options: https.RequestOptions = {};
      await this.#config.applyToHTTPSOptions(options);
      this.#credentials = { options, readAt: Date.now() };
    }
    return this.#credentials.options;
  }

  readonly #unreachable = (error: Error): never => {
    // A name with several addresses fails with a code alone.
    const why = error.message || (error as NodeJS.ErrnoException).code;
    throw new ClusterError(0, `cannot reach the cluster at ${this.#server}: ${why}`);
  };
}

/** The metadata of the objects at a collection's path, which may have a query. */
export async function listMetadata(client: ClusterClient, path: string): Promise<ClusterObject[]> {
  return (await client.find<{ items: ClusterObject[] | null }>(path, metadataOnly.list))?.items ?? [];
}

function statusMessage(body: string): string | undefined {
  try {
    return (JSON.parse(body) as { message?: string }).message;
  } catch {
    return body.slice(0, 200);
  }
}

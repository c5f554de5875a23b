import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { type RetryPolicy, retry } from "../lib/async/retry.ts";
import { parseRecord, tryParseJson } from "../lib/json/parse.ts";
import { parseRetryAfter } from "../lib/text/retry-after.ts";
import { Credentials } from "./credentials.ts";
import { chooseContext, type KubeContext, readPodContext } from "./kubeconfig.ts";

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
    ownerReferences?: { kind: string; name: string; uid?: string; controller?: boolean }[];
  };
}

/** Chandler runs behind this cluster, and keeps its own objects in this namespace. */
export interface HostCluster {
  client: ClusterClient;
  namespace: string;
}

/** An Account is a service account that Chandler can impersonate. */
export interface Account {
  namespace: string;
  serviceAccountName: string;
}

/** These Accept headers ask for metadata alone. */
export const metadataOnly = {
  object: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
  list: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json",
};

/** The cluster refused a request, or, with code 0, could not be reached. */
export class ClusterError extends Error {
  constructor(
    readonly code: number,
    message: string,
    /** The causes come from the details of the cluster's Status. */
    readonly causes: { field?: string; message?: string }[] = [],
    /** The cluster asked for this pause with Retry-After. It is 0 if the cluster did not. */
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }

  static is(error: unknown, ...codes: number[]): boolean {
    return error instanceof ClusterError && codes.includes(error.code);
  }

  /** Tells whether the cluster was reached, so that the fault may lie with one object or kind alone. */
  static isAnswer(error: unknown): error is ClusterError {
    return error instanceof ClusterError && error.code !== 0;
  }

  /** A request that failed with a transient error may succeed later. */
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

/** The timeout is longer than a webhook may take, so that the webhook's own error arrives. */
const timeoutMs = 35_000;
/** A request obeys Retry-After for this long in total. A longer wait is left to the caller, in the error. */
const maxRetryAfterMs = 10_000;

/** This client sends raw JSON, because the typed client drops fields that it does not know. */
export class ClusterClient {
  readonly #context: KubeContext;
  readonly #credentials: Credentials;
  readonly #server: string;
  readonly #transport: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #writes: Set<http.ClientRequest>;
  #guard: (() => void) | undefined;
  #writer: string | undefined;

  /** Without a file, the client uses the pod's service account. It never uses the ambient kubeconfig. */
  static async connect(kubeconfigFile?: string): Promise<ClusterClient> {
    return new ClusterClient(await (kubeconfigFile ? chooseContext(kubeconfigFile) : readPodContext()));
  }

  /** A client with a `parent` shares its connections, credentials and guard. */
  constructor(context: KubeContext, parent?: ClusterClient) {
    this.#context = context;
    this.#credentials = parent ? parent.#credentials : new Credentials(context);
    this.#server = context.cluster.server.replace(/\/$/, "");
    this.#transport = this.#server.startsWith("http:") ? http : https;
    this.#agent = parent ? parent.#agent : new this.#transport.Agent({ keepAlive: true });
    this.#writes = parent ? parent.#writes : new Set();
    this.#guard = parent && parent.#guard;
  }

  async request<T>(method: string, path: string, options: CallOptions = {}): Promise<T> {
    const response = await this.#send(method, path, { signal: AbortSignal.timeout(timeoutMs), ...options });
    const body = tryParseJson(await text(response).catch(this.#unreachable));
    if (body !== undefined) return body as T;
    throw new ClusterError(0, `${this.#server} does not answer as a Kubernetes API server does, with JSON`);
  }

  /** Returns undefined when there is no such object. */
  async find<T>(path: string, accept?: string): Promise<T | undefined> {
    try {
      return await this.request<T>("GET", path, { accept });
    } catch (error) {
      if (ClusterError.is(error, 404)) return undefined;
      throw error;
    }
  }

  /** Applies on the server side, and takes over the fields that `object` sets. */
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

  /** Yields the JSON lines of a streamed reply. */
  async *stream<T>(path: string, signal: AbortSignal, accept?: string): AsyncIterable<T> {
    const response = await this.#send("GET", path, { signal, accept });
    try {
      for await (const line of createInterface({ input: response })) yield JSON.parse(line) as T;
    } finally {
      response.on("error", () => {}).destroy();
    }
  }

  /** Yields the body of a reply that is not JSON, as it arrives. */
  async *bytes(method: string, path: string, options: CallOptions): AsyncIterable<Buffer> {
    const response = await this.#send(method, path, options);
    try {
      yield* response;
    } catch (error) {
      this.#unreachable(error as Error);
    }
  }

  /**
   * Returns a client that calls `guard` just before each write, which a throw prevents.
   * Aborting `signal` ends the client's writes in flight.
   */
  guardedBy(guard: () => void, signal?: AbortSignal): ClusterClient {
    const client = new ClusterClient(this.#context);
    client.#guard = guard;
    signal?.addEventListener("abort", () => {
      for (const write of client.#writes) write.destroy(signal.reason as Error);
    });
    return client;
  }

  /** Returns a client that writes as the account, and still reads as Chandler. Without an account, nothing changes. */
  impersonating(account: Account | undefined): ClusterClient {
    if (!account) return this;
    const client = new ClusterClient(this.#context, this);
    client.#writer = `system:serviceaccount:${account.namespace}:${account.serviceAccountName}`;
    return client;
  }

  /** When one connection has died silently, the idle ones have probably died with it. */
  closeIdleConnections(): void {
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }

  close(): void {
    this.#agent.destroy();
  }

  /** Like client-go, this repeats any request that the cluster refuses with Retry-After. */
  #send(method: string, path: string, options: CallOptions): Promise<http.IncomingMessage> {
    let waitedMs = 0;
    const policy: RetryPolicy = {
      attempts: 11,
      isRetriable(error) {
        if (!(error instanceof ClusterError && error.retryAfterMs > 0)) return false;
        waitedMs += error.retryAfterMs;
        return waitedMs <= maxRetryAfterMs;
      },
      pauseMs: (_, error) => (error as ClusterError).retryAfterMs,
      signal: options.signal,
    };
    return retry(policy, () => this.#sendOnce(method, path, options)).catch((error: Error) => {
      if (error === options.signal?.reason) this.#unreachable(error);
      throw error;
    });
  }

  async #sendOnce(
    method: string,
    path: string,
    { body, contentType = "application/json", accept = "application/json", signal, onWarning }: CallOptions,
  ): Promise<http.IncomingMessage> {
    const { headers, agent, ...tls } = await this.#credentials.requestOptions();
    if (method !== "GET") this.#guard?.();
    const identity = headers as http.OutgoingHttpHeaders;
    const payload = body === undefined ? undefined : JSON.stringify(body);
    const request = this.#transport.request(this.#server + path, {
      ...tls,
      method,
      signal,
      // The library's agent opens a connection for each request; it is needed only to go through a proxy.
      agent: this.#context.cluster["proxy-url"] ? agent : this.#agent,
      headers: {
        ...(method === "GET" ? identity : asUser(identity, this.#writer)),
        accept,
        "content-type": contentType,
        // Node frames no body of a DELETE by itself, and the cluster would read it as the next request.
        ...(payload && { "content-length": Buffer.byteLength(payload) }),
        "user-agent": "chandler",
      },
    });
    if (method !== "GET") this.#writes.add(request.on("close", () => this.#writes.delete(request)));
    request.on("error", () => {}).end(payload);
    const [response] = (await once(request, "response").catch(this.#unreachable)) as [http.IncomingMessage];
    const code = response.statusCode ?? 0;
    for (const [, warning = ""] of (response.headers.warning ?? "").matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g))
      onWarning?.(warning.replace(/\\(.)/g, "$1"));
    if (code < 300) return response;
    if (code === 401) this.#credentials.invalidate();
    throw parseRefusal(response, await text(response).catch(this.#unreachable));
  }

  readonly #unreachable = (error: Error): never => {
    // A name with several addresses fails with a code alone.
    const why = error.message || (error as NodeJS.ErrnoException).code;
    throw new ClusterError(0, `cannot reach the cluster at ${this.#server}: ${why}`);
  };
}

/** The groups that a kubeconfig impersonates must not be added to those of another user. */
function asUser(headers: http.OutgoingHttpHeaders = {}, user: string | undefined): http.OutgoingHttpHeaders {
  if (!user) return headers;
  const own = Object.entries(headers).filter(([name]) => !/^impersonate-/i.test(name));
  return { ...Object.fromEntries(own), "impersonate-user": user };
}

/** Lists the metadata of the objects at a collection's path, which may have a query. */
export async function listMetadata(client: ClusterClient, path: string): Promise<ClusterObject[]> {
  return (await client.find<{ items: ClusterObject[] | null }>(path, metadataOnly.list))?.items ?? [];
}

interface ListPage<T> {
  metadata: { resourceVersion: string; continue?: string };
  /** An empty list of metadata has null here. */
  items: T[] | null;
}

/** Yields a collection page by page. `query` holds its selectors. */
export async function* listPages<T>(
  client: ClusterClient,
  path: string,
  query: Record<string, string>,
  accept?: string,
): AsyncIterable<ListPage<T>> {
  let position = "";
  do {
    const parameters = new URLSearchParams({ limit: "500", continue: position, ...query });
    const page = await client.request<ListPage<T>>("GET", `${path}?${parameters.toString()}`, { accept });
    yield page;
    position = page.metadata.continue ?? "";
  } while (position);
}

function parseRefusal({ statusCode: code = 0, headers }: http.IncomingMessage, body: string): ClusterError {
  const status = parseRecord<{ message: string; details: Partial<Pick<ClusterError, "causes">> }>(body);
  const message = (status ? status.message : body.slice(0, 200)) || `the cluster answered ${code}`;
  const retryAfterMs = code === 429 || code >= 500 ? parseRetryAfter(headers["retry-after"]) : 0;
  return new ClusterError(code, message, status?.details?.causes, retryAfterMs);
}

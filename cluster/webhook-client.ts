import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { Agent, type RequestOptions, request } from "node:https";
import { urlToHttpOptions } from "node:url";
import { LRUCache } from "lru-cache";
import { readLimited } from "../lib/async/read-limited.ts";
import { tryParseJson } from "../lib/json/parse.ts";
import type { ClusterClient } from "./client.ts";

/** A webhook's `clientConfig` has either a URL or a Service. */
export interface WebhookTarget {
  url?: string;
  service?: { namespace: string; name: string; path?: string; port: number };
  caBundle?: string;
}

interface Service {
  spec: { externalName?: string; clusterIP?: string; ports?: { port: number }[] };
}

type Address = Pick<RequestOptions, "hostname" | "port" | "path" | "servername"> & { headers?: object };

const serviceCacheMs = 5000;
/** A reply may hold a patch, in base64, that replaces the largest object. */
const maxReplyBytes = 8 * 2 ** 20;

/** Posts JSON to webhooks, and finds a Service as kube-apiserver does, so that no cluster DNS is needed. */
export class WebhookClient {
  readonly #agent = new Agent({ keepAlive: true, timeout: 60_000 });
  readonly #services: LRUCache<string, Service>;

  constructor(cluster: ClusterClient) {
    this.#services = new LRUCache({
      max: 1000,
      ttl: serviceCacheMs,
      ignoreFetchAbort: true,
      fetchMethod: (path) => cluster.request<Service>("GET", path),
    });
  }

  async post(
    target: WebhookTarget,
    body: object,
    timeoutSeconds: number,
    signal: AbortSignal,
  ): Promise<unknown> {
    const timedOut = once(signal, "abort").then(() => Promise.reject(signal.reason as Error));
    const { path, headers, ...address } = await Promise.race([this.#locate(target), timedOut]);
    const options: RequestOptions = {
      ...address,
      path: `${path}?timeout=${timeoutSeconds}s`,
      method: "POST",
      ca: target.caBundle ? Buffer.from(target.caBundle, "base64").toString() : undefined,
      // As in Go, a trusted CA need not be a root.
      allowPartialTrustChain: true,
      agent: this.#agent,
      headers: {
        ...headers,
        "content-type": "application/json",
        accept: "application/json",
        "user-agent": "chandler",
      },
      signal,
    };
    return readJson(await send(options, JSON.stringify(body)));
  }

  close(): void {
    this.#agent.destroy();
  }

  async #locate({ url = "", service }: WebhookTarget): Promise<Address> {
    if (!service) {
      const { hostname, port, path } = urlToHttpOptions(new URL(url));
      return { hostname, port, path };
    }
    const { namespace, name, path, port } = service;
    const { spec } = await this.#services.forceFetch(
      `/api/v1/namespaces/${encodeURIComponent(namespace)}/services/${encodeURIComponent(name)}`,
    );
    if (!spec.externalName) {
      if (spec.clusterIP === "None") throw new Error(`the Service ${namespace}/${name} has no cluster IP`);
      if (!spec.ports?.some((other) => other.port === port))
        throw new Error(`the Service ${namespace}/${name} has no port ${port}`);
    }
    const servername = `${name}.${namespace}.svc`;
    const hostname = spec.externalName ?? spec.clusterIP;
    return { hostname, port, path: path || "/", servername, headers: { host: `${servername}:${port}` } };
  }
}

async function send(options: RequestOptions, payload: string): Promise<IncomingMessage> {
  const outgoing = request(options);
  outgoing.on("error", () => {}).end(payload);
  try {
    return (await once(outgoing, "response"))[0] as IncomingMessage;
  } catch (error) {
    // The server may close an idle connection just as it is used again. Each try spends one such connection.
    const { code } = error as NodeJS.ErrnoException;
    if (outgoing.reusedSocket && (code === "ECONNRESET" || code === "EPIPE")) return send(options, payload);
    throw error;
  }
}

async function readJson(response: IncomingMessage): Promise<unknown> {
  const body = await readLimited(
    response,
    maxReplyBytes,
    `its reply is over the limit of ${maxReplyBytes} bytes`,
  );
  // The body is never quoted, because the object's writer has no right to read what that address serves.
  if ((response.statusCode ?? 0) >= 300) throw new Error(`it answered with status ${response.statusCode}`);
  const reply = tryParseJson(body.toString());
  if (reply === undefined) throw new Error("its reply is not JSON");
  return reply;
}

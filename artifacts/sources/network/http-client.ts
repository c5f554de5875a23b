import { addAbortListener, setMaxListeners } from "node:events";
import { Readable } from "node:stream";
import { RetryLaterError, type RetryPolicy, retry } from "../../../lib/async/retry.ts";
import { parseRetryAfter } from "../../../lib/text/retry-after.ts";
import type { SourceAccess } from "../oci/access.ts";
import { Connections } from "./connections.ts";
import { explainFailure, isDroppedConnection } from "./failures.ts";
import { isListed } from "./hosts.ts";
import { HttpResponse } from "./http-response.ts";
import { proxyFor } from "./proxy.ts";

const MAX_REDIRECTS = 10;
const MAX_ATTEMPTS = 4;
const FIRST_BACKOFF_MS = 100;
const MAX_RETRY_AFTER_MS = 30_000;
/** A registry may take minutes to check and store a large blob. */
const COMMIT_TIMEOUT_MS = 600_000;
const REDIRECT_STATUSES = new Set([301, 302, 303, 307, 308]);
const TRANSIENT_STATUSES = new Set([408, 429, 500, 502, 503, 504]);

export interface HttpRequest {
  method: "GET" | "HEAD" | "POST" | "PUT" | "DELETE";
  url: URL;
  headers?: Record<string, string>;
  /** The authorization is sent only to the origin of `url`. */
  authorization?: string;
  /**
   * Text is a login form, which never follows a redirect to another origin. Bytes are an upload,
   * and so is a function, which opens a stream. A streamed upload is not retried, because its session is spent.
   */
  body?: string | Uint8Array | (() => AsyncIterable<Buffer>);
}

const retryPolicy: RetryPolicy = {
  isRetriable: (error) => error instanceof RetryLaterError || isDroppedConnection(error),
  pauseMs: (attempt, error) =>
    Math.max(
      FIRST_BACKOFF_MS * 2 ** (attempt - 1) * (1 + Math.random()),
      error instanceof RetryLaterError ? error.waitMs : 0,
    ),
};

/** Sends requests to sources with safe redirects, bounded retries, and errors that name their cause. */
export class HttpClient {
  readonly #access: SourceAccess;
  readonly #connections: Connections;
  readonly #closing = new AbortController();
  /** The signal is aborted when the client is closed. */
  readonly signal = this.#closing.signal;
  readonly #abortListener: Disposable | undefined;

  constructor(access: SourceAccess, signal?: AbortSignal) {
    this.#access = access;
    this.#connections = new Connections(access);
    if (signal?.aborted) this.#closing.abort(signal.reason);
    // Any number of parallel requests may be waiting to retry.
    setMaxListeners(0, this.signal);
    // Closing the pools also ends requests that are still connecting, which a request's own signal does not.
    this.#abortListener = signal && addAbortListener(signal, () => void this.close(signal.reason));
  }

  async send(original: HttpRequest): Promise<HttpResponse> {
    let request = original;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const response = await this.#sendWithRetries(request);
      const location = response.header("location");
      if (!REDIRECT_STATUSES.has(response.status) || location === undefined) return response;
      response.discard();
      const url = this.follow(request.url, location);
      const sameOrigin = url.origin === request.url.origin;
      if (!sameOrigin && typeof request.body === "string") {
        throw new Error(
          `${request.url.host} redirects a login to ${url.host}, which may not have the credentials`,
        );
      }
      request = { ...request, url, authorization: sameOrigin ? request.authorization : undefined };
    }
    throw new Error(`${original.url.host} redirects more than ${MAX_REDIRECTS} times`);
  }

  /** Resolves an address that the server at `from` gave, and refuses one that gives up TLS. */
  follow(from: URL, address: string): URL {
    const url = URL.canParse(address, from.href) ? new URL(address, from) : undefined;
    if (url?.protocol !== "https:" && url?.protocol !== "http:") {
      throw new Error(`${from.host} points to an address that is not an HTTP URL`);
    }
    if (from.protocol === "http:" || url.protocol === "https:") return url;
    // A registry behind a proxy that ends TLS names its own host with http://.
    const secure = new URL(url.href.replace("http:", "https:"));
    if (secure.host === from.host) return secure;
    if (isListed(this.#access.plainHttpHosts, url)) return url;
    throw new Error(
      `${from.host} points from HTTPS to plain HTTP at ${url.host}; allow that with --plain-http`,
    );
  }

  /** Requests under way, and later ones, fail with `reason`. */
  close(reason: unknown = new Error("the registry client is closed")): Promise<void> {
    this.#closing.abort(reason);
    this.#abortListener?.[Symbol.dispose]();
    return this.#connections.close();
  }

  async #sendWithRetries(request: HttpRequest): Promise<HttpResponse> {
    const attempts = typeof request.body === "function" ? 1 : MAX_ATTEMPTS;
    try {
      return await retry({ ...retryPolicy, attempts, signal: this.signal }, async (attempt) => {
        const response = await this.#sendOnce(request);
        const waitMs = parseRetryAfter(response.header("retry-after"));
        const isTransient = TRANSIENT_STATUSES.has(response.status) && waitMs <= MAX_RETRY_AFTER_MS;
        if (!isTransient || attempt === attempts) return response;
        response.discard();
        throw new RetryLaterError(`the server answered ${response.status}`, waitMs);
      });
    } catch (error) {
      this.signal.throwIfAborted();
      const proxy = proxyFor(request.url);
      const route = proxy ? ` through the proxy ${new URL(proxy).host}` : "";
      throw explainFailure(request.url.host + route, error);
    }
  }

  async #sendOnce({ method, url, headers, authorization, body }: HttpRequest): Promise<HttpResponse> {
    this.signal.throwIfAborted();
    const pool = await this.#connections.to(url);
    const data = await pool.request({
      method,
      origin: url.origin,
      path: url.pathname + url.search,
      headers: { "user-agent": "chandler", ...headers, ...(authorization && { authorization }) },
      ...(typeof body === "function"
        ? { body: Readable.from(body(), { objectMode: false }), headersTimeout: COMMIT_TIMEOUT_MS }
        : { body }),
      // undici closes the connection after a HEAD unless told otherwise.
      reset: false,
    });
    return new HttpResponse(url, data, this.signal);
  }
}

import type { Dispatcher } from "undici";
import type { SourceAccess } from "../oci/access.ts";
import { isListed } from "./hosts.ts";
import { proxyFor } from "./proxy.ts";
import { checkDestination, lookupRemoteOnly } from "./restriction.ts";
import { createSecureContextTrusting } from "./trust.ts";

const CONNECT_TIMEOUT_MS = 10_000;
const POOL_OPTIONS = { connections: 16, headersTimeout: 30_000, bodyTimeout: 60_000 };

/** Keeps a pool of connections for each origin, set up with its proxy, trusted CAs and restriction. */
export class Connections {
  readonly #access: SourceAccess;
  readonly #pools = new Map<string, Promise<Dispatcher>>();

  constructor(access: SourceAccess) {
    this.#access = access;
  }

  to(url: URL): Promise<Dispatcher> {
    const pool = this.#pools.get(url.origin) ?? this.#open(url);
    this.#pools.set(url.origin, pool);
    return pool;
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#pools.values()].map(async (pool) => (await pool).destroy()));
  }

  async #open(url: URL): Promise<Dispatcher> {
    const { restriction, caCertificates } = this.#access;
    if (restriction) await checkDestination(url, restriction);
    // undici is slow to load, and most threads never open a connection. Once bundled, it has only a default export.
    const { Agent, ProxyAgent } = (await import("undici")).default;
    const uri = proxyFor(url);
    const usesTls = url.protocol === "https:" || uri?.startsWith("https:");
    const socket = {
      timeout: CONNECT_TIMEOUT_MS,
      secureContext: usesTls ? createSecureContextTrusting(caCertificates) : undefined,
    };
    if (uri) {
      // Proxies commonly allow tunnels only to TLS ports, so plain HTTP is sent as ordinary proxy requests.
      return new ProxyAgent({
        ...POOL_OPTIONS,
        uri,
        proxyTunnel: false,
        proxyTls: socket,
        requestTls: socket,
      });
    }
    const guarded = restriction && !isListed(restriction.namedHosts, url);
    return new Agent({
      ...POOL_OPTIONS,
      connect: guarded ? { ...socket, lookup: lookupRemoteOnly } : socket,
    });
  }
}

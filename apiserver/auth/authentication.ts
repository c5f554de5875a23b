import type { Http2ServerRequest } from "node:http2";
import type { TLSSocket } from "node:tls";
import type { User } from "../../cluster/reviews.ts";
import type { FrontProxy, Trust } from "../../cluster/trust.ts";
import { ApiError } from "../../registry/generic/errors.ts";
import { type ClientCertificate, clientCertificateOf, isIssuedUnder } from "./client-certificate.ts";

export interface AuthenticationOptions {
  /** Returns the authorities that are trusted now. A change of trust gives a new object. */
  trust(): Trust;
  reviewToken?(token: string): Promise<User | undefined>;
}

/** A Peer holds what the certificate of one connection proves. */
interface Peer {
  certificate: ClientCertificate | undefined;
  trust: Trust;
  checkedAt: number;
  isFrontProxy: boolean;
  user: User | undefined;
}

/** A long connection is checked again this often, so that it does not outlive its certificate. */
const recheckMs = 10_000;

/** Tries the front proxy, a client certificate and a bearer token, in that order. Nobody is anonymous. */
export class Authenticator {
  readonly #options: AuthenticationOptions;
  readonly #peers = new WeakMap<object, Peer>();

  constructor(options: AuthenticationOptions) {
    this.#options = options;
  }

  async authenticate(request: Http2ServerRequest): Promise<User> {
    const { isFrontProxy, trust, user: certified } = this.#identifyPeer(request);
    const proxied =
      isFrontProxy && trust.frontProxy ? parseProxiedUser(request.rawHeaders, trust.frontProxy) : undefined;
    const user = proxied ?? certified ?? (await this.#reviewBearerToken(request));
    if (!user) throw new ApiError("Unauthorized", "Unauthorized");
    if (request.headers["impersonate-user"] !== undefined) {
      throw new ApiError(
        "Forbidden",
        "Chandler does not impersonate users: use --as through a cluster's API server",
      );
    }
    const isMarked =
      user.username === "system:anonymous" ||
      user.groups.some((group) => /^system:(un)?authenticated$/.test(group));
    return isMarked ? user : { ...user, groups: [...user.groups, "system:authenticated"] };
  }

  async #reviewBearerToken({ headers }: Http2ServerRequest): Promise<User | undefined> {
    const token = /^bearer +(\S+)/i.exec(headers.authorization ?? "")?.[1];
    return token ? this.#options.reviewToken?.(token) : undefined;
  }

  #identifyPeer(request: Http2ServerRequest): Peer {
    // Over HTTP/2 each request has a socket proxy of its own; the session stands for the connection.
    const connection: object = request.stream?.session ?? request.socket;
    const trust = this.#options.trust();
    const known = this.#peers.get(connection);
    if (known?.trust === trust && Date.now() - known.checkedAt < recheckMs) return known;

    const certificate = known ? known.certificate : clientCertificateOf(request.socket as TLSSocket);
    const peer: Peer = { certificate, trust, checkedAt: Date.now(), isFrontProxy: false, user: undefined };
    if (certificate) {
      const { commonName, organizations } = certificate;
      const { authorities = [], allowedNames = [] } = trust.frontProxy ?? {};
      peer.isFrontProxy =
        (allowedNames.length === 0 || allowedNames.includes(commonName)) &&
        isIssuedUnder(certificate, authorities);
      if (commonName && isIssuedUnder(certificate, trust.clientAuthorities)) {
        peer.user = { username: commonName, groups: organizations };
      }
    }
    this.#peers.set(connection, peer);
    return peer;
  }
}

/** Reads the raw headers, because Node joins repeated ones with commas, which a group name may contain. */
function parseProxiedUser(rawHeaders: string[], proxy: FrontProxy): User | undefined {
  const values = new Map<string, string[]>();
  for (let index = 0; index < rawHeaders.length; index += 2) {
    const name = (rawHeaders[index] as string).toLowerCase();
    const value = Buffer.from(rawHeaders[index + 1] as string, "latin1").toString();
    if (!values.get(name)?.push(value)) values.set(name, [value]);
  }
  const all = (names: string[]): string[] => names.flatMap((name) => values.get(name) ?? []).filter(Boolean);
  const [username] = all(proxy.usernameHeaders);
  if (!username) return undefined;
  const extra = proxy.extraHeaderPrefixes.flatMap((prefix) =>
    [...values]
      .filter(([name]) => name.startsWith(prefix))
      .map(([name, list]) => [unescapeKey(name.slice(prefix.length)), list]),
  );
  return {
    username,
    uid: all(proxy.uidHeaders)[0],
    groups: all(proxy.groupHeaders),
    extra: Object.fromEntries(extra),
  };
}

function unescapeKey(key: string): string {
  try {
    return decodeURIComponent(key);
  } catch {
    return key;
  }
}

import { LRUCache } from "lru-cache";
import { sha256Digest } from "../../formats/oci/digest.ts";
import type { HttpClient, HttpRequest } from "../network/http-client.ts";
import type { HttpResponse } from "../network/http-response.ts";
import type { Restriction } from "./access.ts";
import { type BearerChallenge, type Challenge, parseChallenge } from "./challenge.ts";
import type { Endpoint } from "./endpoint.ts";
import { basicAuthorization, fetchToken, scopesFor } from "./token-server.ts";

const MAX_TOKEN_AGE_MS = 24 * 3600 * 1000;
const USABLE_SHARE_OF_LIFETIME = 0.9;

// The caches outlive a client, so that a poll costs one request. Keys include the credential and the
// restriction, so that nobody is handed a token that somebody else's rights obtained.
const challenges = new LRUCache<string, Challenge>({ max: 256 });
const tokens = new LRUCache<string, { authorization: string; scopes: string }>({
  max: 1024,
  maxSize: 4 * 1024 * 1024,
  sizeCalculation: ({ authorization, scopes }) => authorization.length + scopes.length,
});

/** Sends requests to registries, logging in as each one demands. */
export class Login {
  readonly #http: HttpClient;
  readonly #restriction: Restriction | undefined;
  readonly #pendingTokens = new Map<string, Promise<string>>();

  constructor(http: HttpClient, restriction: Restriction | undefined) {
    this.#http = http;
    this.#restriction = restriction;
  }

  async send(endpoint: Endpoint, request: HttpRequest): Promise<HttpResponse> {
    // If a remembered challenge no longer works, the registry is asked for its present one.
    const remembered = challenges.get(this.#hostKey(endpoint));
    const first = await this.#authorization(endpoint, remembered).catch(() => undefined);
    const response = await this.#http.send({ ...request, authorization: first });
    // A host that the registry redirected to has no claim on the registry's credentials.
    if (response.status !== 401 || response.url.origin !== endpoint.origin.origin) return response;

    const challenge = parseChallenge(response.header("www-authenticate"));
    if (!challenge) return response;
    response.discard();
    // The scope belongs to this repository; the rest holds for the whole registry.
    challenges.set(
      this.#hostKey(endpoint),
      challenge.scheme === "bearer" ? { ...challenge, scope: undefined } : challenge,
    );
    const tokenKey = this.#tokenKey(endpoint);
    if (tokens.get(tokenKey)?.authorization === first) tokens.delete(tokenKey);

    const second = await this.#authorization(endpoint, challenge);
    const nothingNew = second === undefined || (second === first && challenge.scheme === "basic");
    return nothingNew ? response : this.#http.send({ ...request, authorization: second });
  }

  async #authorization(endpoint: Endpoint, challenge: Challenge | undefined): Promise<string | undefined> {
    const { credential } = endpoint;
    if (credential?.accessToken) return `Bearer ${credential.accessToken}`;
    if (challenge?.scheme !== "bearer") return challenge && credential && basicAuthorization(credential);

    // Any token for the repository is worth a first try, but a challenge's own scope needs a token for that scope.
    const scopes = scopesFor(endpoint, challenge).join(" ");
    const cached = tokens.get(this.#tokenKey(endpoint));
    if (cached && (challenge.scope === undefined || cached.scopes === scopes)) return cached.authorization;
    const key = `${this.#tokenKey(endpoint)} ${scopes}`;
    const pending =
      this.#pendingTokens.get(key) ??
      this.#renewToken(endpoint, challenge, scopes).finally(() => this.#pendingTokens.delete(key));
    this.#pendingTokens.set(key, pending);
    return pending;
  }

  async #renewToken(endpoint: Endpoint, challenge: BearerChallenge, scopes: string): Promise<string> {
    try {
      const { authorization, lifetimeMs } = await fetchToken(this.#http, endpoint, challenge);
      const ttl = Math.ceil(Math.min(lifetimeMs * USABLE_SHARE_OF_LIFETIME, MAX_TOKEN_AGE_MS));
      tokens.set(this.#tokenKey(endpoint), { authorization, scopes }, { ttl });
      return authorization;
    } catch (error) {
      challenges.delete(this.#hostKey(endpoint));
      throw error;
    }
  }

  #hostKey({ origin, credential }: Endpoint): string {
    return sha256Digest(JSON.stringify([origin.origin, credential, this.#restriction]));
  }

  #tokenKey(endpoint: Endpoint): string {
    return `${this.#hostKey(endpoint)}/${endpoint.repository}${endpoint.isPush ? ":push" : ""}`;
  }
}

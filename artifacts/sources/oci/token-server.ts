import { stringFields } from "../../../lib/json/object.ts";
import type { Credential } from "../../formats/oci/docker-config.ts";
import { NotFoundError } from "../../formats/oci/manifest.ts";
import type { HttpClient, HttpRequest } from "../network/http-client.ts";
import type { BearerChallenge } from "./challenge.ts";
import type { Endpoint } from "./endpoint.ts";
import { readRefusal } from "./refusal.ts";

const MAX_ANSWER_BYTES = 256 * 1024;
const DEFAULT_LIFETIME_SECONDS = 60;

export interface Token {
  authorization: string;
  lifetimeMs: number;
}

export function basicAuthorization({ username = "", password = "" }: Credential): string | undefined {
  return username || password
    ? `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`
    : undefined;
}

function tokenRequest(
  realm: URL,
  service: string | undefined,
  scopes: string[],
  credential?: Credential,
): HttpRequest {
  if (credential?.refreshToken) {
    const form = new URLSearchParams({
      grant_type: "refresh_token",
      refresh_token: credential.refreshToken,
      client_id: "chandler",
      scope: scopes.join(" "),
      ...(service && { service }),
    });
    const headers = { "content-type": "application/x-www-form-urlencoded" };
    return { method: "POST", url: realm, headers, body: form.toString() };
  }
  const url = new URL(realm);
  if (service) url.searchParams.set("service", service);
  for (const scope of scopes) url.searchParams.append("scope", scope);
  return { method: "GET", url, authorization: credential && basicAuthorization(credential) };
}

/** A push begins with reads, whose challenges name only the right to pull, so a pusher adds the right to push. */
export function scopesFor({ repository, isPush }: Endpoint, { scope }: BearerChallenge): string[] {
  const own = `repository:${repository}:`;
  const asked = scope?.match(/\S+/g) ?? [`${own}pull`];
  if (!isPush) return asked;
  const isCovered = (other: string): boolean =>
    other.startsWith(own) && /^(pull|push)(,(pull|push))?$/.test(other.slice(own.length));
  return [`${own}pull,push`, ...asked.filter((other) => !isCovered(other))];
}

/** Asks the token server that a registry names for the right to pull, or push, the endpoint's repository. */
export async function fetchToken(
  http: HttpClient,
  endpoint: Endpoint,
  challenge: BearerChallenge,
): Promise<Token> {
  const { origin, repository, credential, isPush } = endpoint;
  const realm = http.follow(origin, challenge.realm);
  const scopes = scopesFor(endpoint, challenge);
  const response = await http.send(tokenRequest(realm, challenge.service, scopes, credential));
  if (response.status !== 200) {
    const what = `a token to ${isPush ? "push" : "pull"} ${origin.host}/${repository}`;
    const error = await readRefusal(response, what, endpoint);
    // A token server's 404 must not read as a missing image.
    throw error instanceof NotFoundError ? new Error(error.message) : error;
  }
  const answer = await response.jsonObject("the token", MAX_ANSWER_BYTES);
  const fields = stringFields(answer);
  const token = fields.token || fields.access_token;
  if (!token) throw new Error(`the token server ${realm.host} answered without a token`);
  const seconds = Number(answer.expires_in);
  return {
    authorization: `Bearer ${token}`,
    lifetimeMs: 1000 * (seconds > 0 ? seconds : DEFAULT_LIFETIME_SECONDS),
  };
}

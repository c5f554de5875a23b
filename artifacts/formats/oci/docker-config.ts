import { isJsonObject, stringFields } from "../../../lib/json/object.ts";
import { parseJsonObject } from "../../../lib/json/parse.ts";
import { parseLocation } from "./reference.ts";

// Any of these keys marks the current format. In the legacy format, every key is a registry.
const SETTINGS = ["auths", "credsStore", "credHelpers", "HttpHeaders", "proxies", "currentContext"];

function decodeAuth(auth: string, registry: string): { username: string; password: string } {
  const text = Buffer.from(auth, "base64").toString("utf8");
  const colon = text.indexOf(":");
  if (colon < 0) {
    throw new Error(`in the Docker config, "auth" for ${registry} must be the base64 of username:password`);
  }
  // `echo user:password | base64` leaves a line break behind.
  return { username: text.slice(0, colon), password: text.slice(colon + 1).replace(/\r?\n$/, "") };
}

function parseEntry(key: string, entry: unknown, helper?: string): Credential[] {
  const { registry, repository } = parseLocation(key.trim());
  if (!isJsonObject(entry)) throw new Error("in the Docker config, each registry's entry must be an object");
  const fields = stringFields(entry);
  const { username, password } = fields.auth ? decodeAuth(fields.auth, registry) : fields;
  const { identitytoken: refreshToken, registrytoken: accessToken } = fields;
  // An empty entry stands for a login that a helper program keeps.
  const isEmpty = !username && !password && !refreshToken && !accessToken;
  if (isEmpty && !helper) return [];
  // `docker login` writes the API's path into some keys, as in https://index.docker.io/v1/.
  const pathPrefix = repository.replace(/^v[12](\/|$)/, "");
  return [
    {
      registry,
      ...(pathPrefix && { pathPrefix }),
      ...(isEmpty && { helper }),
      ...(username && { username }),
      ...(password && { password }),
      ...(refreshToken && { refreshToken }),
      ...(accessToken && { accessToken }),
    },
  ];
}

/** Reads a `config.json`, a `.dockerconfigjson` or a legacy `.dockercfg`. Credential helpers are not run. */
export function parseDockerConfig(text: string): Credential[] {
  const config = parseJsonObject(text, "the Docker config");
  const entries = SETTINGS.some((key) => Object.hasOwn(config, key)) ? (config.auths ?? {}) : config;
  if (!isJsonObject(entries)) throw new Error('in the Docker config, "auths" must be an object');
  const { credsStore } = stringFields(config);
  const helpers = stringFields(config.credHelpers);
  return [
    ...Object.entries(helpers).flatMap(([key, helper]) => parseEntry(key, {}, helper)),
    ...Object.entries(entries).flatMap(([key, entry]) => parseEntry(key, entry, credsStore)),
  ];
}

export interface Credential {
  /** The registry is given as `host[:port]`. Each label of the host may hold `*`. */
  registry: string;
  /** The prefix limits the credential to the repositories at or below this path. */
  pathPrefix?: string;
  username?: string;
  password?: string;
  /** The registry accepts this bearer token directly. */
  accessToken?: string;
  /** The registry's token server accepts this OAuth 2 refresh token. */
  refreshToken?: string;
  /** This helper program keeps the login, so the entry serves only to explain a refusal. */
  helper?: string;
}

export interface BearerChallenge {
  scheme: "bearer";
  realm: string;
  service?: string;
  scope?: string;
}

/** A challenge says how a registry wants clients to log in. */
export type Challenge = { scheme: "basic" } | BearerChallenge;

const SCHEME_OR_PARAMETER = /([\w-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;

/** Reads a WWW-Authenticate header. Of several challenges, a bearer one is preferred. */
export function parseChallenge(header = ""): Challenge | undefined {
  const offers = new Map<string, Map<string, string>>();
  let parameters = new Map<string, string>();
  for (const [, name = "", quoted, bare] of header.matchAll(SCHEME_OR_PARAMETER)) {
    const value = quoted?.replace(/\\(.)/g, "$1") ?? bare;
    if (value === undefined) {
      parameters = new Map();
      offers.set(name.toLowerCase(), parameters);
    } else {
      parameters.set(name.toLowerCase(), value);
    }
  }
  const bearer = offers.get("bearer");
  const realm = bearer?.get("realm");
  if (realm) return { scheme: "bearer", realm, service: bearer?.get("service"), scope: bearer?.get("scope") };
  return offers.has("basic") ? { scheme: "basic" } : undefined;
}

import { canonicalHost } from "../../formats/oci/reference.ts";

export function portOf(url: URL): string {
  return url.port || (url.protocol === "https:" ? "443" : "80");
}

/** Returns the host name as sockets take it, so an IPv6 address loses its brackets. */
export function bareHostname(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

/** Tells whether a list of `host[:port]` holds the URL's host. An entry without a port matches any port. */
export function isListed(hosts: string[], url: URL): boolean {
  const hostname = canonicalHost(url.hostname);
  return hosts.some((entry) => {
    const [, name = entry, port] = /^(.*):(\d+)$/.exec(entry) ?? [];
    return canonicalHost(name) === hostname && (port === undefined || port === portOf(url));
  });
}

import { canonicalHost } from "../../formats/oci/reference.ts";

export function portOf(url: URL): string {
  return url.port || (url.protocol === "https:" ? "443" : "80");
}

/** Returns the host name as sockets take it, so an IPv6 address loses its brackets. */
export function bareHostname(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

/** An entry is `host[:port]`, and one without a port matches any port. */
function hasEntry(hosts: string[], url: URL, matchesName: (name: string) => boolean): boolean {
  return hosts.some((entry) => {
    const [, name = entry, port] = /^(.*):(\d+)$/.exec(entry) ?? [];
    return matchesName(canonicalHost(name)) && (port === undefined || port === portOf(url));
  });
}

/** Tells whether the list names the URL's very host. A wildcard names none. */
export function isListed(hosts: string[], url: URL): boolean {
  return hasEntry(hosts, url, (name) => !name.includes("*") && name === canonicalHost(url.hostname));
}

/** Tells whether the list names the URL's host, or covers it with `*.suffix` at any depth. */
export function isCovered(hosts: string[], url: URL): boolean {
  const isBelow = (name: string): boolean => name.startsWith("*.") && url.hostname.endsWith(name.slice(1));
  return isListed(hosts, url) || hasEntry(hosts, url, isBelow);
}

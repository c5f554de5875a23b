// A restriction keeps a namespaced object's requests away from what only the server itself can reach.
import { type LookupAddress, lookup } from "node:dns";
import { lookup as lookupAddresses } from "node:dns/promises";
import { BlockList, isIPv6, type LookupFunction } from "node:net";
import type { Restriction } from "../oci/access.ts";
import { bareHostname, isCovered, isListed } from "./hosts.ts";

export class RestrictedHostError extends Error {}

// The IPv4 rules also match IPv4-mapped IPv6 addresses. Dialling 0.0.0.0 or :: reaches loopback.
const localAddresses = new BlockList();
localAddresses.addSubnet("0.0.0.0", 8);
localAddresses.addSubnet("127.0.0.0", 8);
localAddresses.addSubnet("169.254.0.0", 16);
localAddresses.addSubnet("::", 96, "ipv6");
localAddresses.addSubnet("fe80::", 10, "ipv6");
localAddresses.addSubnet("64:ff9b::7f00:0", 104, "ipv6");
localAddresses.addSubnet("64:ff9b::a9fe:0", 112, "ipv6");

/** Tells whether an IP address is loopback, link-local or unspecified, in any spelling. */
export function isLocalAddress(address: string): boolean {
  return localAddresses.check(address.replace(/%.*/, ""), isIPv6(address) ? "ipv6" : "ipv4");
}

function localAddressError(host: string): RestrictedHostError {
  return new RestrictedHostError(
    `${host} is a loopback or link-local address, which a namespaced object may reach only when a server flag, such as --plain-http or --allow-source, names that host`,
  );
}

/**
 * Throws unless the restriction lets a request go to `url`, and returns the addresses that it checked.
 * A name that does not resolve here passes, since a proxy may know it.
 */
export async function checkDestination(url: URL, restriction: Restriction): Promise<LookupAddress[]> {
  if (restriction.allowedHosts && !isCovered(restriction.allowedHosts, url)) {
    throw new RestrictedHostError(`${url.host} is not among the hosts that --allow-source lists`);
  }
  if (isListed(restriction.namedHosts, url)) return [];
  if (/(^|\.)localhost\.?$/.test(url.hostname)) throw localAddressError(url.host);
  const addresses = await lookupAddresses(bareHostname(url), { all: true }).catch(() => []);
  if (addresses.some(({ address }) => isLocalAddress(address))) throw localAddressError(url.host);
  return addresses;
}

/** Checks the very addresses that a socket is about to dial, so a name cannot change its answer in between. */
export const lookupRemoteOnly: LookupFunction = (hostname, options, callback) => {
  lookup(hostname, options, (error, found, family) => {
    if (error) return callback(error, found, family);
    const addresses = typeof found === "string" ? [found] : found.map(({ address }) => address);
    callback(addresses.some(isLocalAddress) ? localAddressError(hostname) : null, found, family);
  });
};

// Registries and Git share this reading of the proxy variables, which accepts CIDR ranges in NO_PROXY.
import { BlockList, isIP } from "node:net";
import { bareHostname, portOf } from "./hosts.ts";

function inRange(address: string, range: string): boolean {
  const [network = "", bits = ""] = range.split("/");
  const version = isIP(address);
  if (version === 0 || isIP(network) !== version) return false;
  if (!/^\d+$/.test(bits) || Number(bits) > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? "ipv4" : "ipv6";
  const subnet = new BlockList();
  subnet.addSubnet(network, Number(bits), family);
  return subnet.check(address, family);
}

function exempts(entry: string, url: URL): boolean {
  if (entry === "*" || entry === bareHostname(url)) return true;
  if (entry.includes("/")) return inRange(bareHostname(url), entry);
  const [, name = entry, port] = /^(.*):(\d+)$/.exec(entry) ?? [];
  if (port !== undefined && port !== portOf(url)) return false;
  return `.${url.hostname}`.endsWith(`.${name.replace(/^\*?\./, "")}`);
}

/** Returns the URL of the proxy that a request to `url` goes through, if any. */
export function proxyFor(url: URL, environment: NodeJS.ProcessEnv = process.env): string | undefined {
  const read = (name: string): string => (environment[name] || environment[name.toLowerCase()] || "").trim();
  const variable = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const setting = read(variable);
  const exemptions =
    read("NO_PROXY")
      .toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  if (!setting || exemptions.some((entry) => exempts(entry, url))) return undefined;
  const proxy = setting.includes("://") ? setting : `http://${setting}`;
  if (!URL.canParse(proxy)) throw new Error(`the variable ${variable} does not hold a URL`);
  return proxy;
}

// These functions turn a URL and the access rules into git's settings, and git's errors into messages.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { isListed, portOf } from "../network/hosts.ts";
import { proxyFor } from "../network/proxy.ts";
import { checkDestination } from "../network/restriction.ts";
import { withDefaultAuthorities } from "../network/trust.ts";
import type { Restriction, SourceAccess } from "../oci/access.ts";
import type { GitContext } from "./run-git.ts";
import { validateGitUrl } from "./validate.ts";

type Config = GitContext["config"];

const STALL_SECONDS = 60;
const EXPLANATIONS: [complaint: RegExp, explanation: string][] = [
  [
    /could not read (Username|Password)|Authentication failed|error: 40[13]/,
    "access was denied; check the URL and its credentials",
  ],
  [/repository '.*' not found/, "there is no such repository"],
  [
    /certificate verification failed|SSL certificate problem/,
    "its certificate is not trusted; give the server that CA with --registry-ca",
  ],
  [
    /Couldn't connect to server|Could not connect to server|Connection refused/,
    "connection refused, or the host is unreachable",
  ],
  [/Protocol "?http"? (not supported|is disabled|disabled)/, "it redirects from HTTPS to plain HTTP"],
  [
    /error: 30\d/,
    "it redirects elsewhere, which is not followed with credentials or restricted access; use the new URL",
  ],
  [/not our ref|unadvertised object/, "it does not have that commit, or does not let it be fetched by id"],
];

export function parseGitUrl(text: string, access: SourceAccess): URL {
  const problem = validateGitUrl(text);
  if (problem) throw new Error(`the Git URL ${problem}`);
  const url = new URL(text);
  if (url.protocol === "http:" && !isListed(access.plainHttpHosts, url)) {
    throw new Error(`${url.host} is not a --plain-http host, so its Git URL must start with https://`);
  }
  return url;
}

export function withoutCredentials(url: URL): string {
  return url.origin + url.pathname;
}

/** Makes git dial the addresses that were checked, whatever the name resolves to by then. */
async function pinAddresses(url: URL, restriction: Restriction): Promise<Config> {
  const checked = await checkDestination(url, restriction);
  const addresses = checked.map(({ address, family }) => (family === 6 ? `[${address}]` : address));
  if (addresses.length === 0 && !isListed(restriction.namedHosts, url) && !proxyFor(url)) {
    throw new Error(`the host name ${url.hostname} does not resolve`);
  }
  const pin = `${url.hostname}:${portOf(url)}:${addresses.join(",")}`;
  return addresses.length > 0 && !url.hostname.startsWith("[") ? [["http.curloptResolve", pin]] : [];
}

async function trustAuthorities(caCertificates: string[], folder: string): Promise<Config> {
  const file = join(folder, "authorities.pem");
  await writeFile(file, withDefaultAuthorities(caCertificates).join("\n"));
  return [["http.sslCAInfo", file]];
}

/** Returns settings under which `origin` is the repository at `url`, and nothing else can be reached. */
export async function remoteConfig(url: URL, access: SourceAccess, folder: string): Promise<Config> {
  const { restriction, caCertificates } = access;
  // Git cannot be asked to check where a redirect leads.
  const mayRedirect = !restriction && !url.username && !url.password;
  return [
    ["remote.origin.url", url.href],
    ["protocol.allow", "never"],
    ["protocol.https.allow", "always"],
    ["protocol.http.allow", url.protocol === "http:" ? "always" : "never"],
    ["http.followRedirects", mayRedirect ? "initial" : "false"],
    ["http.proxy", proxyFor(url) ?? ""],
    ["http.lowSpeedLimit", "1"],
    ["http.lowSpeedTime", String(STALL_SECONDS)],
    ...(restriction ? await pinAddresses(url, restriction) : []),
    ...(await trustAuthorities(caCertificates, folder)),
  ];
}

export function explainGitFailure(url: URL, stderr: string): Error {
  // A server's lines may echo credentials, so only git's own are quoted, without the user part of any URL.
  const complaint = /^(?:fatal|error): (?!remote error)(?:unable to access '.*?': )?(.*)$/m.exec(stderr)?.[1];
  const explanation =
    EXPLANATIONS.find(([pattern]) => pattern.test(stderr))?.[1] ??
    complaint?.replace(/\/\/[^/\s]*@/g, "//") ??
    "git failed";
  return new Error(`cannot read ${withoutCredentials(url)}: ${explanation}`);
}

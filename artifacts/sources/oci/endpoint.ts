import { matchesGlob } from "../../../lib/text/glob.ts";
import type { Credential } from "../../formats/oci/docker-config.ts";
import {
  canonicalName,
  isRegistryHost,
  parseLocation,
  type RepositoryName,
} from "../../formats/oci/reference.ts";
import { isListed } from "../network/hosts.ts";
import type { ImageMirror, SourceAccess } from "./access.ts";

export interface Endpoint {
  origin: URL;
  repository: string;
  credential?: Credential;
  /** There is no credential, because the Docker config leaves the login to this helper. */
  skippedHelper?: string;
  /** A push needs the right to push as well as the right to pull. */
  isPush?: boolean;
}

function covers(prefix: RepositoryName, name: RepositoryName): boolean {
  const host = ({ registry }: RepositoryName): string => registry.replace(/:443$/, "");
  return `${host(name)}/${name.repository}/`.startsWith(
    `${host(prefix)}/${prefix.repository}/`.replace("//", "/"),
  );
}

/** Returns the first item whose location is the longest prefix of `name`, in whole segments. */
export function closest<T>(items: T[], locate: (item: T) => string, name: RepositoryName): T | undefined {
  return items
    .map((item) => ({ item, prefix: parseLocation(locate(item)) }))
    .filter(({ prefix }) => covers(prefix, name))
    .sort((a, b) => b.prefix.repository.length - a.prefix.repository.length)[0]?.item;
}

/** Returns `name` itself when no rule covers it. */
export function applyMirror(name: RepositoryName, mirrors: ImageMirror[]): RepositoryName {
  const mirror = closest(mirrors, ({ from }) => from, name);
  if (!mirror) return name;
  const rest = name.repository.slice(parseLocation(mirror.from).repository.length);
  return canonicalName(parseLocation(`${mirror.to}/${rest}`));
}

/** As in the kubelet, a glob stays within its label, and the ports must be equal. */
function matchesHostGlob(pattern: string, host: string): boolean {
  const split = (text: string): string[] => (/:\d+$/.test(text) ? text : `${text}:443`).split(/\.|(?=:\d+$)/);
  const [globs, labels] = [split(pattern), split(host)];
  return (
    globs.length === labels.length && globs.every((glob, index) => matchesGlob(glob, labels[index] ?? ""))
  );
}

/** The longest path wins, and among equal paths a host that is written out wins over a glob. */
function findCredential(credentials: Credential[], name: RepositoryName): Credential | undefined {
  const globbed = credentials
    .filter(({ registry }) => matchesHostGlob(registry, name.registry))
    .map((credential) => ({ ...credential, registry: name.registry }));
  return closest([...credentials, ...globbed], (item) => `${item.registry}/${item.pathPrefix ?? ""}`, name);
}

export function endpointFor(name: RepositoryName, access: SourceAccess): Endpoint {
  if (!isRegistryHost(name.registry)) throw new Error("a registry must be given as host[:port]");
  if (!/^[\w./-]*$/.test(name.repository) || /(^|\/)\.\.?(\/|$)/.test(name.repository)) {
    throw new Error(`${JSON.stringify(name.repository)} is not a valid repository name`);
  }
  const target = applyMirror(canonicalName(name), access.mirrors);
  const host = target.registry === "docker.io" ? "registry-1.docker.io" : target.registry;
  const logins = access.credentials.filter(({ helper }) => !helper);
  const credential = findCredential(logins, target);
  const plain = new URL(`http://${host}`);
  return {
    origin: target.plainHttp || isListed(access.plainHttpHosts, plain) ? plain : new URL(`https://${host}`),
    repository: target.repository,
    credential,
    skippedHelper: credential ? undefined : findCredential(access.credentials, target)?.helper,
  };
}

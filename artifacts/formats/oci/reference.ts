import { assertDigest } from "./digest.ts";

export interface RepositoryName {
  registry: string;
  repository: string;
  /** The user wrote `http://`. */
  plainHttp?: boolean;
}

export interface ImageReference extends RepositoryName {
  tag?: string;
  digest?: string;
}

const MAX_REFERENCE_LENGTH = 1000;
const HOST = /^([a-z\d]([a-z\d.-]*[a-z\d])?|\[[a-f\d:.]+\])(:\d{1,5})?$/i;
const EXPLICIT_HOST = /[.:A-Z]|^localhost$/;
const PATH_SEGMENT = /^[a-z\d]+(([._]|__|-+)[a-z\d]+)*$/;

export function isTag(text: string): boolean {
  return /^\w[\w.-]{0,127}$/.test(text);
}

export function isRegistryHost(text: string): boolean {
  return HOST.test(text) && URL.canParse(`https://${text}`);
}

/** Tells whether the text is `host[:port][/path]`, with a host that no client takes for a name on Docker Hub. */
export function isRegistryPrefix(text: string): boolean {
  const [host = "", ...segments] = text.split("/");
  return (
    isRegistryHost(host) &&
    EXPLICIT_HOST.test(host) &&
    segments.every((segment) => PATH_SEGMENT.test(segment))
  );
}

/** Spells out what Docker leaves implied: Docker Hub's one name, and `library/` before its official images. */
export function canonicalName(name: RepositoryName): RepositoryName {
  const registry = canonicalHost(name.registry);
  const official = registry === "docker.io" && /^[^/]+$/.test(name.repository);
  return { ...name, registry, repository: official ? `library/${name.repository}` : name.repository };
}

/** Docker Hub answers 401 for a repository that is nested too deeply, as if the credentials were wrong. */
export function repositoryDepthProblem({ registry, repository }: RepositoryName): string | undefined {
  return canonicalHost(registry) === "docker.io" && repository.split("/").length > 2
    ? `Docker Hub allows only two path segments, so it cannot hold ${repository}; use a registry that allows nested repositories`
    : undefined;
}

/** Reads `[scheme://][host[:port]/]path[:tag][@digest]`. With no host, the image is on Docker Hub. */
export function parseImageReference(text: string): ImageReference {
  if (text.length > MAX_REFERENCE_LENGTH) {
    throw new Error(`an image reference may have at most ${MAX_REFERENCE_LENGTH} characters`);
  }
  if (/@.*\//s.test(text)) throw new Error("an image reference may not hold credentials; use a pull secret");
  const invalid = (problem: string): Error =>
    new Error(`${JSON.stringify(text)} is not a valid image reference: ${problem}`);

  const [, scheme, name = "", tag, digest] =
    /^(?:(https?|oci):\/\/)?([^@]*?)(?::([^:/@]*))?(?:@(.*))?$/s.exec(text.trim()) ?? [];
  const [first = "", ...rest] = name.split("/");
  const hasHost = scheme !== undefined || (rest.length > 0 && EXPLICIT_HOST.test(first));
  const registry = hasHost ? first : "docker.io";
  const segments = hasHost ? rest : [first, ...rest];

  if (!isRegistryHost(registry)) throw invalid("the registry must be host[:port]");
  if (segments.length === 0 || !segments.every((segment) => PATH_SEGMENT.test(segment))) {
    throw invalid("the repository must be lower-case letters and digits, joined by '/', '.', '_' or '-'");
  }
  if (tag !== undefined && !isTag(tag)) {
    throw invalid("a tag is 1 to 128 letters, digits, '_', '.' or '-', and does not start with '.' or '-'");
  }
  if (digest !== undefined) assertDigest(digest);
  return {
    ...canonicalName({ registry, repository: segments.join("/") }),
    ...(scheme === "http" && { plainHttp: true }),
    ...(tag && { tag }),
    ...(digest && { digest }),
  };
}

const DOCKER_HUB_HOSTS = new Set(["index.docker.io", "registry-1.docker.io", "registry.hub.docker.com"]);

/** Spells a `host[:port]` in lower case, and all of Docker Hub's names as `docker.io`. */
export function canonicalHost(host: string): string {
  const lower = host.toLowerCase();
  return DOCKER_HUB_HOSTS.has(lower) ? "docker.io" : lower;
}

/** Splits `[scheme://]host[:port][/path]`, as flags and Docker configs write it. */
export function parseLocation(text: string): RepositoryName {
  const [host = "", ...path] = text.replace(/^[a-z]+:\/\//i, "").split("/");
  const repository = path.filter(Boolean).join("/");
  return { registry: canonicalHost(host), repository, plainHttp: /^http:/i.test(text) };
}

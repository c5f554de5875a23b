import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { parseJsonObject } from "../../../lib/json/parse.ts";
import {
  assertDigest,
  DigestVerifier,
  isDigest,
  referrersTag,
  sha256Digest,
} from "../../formats/oci/digest.ts";
import {
  MANIFEST_MEDIA_TYPES,
  NotFoundError,
  type OciDescriptor,
  parseManifest,
  type RawManifest,
  toRawManifest,
} from "../../formats/oci/manifest.ts";
import { isTag, type RepositoryName } from "../../formats/oci/reference.ts";
import { formatBytes } from "../archive/size-limit.ts";
import { HttpClient, type HttpRequest } from "../network/http-client.ts";
import type { HttpResponse } from "../network/http-response.ts";
import type { SourceAccess } from "./access.ts";
import { type BlobSource, readResuming, verifyBlob } from "./blob.ts";
import { type Endpoint, endpointFor } from "./endpoint.ts";
import { Login } from "./login.ts";
import { RegistryError, readRefusal } from "./refusal.ts";

const MAX_MANIFEST_BYTES = 4 * 1024 * 1024;
const MAX_PAGE_BYTES = 16 * 1024 * 1024;
const MAX_PAGES = 2000;
const MAX_NAMES = 200_000;
const MAX_NAME_LENGTH = 255;
const MAX_REFERRERS = 10_000;
/** Registries refuse a route that they do not know with any of these. */
const NO_REFERRERS_API = [400, 401, 403, 405, 406, 501];

export function repositoryUrl({ origin, repository }: Endpoint, path: string): URL {
  return new URL(`/v2/${repository}/${path}`, origin);
}

export function manifestRequest(
  method: HttpRequest["method"],
  endpoint: Endpoint,
  tagOrDigest: string,
): HttpRequest {
  if (tagOrDigest.includes(":")) assertDigest(tagOrDigest);
  else if (!isTag(tagOrDigest)) throw new Error(`${JSON.stringify(tagOrDigest)} is not a valid tag`);
  const headers = { accept: MANIFEST_MEDIA_TYPES.join(", ") };
  return { method, url: repositoryUrl(endpoint, `manifests/${tagOrDigest}`), headers };
}

function imageName({ repository }: Endpoint, tagOrDigest: string): string {
  return `${repository}${isDigest(tagOrDigest) ? "@" : ":"}${tagOrDigest}`;
}

function announcedDigest(response: HttpResponse): string | undefined {
  const digest = response.header("docker-content-digest");
  return digest !== undefined && isDigest(digest) ? digest : undefined;
}

/** Reads from OCI registries. Closing the client releases its connections. */
export class OciClient implements BlobSource {
  readonly #access: SourceAccess;
  protected readonly http: HttpClient;
  protected readonly login: Login;

  constructor(access: SourceAccess, signal?: AbortSignal) {
    this.#access = access;
    this.http = new HttpClient(access, signal);
    this.login = new Login(this.http, access.restriction);
  }

  /** Succeeds if the host answers as a registry does. A 401 counts, because rights are per repository. */
  async ping(name: RepositoryName): Promise<void> {
    const { origin } = this.endpointOf(name);
    const response = await this.http.send({ method: "GET", url: new URL("/v2/", origin) });
    if (response.status === 200 || response.status === 401) return response.discard();
    const error = await readRefusal(response, "/v2/");
    throw response.status === 404
      ? new Error(`${origin.host} is not an OCI registry: it has no /v2/`)
      : error;
  }

  async resolveDigest(name: RepositoryName, tag: string): Promise<string> {
    const endpoint = this.endpointOf(name);
    const response = await this.login.send(endpoint, manifestRequest("HEAD", endpoint, tag));
    if (![200, 405, 501].includes(response.status)) {
      throw await readRefusal(response, imageName(endpoint, tag), endpoint);
    }
    response.discard();
    // Some registries have no HEAD, or leave the digest out of it.
    return announcedDigest(response) ?? (await this.manifest(name, tag)).digest;
  }

  async manifest(name: RepositoryName, tagOrDigest: string): Promise<RawManifest> {
    const endpoint = this.endpointOf(name);
    const image = imageName(endpoint, tagOrDigest);
    const response = await this.#get(endpoint, manifestRequest("GET", endpoint, tagOrDigest), image);
    const bytes = await response.bytes(`the manifest of ${image}`, MAX_MANIFEST_BYTES);
    const digest = isDigest(tagOrDigest) ? tagOrDigest : (announcedDigest(response) ?? sha256Digest(bytes));
    new DigestVerifier(digest).update(bytes).verify(`the manifest of ${image} from ${response.url.host}`);
    return toRawManifest(digest, bytes);
  }

  /** Looks for a tag beside an image that can be read, where Artifactory's 403 too means that it is missing. */
  findManifest(name: RepositoryName, tag: string): Promise<RawManifest | undefined> {
    return this.manifest(name, tag).catch((error: unknown) => {
      if (error instanceof NotFoundError || RegistryError.is(error, 403)) return undefined;
      throw error;
    });
  }

  /** Lists the manifests that have `digest` as their subject, by the referrers API or else by its fallback tag. */
  async referrers(name: RepositoryName, digest: string): Promise<OciDescriptor[]> {
    assertDigest(digest);
    const endpoint = this.endpointOf(name);
    const what = `the referrers of ${imageName(endpoint, digest)}`;
    const found: OciDescriptor[] = [];
    try {
      for await (const page of this.#pages(endpoint, repositoryUrl(endpoint, `referrers/${digest}`), what)) {
        for (const referrer of parseManifest(page).manifests ?? []) found.push(referrer);
        if (found.length > MAX_REFERRERS) throw new Error(`${what} are more than ${MAX_REFERRERS}`);
      }
    } catch (error) {
      if (!(error instanceof NotFoundError || RegistryError.is(error, ...NO_REFERRERS_API))) throw error;
    }
    // A mirror that has the API may still hold only the tag. oc-mirror puts an ordinary image there.
    return found.length > 0
      ? found
      : ((await this.findManifest(name, referrersTag(digest)))?.manifest.manifests ?? []);
  }

  async blob(name: RepositoryName, blob: OciDescriptor, maxBytes: number): Promise<Buffer> {
    if (blob.size > maxBytes) {
      throw new Error(`blob ${blob.digest} is larger than the limit of ${formatBytes(maxBytes)}`);
    }
    return buffer(await this.blobStream(name, blob));
  }

  /** The stream fails at its end if the size or digest is wrong, so trust nothing read from it until then. */
  async blobStream(name: RepositoryName, blob: OciDescriptor): Promise<Readable> {
    return Readable.from(verifyBlob(this.blobChunks(name, blob), blob, this.describe(name)), {
      objectMode: false,
    });
  }

  /** Yields the unverified bytes of a blob from `start` on, and resumes after a broken connection. */
  blobChunks(name: RepositoryName, { digest }: OciDescriptor, start = 0): AsyncIterable<Buffer> {
    assertDigest(digest);
    const endpoint = this.endpointOf(name);
    const request: HttpRequest = { method: "GET", url: repositoryUrl(endpoint, `blobs/${digest}`) };
    const what = `blob ${imageName(endpoint, digest)}`;
    return readResuming(async (offset) => {
      if (offset > 0) {
        const response = await this.login.send(endpoint, {
          ...request,
          headers: { range: `bytes=${offset}-` },
        });
        const isRest =
          response.status === 206 && response.header("content-range")?.startsWith(`bytes ${offset}-`);
        if (isRest || response.status === 200) return response;
        if (![206, 400, 416, 501].includes(response.status))
          throw await readRefusal(response, what, endpoint);
        // A server that mishandles Range is asked for the whole blob.
        response.discard();
      }
      return this.#get(endpoint, request, what);
    }, start);
  }

  async tags(name: RepositoryName): Promise<string[]> {
    const endpoint = this.endpointOf(name);
    const what = `the tag list of ${endpoint.repository}`;
    return (await this.#listNames(endpoint, repositoryUrl(endpoint, "tags/list"), what, "tags")).filter(
      isTag,
    );
  }

  /** Lists the repositories below a path, relative to it. This reads the registry's whole catalog. */
  async repositoriesBelow(name: RepositoryName): Promise<string[]> {
    const endpoint = this.endpointOf(name);
    const url = new URL("/v2/_catalog", endpoint.origin);
    const prefix = `${endpoint.repository}/`;
    return (await this.#listNames(endpoint, url, "the list of repositories", "repositories"))
      .filter((repository) => repository.startsWith(prefix))
      .map((repository) => repository.slice(prefix.length));
  }

  async #listNames(endpoint: Endpoint, url: URL, what: string, member: string): Promise<string[]> {
    const where = `${what} from ${endpoint.origin.host}`;
    const names = new Set<string>();
    for await (const bytes of this.#pages(endpoint, url, what)) {
      const page = parseJsonObject(bytes, where)[member] ?? [];
      if (!Array.isArray(page)) throw new Error(`${where} is not a list`);
      for (const name of page)
        if (typeof name === "string" && name.length <= MAX_NAME_LENGTH) names.add(name);
      if (names.size > MAX_NAMES) throw new Error(`${where} has more than ${MAX_NAMES} ${member}`);
    }
    return [...names];
  }

  async *#pages(endpoint: Endpoint, first: URL, what: string): AsyncIterable<Buffer> {
    const { host, origin } = endpoint.origin;
    const visited = new Set<string>();
    let url = first;
    while (!visited.has(url.href) && visited.size < MAX_PAGES) {
      visited.add(url.href);
      const response = await this.#get(endpoint, { method: "GET", url }, what);
      yield await response.bytes(what, MAX_PAGE_BYTES);
      const next = /<([^<>]*)>[^,<]*\brel="?next\b/i.exec(response.header("link") ?? "")?.[1];
      if (next === undefined) return;
      // A registry behind a proxy may link to its inner address, so only the path and query are followed.
      const { pathname, search } = this.http.follow(url, next.replace(/^https?:\/\/[^/]*/, ""));
      url = new URL(origin + pathname + search);
    }
    throw new Error(`${what} from ${host} does not end: its pages repeat, or exceed ${MAX_PAGES}`);
  }

  /** Returns the host that serves a repository, which may be a mirror. */
  describe(name: RepositoryName): string {
    return this.endpointOf(name).origin.host;
  }

  /** The signal is aborted when the client is closed. */
  get signal(): AbortSignal {
    return this.http.signal;
  }

  /** Requests under way fail with `reason`. */
  close(reason?: Error): Promise<void> {
    return this.http.close(reason);
  }

  protected endpointOf(name: RepositoryName): Endpoint {
    return endpointFor(name, this.#access);
  }

  async #get(endpoint: Endpoint, request: HttpRequest, what: string): Promise<HttpResponse> {
    const response = await this.login.send(endpoint, request);
    if (response.status !== 200) throw await readRefusal(response, what, endpoint);
    return response;
  }
}

export async function withClient<T>(
  access: SourceAccess,
  signal: AbortSignal,
  work: (client: OciClient) => Promise<T>,
): Promise<T> {
  const client = new OciClient(access, signal);
  try {
    return await work(client);
  } finally {
    await client.close();
  }
}

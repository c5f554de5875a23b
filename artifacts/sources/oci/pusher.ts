import type { Artifact, Blob } from "../../formats/oci/artifact.ts";
import { assertDigest, sha256Digest } from "../../formats/oci/digest.ts";
import { NotFoundError, type OciDescriptor } from "../../formats/oci/manifest.ts";
import { isTag, type RepositoryName, repositoryDepthProblem } from "../../formats/oci/reference.ts";
import type { HttpRequest } from "../network/http-client.ts";
import type { HttpResponse } from "../network/http-response.ts";
import type { SourceAccess } from "./access.ts";
import { manifestRequest, OciClient, repositoryUrl } from "./client.ts";
import type { Endpoint } from "./endpoint.ts";
import { RegistryError, readRefusal } from "./refusal.ts";

/** Registries refuse a delete with one of these when deletes are off, forbidden to the user, or the tag is immutable. */
const DELETE_REFUSALS = [400, 401, 403, 405, 409, 412, 501];

/** The registry does not let these credentials delete the manifest, so a retry will not help. */
export class DeleteRefusedError extends Error {}

/** A pusher also writes to registries. Its reads skip the mirrors, to see the registry that it writes to. */
export class OciPusher extends OciClient {
  constructor(access: SourceAccess, signal?: AbortSignal) {
    super({ ...access, mirrors: [] }, signal);
  }

  /**
   * The tag is set last, so a push that is cut short publishes nothing. A chart's blobs are small and hold its
   * version, so they are sent without asking whether the registry has them.
   */
  async push(name: RepositoryName, tag: string, { manifest, blobs }: Artifact): Promise<void> {
    if (!isTag(tag)) throw new Error(`${JSON.stringify(tag)} is not a valid tag`);
    for (const { mediaType, bytes } of blobs) {
      const blob = { mediaType, digest: sha256Digest(bytes), size: bytes.length };
      await this.pushBlob(name, blob, bytes).catch(async (error: unknown) => {
        // A registry that forbids overwriting may refuse a blob that an earlier attempt has left.
        if (!RegistryError.is(error, 400, 403, 409) || !(await this.hasBlob(name, blob))) throw error;
      });
    }
    await this.pushManifest(name, tag, manifest);
  }

  /** Resolves to whether the registry itself lists the manifest among the referrers of its subject. */
  async pushManifest(
    name: RepositoryName,
    tagOrDigest: string,
    { mediaType, bytes }: Blob,
  ): Promise<boolean> {
    const endpoint = this.endpointOf(name);
    const request = manifestRequest("PUT", endpoint, tagOrDigest);
    const response = await this.#write(endpoint, {
      ...request,
      headers: { "content-type": mediaType },
      body: bytes,
    });
    return response.header("oci-subject") !== undefined;
  }

  async hasBlob(name: RepositoryName, { digest }: OciDescriptor): Promise<boolean> {
    assertDigest(digest);
    const endpoint = this.endpointOf(name);
    const response = await this.login.send(endpoint, {
      method: "HEAD",
      url: repositoryUrl(endpoint, `blobs/${digest}`),
    });
    response.discard();
    return response.status === 200;
  }

  /** If the registry can mount the blob from its repository `mountFrom`, `content` is not read. */
  async pushBlob(
    name: RepositoryName,
    { digest, size }: OciDescriptor,
    content: Buffer | (() => AsyncIterable<Buffer>),
    mountFrom?: string,
  ): Promise<void> {
    assertDigest(digest);
    const endpoint = this.endpointOf(name);
    const begin = (query = ""): Promise<HttpResponse> =>
      this.#write(endpoint, { method: "POST", url: repositoryUrl(endpoint, `blobs/uploads/${query}`) });
    const session = await (mountFrom
      ? begin(`?mount=${digest}&from=${mountFrom}`).catch(() => begin())
      : begin());
    if (mountFrom && session.status === 201) return;
    const location = session.header("location");
    if (location === undefined)
      throw new Error(`${session.url.host} began an upload without saying where to send it`);
    const url = this.http.follow(session.url, location);
    // The query may be signed, so it is kept as it was written.
    url.search += `${url.search ? "&" : ""}digest=${digest}`;
    const headers = { "content-type": "application/octet-stream", "content-length": String(size) };
    await this.#write(endpoint, { method: "PUT", url, headers, body: content });
  }

  /** Artifactory's virtual repositories answer 403 for a missing tag, so the tag list decides in that case. */
  override async resolveDigest(name: RepositoryName, tag: string): Promise<string> {
    try {
      return await super.resolveDigest(name, tag);
    } catch (error) {
      if (!RegistryError.is(error, 403)) throw error;
      const tags = await this.tags(name).catch((listError: unknown) => {
        if (!RegistryError.is(listError, 401, 403)) throw listError;
        throw new Error(
          `${error.message}. The tag list is refused too, so a push might overwrite ${tag}; in Artifactory, let the user read every member of a virtual repository`,
        );
      });
      throw tags.includes(tag) ? error : new NotFoundError(`${name.repository} has no tag ${tag}`);
    }
  }

  /** Deletes a manifest with all of its tags. A manifest that is already gone counts as deleted. */
  async deleteManifest(name: RepositoryName, digest: string): Promise<void> {
    assertDigest(digest);
    const endpoint = this.endpointOf(name);
    const url = repositoryUrl(endpoint, `manifests/${digest}`);
    try {
      const response = await this.login.send(endpoint, { method: "DELETE", url });
      if (response.isSuccess || response.status === 404) return response.discard();
      throw await readRefusal(response, `a delete from ${endpoint.repository}`, endpoint);
    } catch (error) {
      if (!RegistryError.is(error, ...DELETE_REFUSALS)) throw error;
      throw new DeleteRefusedError(
        `${endpoint.origin.host} answered ${error.status} for a delete from ${endpoint.repository}; check that the registry allows deletes, and that the credentials may delete`,
      );
    }
  }

  protected override endpointOf(name: RepositoryName): Endpoint {
    const problem = repositoryDepthProblem(name);
    if (problem) throw new Error(problem);
    return { ...super.endpointOf(name), isPush: true };
  }

  async #write(endpoint: Endpoint, request: HttpRequest): Promise<HttpResponse> {
    // An upload may be sent on to another host, which has no claim on the registry's credentials.
    const response = await (request.url.origin === endpoint.origin.origin
      ? this.login.send(endpoint, request)
      : this.http.send(request));
    if (!response.isSuccess) {
      const error = await readRefusal(response, `a push to ${endpoint.repository}`, endpoint);
      throw error instanceof NotFoundError
        ? new Error(
            `${response.url.host} answered 404 for a push to ${endpoint.repository}; some registries need the repository to be created first`,
          )
        : error;
    }
    response.discard();
    return response;
  }
}

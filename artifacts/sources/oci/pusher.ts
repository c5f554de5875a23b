import type { Artifact } from "../../formats/oci/artifact.ts";
import { sha256Digest } from "../../formats/oci/digest.ts";
import { NotFoundError } from "../../formats/oci/manifest.ts";
import { isTag, type RepositoryName } from "../../formats/oci/reference.ts";
import type { HttpRequest } from "../network/http-client.ts";
import type { HttpResponse } from "../network/http-response.ts";
import type { SourceAccess } from "./access.ts";
import { OciClient, repositoryUrl } from "./client.ts";
import type { Endpoint } from "./endpoint.ts";
import { readRefusal } from "./refusal.ts";

/** A pusher also writes to registries. Its reads skip the mirrors, to see the registry that it writes to. */
export class OciPusher extends OciClient {
  constructor(access: SourceAccess, signal?: AbortSignal) {
    super({ ...access, mirrors: [] }, signal);
  }

  /** The tag is set last, so a push that is cut short publishes nothing. */
  async push(name: RepositoryName, tag: string, { manifest, blobs }: Artifact): Promise<void> {
    if (!isTag(tag)) throw new Error(`${JSON.stringify(tag)} is not a valid tag`);
    const endpoint = this.endpointOf(name);
    for (const blob of blobs) await this.#upload(endpoint, blob.bytes);
    await this.#write(endpoint, {
      method: "PUT",
      url: repositoryUrl(endpoint, `manifests/${tag}`),
      headers: { "content-type": manifest.mediaType },
      body: manifest.bytes,
    });
  }

  protected override endpointOf(name: RepositoryName): Endpoint {
    return { ...super.endpointOf(name), isPush: true };
  }

  async #upload(endpoint: Endpoint, body: Buffer): Promise<void> {
    const digest = sha256Digest(body);
    const known = await this.login.send(endpoint, {
      method: "HEAD",
      url: repositoryUrl(endpoint, `blobs/${digest}`),
    });
    known.discard();
    if (known.status === 200) return;
    const session = await this.#write(endpoint, {
      method: "POST",
      url: repositoryUrl(endpoint, "blobs/uploads/"),
    });
    const location = session.header("location");
    if (location === undefined)
      throw new Error(`${session.url.host} began an upload without saying where to send it`);
    const url = this.http.follow(session.url, location);
    // The query may be signed, so it is kept as it was written.
    url.search += `${url.search ? "&" : ""}digest=${digest}`;
    await this.#write(endpoint, {
      method: "PUT",
      url,
      headers: { "content-type": "application/octet-stream" },
      body,
    });
  }

  async #write(endpoint: Endpoint, request: HttpRequest): Promise<HttpResponse> {
    // An upload may be sent on to another host, which has no claim on the registry's credentials.
    const response = await (request.url.origin === endpoint.origin.origin
      ? this.login.send(endpoint, request)
      : this.http.send(request));
    if (response.status < 200 || response.status >= 300) {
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

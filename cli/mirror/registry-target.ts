import { referrersTag } from "../../artifacts/formats/oci/digest.ts";
import {
  describeManifest,
  OCI_INDEX_TYPE,
  type OciDescriptor,
  type RawManifest,
} from "../../artifacts/formats/oci/manifest.ts";
import { isRegistryHost, parseLocation, type RepositoryName } from "../../artifacts/formats/oci/reference.ts";
import type { SourceAccess } from "../../artifacts/sources/oci/access.ts";
import { verifyBlob } from "../../artifacts/sources/oci/blob.ts";
import { OciPusher } from "../../artifacts/sources/oci/pusher.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import type { JsonObject } from "../../lib/json/object.ts";
import { parseJsonObject } from "../../lib/json/parse.ts";
import { asData, print } from "../output.ts";
import { hostSegment, type Inventory } from "./inventory.ts";
import { askCredentialHelper } from "./registries.ts";
import type { BlobCopy, Target } from "./target.ts";

const hostsTag = "hosts";
const hostsAnnotation = "chandler.dev/hosts";

export class RegistryTarget implements Target {
  /** Fails early if the registry cannot be reached, or cannot hold nested names. */
  static async open(base: string, access: SourceAccess): Promise<RegistryTarget> {
    const target = new RegistryTarget(base, new OciPusher(access));
    const name = target.#nameOf("host/team/image");
    askCredentialHelper({ ...access, mirrors: [] }, name);
    await target.pusher.ping(name);
    return target;
  }

  private constructor(
    private readonly base: string,
    private readonly pusher: OciPusher,
  ) {}

  hasBlob(path: string, blob: OciDescriptor): Promise<boolean> {
    return this.pusher.hasBlob(this.#nameOf(path), blob);
  }

  async putBlob(path: string, { source, name, blob, heldAt, onProgress }: BlobCopy): Promise<void> {
    let readError: unknown;
    async function* read(): AsyncIterable<Buffer> {
      let bytes = 0;
      try {
        for await (const chunk of verifyBlob(source.blobChunks(name, blob), blob, source.describe(name))) {
          onProgress((bytes += chunk.length));
          yield chunk;
        }
      } catch (error) {
        // The upload breaks off when its source fails, and the source's error is the one that explains it.
        readError = error;
        throw error;
      }
    }
    await this.pusher
      .pushBlob(this.#nameOf(path), blob, read, heldAt && this.#nameOf(heldAt).repository)
      .catch((error: unknown) => {
        throw readError ?? error;
      });
  }

  async putManifest(path: string, copy: RawManifest, tag?: string): Promise<void> {
    const name = this.#nameOf(path);
    const { subject } = copy.manifest;
    const present = await this.pusher.findManifest(name, tag ?? copy.digest);
    // Only the reply to a push tells whether the registry lists referrers itself.
    if (present?.digest === copy.digest && !subject) return;
    if (present && tag?.endsWith(".sig")) return this.#mergeSignatures(name, tag, present, copy);
    const isListed = await this.pusher.pushManifest(name, tag ?? copy.digest, copy);
    if (subject && !isListed) await this.#addReferrer(name, subject.digest, copy);
  }

  async finish({ catalog, images }: Inventory, image: string): Promise<void> {
    const present = images.flatMap(({ roots }) => roots.map(({ registry }) => registry));
    const hosts = await this.#recordHosts(image, present);
    const manifest = {
      apiVersion: "catalog.chandler.dev/v1alpha1",
      kind: "ClusterCatalog",
      metadata: { name: catalog.name, labels: catalog.labels },
      spec: {
        source: { type: "Image", image: { ref: `${this.base}/${image}` } },
        priority: catalog.priority || undefined,
        imageMirrors: hosts.map((from) => ({ from, to: `${this.base}/${hostSegment(from)}` })),
      },
    };
    print(`---\n${await asData("yaml", manifest)}`);
  }

  #nameOf(path: string): RepositoryName {
    return parseLocation(`${this.base}/${path}`);
  }

  /**
   * Adds these source hosts to those of earlier runs, and returns all. An operator that stays on an older bundle
   * would go back to its source if the catalog lost that host's rule. A copy of the catalog's manifest lists them.
   */
  async #recordHosts(image: string, present: string[]): Promise<string[]> {
    const [path = "", digest = ""] = image.split("@");
    const name = this.#nameOf(path);
    const record = await this.pusher.findManifest(name, hostsTag);
    const earlier = record?.manifest.annotations?.[hostsAnnotation]?.split(",").filter(isRegistryHost) ?? [];
    const hosts = [...new Set([...earlier, ...present])].sort();
    if (hosts.length === earlier.length) return hosts;
    const { mediaType, bytes } = await this.pusher.manifest(name, digest);
    const copy = { ...parseJsonObject(bytes, image), annotations: { [hostsAnnotation]: hosts.join() } };
    await this.pusher.pushManifest(name, hostsTag, { mediaType, bytes: Buffer.from(JSON.stringify(copy)) });
    return hosts;
  }

  /** The site may have added its own signatures under the tag, which must not be lost. */
  async #mergeSignatures(
    name: RepositoryName,
    tag: string,
    present: RawManifest,
    copy: RawManifest,
  ): Promise<void> {
    const onlyIn = (one: RawManifest, other: RawManifest): OciDescriptor[] =>
      (one.manifest.layers ?? []).filter(
        (layer) => !other.manifest.layers?.some((known) => jsonEqual(known, layer)),
      );
    if (onlyIn(copy, present).length === 0) return;
    const own = onlyIn(present, copy);
    const merged = { ...parseJsonObject(copy.bytes, tag), layers: [...(copy.manifest.layers ?? []), ...own] };
    const bytes = own.length > 0 ? Buffer.from(JSON.stringify(merged)) : copy.bytes;
    await this.pusher.pushManifest(name, tag, { mediaType: copy.mediaType, bytes });
  }

  /** A registry without the referrers API leaves it to its clients to keep an index under a tag. */
  async #addReferrer(name: RepositoryName, subject: string, referrer: RawManifest): Promise<void> {
    const tag = referrersTag(subject);
    const present = await this.pusher.findManifest(name, tag);
    if (present && !present.manifest.manifests)
      throw new Error(
        `the tag ${tag} of ${name.repository} holds an image, where the index of its signatures belongs`,
      );
    const listed = (present ? parseJsonObject(present.bytes, tag).manifests : []) as JsonObject[];
    if (listed.some(({ digest }) => digest === referrer.digest)) return;
    const { config, artifactType = config?.mediaType, annotations } = referrer.manifest;
    const manifests = [...listed, { ...describeManifest(referrer), artifactType, annotations }];
    const bytes = Buffer.from(JSON.stringify({ schemaVersion: 2, mediaType: OCI_INDEX_TYPE, manifests }));
    await this.pusher.pushManifest(name, tag, { mediaType: OCI_INDEX_TYPE, bytes });
  }
}

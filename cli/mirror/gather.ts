// Gathering finds the images of each bundle, and the digests and signatures of each image.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { BundleContent } from "../../artifacts/formats/bundle/model.ts";
import { Fields } from "../../artifacts/formats/fbc/fields.ts";
import type { PublicKey } from "../../artifacts/formats/oci/cosign.ts";
import { signatureTag } from "../../artifacts/formats/oci/digest.ts";
import { NotFoundError } from "../../artifacts/formats/oci/manifest.ts";
import { listPodImages } from "../../artifacts/formats/oci/pod-images.ts";
import { parseImageReference } from "../../artifacts/formats/oci/reference.ts";
import { readBundleFolder, readEmbeddedBundle } from "../../artifacts/sources/bundle/files.ts";
import { pullImage } from "../../artifacts/sources/oci/image.ts";
import { verifyImage } from "../../artifacts/sources/oci/signatures.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import { messageOf } from "../../lib/errors/message.ts";
import type { CatalogPackage } from "./catalog-package.ts";
import { type Inventory, type Root, tagForDigest } from "./inventory.ts";
import type { Report } from "./report.ts";
import { maxManifests, type RegistrySource } from "./source.ts";

export class Gatherer {
  readonly #images = new Map<string, Promise<Root[]>>();

  /** With `keys`, a bundle that is named by tag must be signed, as it must be for an install. */
  constructor(
    private readonly source: RegistrySource,
    private readonly keys: PublicKey[] | undefined,
    private readonly report: Report,
  ) {}

  async gather(selected: CatalogPackage[]): Promise<Omit<Inventory, "catalog">> {
    const images = new Map<string, Root[]>();
    const all = selected.flatMap((source) => [...source.bundles.keys()].map((name) => ({ source, name })));
    const gathered = await inParallel(all, async ({ source, name }) => {
      try {
        const references = await this.#listImages(source, name);
        const found = await inParallel(references, (reference) => this.#resolve(reference));
        for (const [index, reference] of references.entries()) images.set(reference, found[index] ?? []);
        return { source, name, images: references };
      } catch (error) {
        this.report.leaveOut(name, messageOf(error));
        return undefined;
      }
    });
    return {
      packages: selected.map((source) => ({
        name: source.name,
        lines: source.lines,
        bundles: gathered.flatMap((one) =>
          one?.source === source ? { name: one.name, images: one.images } : [],
        ),
      })),
      images: [...images.keys()]
        .sort()
        .map((reference) => ({ reference, roots: images.get(reference) ?? [] })),
    };
  }

  /** A catalog's relatedImages often lack what only the bundle's own manifests name. */
  async #listImages(source: CatalogPackage, bundle: string): Promise<string[]> {
    const document = source.bundles.get(bundle) ?? new Fields({});
    const image = document.text("image");
    const embedded = source.propertiesOf(bundle, "olm.bundle.object").map((object) => object.text("data"));
    const { objects } = image ? await this.#pullBundle(image) : readEmbeddedBundle(source.name, embedded);
    const specs = objects
      .filter(({ kind }) => kind === "ClusterServiceVersion")
      .map((csv) => new Fields(csv).object("spec"));
    const deployments = specs.flatMap((spec) => spec.object("install").object("spec").objects("deployments"));
    const related = [document, ...specs]
      .flatMap((one) => one.objects("relatedImages"))
      .map((one) => one.text("image"));
    const running = listPodImages([...deployments.map(({ raw }) => raw), ...objects]);
    return [...new Set([image, ...related, ...running])].filter(Boolean);
  }

  async #pullBundle(image: string): Promise<BundleContent> {
    const [root] = (await this.#resolve(image)) as [Root];
    if (this.keys && !image.includes("@"))
      await verifyImage(this.source.client, root, root.digest, this.keys);
    const folder = await mkdtemp(join(tmpdir(), "chandler-mirror-"));
    try {
      const destination = join(folder, "files");
      await pullImage(this.source.client, root, { destination, only: ["manifests", "metadata"] });
      return await readBundleFolder(destination);
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }

  /** A tag is resolved once, so that every bundle gets the same image even if the tag moves. */
  #resolve(reference: string): Promise<Root[]> {
    const roots =
      this.#images.get(reference) ??
      this.#findRoots(reference).catch((error: unknown) => {
        throw new Error(`${reference}: ${messageOf(error)}`);
      });
    this.#images.set(reference, roots);
    return roots;
  }

  async #findRoots(reference: string): Promise<Root[]> {
    const { registry, repository, tag = "latest", digest: pinned } = parseImageReference(reference);
    const name = { registry, repository };
    const { client } = this.source;
    const { digest } = await this.source.manifest(name, pinned ?? tag);
    const roots: Root[] = [{ ...name, digest, tag: pinned ? tagForDigest(digest) : tag }];
    // An index, each of its children and each referrer may have signatures and referrers of its own.
    const subjects = new Set([digest]);
    for (const subject of subjects) {
      if (subjects.size > maxManifests) throw new Error(`it has more than ${maxManifests} manifests`);
      for (const child of (await this.source.manifest(name, subject)).manifest.manifests ?? [])
        subjects.add(child.digest);
      const [signatures, referrers] = await Promise.all([
        client.findManifest(name, signatureTag(subject)),
        client.referrers(name, subject),
      ]);
      if (signatures) roots.push({ ...name, digest: signatures.digest, tag: signatureTag(subject) });
      for (const referrer of referrers) {
        // An index under the fallback tag may still list a referrer that was deleted.
        const found = await this.source.manifest(name, referrer.digest).catch((error: unknown) => {
          if (!(error instanceof NotFoundError)) throw error;
        });
        if (!found) continue;
        roots.push({ ...name, digest: referrer.digest });
        subjects.add(referrer.digest);
      }
    }
    this.report.countImage();
    return roots;
  }
}

// A transfer copies blobs, then child manifests, then what names them, so that a tag never leads to a gap.
import { NotFoundError, type OciDescriptor, type RawManifest } from "../../artifacts/formats/oci/manifest.ts";
import { CorruptBlobError } from "../../artifacts/sources/oci/blob.ts";
import { RegistryError } from "../../artifacts/sources/oci/refusal.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import { RetryLaterError, type RetryPolicy, retry } from "../../lib/async/retry.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { type Inventory, pathOf, type Root } from "./inventory.ts";
import type { Report } from "./report.ts";
import { maxManifests, type Source } from "./source.ts";
import type { Target } from "./target.ts";

export interface Image {
  reference: string;
  root: Root;
  /** Each manifest comes after those that it names. */
  manifests: { manifest: RawManifest; tag?: string }[];
  blobs: Map<string, OciDescriptor>;
  /** The first failure is kept, and nothing more of the image is copied. */
  error?: string;
}

/** A blob is transferred once, however many repositories need it. */
interface Need {
  blob: OciDescriptor;
  heldAt?: string;
  /** This maps each path of the target that lacks the blob to the images that need it there. */
  missing: Map<string, Image[]>;
}

const maxRetryAfterMs = 60_000;

const blobRetries: RetryPolicy = {
  attempts: 3,
  isRetriable(error) {
    if (error instanceof RetryLaterError) return error.waitMs <= maxRetryAfterMs;
    if (error instanceof RegistryError) return error.status === 429 || error.status >= 500;
    // An error of the file system, such as a full disk, names its system call.
    return !(
      error instanceof NotFoundError ||
      error instanceof CorruptBlobError ||
      (error as NodeJS.ErrnoException).syscall
    );
  },
  pauseMs: (attempt, error) => (error instanceof RetryLaterError ? error.waitMs : 250 * attempt),
};

/** Registries do not hold such layers. Each client fetches them from the URLs in the manifest. */
const isForeign = ({ mediaType }: OciDescriptor): boolean => /\.(foreign|nondistributable)\./.test(mediaType);

function groupBy<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return groups;
}

/** Runs `work` unless all of the images have failed, and records its failure in them. */
async function attempt(images: Image[], work: () => Promise<void>): Promise<void> {
  if (images.every(({ error }) => error)) return;
  try {
    await work();
  } catch (error) {
    for (const image of images) image.error ??= messageOf(error);
  }
}

export class Transfer {
  images: Image[] = [];
  #needs: Need[] = [];

  constructor(
    private readonly source: Source,
    private readonly target: Target,
  ) {}

  /** These blobs are nowhere in the target. */
  get missingBlobs(): OciDescriptor[] {
    return this.#needs.filter(({ heldAt, missing }) => !heldAt && missing.size > 0).map(({ blob }) => blob);
  }

  /** Reads every manifest, and asks the target which blobs it has. It changes nothing. */
  async prepare(images: Inventory["images"]): Promise<void> {
    this.images = await inParallel(images, async ({ reference, roots }) => {
      const image: Image = { reference, root: roots[0] as Root, manifests: [], blobs: new Map() };
      for (const root of roots) await attempt([image], () => this.#walk(image, root.digest, root.tag));
      return image;
    });
    const uses = this.images
      .filter(({ error }) => !error)
      .flatMap((image) => [...image.blobs.values()].map((blob) => ({ image, blob })));
    this.#needs = await inParallel([...groupBy(uses, ({ blob }) => blob.digest).values()], async (same) => {
      const missing = groupBy(
        same.map(({ image }) => image),
        ({ root }) => pathOf(root),
      );
      const need: Need = { blob: same[0]?.blob as OciDescriptor, missing };
      for (const [path, users] of missing)
        await attempt(users, async () => {
          if (!(await this.target.hasBlob(path, need.blob))) return;
          need.heldAt = path;
          missing.delete(path);
        });
      return need;
    });
  }

  async run(report: Report): Promise<void> {
    // The largest blobs start first, so that none of them is left to run alone at the end.
    await inParallel(
      this.#needs.toSorted((a, b) => b.blob.size - a.blob.size),
      (need) => this.#copyBlob(need, report),
    );
    // One repository's manifests go in turn, because two referrers may edit the same index.
    await inParallel([...groupBy(this.images, ({ root }) => pathOf(root))], async ([path, images]) => {
      for (const image of images)
        await attempt([image], async () => {
          for (const { manifest, tag } of image.manifests) await this.target.putManifest(path, manifest, tag);
        });
    });
  }

  async #walk(image: Image, digest: string, tag?: string): Promise<void> {
    if (image.manifests.length > maxManifests) throw new Error(`it has more than ${maxManifests} manifests`);
    const manifest = await this.source.manifest(image.root, digest);
    const { config, layers = [], manifests: children = [] } = manifest.manifest;
    for (const child of children) await this.#walk(image, child.digest);
    for (const blob of [...(config ? [config] : []), ...layers])
      if (!isForeign(blob)) image.blobs.set(blob.digest, blob);
    image.manifests.push({ manifest, tag });
  }

  async #copyBlob(need: Need, report: Report): Promise<void> {
    const { blob, missing } = need;
    const isCounted = !need.heldAt && missing.size > 0;
    const onProgress = (bytes: number): void =>
      isCounted ? report.setCopied(blob.digest, bytes) : undefined;
    for (const [path, images] of missing)
      await attempt(images, async () => {
        const copy = {
          source: this.source,
          name: images[0]?.root as Root,
          blob,
          heldAt: need.heldAt,
          onProgress,
        };
        await retry(blobRetries, () => this.target.putBlob(path, copy));
        need.heldAt = path;
      });
    if (isCounted) report.endBlob(blob, !!need.heldAt);
  }
}

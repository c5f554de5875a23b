import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import { readProperties } from "../../artifacts/formats/fbc/csv.ts";
import { Fields } from "../../artifacts/formats/fbc/fields.ts";
import type { PublicKey } from "../../artifacts/formats/oci/cosign.ts";
import type { SourceAccess } from "../../artifacts/sources/oci/access.ts";
import { mirrorImage } from "../../artifacts/sources/oci/image-mirrors.ts";
import { RetryLaterError } from "../../lib/async/retry.ts";
import { untilAborted } from "../../lib/async/until-aborted.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { memoryShare } from "../../lib/memory/limit.ts";
import type { CatalogContent } from "../catalog/catalog-content.ts";
import type { ClusterCatalog } from "../catalog/cluster-catalog.ts";
import { observeFetch } from "../observability/source-metrics.ts";
import type { BundleRecord } from "./annotations.ts";
import type { Packed } from "./bundle-worker.ts";
import type { BundleWorker } from "./bundle-worker-client.ts";
import { clusterExtensions } from "./cluster-extension.ts";
import { readImageMirrors } from "./image-mirrors.ts";
import type { PlanStatus } from "./plan/plan-fields.ts";

/** Returns the credentials and settings with which a catalog's bundles are pulled. */
export type AccessFor = (catalog: ClusterCatalog | undefined) => Promise<SourceAccess>;

export type LoadedBundle = Packed & Pick<PlanStatus, "vouchedBy">;

const cacheIdleMs = 10 * 60_000;
const pullTimeoutMs = 5 * 60_000;
/** A registry's Retry-After is obeyed up to this limit. */
const maxRetryAfterMs = 10 * 60_000;

/** Gets the content of bundles: from the content store, a cache by image digest, their registry or their catalog. */
export class Bundles {
  readonly #worker: BundleWorker;
  readonly #catalogs: CatalogContent;
  readonly #accessFor: AccessFor;
  /** A broken image is remembered too, since its digest will never hold anything else. */
  readonly #byDigest = new LRUCache<string, Packed | ReasonError>({
    // Decoded Helm releases have the other half of this share.
    maxSize: Math.floor(memoryShare("bundles") / 2),
    sizeCalculation: (value) => (value instanceof ReasonError ? 4096 : value.bytes.length),
    ttl: cacheIdleMs,
    ttlAutopurge: true,
    updateAgeOnGet: true,
  });
  /** The registry asked for a pause before each of these images is pulled again. */
  readonly #paused = new LRUCache<string, string>({ max: 1000, ttl: maxRetryAfterMs });
  readonly #pulling = new Map<string, Promise<LoadedBundle>>();

  constructor(catalogs: CatalogContent, worker: BundleWorker, accessFor: AccessFor) {
    this.#worker = worker;
    this.#catalogs = catalogs;
    this.#accessFor = accessFor;
  }

  /** Fails with BundleUnavailable, InvalidBundle or VerificationFailed. With `isRefresh`, a stored copy is only the fallback. */
  async load(
    bundle: BundleRecord,
    catalog: ClusterCatalog | undefined,
    isRefresh: boolean,
    signal: AbortSignal,
  ): Promise<LoadedBundle> {
    const vouchedBy = await this.#findCatalogSignature(bundle, catalog);
    const copy = await this.#readStored(bundle);
    // A stored copy of embedded objects may come from another edition of the catalog.
    const stored = copy && { ...copy, vouchedBy: bundle.image ? vouchedBy : undefined };
    if (stored && !isRefresh) return stored;
    const image = bundle.image && mirrorImage(bundle.image, readImageMirrors(bundle));
    try {
      signal.throwIfAborted();
      if (catalog?.spec.verify && !catalog.status?.verification)
        throw new Error(`the catalog ${catalog.metadata.name} is not verified; see its conditions`);
      if (!catalog && bundle.needsSignature)
        throw new ReasonError(
          "VerificationFailed",
          `the catalog ${bundle.catalog}, which has the keys, is gone; create it again`,
        );
      const loading = image ? this.#pullOnce(image, catalog) : this.#unembed(bundle, catalog);
      return { vouchedBy, ...(await untilAborted(loading, signal)) };
    } catch (error) {
      signal.throwIfAborted();
      if (stored) return stored;
      if (error instanceof ReasonError && error.reason === "InvalidBundle") throw error;
      if (error instanceof ReasonError && error.reason === "VerificationFailed")
        throw new ReasonError(
          error.reason,
          `${bundle.name} is named by a tag, so it needs its own signature: ${error.message}`,
        );
      const origin = image ? `pulled from ${image}` : "read from its catalog";
      throw new ReasonError("BundleUnavailable", `${bundle.name} cannot be ${origin}: ${messageOf(error)}`, {
        cause: error,
      });
    }
  }

  /** A signed catalog vouches for what it embeds or names by digest, but not for what a tag points to. */
  async #findCatalogSignature(
    bundle: BundleRecord,
    catalog: ClusterCatalog | undefined,
  ): Promise<LoadedBundle["vouchedBy"]> {
    const { image = "" } = bundle;
    const key = catalog?.spec.verify && catalog.status?.verification?.key;
    if (!key || (image && !image.includes("@"))) return undefined;
    const isListed = (await this.readDocument(bundle, catalog)).text("image") === image;
    return isListed ? { signature: "Catalog", key } : undefined;
  }

  /** Puts the content in the store, where `publish` must refer to it. */
  keep({ bytes, digest }: Packed, publish: () => Promise<void>): Promise<void> {
    return this.#catalogs.store.stage(async (stage) => {
      const file = join(stage.folder, "bundle.json");
      await writeFile(file, bytes);
      await stage.commit(file, digest);
      await publish();
    });
  }

  /** Reads the bundle's document from a catalog. The document is empty when the catalog has none. */
  async readDocument(
    { packageName, name }: Pick<BundleRecord, "packageName" | "name">,
    catalog?: ClusterCatalog,
  ): Promise<Fields> {
    return new Fields(catalog && (await this.#catalogs.document(catalog, "olm.bundle", packageName, name)));
  }

  async #readStored({ contentDigest: digest }: BundleRecord): Promise<Packed | undefined> {
    const { store } = this.#catalogs;
    if (!digest || !(await store.isWhole(digest))) return undefined;
    return { digest, bytes: await store.use(digest, (path) => readFile(path)) };
  }

  async #unembed(bundle: BundleRecord, catalog: ClusterCatalog | undefined): Promise<Packed> {
    const objects = readProperties(await this.readDocument(bundle, catalog))("olm.bundle.object");
    if (objects.length === 0) throw new Error("no catalog gives an image for it, or embeds its objects");
    const { packageName } = bundle;
    return this.#worker.run("unembed", {
      packageName,
      objects: objects.map((object) => object.text("data")),
    });
  }

  /** Concurrent callers share one pull, which goes on even if they give up. */
  #pullOnce(image: string, catalog: ClusterCatalog | undefined): Promise<LoadedBundle> {
    const refusal = this.#paused.get(image);
    if (refusal) throw new RetryLaterError(refusal, this.#paused.getRemainingTTL(image));
    // A pull that began under other keys proves nothing for this caller.
    const key = JSON.stringify([image, catalog?.metadata.name, trustedKeys(catalog)]);
    const pulling =
      this.#pulling.get(key) ??
      observeFetch(clusterExtensions, "load", undefined, this.#pull(image, catalog))
        .catch((error: unknown) => {
          if (!(error instanceof RetryLaterError)) throw error;
          const ttl = Math.ceil(Math.min(error.waitMs, maxRetryAfterMs));
          this.#paused.set(image, error.message, { ttl });
          throw new RetryLaterError(error.message, ttl);
        })
        .finally(() => this.#pulling.delete(key));
    this.#pulling.set(key, pulling);
    return pulling;
  }

  async #pull(image: string, catalog: ClusterCatalog | undefined): Promise<LoadedBundle> {
    const access = await this.#accessFor(catalog);
    const options = { signal: AbortSignal.timeout(pullTimeoutMs) };
    const { reference, signer } = await this.#worker.run(
      "locate",
      { image, access, keys: trustedKeys(catalog) },
      options,
    );
    const result =
      this.#byDigest.get(reference.digest) ??
      (await this.#catalogs.store
        .stage(({ folder }) => this.#worker.run("pull", { reference, access, folder }, options))
        .catch((error: unknown) => {
          if (error instanceof ReasonError && error.reason === "InvalidBundle") return error;
          throw error;
        }));
    this.#byDigest.set(reference.digest, result);
    if (result instanceof ReasonError) throw result;
    return signer ? { ...result, vouchedBy: { signature: "Bundle", key: signer.name } } : result;
  }
}

/** Records whether the bundle needs a signature of its own, so that deleting its catalog does not lift that need. */
export function withSignatureNeed(bundle: BundleRecord, catalog: ClusterCatalog | undefined): BundleRecord {
  if (!catalog) return bundle;
  const isNeeded = catalog.spec.verify && bundle.image && !bundle.image.includes("@");
  return { ...bundle, needsSignature: isNeeded ? "true" : undefined };
}

function trustedKeys(catalog: ClusterCatalog | undefined): PublicKey[] | undefined {
  return catalog?.spec.verify && catalog.status?.verification?.trustedKeys;
}

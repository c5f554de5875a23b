import type { OciDescriptor, RawManifest } from "../../artifacts/formats/oci/manifest.ts";
import type { RepositoryName } from "../../artifacts/formats/oci/reference.ts";
import type { BlobSource } from "../../artifacts/sources/oci/blob.ts";
import type { Inventory } from "./inventory.ts";

export interface BlobCopy {
  source: BlobSource;
  name: RepositoryName;
  blob: OciDescriptor;
  /** This path of the target holds the blob already. */
  heldAt?: string;
  /** This is told how many bytes of the blob have been copied so far. */
  onProgress(this: void, bytes: number): void;
}

/** A target is a registry or a folder. A path names one of its repositories. */
export interface Target {
  hasBlob(path: string, blob: OciDescriptor): Promise<boolean>;
  putBlob(path: string, copy: BlobCopy): Promise<void>;
  /** All that the manifest names must have been put before. */
  putManifest(path: string, manifest: RawManifest, tag?: string): Promise<void>;
  /** Ends the copy of a catalog, whose filtered image has been put as `image`, a path with a digest. */
  finish(inventory: Inventory, image: string): Promise<void>;
}

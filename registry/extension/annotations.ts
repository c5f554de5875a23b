// These annotations record which bundle a revision or a cluster object came from.

/** A BundleRecord holds enough to name a bundle, and to fetch it again without resolving. */
export interface BundleRecord {
  packageName: string;
  name: string;
  version: string;
  release?: string;
  /** The image is absent when the catalog embeds the bundle's objects. */
  image?: string;
  catalog?: string;
  /** These are the catalog's imageMirrors when the bundle was rendered, as `FROM=TO,FROM=TO`. */
  imageMirrors?: string;
  /** This is "true" if the image is a tag, and its catalog had spec.verify when the bundle was rendered. */
  needsSignature?: string;
  /** This digest names the bundle's copy in the content store. */
  contentDigest?: string;
}

const annotationKeys: Record<keyof BundleRecord, string> = {
  packageName: "chandler.dev/package-name",
  name: "chandler.dev/bundle-name",
  version: "chandler.dev/bundle-version",
  release: "chandler.dev/bundle-release",
  image: "chandler.dev/bundle-reference",
  catalog: "chandler.dev/catalog-name",
  imageMirrors: "chandler.dev/image-mirrors",
  needsSignature: "chandler.dev/needs-signature",
  contentDigest: "chandler.dev/bundle-content",
};

export const bundleAnnotationKeys: string[] = Object.values(annotationKeys);

export function toAnnotations(bundle: BundleRecord): Record<string, string> {
  return Object.fromEntries(
    Object.entries(annotationKeys).flatMap(([field, key]) => {
      const value = bundle[field as keyof BundleRecord];
      return value ? [[key, value]] : [];
    }),
  );
}

export function readBundleRecord(annotations: Record<string, string> = {}): BundleRecord | undefined {
  const fields = Object.entries(annotationKeys).map(([field, key]) => [field, annotations[key]]);
  const record = Object.fromEntries(fields) as BundleRecord;
  return record.packageName && record.name ? record : undefined;
}

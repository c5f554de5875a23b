// The labels and annotations that say which extension and bundle something in the cluster came from.
import { createHash } from "node:crypto";
import type { ClusterObject } from "../../cluster/client.ts";
import { groupNameProblem } from "../objectdeployment/rollout-fields.ts";

/** Enough to name a bundle, and to fetch it again without resolving. */
export interface BundleRecord {
  packageName: string;
  name: string;
  version: string;
  release?: string;
  /** Absent when the catalog embeds the bundle's objects. */
  image?: string;
  catalog?: string;
  /** Of its copy in the content store. */
  contentDigest?: string;
}

const annotationKeys: Record<keyof BundleRecord, string> = {
  packageName: "chandler.dev/package-name",
  name: "chandler.dev/bundle-name",
  version: "chandler.dev/bundle-version",
  release: "chandler.dev/bundle-release",
  image: "chandler.dev/bundle-reference",
  catalog: "chandler.dev/catalog-name",
  contentDigest: "chandler.dev/bundle-content",
};

export const bundleAnnotationKeys: string[] = Object.values(annotationKeys);

export function annotationsOf(bundle: BundleRecord): Record<string, string> {
  return Object.fromEntries(
    Object.entries(annotationKeys).flatMap(([field, key]) => {
      const value = bundle[field as keyof BundleRecord];
      return value ? [[key, value]] : [];
    }),
  );
}

export function recordIn(annotations: Record<string, string> = {}): BundleRecord | undefined {
  const fields = Object.entries(annotationKeys).map(([field, key]) => [field, annotations[key]]);
  const record = Object.fromEntries(fields) as BundleRecord;
  return record.packageName && record.name ? record : undefined;
}

const [kindLabel, nameLabel] = ["chandler.dev/owner-kind", "chandler.dev/owner-name"];

export const ownerLabels = (extension: string): Record<string, string> => ({
  [kindLabel]: "ClusterExtension",
  [nameLabel]: extension,
});

/** For the URL of a list. */
export const ownedBy = (extension: string, ...more: string[]): string =>
  `labelSelector=${encodeURIComponent([`${kindLabel}=ClusterExtension`, `${nameLabel}=${extension}`, ...more].join())}`;

/** The name of the extension that something belongs to. */
export const extensionOf = ({ metadata: { labels } }: ClusterObject): string | undefined =>
  labels?.[kindLabel] === "ClusterExtension" ? labels[nameLabel] : undefined;

/** The name of an extension's object deployment or Helm release: its own, where that is allowed. */
export function groupNameOf(extension: string): string {
  if (!groupNameProblem(extension)) return extension;
  const stem = extension.replaceAll(".", "-").replace(/^(?![a-z])/, "x");
  return `${stem.slice(0, 43)}-${createHash("sha256").update(extension).digest("hex").slice(0, 8)}`;
}

/** Of the certificates that Chandler issues. */
export const certificateAnnotations = {
  /** On the Secret, and on whatever is given its CA. */
  label: "chandler.dev/webhook-certificate",
  /** On the Secret: the Service that the certificate is for. */
  service: "chandler.dev/service-name",
  /** The Secret's namespace and name. */
  injectFrom: "chandler.dev/inject-ca-from",
};

// These labels and names tie objects in the cluster to their extension.
import { createHash } from "node:crypto";
import type { ClusterObject } from "../../cluster/client.ts";
import { groupNameProblem } from "../objectdeployment/rollout-fields.ts";

const [kindLabel, nameLabel] = ["chandler.dev/owner-kind", "chandler.dev/owner-name"];

export const ownerLabels = (extension: string): Record<string, string> => ({
  [kindLabel]: "ClusterExtension",
  [nameLabel]: extension,
});

/** Returns the query parameter that lists the extension's objects. */
export const ownedBy = (extension: string, ...more: string[]): string =>
  `labelSelector=${encodeURIComponent([`${kindLabel}=ClusterExtension`, `${nameLabel}=${extension}`, ...more].join())}`;

/** Returns the name of the extension that an object belongs to. */
export const extensionOf = ({ metadata: { labels } }: ClusterObject): string | undefined =>
  labels?.[kindLabel] === "ClusterExtension" ? labels[nameLabel] : undefined;

/** An object deployment or Helm release has its extension's name, or a hashed form if that name is not valid. */
export function groupNameOf(extension: string): string {
  if (!groupNameProblem(extension)) return extension;
  const stem = extension.replaceAll(".", "-").replace(/^(?![a-z])/, "x");
  return `${stem.slice(0, 43)}-${createHash("sha256").update(extension).digest("hex").slice(0, 8)}`;
}

/** These keys mark the certificates that Chandler issues. */
export const certificateAnnotations = {
  /** This label is on the Secret, and on each object that is given its CA. */
  label: "chandler.dev/webhook-certificate",
  /** This annotation on the Secret names the Service that the certificate is for. */
  service: "chandler.dev/service-name",
  /** This annotation gives the namespace and name of the Secret whose CA an object needs. */
  injectFrom: "chandler.dev/inject-ca-from",
};

// A ComponentFeed records on each of its ComponentVersions whether a signature vouches for it.
import type { Problem } from "../../lib/errors/reason-error.ts";
import type { KubeObject } from "../generic/object-meta.ts";

/** This annotation lists a hash of each entry of spec.verify that the version has passed. */
export const verifiedByAnnotation = "chandler.dev/verified-by";
/** This annotation names the Component whose spec.verify the version does not meet. */
export const notVerifiedAnnotation = "chandler.dev/not-verified";

export const notVerified = "NotVerified";

export function verificationProblem({ metadata }: KubeObject): Problem | undefined {
  const component = metadata.annotations?.[notVerifiedAnnotation];
  if (component === undefined) return undefined;
  const message = `the ComponentVersion ${metadata.name} has not passed spec.verify of the Component ${component}; see that Component, and status.skipped of its feed`;
  return { reason: notVerified, message };
}

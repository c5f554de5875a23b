// A ComponentFeed records on each of its ComponentVersions whether a signature vouches for it.
import type { Problem } from "../../lib/errors/reason-error.ts";
import type { KubeObject } from "../generic/object-meta.ts";

/** This annotation lists a hash of each key that the version has passed. */
export const verifiedByAnnotation = "chandler.dev/verified-by";
/** This annotation names the Component, or ComponentFeed/NAME, whose `verify` the version does not meet. */
export const notVerifiedAnnotation = "chandler.dev/not-verified";

export const notVerified = "NotVerified";

export function verificationProblem({ metadata }: KubeObject): Problem | undefined {
  const verifier = metadata.annotations?.[notVerifiedAnnotation];
  if (verifier === undefined) return undefined;
  const [, feed] = verifier.split("/");
  const check = feed
    ? `spec.scan.verify of the ComponentFeed ${feed}; see that feed's status`
    : `spec.verify of the Component ${verifier}; see that Component, and status.skipped of its feed`;
  const message = `the ComponentVersion ${metadata.name} has not passed ${check}`;
  return { reason: notVerified, message };
}

import { ReasonError } from "../../../lib/errors/reason-error.ts";

export type ResolveReason = "CheckVersionFailed" | "GetRepositoryFailed" | "GetComponentVersionFailed";

/** Says what `step` was about when it fails. An inner ReasonError keeps its reason. */
export async function explained<T>(
  reason: ResolveReason,
  subject: string,
  step: () => T | Promise<T>,
): Promise<T> {
  try {
    return await step();
  } catch (cause) {
    const message = `${subject}: ${(cause as Error).message}`;
    throw new ReasonError(cause instanceof ReasonError ? cause.reason : reason, message, { cause });
  }
}

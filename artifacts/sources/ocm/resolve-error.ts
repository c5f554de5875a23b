import { ReasonError } from "../../../lib/errors/reason-error.ts";

export type ResolveReason = "CheckVersionFailed" | "GetRepositoryFailed" | "GetComponentVersionFailed";

/** Puts `subject` before the message of a failed step. An inner ReasonError keeps its reason. */
export async function wrapErrors<T>(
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

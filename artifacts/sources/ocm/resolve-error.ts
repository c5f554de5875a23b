export type ResolveReason = "CheckVersionFailed" | "GetRepositoryFailed" | "GetComponentVersionFailed";

/** `reason` and `message` are fit for a Component's Ready condition. */
export class ResolveError extends Error {
  override readonly name = "ResolveError";
  readonly reason: ResolveReason;

  constructor(reason: ResolveReason, message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}

/** Says what `step` was about when it fails. An inner ResolveError keeps its reason. */
export async function explained<T>(
  reason: ResolveReason,
  subject: string,
  step: () => T | Promise<T>,
): Promise<T> {
  try {
    return await step();
  } catch (cause) {
    const message = `${subject}: ${(cause as Error).message}`;
    throw new ResolveError(cause instanceof ResolveError ? cause.reason : reason, message, { cause });
  }
}

import { messageOf } from "../../lib/errors/message.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { memoryLimitExceeded } from "../../lib/memory/limit.ts";
import { ContentLostError } from "../../storage/content-store.ts";
import { CompactedError, InDoubtError, StorageFullError, UnavailableError } from "../../storage/log.ts";

export interface Cause {
  reason: string;
  message: string;
  field?: string;
}

export interface StatusDetails {
  name?: string;
  group?: string;
  kind?: string;
  uid?: string;
  causes?: Cause[];
  retryAfterSeconds?: number;
}

export interface Status {
  kind: "Status";
  apiVersion: "v1";
  metadata: { continue?: string };
  status: "Success" | "Failure";
  message?: string;
  reason?: string;
  details?: StatusDetails;
  code?: number;
}

/** An error needs only these names of a kind. */
export interface Named {
  group: string;
  kind: string;
  plural: string;
}

const codes = {
  BadRequest: 400,
  Unauthorized: 401,
  Forbidden: 403,
  NotFound: 404,
  MethodNotAllowed: 405,
  NotAcceptable: 406,
  AlreadyExists: 409,
  Conflict: 409,
  Expired: 410,
  RequestEntityTooLarge: 413,
  UnsupportedMediaType: 415,
  Invalid: 422,
  TooManyRequests: 429,
  InternalError: 500,
  ServiceUnavailable: 503,
  Timeout: 504,
  InsufficientStorage: 507,
} as const;

export type Reason = keyof typeof codes;

/** A client sees an ApiError as a Kubernetes Status. */
export class ApiError extends Error {
  readonly status: Status & { code: number };

  constructor(reason: Reason, message: string, details?: StatusDetails) {
    super(message);
    const failure = { message, reason, details, code: codes[reason] };
    this.status = { kind: "Status", apiVersion: "v1", metadata: {}, status: "Failure", ...failure };
  }
}

/** A webhook, a policy or a quota refused a write, or failed in a way that refuses it. */
export class AdmissionError extends ApiError {}

/** A webhook may give any reason, which then says nothing of the stored object. */
export function hasReason(error: unknown, ...reasons: Reason[]): boolean {
  if (error instanceof AdmissionError) return false;
  return error instanceof ApiError && reasons.includes(error.status.reason as Reason);
}

export function toApiError(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  if (error instanceof CompactedError)
    return new ApiError("Expired", `too old resource version: ${error.message}`);
  if (error instanceof ContentLostError) return unavailable(`${error.message}; it is being loaded again`);
  if (error instanceof UnavailableError) return unavailable(error.message);
  if (error instanceof StorageFullError) return new ApiError("InsufficientStorage", error.message);
  if (error instanceof ReasonError && error.reason === memoryLimitExceeded) return unavailable(error.message);
  // This error has no Retry-After, which would make clients repeat the write by themselves.
  if (error instanceof InDoubtError) return new ApiError("Timeout", error.message);
  return new ApiError("InternalError", `Internal error occurred: ${messageOf(error)}`);
}

export const badRequest = (message: string): ApiError => new ApiError("BadRequest", message);

export const unavailable = (message: string): ApiError =>
  new ApiError("ServiceUnavailable", message, { retryAfterSeconds: 1 });

export const resourceName = ({ plural, group }: Omit<Named, "kind">): string =>
  group ? `${plural}.${group}` : plural;

function about(kind: Omit<Named, "kind">, name: string): StatusDetails {
  return { name, group: kind.group || undefined, kind: kind.plural };
}

export function notFound(kind: Omit<Named, "kind">, name: string): ApiError {
  return new ApiError("NotFound", `${resourceName(kind)} "${name}" not found`, about(kind, name));
}

export function alreadyExists(kind: Named, name: string): ApiError {
  return new ApiError("AlreadyExists", `${resourceName(kind)} "${name}" already exists`, about(kind, name));
}

export function conflict(kind: Named, name: string, why: string): ApiError {
  const message = `Operation cannot be fulfilled on ${resourceName(kind)} "${name}": ${why}`;
  return new ApiError("Conflict", message, about(kind, name));
}

export function forbidden(kind: Omit<Named, "kind">, name: string, why: string, causes?: Cause[]): ApiError {
  const subject = name ? `${resourceName(kind)} "${name}"` : resourceName(kind);
  return new ApiError("Forbidden", `${subject} is forbidden: ${why}`, { ...about(kind, name), causes });
}

const maxCauses = 50;

export function invalid({ kind, group }: Omit<Named, "plural">, name: string, allCauses: Cause[]): ApiError {
  const causes = allCauses.slice(0, maxCauses);
  const list = causes.map((cause) => `${cause.field}: ${cause.message}`).join(", ");
  const message = `${kind}.${group} "${name}" is invalid: ${causes.length > 1 ? `[${list}]` : list}`;
  return new ApiError("Invalid", message, { name, group, kind, causes });
}

/** Builds the refusal of request parameters, such as ListOptions. */
export function invalidOptions(kind: string, ...causes: Cause[]): ApiError {
  return invalid({ kind, group: "meta.k8s.io" }, "", causes);
}

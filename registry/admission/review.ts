// An AdmissionReview tells a webhook about a write, and carries the webhook's response.
import { randomUUID } from "node:crypto";
import type { User } from "../../cluster/reviews.ts";
import { isJsonObject, type JsonObject } from "../../lib/json/object.ts";
import {
  AdmissionError,
  type ApiError,
  type Cause,
  forbidden,
  type Reason,
  type Status,
} from "../generic/errors.ts";
import { apiVersionName } from "../generic/kind.ts";
import { type Attributes, operationOf, subjectOf } from "../generic/writes/admission.ts";
import type { Webhook, WebhookType } from "./configurations.ts";

export interface AdmissionResponse {
  allowed: boolean;
  status?: Partial<Status>;
  warnings: string[];
  patch: unknown[];
}

const reviewGroup = "admission.k8s.io";
const optionsKinds = { CREATE: "CreateOptions", UPDATE: "UpdateOptions", DELETE: "DeleteOptions" };

/** Builds the request without its objects, which is also what expressions see. */
export function buildRequest(write: Attributes, user: User): JsonObject {
  const { dryRun = false, writer, fieldValidation, propagationPolicy, preconditions } = write.options;
  const { group, kind: kindName, plural } = write.kind;
  const kind = { group, version: apiVersionName, kind: kindName };
  const resource = { group, version: apiVersionName, resource: plural };
  const { namespace, name } = subjectOf(write);
  const operation = operationOf(write);
  return {
    kind,
    resource,
    subResource: writer?.subresource,
    requestKind: kind,
    requestResource: resource,
    requestSubResource: writer?.subresource,
    name: name || undefined,
    namespace: namespace || undefined,
    operation,
    userInfo: { ...user, extra: Object.keys(user.extra ?? {}).length > 0 ? user.extra : undefined },
    dryRun,
    options: {
      apiVersion: "meta.k8s.io/v1",
      kind: optionsKinds[operation],
      dryRun: dryRun ? ["All"] : undefined,
      fieldManager: writer?.manager,
      fieldValidation,
      propagationPolicy,
      preconditions: (preconditions?.uid ?? preconditions?.resourceVersion) ? preconditions : undefined,
    },
  };
}

export interface Review {
  apiVersion: string;
  kind: string;
  request: JsonObject & { uid: string };
}

export function buildReview({ admissionReviewVersions }: Webhook, write: Attributes, user: User): Review {
  const version = admissionReviewVersions.find((other) => other === "v1" || other === "v1beta1");
  if (!version) throw new Error("its admissionReviewVersions must include v1 or v1beta1");
  const objects = { object: write.object ?? null, oldObject: write.old ?? null };
  return {
    apiVersion: `${reviewGroup}/${version}`,
    kind: "AdmissionReview",
    request: { uid: randomUUID(), ...buildRequest(write, user), ...objects },
  };
}

/** Throws when the reply is no proper answer, which the failure policy then judges. */
export function parseResponse(review: Review, reply: unknown, type: WebhookType): AdmissionResponse {
  const response = isJsonObject(reply) ? reply.response : undefined;
  if (!isJsonObject(reply) || !isJsonObject(response)) throw new Error("its reply has no response");
  const { uid, allowed, status, warnings, patch, patchType } = response;
  if (typeof (allowed ?? false) !== "boolean" || typeof (patch ?? "") !== "string")
    throw new Error("in its response, allowed must be a boolean and patch a string");
  if (review.apiVersion === `${reviewGroup}/v1`) {
    if (uid !== review.request.uid) throw new Error("its response.uid is not that of the request");
    if (reply.apiVersion !== review.apiVersion || reply.kind !== review.kind)
      throw new Error(`its reply is not an ${review.apiVersion} ${review.kind}`);
    if (type === "validating" && (patch || patchType))
      throw new Error("a validating webhook may not return a patch");
    if (patch ? patchType !== "JSONPatch" : patchType)
      throw new Error("response.patch and a response.patchType of JSONPatch must come together");
  }
  return {
    allowed: allowed === true,
    status: isJsonObject(status) ? status : undefined,
    warnings: Array.isArray(warnings) ? warnings.filter((warning) => typeof warning === "string") : [],
    patch: allowed && patch && type === "mutating" ? parsePatch(patch as string) : [],
  };
}

function parsePatch(base64: string): unknown[] {
  let operations: unknown;
  try {
    operations = JSON.parse(Buffer.from(base64, "base64").toString()) ?? [];
  } catch {
    // The patch is refused below, because the parser's message would quote it.
  }
  if (!Array.isArray(operations)) throw new Error("its response.patch is not a JSON patch in base64");
  return operations;
}

/** The webhook chooses the code and the reason, but cannot make a refusal read as a success. */
export function denialError(
  name: string,
  { message, reason, code = 0, details }: Partial<Status> = {},
): ApiError {
  const why = [message, reason].find((text) => text && typeof text === "string");
  const error = new AdmissionError(
    "BadRequest",
    `admission webhook "${name}" denied the request${why ? `: ${why}` : " without explanation"}`,
  );
  error.status.reason = typeof reason === "string" ? reason : undefined;
  error.status.details = isJsonObject(details) ? details : undefined;
  if (Number.isInteger(code) && code >= 400 && code <= 599) error.status.code = code;
  return error;
}

/** kube-apiserver words a refusal as "forbidden" whatever its reason. */
export function forbiddenWrite(
  write: Attributes,
  why: string,
  reason: Reason = "Forbidden",
  causes?: Cause[],
): ApiError {
  const { message, status } = forbidden(write.kind, subjectOf(write).name, why, causes);
  return new AdmissionError(reason, message, status.details);
}

export const internalError = (why: string): ApiError =>
  new AdmissionError("InternalError", `Internal error occurred: ${why}`);

// This module parses the body and the parameters of a write.
import { isJsonObject } from "../../lib/json/object.ts";
import { valueAt } from "../../lib/json/path.ts";
import { decodeText } from "../../lib/text/decode.ts";
import {
  forbiddenValue,
  invalidValue,
  requiredValue,
  tooLong,
  unsupportedValue,
} from "../../registry/generic/causes.ts";
import { ApiError, badRequest, invalid, invalidOptions } from "../../registry/generic/errors.ts";
import type { Caller } from "../../registry/generic/writes/admission.ts";
import type { DeleteOptions } from "../../registry/generic/writes/lifecycle.ts";
import { type Body, parseJsonBody, parseYamlBody } from "../../registry/generic/writes/request-body.ts";
import type { WriteOptions } from "../../registry/generic/writes/store.ts";
import { AuditAnnotations } from "../../registry/observability/audit.ts";
import { parseMediaType } from "../negotiation.ts";
import { booleanParameter, integerParameter } from "../request-info.ts";
import { collectWarnings } from "../responses.ts";
import type { Call } from "./call.ts";

export const objectMediaTypes = ["application/json", "application/yaml"];

export const patchTypes = {
  "application/json-patch+json": "json",
  "application/merge-patch+json": "merge",
  "application/apply-patch+yaml": "apply",
} as const;

const maxManagerLength = 128;
/** kube-apiserver allows a write this long, which covers one webhook at its slowest. */
const admissionTimeoutMs = 34_000;

export function requireMediaType<T extends string>({ request }: Call, accepted: readonly T[]): T {
  const { type } = parseMediaType(request.headers["content-type"] || "application/json");
  if (accepted.includes(type as T)) return type as T;
  const message = `the body of the request was in an unknown format - accepted media types include: ${accepted.join(", ")}`;
  throw new ApiError("UnsupportedMediaType", message);
}

function parseBody(call: Call, accepted: readonly string[] = objectMediaTypes): Body {
  const isYaml = requireMediaType(call, accepted).endsWith("yaml");
  const text = decodeText((call.request.body as Buffer | undefined) ?? Buffer.alloc(0));
  return isYaml ? parseYamlBody(text) : parseJsonBody(text);
}

/** Parses an object or a patch, and refuses one with a number that would not be stored as it was written. */
export function parseObjectBody(call: Call, accepted?: readonly string[]): Body {
  const body = parseBody(call, accepted);
  const name = valueAt(body.value, "metadata.name");
  if (typeof name === "string") call.request.sentName = name;
  if (body.inexact?.length)
    throw invalid(call.kind, call.target.name || (call.request.sentName ?? ""), body.inexact);
  return body;
}

type OptionsKind = "CreateOptions" | "UpdateOptions" | "PatchOptions" | "DeleteOptions";

function buildCaller({ request, reply }: Call): Caller {
  const { add: annotate } = (request.annotations = new AuditAnnotations());
  const deadline = performance.now() + admissionTimeoutMs;
  return { user: request.user, deadline, warn: collectWarnings(reply), annotate };
}

export function parseWriteOptions(call: Call, kind: OptionsKind): WriteOptions {
  const { request, parameters } = call;
  const caller = buildCaller(call);
  const manager = parameters.get("fieldManager") ?? "";
  if (manager.length > maxManagerLength)
    throw invalidOptions(kind, tooLong("fieldManager", maxManagerLength));
  if (/\p{C}/u.test(manager))
    throw invalidOptions(kind, invalidValue("fieldManager", manager, "must be printable"));
  const agent = request.headers["user-agent"]
    ?.split("/")[0]
    ?.replace(/\p{C}/gu, "")
    .slice(0, maxManagerLength);
  return {
    writer: {
      manager: manager || agent || "unknown",
      subresource: request.info.resource?.subresource as "status" | undefined,
    },
    dryRun: isDryRun(kind, parameters.getAll("dryRun")),
    fieldValidation: oneOf(kind, "fieldValidation", parameters.get("fieldValidation") || undefined, [
      "Ignore",
      "Strict",
      "Warn",
    ]),
    warn: caller.warn,
    caller,
  };
}

export function parseForce({ parameters }: Call, isApply: boolean): boolean {
  const force = booleanParameter(parameters, "force");
  if (isApply && !parameters.get("fieldManager")) {
    throw invalidOptions("PatchOptions", requiredValue("fieldManager", "is required for apply patch"));
  }
  if (!isApply && force !== undefined) {
    throw invalidOptions("PatchOptions", forbiddenValue("force", "may not be specified for non-apply patch"));
  }
  return force ?? false;
}

/** Reads the options from the body if there is one, and else from the query. A dry run in either place counts. */
export function parseDeleteOptions(call: Call): DeleteOptions {
  const { parameters, request } = call;
  // No kind has a grace period, so the parameter is only checked.
  integerParameter(parameters, "gracePeriodSeconds");
  const given = (request.body as Buffer | undefined)?.length
    ? parseBody(call).value
    : {
        propagationPolicy: parameters.get("propagationPolicy"),
        orphanDependents: booleanParameter(parameters, "orphanDependents"),
        preconditions: {
          uid: parameters.get("uid"),
          resourceVersion: call.target.name ? parameters.get("resourceVersion") : null,
        },
      };
  if (!isJsonObject(given)) throw badRequest("the body of a delete must be DeleteOptions");
  const { uid, resourceVersion } = isJsonObject(given.preconditions)
    ? given.preconditions
    : { uid: given.preconditions };
  const { propagationPolicy, orphanDependents, dryRun } = given;
  if (
    [uid, resourceVersion].some((value) => value != null && typeof value !== "string") ||
    typeof (orphanDependents ?? false) !== "boolean"
  ) {
    throw badRequest("in DeleteOptions, preconditions must hold strings, and orphanDependents be a boolean");
  }
  if (propagationPolicy != null && orphanDependents != null) {
    const why = "orphanDependents and propagationPolicy cannot be both set";
    throw invalidOptions("DeleteOptions", invalidValue("propagationPolicy", propagationPolicy, why));
  }
  const legacyPolicy = orphanDependents == null ? undefined : orphanDependents ? "Orphan" : "Background";
  return {
    propagationPolicy: oneOf("DeleteOptions", "propagationPolicy", propagationPolicy ?? legacyPolicy, [
      "Foreground",
      "Background",
      "Orphan",
    ]),
    preconditions: {
      uid: (uid ?? undefined) as string | undefined,
      resourceVersion: (resourceVersion ?? undefined) as string | undefined,
    },
    dryRun: isDryRun("DeleteOptions", [...parameters.getAll("dryRun"), ...[dryRun ?? []].flat()]),
    caller: buildCaller(call),
  };
}

function isDryRun(kind: OptionsKind, values: unknown[]): boolean {
  return values.map((value) => oneOf(kind, "dryRun", value, ["All"])).length > 0;
}

function oneOf<const T>(kind: OptionsKind, field: string, value: unknown, allowed: T[]): T | undefined {
  if (value === undefined || allowed.includes(value as T)) return value as T | undefined;
  throw invalidOptions(kind, unsupportedValue(field, value, allowed));
}

import { STATUS_CODES } from "node:http";
import { RetryLaterError } from "../../../lib/async/retry.ts";
import { stringFields } from "../../../lib/json/object.ts";
import { parseRetryAfter } from "../../../lib/text/retry-after.ts";
import { NotFoundError } from "../../formats/oci/manifest.ts";
import type { HttpResponse } from "../network/http-response.ts";
import type { Endpoint } from "./endpoint.ts";

const MAX_ERROR_BYTES = 64 * 1024;

/** The registry or its token server answered with this status, which is neither a success nor 404. */
export class RegistryError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }

  static is(error: unknown, ...statuses: number[]): error is RegistryError {
    return error instanceof RegistryError && statuses.includes(error.status);
  }
}

/**
 * Reads the registry's error code, such as MANIFEST_UNKNOWN. The free text is left out, since a server
 * may echo the request's credentials there.
 */
async function readErrorCode(response: HttpResponse): Promise<string | undefined> {
  const body = await response.jsonObject("the error", MAX_ERROR_BYTES).catch(() => undefined);
  const { code } = stringFields(Array.isArray(body?.errors) ? body.errors[0] : undefined);
  return code && /^[A-Z_]{1,40}$/.test(code) ? code : undefined;
}

function advice(response: HttpResponse, { credential, skippedHelper, isPush }: Partial<Endpoint>): string {
  if (response.status === 401 || response.status === 403) {
    if (skippedHelper)
      return `; the Docker config leaves this registry to the credential helper ${JSON.stringify(skippedHelper.slice(0, 40))}, which Chandler does not run; put the login in "auths"`;
    return credential
      ? `; check that the credentials are right and may ${isPush ? "push to" : "read"} this repository`
      : `; check the name, and supply credentials for this registry in a ${isPush ? "push" : "pull"} secret`;
  }
  const retryAfter = response.header("retry-after");
  if (retryAfter === undefined) return "";
  return `; it asks to wait ${/^\d+$/.test(retryAfter) ? `${retryAfter} seconds` : `until ${retryAfter.slice(0, 40)}`}`;
}

/** Builds the error for an unsuccessful response. `what` names the thing that was requested. */
export async function readRefusal(response: HttpResponse, what: string, endpoint?: Endpoint): Promise<Error> {
  const code = await readErrorCode(response);
  const { status, url } = response;
  if (status === 404) return new NotFoundError(`${what} was not found on ${url.host}`);
  const answer = [status, STATUS_CODES[status], code && `(${code})`].filter(Boolean).join(" ");
  const message = `${url.host} answered ${answer} for ${what}${advice(response, endpoint ?? {})}`;
  const waitMs = parseRetryAfter(response.header("retry-after"));
  return waitMs > 0 ? new RetryLaterError(message, waitMs) : new RegistryError(message, status);
}

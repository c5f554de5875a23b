import { RestrictedHostError } from "./restriction.ts";

const EXPLANATIONS: [code: RegExp, explanation: string][] = [
  [/^ECONNREFUSED$/, "connection refused"],
  [/^(ENOTFOUND|EAI_AGAIN)$/, "the host name does not resolve"],
  [/^(EHOSTUNREACH|ENETUNREACH)$/, "no route to the host"],
  [/^(ETIMEDOUT|UND_ERR_CONNECT_TIMEOUT)$/, "the connection timed out"],
  [/^UND_ERR_(HEADERS|BODY)_TIMEOUT$/, "timed out waiting for an answer"],
  [
    /^(ECONNRESET|EPIPE|UND_ERR_SOCKET|UND_ERR_RES_CONTENT_LENGTH_MISMATCH)$/,
    "the connection closed before the answer was complete",
  ],
  [
    /SELF_SIGNED_CERT|UNABLE_TO_(GET_ISSUER_CERT|VERIFY_LEAF_SIGNATURE)/,
    "its certificate is signed by an unknown authority; give the server that CA with --registry-ca",
  ],
  [
    /^(EPROTO|ERR_SSL_(WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG))$/,
    "it does not answer in TLS; if it serves plain HTTP, name it with --plain-http",
  ],
];

function codeOf(error: unknown): string {
  return String((error as NodeJS.ErrnoException | undefined)?.code);
}

/** A peer may drop any connection that sat idle in a pool. */
export function isDroppedConnection(error: unknown): boolean {
  return ["ECONNRESET", "EPIPE", "UND_ERR_SOCKET"].includes(codeOf(error));
}

/** Rewords a socket or TLS error for someone who reads it in a condition. */
export function explainFailure(peer: string, error: unknown): Error {
  if (error instanceof RestrictedHostError) return error;
  const explanation = EXPLANATIONS.find(([code]) => code.test(codeOf(error)))?.[1];
  const message = explanation ?? (error instanceof Error ? error.message : String(error));
  return new Error(`cannot read from ${peer}: ${message}`, { cause: error });
}

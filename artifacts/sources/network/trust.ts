import { existsSync, readFileSync } from "node:fs";
import { createSecureContext, rootCertificates, type SecureContext } from "node:tls";

/** Naming any CA replaces the default ones, so this returns those too, as PEM. */
export function withDefaultAuthorities(caCertificates: string[]): string[] {
  const extraFile = process.env.NODE_EXTRA_CA_CERTS;
  const extra = extraFile && existsSync(extraFile) ? [readFileSync(extraFile, "utf8")] : [];
  return [...rootCertificates, ...extra, ...caCertificates];
}

/** Making one parses every default CA, which is too slow to do for each poll or push. */
const contexts = new WeakMap<string[], SecureContext>();

/** Undefined where the default CAs are all there is to trust. */
export function createSecureContextTrusting(caCertificates: string[]): SecureContext | undefined {
  if (caCertificates.length > 0 && !contexts.has(caCertificates))
    contexts.set(caCertificates, createSecureContext({ ca: withDefaultAuthorities(caCertificates) }));
  return contexts.get(caCertificates);
}

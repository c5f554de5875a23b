// This file decides whether the certificates that came with a signature lead to a configured root.
import type { X509Certificate } from "node:crypto";
import {
  chainProblem,
  describeCertificate,
  isSignedBy,
  keyUsages,
  maxChainLength,
} from "../../../lib/pki/chain.ts";

/** `embedded` is what the signature carries besides its leaf. */
export function checkChain(
  leaf: X509Certificate,
  embedded: X509Certificate[],
  roots: X509Certificate[],
): void {
  if (embedded.length >= maxChainLength)
    throw new Error(`it carries more than ${maxChainLength} certificates`);
  const selfSigned = [leaf, ...embedded].find((certificate) => isSignedBy(certificate, certificate));
  if (selfSigned) {
    const name = describeCertificate(selfSigned).replace("the certificate", "the self-signed certificate");
    throw new Error(`it carries ${name}; a root must be configured instead`);
  }
  // Unlike an authority, a signer must name this usage.
  if (!leaf.keyUsage?.includes(keyUsages["code signing"]))
    throw new Error(`${describeCertificate(leaf)} is not for code signing`);
  const problem = chainProblem([leaf, ...embedded], roots, "code signing");
  if (problem) throw new Error(problem);
}

/** `stated` is a distinguished name, or a common name alone. The leaf's issuer must have all its attributes. */
export function checkIssuer(leaf: X509Certificate, stated: string): void {
  const plain = (attribute: string): string =>
    attribute
      .trim()
      .replace(/^(\w+) *= */, (_, type: string) => `${type.toUpperCase()}=`)
      .replace(/\\(.)/g, "$1");
  const actual = (leaf.issuer ?? "").split(/\n| \+ /).map(plain);
  const wanted = stated.includes("=") ? stated.split(/(?<!\\)[,+]/) : [`CN=${stated}`];
  if (!wanted.every((attribute) => actual.includes(plain(attribute)))) {
    throw new Error(
      `it names the issuer "${stated}", but its certificate was issued by "${actual.join(",")}"`,
    );
  }
}

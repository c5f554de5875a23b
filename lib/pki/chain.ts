// TLS checks a chain only during a handshake, against fixed authorities, so other chains are checked here.
import type { X509Certificate } from "node:crypto";
import { createRequire } from "node:module";
import type * as forge from "node-forge";

/** These are the object identifiers of the extended key usages. */
export const keyUsages = {
  "client authentication": "1.3.6.1.5.5.7.3.2",
  "code signing": "1.3.6.1.5.5.7.3.3",
};
export const maxChainLength = 10;

const anyUsage = "2.5.29.37.0";
const basicConstraints = "2.5.29.19";
const require = createRequire(import.meta.url);

type KeyUsage = keyof typeof keyUsages;

/** Says why the chain, leaf first, does not lead to one of `roots` right now. A root need not be self-signed. */
export function chainProblem(
  chain: readonly X509Certificate[],
  roots: readonly X509Certificate[],
  usage: KeyUsage,
): string | undefined {
  const [leaf, ...intermediates] = chain;
  if (!leaf) return "there is no certificate";
  if (!allowsUsage(leaf, usage)) return `${describeCertificate(leaf)} is not for ${usage}`;
  if (!isCurrent(leaf)) return describeValidity(leaf);

  let current = leaf;
  for (let depth = 0; !roots.some((root) => root.raw.equals(current.raw)); depth++) {
    // A renewed authority has several certificates, and one good one is enough.
    const issuers = [...roots, ...intermediates].filter(
      (other) => other !== current && isSignedBy(current, other),
    );
    if (issuers.length === 0 || depth >= maxChainLength)
      return `${describeCertificate(current)} does not lead to the configured root`;
    const problems = issuers.map((issuer) => issuerProblem(issuer, depth, usage));
    const issuer = issuers[problems.indexOf(undefined)];
    if (!issuer) return problems[0];
    current = issuer;
  }
  return undefined;
}

export function describeCertificate({ subject }: X509Certificate): string {
  return `the certificate "${(subject ?? "").replaceAll("\n", ",")}"`;
}

export function isSignedBy(certificate: X509Certificate, issuer: X509Certificate): boolean {
  return certificate.issuer === issuer.subject && certificate.verify(issuer.publicKey);
}

/** Node gives the extended key usages as `keyUsage`. A certificate that lists none allows all. */
function allowsUsage({ keyUsage }: X509Certificate, usage: KeyUsage): boolean {
  return !keyUsage || keyUsage.includes(keyUsages[usage]) || keyUsage.includes(anyUsage);
}

function isCurrent({ validFrom, validTo }: X509Certificate): boolean {
  return Date.parse(validFrom) <= Date.now() && Date.now() <= Date.parse(validTo);
}

function describeValidity(certificate: X509Certificate): string {
  return `${describeCertificate(certificate)} is only valid from ${certificate.validFrom} to ${certificate.validTo}`;
}

function issuerProblem(
  issuer: X509Certificate,
  intermediatesBelow: number,
  usage: KeyUsage,
): string | undefined {
  const name = describeCertificate(issuer);
  if (!isCurrent(issuer)) return describeValidity(issuer);
  if (!issuer.ca) return `${name} may not issue certificates`;
  if (!allowsUsage(issuer, usage)) return `${name} may not issue certificates for ${usage}`;
  if (intermediatesBelow > 0 && intermediatesBelow > readPathLengthLimit(issuer))
    return `the chain is longer than ${name} allows`;
  return undefined;
}

/** node:crypto does not expose this limit, and node-forge reads whole certificates only when they are RSA. */
function readPathLengthLimit(certificate: X509Certificate): number {
  // Forge is slow to load, and most chains have no intermediate.
  const { asn1 } = require("node-forge") as typeof forge;
  const members = (node?: forge.asn1.Asn1): forge.asn1.Asn1[] =>
    Array.isArray(node?.value) ? node.value : [];
  const [body] = members(asn1.fromDer(certificate.raw.toString("binary")));
  const wrapper = members(body).find(
    ({ tagClass, type }) => tagClass === asn1.Class.CONTEXT_SPECIFIC && Number(type) === 3,
  );
  const extension = members(members(wrapper)[0])
    .map(members)
    .find(([id]) => id?.value === asn1.oidToDer(basicConstraints).getBytes());
  const encoded = extension?.at(-1)?.value;
  if (typeof encoded !== "string") return Number.POSITIVE_INFINITY;
  const limit = members(asn1.fromDer(encoded)).find(({ type }) => type === asn1.Type.INTEGER)?.value;
  return typeof limit === "string" ? asn1.derToInteger(limit) : Number.POSITIVE_INFINITY;
}

import { X509Certificate } from "node:crypto";
import type { DetailedPeerCertificate, TLSSocket } from "node:tls";
import { chainProblem, maxChainLength } from "../../lib/pki/chain.ts";

export interface ClientCertificate {
  commonName: string;
  organizations: string[];
  /** The chain is as the client sent it, leaf first. */
  chain: X509Certificate[];
}

export function clientCertificateOf(socket: TLSSocket): ClientCertificate | undefined {
  const leaf = socket.getPeerCertificate(true) as DetailedPeerCertificate | null;
  if (!leaf?.raw) return undefined;
  const links = new Set<DetailedPeerCertificate>();
  for (
    let link = leaf;
    link?.raw && !links.has(link) && links.size < maxChainLength;
    link = link.issuerCertificate
  ) {
    links.add(link);
  }
  return {
    commonName: [leaf.subject?.CN ?? ""].flat().at(-1) ?? "",
    organizations: [leaf.subject?.O ?? []].flat(),
    chain: [...links].map(({ raw }) => new X509Certificate(raw)),
  };
}

export function isIssuedUnder(
  { chain }: ClientCertificate,
  authorities: readonly X509Certificate[],
): boolean {
  return chainProblem(chain, authorities, "client authentication") === undefined;
}

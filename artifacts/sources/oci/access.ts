// How sources may be reached. Plain data, because it is passed to worker threads.
import type { Credential } from "../../formats/oci/docker-config.ts";

export interface Restriction {
  /** Hosts that a flag names: only these may be loopback or link-local. */
  namedHosts: string[];
  /** When set, no other host may be reached. */
  allowedHosts?: string[];
}

export interface SourceAccess {
  mirrors: { from: string; to: string }[];
  plainHttpHosts: string[];
  /** PEM, trusted in addition to the system's. */
  caCertificates: string[];
  credentials: Credential[];
  /** Set for namespaced objects in a cluster, which must not borrow the server's place in the network. */
  restriction?: Restriction;
}

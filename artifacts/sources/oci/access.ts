// The rules for reaching sources are plain data, because they are passed to worker threads.
import type { Credential } from "../../formats/oci/docker-config.ts";

export interface Restriction {
  /** Only these hosts, which a flag names, may be loopback or link-local. */
  namedHosts: string[];
  /** When this is set, no other host may be reached. */
  allowedHosts?: string[];
}

/** A rule replaces the prefix `from` of an image's name with `to`. Each is a registry, or a path in one. */
export interface ImageMirror {
  from: string;
  to: string;
}

export interface SourceAccess {
  mirrors: ImageMirror[];
  plainHttpHosts: string[];
  /** These PEM certificates are trusted in addition to the system's. */
  caCertificates: string[];
  credentials: Credential[];
  /** Namespaced objects in a cluster are restricted, so that they cannot borrow the server's place in the network. */
  restriction?: Restriction;
}

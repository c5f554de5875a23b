import { X509Certificate } from "node:crypto";
import type { ClusterClient, ClusterObject } from "./client.ts";
import { Informer } from "./informer.ts";

/** kube-apiserver proves itself with these CAs, and names the user in these lower-case headers. */
export interface FrontProxy {
  authorities: X509Certificate[];
  /** An empty list allows any name. */
  allowedNames: string[];
  usernameHeaders: string[];
  uidHeaders: string[];
  groupHeaders: string[];
  extraHeaderPrefixes: string[];
}

export interface Trust {
  clientAuthorities: X509Certificate[];
  frontProxy?: FrontProxy;
}

interface ConfigMap extends ClusterObject {
  data?: Record<string, string>;
}

const configMapName = "extension-apiserver-authentication";

/** Follows the authentication configuration that the cluster publishes for aggregated servers. */
export class ClusterTrust {
  current: Trust = { clientAuthorities: [] };
  readonly informer: Informer<ConfigMap>;

  constructor(client: ClusterClient, onError: (error: Error) => void) {
    this.informer = new Informer<ConfigMap>(client, {
      path: "/api/v1/namespaces/kube-system/configmaps",
      fieldSelector: `metadata.name=${configMapName}`,
      onError,
      // A ConfigMap that is gone or unreadable leaves the last good one in force, as in Go servers.
      onChange: (objects) => {
        const data = objects.get(`kube-system/${configMapName}`)?.data;
        try {
          if (data) this.current = parseTrust(data);
        } catch (error) {
          onError(new Error(`cannot read the ConfigMap ${configMapName}: ${(error as Error).message}`));
        }
      },
    });
  }
}

function parseTrust(data: Record<string, string>): Trust {
  const names = (key: string): string[] =>
    (JSON.parse(data[`requestheader-${key}`] || "[]") as string[] | null) ?? [];
  const headers = (key: string): string[] => names(key).map((name) => name.toLowerCase());
  return {
    clientAuthorities: parseCertificates(data["client-ca-file"] ?? ""),
    frontProxy: {
      authorities: parseCertificates(data["requestheader-client-ca-file"] ?? ""),
      allowedNames: names("allowed-names"),
      usernameHeaders: headers("username-headers"),
      uidHeaders: headers("uid-headers"),
      groupHeaders: headers("group-headers"),
      extraHeaderPrefixes: headers("extra-headers-prefix"),
    },
  };
}

export function parseCertificates(bundle: string): X509Certificate[] {
  return (bundle.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).map(
    (pem) => new X509Certificate(pem),
  );
}

// Each provider is asked for a webhook's certificate in its own way.
import type { KubernetesObject } from "../../../artifacts/formats/bundle/model.ts";
import { certificateAnnotations } from "../labels.ts";
import {
  type CertificateProvider,
  certificateName,
  type Generator,
  joinNames,
  serviceHosts,
  serviceName,
  type Target,
  webhookServers,
} from "./target.ts";

interface CertificateRequest {
  /** This metadata goes on the objects that must be given the CA. */
  injection: Pick<KubernetesObject["metadata"], "labels" | "annotations">;
  serviceAnnotations?: Record<string, string>;
  objects: KubernetesObject[];
}

const providers: Record<
  CertificateProvider,
  (namespace: string, service: string, name: string) => CertificateRequest
> = {
  // The Secret is rendered empty, so that it comes and goes with the rest. The controller fills it.
  chandler(namespace, service, name) {
    const labels = { [certificateAnnotations.label]: "true" };
    return {
      injection: { labels, annotations: { [certificateAnnotations.injectFrom]: `${namespace}/${name}` } },
      objects: [
        {
          apiVersion: "v1",
          kind: "Secret",
          metadata: { name, namespace, labels, annotations: { [certificateAnnotations.service]: service } },
        },
      ],
    };
  },
  "cert-manager"(namespace, service, name) {
    const apiVersion = "cert-manager.io/v1";
    const issuer = joinNames(name, "selfsigned-issuer");
    const commonName = `${service}.${namespace}`;
    const spec = {
      secretName: name,
      // cert-manager refuses a common name of more than 64 bytes, and the DNS names are enough.
      ...(commonName.length <= 64 && { commonName }),
      dnsNames: serviceHosts(service, namespace),
      usages: ["server auth"],
      issuerRef: { name: issuer },
      duration: `${730 * 24}h0m0s`,
      renewBefore: "24h0m0s",
    };
    return {
      injection: { annotations: { "cert-manager.io/inject-ca-from": `${namespace}/${name}` } },
      objects: [
        { apiVersion, kind: "Issuer", metadata: { name: issuer, namespace }, spec: { selfSigned: {} } },
        { apiVersion, kind: "Certificate", metadata: { name, namespace }, spec },
      ],
    };
  },
  openshift: (_namespace, _service, name) => ({
    injection: { annotations: { "service.beta.openshift.io/inject-cabundle": "true" } },
    serviceAnnotations: { "service.beta.openshift.io/serving-cert-secret-name": name },
    objects: [],
  }),
};

export const requestCertificate = (
  { certificates, namespace }: Target,
  deployment: string,
): CertificateRequest =>
  providers[certificates](namespace, serviceName(deployment), certificateName(deployment));

export const certificates: Generator = (bundle, target) =>
  webhookServers(bundle).flatMap((deployment) => requestCertificate(target, deployment).objects);

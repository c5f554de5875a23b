// In a cluster, the CA lives in a Secret, which the replicas share and which outlives the data folder.
import { ClusterError, type ClusterObject, type HostCluster } from "../../cluster/client.ts";
import { Informer } from "../../cluster/informer.ts";
import { retryTransient } from "../../cluster/retry.ts";
import {
  authorityProblem,
  createAuthority,
  isValidAndFresh,
  type KeyPair,
  parseReadableCertificates,
} from "../../lib/pki/certificates.ts";
import { decodeText } from "../../lib/text/decode.ts";
import { now } from "../../registry/generic/object-meta.ts";
import { refreshAnnotation } from "../runtime/controller.ts";
import { type AuthoritySource, authorityName, type Signing } from "./certificates.ts";

interface Secret extends ClusterObject {
  data?: Record<string, string>;
}

/** A consumer must trust a CA before anything is served under it. */
export interface CaBundleConsumer {
  trust(bundle: string): void;
  trusts(certificate: string): boolean;
}

const bundleKey = "ca-bundle.crt";
const rotatedAnnotation = "chandler.dev/rotated-at";
/** Every kube-apiserver has this long to see a caBundle that one of them has reported. */
const settleMs = 5000;
/** Every replica has this long to move on, and scrapers that mount the Secret have this long to see the new CA. */
const overlapMs = 10 * 60_000;
/** These attempts take about 20 seconds, with the pauses between them. */
const attempts = 8;

/**
 * A new CA takes over in three steps, so that no request fails: it joins the bundle, then each replica
 * serves under it, and later the old one leaves the bundle.
 */
export class ClusterAuthority implements AuthoritySource {
  consumer: CaBundleConsumer | undefined;
  readonly #host: HostCluster;
  readonly #secrets: string;
  readonly #informer: Informer<Secret>;
  #onChange = (): void => {};
  #inUse: KeyPair | undefined;
  #supplied: { text: string; problem: Promise<string | undefined> } | undefined;
  #next: { certificate: string; dueAt: number } | undefined;

  constructor(host: HostCluster, onError: (error: Error) => void) {
    this.#host = host;
    this.#secrets = `/api/v1/namespaces/${host.namespace}/secrets`;
    this.#informer = new Informer(host.client, {
      path: this.#secrets,
      fieldSelector: `metadata.name=${authorityName}`,
      onChange: () => this.#onChange(),
      onError,
    });
  }

  onChange(listener: () => void): () => void {
    this.#onChange = listener;
    this.#informer.startInBackground();
    return () => this.#informer.stop();
  }

  async current(): Promise<Signing> {
    // A running server has its queue to retry for it, and must be able to stop.
    const { signer, bundle, refresh, retireInMs } = await retryTransient(this.#inUse ? 1 : attempts, () =>
      this.#read(),
    );
    this.consumer?.trust(bundle);
    if (this.#inUse && this.#inUse.certificate !== signer.certificate && !this.#isDue(signer))
      return { authority: this.#inUse, refresh, recheckMs: 1000 };
    this.#inUse = signer;
    this.#next = undefined;
    return { authority: signer, refresh, recheckMs: retireInMs };
  }

  /** Reads the CAs to trust from the cluster, because another replica may have just changed them. */
  async bundle(): Promise<string> {
    return (await this.#read()).bundle;
  }

  #isDue({ certificate }: KeyPair): boolean {
    if (this.consumer?.trusts(certificate) === false) this.#next = undefined;
    else if (this.#next?.certificate !== certificate)
      this.#next = { certificate, dueAt: performance.now() + settleMs };
    return !!this.#next && this.#next.dueAt <= performance.now();
  }

  /** Reads the Secret, after creating or repairing it if need be. */
  async #read(): Promise<{ signer: KeyPair; bundle: string; refresh?: string; retireInMs?: number }> {
    for (let attempt = 0; attempt < attempts; attempt++) {
      const secret = await this.#host.client.find<Secret>(`${this.#secrets}/${authorityName}`);
      const decodeKey = (key: string): string => decodeText(Buffer.from(secret?.data?.[key] ?? "", "base64"));
      const kept = { certificate: decodeKey("tls.crt"), key: decodeKey("tls.key") };
      const signer = secret && (await this.#isToBeKept(kept)) ? kept : await createAuthority(authorityName);

      const annotations = secret?.metadata.annotations ?? {};
      const trusted = splitCertificates(decodeKey(bundleKey));
      const needed = [signer, this.#inUse ?? signer].flatMap(({ certificate }) =>
        splitCertificates(certificate).slice(0, 1),
      );
      const isGrowing = needed.some((pem) => !trusted.includes(pem));
      const leftMs = Date.parse(annotations[rotatedAnnotation] ?? "") + overlapMs - Date.now();
      const wanted = new Set(isGrowing || leftMs > 0 ? [...trusted, ...needed] : needed);
      const bundle = [...wanted].join("");
      // A replica that has yet to move on starts the overlap again, so that the others leave its CA in.
      const isBehind = !(leftMs > 0) && new Set(needed).size > 1;
      if (!isGrowing && !isBehind && wanted.size === trusted.length) {
        const retireInMs = wanted.size > 1 ? leftMs : undefined;
        return { signer, bundle: trusted.join(""), refresh: annotations[refreshAnnotation], retireInMs };
      }
      await this.#write(secret, signer, bundle);
    }
    throw new Error(
      `something keeps changing the Secret ${this.#host.namespace}/${authorityName}; look in its managedFields for the other writer`,
    );
  }

  /** A CA of our own making is replaced when it is old or damaged. One that was supplied is its supplier's to renew. */
  async #isToBeKept(pair: KeyPair): Promise<boolean> {
    const [certificate] = parseReadableCertificates(pair.certificate);
    if (certificate?.subject === `CN=${authorityName}` && certificate.issuer === certificate.subject)
      return isValidAndFresh(pair, pair);
    const text = pair.certificate + pair.key;
    if (this.#supplied?.text !== text) this.#supplied = { text, problem: authorityProblem(pair) };
    const problem = await this.#supplied.problem;
    if (problem === undefined) return true;
    throw new Error(
      `the CA in the Secret ${this.#host.namespace}/${authorityName} ${problem}; correct its tls.crt and tls.key, or delete it to get a new CA`,
    );
  }

  /** Losing the race to another replica is no failure, because the caller then reads that replica's Secret. */
  async #write(secret: Secret | undefined, { certificate, key }: KeyPair, bundle: string): Promise<void> {
    const { client, namespace } = this.#host;
    const body = {
      metadata: {
        name: authorityName,
        resourceVersion: secret?.metadata.resourceVersion,
        annotations: { [rotatedAnnotation]: now() },
      },
      stringData: { "tls.crt": certificate, "tls.key": key, [bundleKey]: bundle },
    };
    try {
      await (secret
        ? client.request("PATCH", `${this.#secrets}/${authorityName}`, {
            body,
            contentType: "application/merge-patch+json",
          })
        : client.request("POST", this.#secrets, { body: { ...body, type: "kubernetes.io/tls" } }));
    } catch (error) {
      if (!secret && ClusterError.is(error, 404))
        throw new Error(`the namespace ${namespace} does not exist; create it, or pass --register HOST`);
      if (!ClusterError.is(error, 404, 409)) throw error;
    }
  }
}

/** Returns each certificate once and in one spelling, whatever the line endings of the text. */
export function splitCertificates(text: string): string[] {
  return [...new Set(parseReadableCertificates(text).map(String))];
}

import { createPrivateKey, X509Certificate } from "node:crypto";
import {
  type Account,
  type ClusterClient,
  type ClusterObject,
  listMetadata,
  metadataOnly,
} from "../../cluster/client.ts";
import { valueAt } from "../../lib/json/path.ts";
import { createAuthority, issueServing, isValidAndFresh } from "../../lib/pki/certificates.ts";
import { hasConverter } from "../../registry/extension/checks/crd-safety.ts";
import { certificateAnnotations, ownedBy } from "../../registry/extension/labels.ts";
import { serviceHosts } from "../../registry/extension/render/target.ts";
import { isDefinition, type Manifest, referenceOf } from "../../registry/objectdeployment/manifest.ts";
import type { ClusterAccess } from "../rollout/cluster-access.ts";

const lifeDays = 730;
export const certificateCheckMs = 3_600_000;

const secretKind = { apiVersion: "v1", kind: "Secret" };
const consumerKinds = [
  { apiVersion: "admissionregistration.k8s.io/v1", kind: "ValidatingWebhookConfiguration" },
  { apiVersion: "admissionregistration.k8s.io/v1", kind: "MutatingWebhookConfiguration" },
  { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition" },
];

type Kind = typeof secretKind;
type Found = ClusterObject & { kind: Kind; path: string };
type Files = Record<"tls.crt" | "tls.key" | "ca.crt", string>;

const encode = (text: string): string => Buffer.from(text).toString("base64");
const decode = (data: unknown): string =>
  typeof data === "string" ? Buffer.from(data, "base64").toString() : "";

/**
 * Fills the Secrets that extensions render empty, and gives their CA to whatever calls the webhooks.
 * Each certificate has a CA of its own, whose key is thrown away, so there is no key that could sign another.
 */
export class WebhookCertificates {
  readonly #cluster: ClusterAccess;
  /** For each extension, this map holds the resourceVersions at which its certificates last needed nothing. */
  readonly #checked = new Map<string, { versions: string; at: number }>();
  /** For each extension, this map names the CRDs of its newest revision that have no conversion webhook. */
  readonly #unconverted = new Map<string, string[]>();

  constructor(cluster: ClusterAccess) {
    this.#cluster = cluster;
  }

  /** A CRD cannot lose its conversion webhook while it has a caBundle, which is not the rollout's to remove. */
  withdrawFrom(extension: string, manifests: Manifest[]): void {
    const unconverted = manifests.filter((one) => isDefinition(referenceOf(one)) && !hasConverter(one));
    this.#unconverted.set(
      extension,
      unconverted.map(({ metadata }) => metadata.name),
    );
  }

  forget(extension: string): void {
    this.#checked.delete(extension);
    this.#unconverted.delete(extension);
  }

  /** Issues, renews and injects the extension's certificates. Returns whether it has any. */
  async keep(extension: string, namespace: string, account?: Account): Promise<boolean> {
    const secrets = await this.#find(extension, secretKind, `/api/v1/namespaces/${namespace}`);
    if (secrets.length === 0) return false;
    const consumers = (
      await Promise.all(consumerKinds.map((kind) => this.#find(extension, kind, `/apis/${kind.apiVersion}`)))
    ).flat();
    const unconverted = this.#unconverted.get(extension) ?? [];
    const versions = String([
      [...secrets, ...consumers].map(({ metadata }) => metadata.resourceVersion),
      unconverted,
    ]);
    const checked = this.#checked.get(extension);
    if (checked?.versions === versions && Date.now() - checked.at < certificateCheckMs) return true;

    const writer = this.#cluster.client.impersonating(account);
    const isWithdrawn = ({ kind, metadata }: Found): boolean =>
      kind.kind === "CustomResourceDefinition" && unconverted.includes(metadata.name);
    for (const consumer of consumers.filter(isWithdrawn))
      await this.#inject(writer, await this.#read(consumer), "");
    for (const secret of secrets) {
      const isItsConsumer = ({ metadata }: Found): boolean =>
        metadata.annotations?.[certificateAnnotations.injectFrom] === `${namespace}/${secret.metadata.name}`;
      await this.#keepOne(
        writer,
        secret,
        consumers.filter((consumer) => isItsConsumer(consumer) && !isWithdrawn(consumer)),
      );
    }
    this.#checked.set(extension, { versions, at: Date.now() });
    return true;
  }

  async #keepOne(writer: ClusterClient, found: Found, consumers: Found[]): Promise<void> {
    const { annotations, namespace = "" } = found.metadata;
    const hosts = serviceHosts(annotations?.[certificateAnnotations.service] ?? "", namespace);
    const secret = await this.#read<{ data?: Partial<Files> }>(found);
    const liveConsumers = await Promise.all(consumers.map((consumer) => this.#read(consumer)));
    const { data = {} } = secret;
    const held = {
      "tls.crt": decode(data["tls.crt"]),
      "tls.key": decode(data["tls.key"]),
      "ca.crt": decode(data["ca.crt"]),
    };
    const trusted = [
      held["ca.crt"],
      ...liveConsumers.flatMap((consumer) => clientConfigs(consumer).map(({ caBundle }) => caBundle)),
    ];
    const files = areValid(held, hosts) ? held : await issue(hosts, trusted);
    // The new CA is trusted before any pod can serve its certificate.
    for (const consumer of liveConsumers) await this.#inject(writer, consumer, files["ca.crt"]);
    if (files === held) return;
    const encoded = Object.fromEntries(Object.entries(files).map(([key, text]) => [key, encode(text)]));
    await this.#patch(writer, secret, [{ op: "add", path: "/data", value: { ...data, ...encoded } }]);
  }

  async #inject(writer: ClusterClient, consumer: Found, authorities: string): Promise<void> {
    const operations = clientConfigs(consumer)
      .filter(({ caBundle }) => caBundle !== authorities)
      .map(({ pointer }) => ({
        op: authorities ? "add" : "remove",
        path: `${pointer}/caBundle`,
        value: encode(authorities),
      }));
    if (operations.length > 0) await this.#patch(writer, consumer, operations);
  }

  /** The patch has its own field manager, so that the rollout does not take it for drift. */
  async #patch(writer: ClusterClient, { path, metadata }: Found, operations: object[]): Promise<void> {
    await writer.request("PATCH", `${path}?fieldManager=chandler-certificates`, {
      body: [
        { op: "replace", path: "/metadata/resourceVersion", value: metadata.resourceVersion },
        ...operations,
      ],
      contentType: "application/json-patch+json",
      accept: metadataOnly.object,
    });
  }

  async #read<T>({ kind, path }: Found): Promise<Found & T> {
    return { ...(await this.#cluster.client.request<ClusterObject & T>("GET", path)), kind, path };
  }

  async #find(extension: string, kind: Kind, base: string): Promise<Found[]> {
    const { client, mapper, watches } = this.#cluster;
    const found: Found[] = [];
    const path = `${base}/${kind.kind.toLowerCase()}s?${ownedBy(extension, certificateAnnotations.label)}`;
    for (const { metadata } of await listMetadata(client, path)) {
      const location = await mapper.locate({ ...kind, namespace: metadata.namespace, name: metadata.name });
      if (!location || metadata.deletionTimestamp) continue;
      await watches.follow(extension, location);
      found.push({ metadata, kind, path: location.path });
    }
    return found;
  }
}

function clientConfigs(consumer: object): { pointer: string; caBundle: string }[] {
  const webhooks = valueAt(consumer, "webhooks");
  const owners = Array.isArray(webhooks)
    ? webhooks.map((webhook: unknown, index) => [`/webhooks/${index}`, webhook] as const)
    : [["/spec/conversion/webhook", valueAt(consumer, "spec.conversion.webhook")] as const];
  return owners
    .filter(([, owner]) => valueAt(owner, "clientConfig"))
    .map(([pointer, owner]) => ({
      pointer: `${pointer}/clientConfig`,
      caBundle: decode(valueAt(owner, "clientConfig.caBundle")),
    }));
}

function areValid(
  { "tls.crt": certificate, "tls.key": key, "ca.crt": authority }: Files,
  hosts: string[],
): boolean {
  try {
    return (
      isValidAndFresh({ certificate, key }, { certificate: authority, key: "" }, hosts) &&
      new X509Certificate(certificate).checkPrivateKey(createPrivateKey(key))
    );
  } catch {
    return false;
  }
}

/** The previous CA stays trusted, since pods serve the old certificate until their volume is refreshed. */
async function issue(hosts: string[], trusted: string[]): Promise<Files> {
  const authority = await createAuthority(`chandler-webhook-${Date.now()}`, lifeDays);
  const { certificate, key } = await issueServing(authority, hosts, lifeDays);
  const [previous = ""] = trusted.flatMap((pem) => {
    try {
      return [new X509Certificate(pem).toString()];
    } catch {
      return [];
    }
  });
  return { "tls.crt": certificate, "tls.key": key, "ca.crt": authority.certificate + previous };
}

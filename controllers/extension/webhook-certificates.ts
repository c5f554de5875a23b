import { createPrivateKey, X509Certificate } from "node:crypto";
import { type ClusterObject, listMetadata, metadataOnly } from "../../cluster/client.ts";
import { valueAt } from "../../lib/json/path.ts";
import { createAuthority, issueServing, isValidAndFresh } from "../../lib/pki/certificates.ts";
import { certificateAnnotations, ownedBy } from "../../registry/extension/labels.ts";
import { serviceHosts } from "../../registry/extension/render/target.ts";
import type { ClusterAccess } from "../rollout/cluster-access.ts";

const lifeDays = 730;
export const certificateCheckMs = 3_600_000;

const secretKind = { apiVersion: "v1", kind: "Secret", plural: "secrets" };
const callerKinds = [
  {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    plural: "validatingwebhookconfigurations",
  },
  {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "MutatingWebhookConfiguration",
    plural: "mutatingwebhookconfigurations",
  },
  {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    plural: "customresourcedefinitions",
  },
];

type Kind = typeof secretKind;
type Found = ClusterObject & { kind: Kind; path: string };
/** What a certificate's Secret holds, as text. */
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
  /** By extension, the versions that were last found in order. */
  readonly #checked = new Map<string, { versions: string; at: number }>();
  /** By extension, the CRDs of its newest revision that have no webhook. */
  readonly #unconverted = new Map<string, string[]>();

  constructor(cluster: ClusterAccess) {
    this.#cluster = cluster;
  }

  /** A CRD cannot lose its conversion webhook while it has a caBundle, which is not the rollout's to remove. */
  withdrawFrom(extension: string, definitions: string[]): void {
    this.#unconverted.set(extension, definitions);
  }

  forget(extension: string): void {
    this.#checked.delete(extension);
    this.#unconverted.delete(extension);
  }

  /** Says whether the extension has any. */
  async keep(extension: string, namespace: string): Promise<boolean> {
    const secrets = await this.#find(extension, secretKind, `/api/v1/namespaces/${namespace}`);
    if (secrets.length === 0) return false;
    const callers = (
      await Promise.all(callerKinds.map((kind) => this.#find(extension, kind, `/apis/${kind.apiVersion}`)))
    ).flat();
    const unconverted = this.#unconverted.get(extension) ?? [];
    const versions = String([
      [...secrets, ...callers].map(({ metadata }) => metadata.resourceVersion),
      unconverted,
    ]);
    const checked = this.#checked.get(extension);
    if (checked?.versions === versions && Date.now() - checked.at < certificateCheckMs) return true;

    const isWithdrawn = ({ kind, metadata }: Found): boolean =>
      kind.kind === "CustomResourceDefinition" && unconverted.includes(metadata.name);
    for (const caller of callers.filter(isWithdrawn)) await this.#inject(await this.#read(caller), "");
    for (const secret of secrets) {
      const isItsCaller = ({ metadata }: Found): boolean =>
        metadata.annotations?.[certificateAnnotations.injectFrom] === `${namespace}/${secret.metadata.name}`;
      await this.#keepOne(
        secret,
        callers.filter((caller) => isItsCaller(caller) && !isWithdrawn(caller)),
      );
    }
    this.#checked.set(extension, { versions, at: Date.now() });
    return true;
  }

  async #keepOne(found: Found, callers: Found[]): Promise<void> {
    const { annotations, namespace = "" } = found.metadata;
    const hosts = serviceHosts(annotations?.[certificateAnnotations.service] ?? "", namespace);
    const secret = await this.#read<{ data?: Partial<Files> }>(found);
    const liveCallers = await Promise.all(callers.map((caller) => this.#read(caller)));
    const { data = {} } = secret;
    const held = {
      "tls.crt": decode(data["tls.crt"]),
      "tls.key": decode(data["tls.key"]),
      "ca.crt": decode(data["ca.crt"]),
    };
    const trusted = [
      held["ca.crt"],
      ...liveCallers.flatMap((caller) => clientConfigs(caller).map(({ caBundle }) => caBundle)),
    ];
    const files = areFit(held, hosts) ? held : await issue(hosts, trusted);
    // The new CA is trusted before any pod can serve its certificate.
    for (const caller of liveCallers) await this.#inject(caller, files["ca.crt"]);
    if (files === held) return;
    const encoded = Object.fromEntries(Object.entries(files).map(([key, text]) => [key, encode(text)]));
    await this.#patch(secret, [{ op: "add", path: "/data", value: { ...data, ...encoded } }]);
  }

  async #inject(caller: Found, authorities: string): Promise<void> {
    const operations = clientConfigs(caller)
      .filter(({ caBundle }) => caBundle !== authorities)
      .map(({ pointer }) => ({
        op: authorities ? "add" : "remove",
        path: `${pointer}/caBundle`,
        value: encode(authorities),
      }));
    if (operations.length > 0) await this.#patch(caller, operations);
  }

  /** Under a field manager of its own, so that the rollout takes none of it for drift. */
  async #patch({ path, metadata }: Found, operations: object[]): Promise<void> {
    await this.#cluster.client.request("PATCH", `${path}?fieldManager=chandler-certificates`, {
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
    for (const { metadata } of await listMetadata(
      client,
      `${base}/${kind.plural}?${ownedBy(extension, certificateAnnotations.label)}`,
    )) {
      const location = await mapper.locate({ ...kind, namespace: metadata.namespace, name: metadata.name });
      if (!location || metadata.deletionTimestamp) continue;
      await watches.follow(extension, location);
      found.push({ metadata, kind, path: location.path });
    }
    return found;
  }
}

function clientConfigs(caller: object): { pointer: string; caBundle: string }[] {
  const webhooks = valueAt(caller, "webhooks");
  const owners = Array.isArray(webhooks)
    ? webhooks.map((webhook: unknown, index) => [`/webhooks/${index}`, webhook] as const)
    : [["/spec/conversion/webhook", valueAt(caller, "spec.conversion.webhook")] as const];
  return owners
    .filter(([, owner]) => valueAt(owner, "clientConfig"))
    .map(([pointer, owner]) => ({
      pointer: `${pointer}/clientConfig`,
      caBundle: decode(valueAt(owner, "clientConfig.caBundle")),
    }));
}

function areFit(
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

/** The CA before it stays trusted, since pods serve the old certificate until their volume is refreshed. */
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

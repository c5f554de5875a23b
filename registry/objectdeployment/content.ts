// This file reads the manifests of a rollout, whether they are inline or in Secrets.
import { createHash } from "node:crypto";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { type ClusterObject, type HostCluster, metadataOnly } from "../../cluster/client.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { stringifySorted } from "../../lib/json/sorted.ts";
import { decodeText } from "../../lib/text/decode.ts";
import { type Body, parseJsonBody, tooDeep } from "../generic/writes/request-body.ts";
import { describe, identityOf, type Manifest, parseManifest, referenceOf } from "./manifest.ts";
import type { PhaseObject, Protection, Rollout } from "./rollout-fields.ts";

export interface DesiredObject {
  manifest: Manifest;
  protection: Protection;
}

export interface Phase {
  name: string;
  digest: string;
  objects: DesiredObject[];
}

export interface Content {
  phases: Phase[];
  /** This maps the path of each Secret that was read to its resourceVersion. */
  secrets: Map<string, string | undefined>;
}

interface Secret extends ClusterObject {
  immutable?: boolean;
  data?: Record<string, string>;
}

const maxManifestBytes = 10 * 2 ** 20;
const maxRolloutBytes = 256 * 2 ** 20;

const invalidSpecification = (message: string): ReasonError =>
  new ReasonError("InvalidSpecification", message);
export const preconditionsNotMet = (message: string): ReasonError =>
  new ReasonError("PreconditionsNotMet", message);

/** Fails with PreconditionsNotMet for trouble with a Secret, and with InvalidSpecification for a bad manifest. */
export async function readContent(host: HostCluster, rollout: Rollout): Promise<Content> {
  const secrets = new SecretReader(host);
  const seen = new Set<string>();
  const phases: Phase[] = [];
  for (const phase of rollout.phases) {
    const objects: DesiredObject[] = [];
    const hash = createHash("sha256");
    for (const { inlineManifest, secretRef, collisionProtection } of phase.objects ?? []) {
      const value = secretRef ? await secrets.read(secretRef) : inlineManifest;
      const manifest = checkManifest(value, `object ${objects.length + 1} of phase ${phase.name}`);
      const reference = referenceOf(manifest);
      if (seen.has(identityOf(reference)))
        throw invalidSpecification(
          `${describe(reference)} is listed twice, the second time in phase ${phase.name}`,
        );
      seen.add(identityOf(reference));
      hash.update(`${stringifySorted(value)}\n`);
      objects.push({
        manifest,
        protection: collisionProtection ?? phase.collisionProtection ?? rollout.collisionProtection,
      });
    }
    phases.push({ name: phase.name, digest: `sha256:${hash.digest("hex")}`, objects });
  }
  return {
    phases,
    secrets: new Map(Array.from(secrets.byPath, ([path, { metadata }]) => [path, metadata.resourceVersion])),
  };
}

/** Reports whether the Secrets are unchanged, so that reading them again would give the same content. */
export async function isCurrent({ client }: HostCluster, { secrets }: Content): Promise<boolean> {
  for (const [path, resourceVersion] of secrets) {
    const secret = await client.find<ClusterObject>(path, metadataOnly.object);
    if (secret?.metadata.resourceVersion !== resourceVersion) return false;
  }
  return true;
}

function checkManifest(value: unknown, place: string): Manifest {
  try {
    return parseManifest(value);
  } catch (error) {
    throw invalidSpecification(`${place} is not a valid manifest: ${messageOf(error)}`);
  }
}

class SecretReader {
  readonly byPath = new Map<string, Secret>();
  readonly #host: HostCluster;
  #bytes = 0;

  constructor(host: HostCluster) {
    this.#host = host;
  }

  async read(secretRef: NonNullable<PhaseObject["secretRef"]>): Promise<unknown> {
    const { name, namespace = this.#host.namespace, key } = secretRef;
    const path = `/api/v1/namespaces/${namespace}/secrets/${name}`;
    const label = `the Secret ${namespace}/${name}`;
    const secret = this.byPath.get(path) ?? (await this.#host.client.find<Secret>(path));
    if (!secret) throw preconditionsNotMet(`${label} does not exist; create it`);
    if (!secret.immutable) throw preconditionsNotMet(`${label} is mutable; set immutable: true on it`);
    if (!Object.hasOwn(secret.data ?? {}, key)) throw preconditionsNotMet(`${label} has no key ${key}`);
    this.byPath.set(path, secret);

    const stored = Buffer.from(secret.data?.[key] ?? "", "base64");
    const isGzipped = stored[0] === 0x1f && stored[1] === 0x8b;
    const bytes = isGzipped
      ? await promisify(gunzip)(stored, { maxOutputLength: maxManifestBytes }).catch(() => undefined)
      : stored;
    if (!bytes)
      throw preconditionsNotMet(
        `the key ${key} of ${label} is broken gzip, or inflates to over ${maxManifestBytes / 2 ** 20} MiB`,
      );
    this.#bytes += bytes.length;
    if (this.#bytes > maxRolloutBytes)
      throw invalidSpecification(`the manifests are over ${maxRolloutBytes / 2 ** 20} MiB in all`);
    return parseStored(bytes, `the key ${key} of ${label}`);
  }
}

/** No message quotes the text or a number in it, since they come from a Secret. */
function parseStored(bytes: Buffer, place: string): unknown {
  let body: Body;
  try {
    body = parseJsonBody(decodeText(bytes));
  } catch (error) {
    if (messageOf(error) === tooDeep().message)
      throw invalidSpecification(`in ${place}, ${messageOf(error)}`);
    throw preconditionsNotMet(`${place} does not hold one manifest as JSON`);
  }
  const [inexact] = body.inexact ?? [];
  if (inexact)
    throw invalidSpecification(
      `in ${place}, ${inexact.field} is a number beyond 2^53 that cannot be applied exactly; write it as a string`,
    );
  return body.value;
}

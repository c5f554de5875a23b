import { fingerprintKey, type PublicKey, parsePublicKeys } from "../../artifacts/formats/oci/cosign.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import type { TaskThread } from "../../lib/threads/task-thread.ts";
import type { ClusterCatalog, ResolvedSource } from "../../registry/catalog/cluster-catalog.ts";
import type { Verification } from "../../registry/catalog/trust-fields.ts";
import type { Sources } from "../runtime/sources.ts";
import type { StatusWriter } from "../runtime/status.ts";
import { markWithdrawn } from "./conditions.ts";
import type { tasks } from "./poll-worker.ts";

const failure = (message: string): ReasonError => new ReasonError("VerificationFailed", message);

function toVerification(signer: PublicKey, trustedKeys: PublicKey[]): Verification {
  return { key: signer.name, fingerprint: fingerprintKey(signer), trustedKeys };
}

const ofSecret = (name: string): string => ` of the Secret ${name}`;

function parseKeys(name: string, text: string): PublicKey[] {
  try {
    return parsePublicKeys(name, text);
  } catch (error) {
    throw failure(`${name} ${messageOf(error)}`);
  }
}

function listInlineKeys({ spec }: ClusterCatalog): PublicKey[] {
  return (spec.verify?.publicKeys ?? []).flatMap((pem, index) =>
    parseKeys(`spec.verify.publicKeys[${index}]`, pem),
  );
}

/** A Secret that cannot be read revokes none of its keys, but an edit of the spec holds all the same. */
function listKnownKeys(catalog: ClusterCatalog): PublicKey[] {
  const suffix = ofSecret(catalog.spec.verify?.secretRef?.name ?? "");
  const recorded = catalog.status?.verification?.trustedKeys ?? [];
  return [...listInlineKeys(catalog), ...recorded.filter(({ name }) => name.endsWith(suffix))];
}

/** A Verifier holds a catalog's content to the keys of its spec.verify. */
export class Verifier {
  constructor(
    private readonly sources: Sources,
    private readonly thread: TaskThread<typeof tasks>,
  ) {}

  /** Checks the signatures of the digest that is about to be pulled. Returns undefined without spec.verify. */
  async verify(
    catalog: ClusterCatalog,
    source: ResolvedSource | undefined,
    signal: AbortSignal,
  ): Promise<Verification | undefined> {
    if (!catalog.spec.verify) return undefined;
    return this.#verifyWith(await this.#readKeys(catalog), catalog, source, signal);
  }

  async #verifyWith(
    keys: PublicKey[],
    catalog: ClusterCatalog,
    source: ResolvedSource | undefined,
    signal: AbortSignal,
  ): Promise<Verification> {
    if (keys.length === 0)
      throw failure(`the Secret ${catalog.spec.verify?.secretRef?.name} holds no public key in PEM`);
    if (!source?.image)
      throw failure("the catalog did not come from an image, and only images can be verified");
    const request = { image: source.image.ref, access: await this.sources.catalogAccess(catalog), keys };
    return toVerification(await this.thread.run("verify", request, { signal }), keys);
  }

  /** Withdraws the served content unless one of the present keys is known to have signed it. Tells whether it did. */
  async withdrawUnlessSigned(
    catalog: ClusterCatalog,
    status: StatusWriter<ClusterCatalog>,
    signal: AbortSignal,
  ): Promise<boolean> {
    const { contentDigest, resolvedSource, verification } = catalog.status ?? {};
    if (!catalog.spec.verify || !contentDigest) {
      status.setFields({ verification: undefined });
      return false;
    }
    let secretError: unknown;
    const keys = await this.#readKeys(catalog).catch((error: unknown) => {
      secretError = error;
      return listKnownKeys(catalog);
    });
    const signer = keys.find((key) => fingerprintKey(key) === verification?.fingerprint);
    try {
      status.setFields({
        verification: signer
          ? toVerification(signer, keys)
          : await this.#verifyWith(keys, catalog, resolvedSource, signal),
      });
    } catch (error) {
      signal.throwIfAborted();
      markWithdrawn(
        status,
        failure(
          `the content is withdrawn, because it cannot be verified: ${messageOf(secretError ?? error)}`,
        ),
      );
      return true;
    }
    if (secretError) throw secretError;
    return false;
  }

  /** Tells whether a catalog's Secret holds other keys than when the catalog was last reconciled. */
  async hasNewKeys(catalog: ClusterCatalog): Promise<boolean> {
    const known = catalog.status?.verification?.trustedKeys;
    if (!known || !catalog.spec.verify?.secretRef) return false;
    return !jsonEqual(known, await this.#readKeys(catalog).catch(() => known));
  }

  async #readKeys(catalog: ClusterCatalog): Promise<PublicKey[]> {
    const secret = catalog.spec.verify?.secretRef?.name;
    if (!secret) return listInlineKeys(catalog);
    const data = await this.sources.read("Secret", secret).catch((error: unknown) => {
      throw failure(`the keys of spec.verify cannot be read: ${messageOf(error)}`);
    });
    const keys = [...data].flatMap(([key, text]) => parseKeys(key + ofSecret(secret), text));
    return [...listInlineKeys(catalog), ...keys];
  }
}

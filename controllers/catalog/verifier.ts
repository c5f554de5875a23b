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
    const { verify } = catalog.spec;
    if (!verify) return undefined;
    const keys = await this.#readKeys(catalog);
    if (keys.length === 0) throw failure(`the Secret ${verify.secretRef?.name} holds no public key in PEM`);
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
    // A Secret that cannot be read revokes no key, so that failure leaves verified content in place.
    const keys = verification ? await this.#readKeys(catalog) : [];
    const signer = keys.find((key) => fingerprintKey(key) === verification?.fingerprint);
    try {
      status.setFields({
        verification: signer
          ? toVerification(signer, keys)
          : await this.verify(catalog, resolvedSource, signal),
      });
      return false;
    } catch (error) {
      signal.throwIfAborted();
      markWithdrawn(
        status,
        failure(`the content is withdrawn, because it cannot be verified: ${messageOf(error)}`),
      );
      return true;
    }
  }

  /** Tells whether a catalog's Secret holds other keys than when the catalog was last reconciled. */
  async hasNewKeys(catalog: ClusterCatalog): Promise<boolean> {
    const known = catalog.status?.verification?.trustedKeys;
    if (!known || !catalog.spec.verify?.secretRef) return false;
    return !jsonEqual(known, await this.#readKeys(catalog).catch(() => known));
  }

  async #readKeys({ spec }: ClusterCatalog): Promise<PublicKey[]> {
    const { publicKeys = [], secretRef } = spec.verify ?? {};
    const texts = new Map(publicKeys.map((pem, index) => [`spec.verify.publicKeys[${index}]`, pem]));
    if (secretRef) {
      const data = await this.sources.read("Secret", secretRef.name).catch((error: unknown) => {
        throw failure(`the keys of spec.verify cannot be read: ${messageOf(error)}`);
      });
      for (const [key, text] of data) texts.set(`${key} of the Secret ${secretRef.name}`, text);
    }
    return [...texts].flatMap(([name, text]) => {
      try {
        return parsePublicKeys(name, text);
      } catch (error) {
        throw failure(`${name} ${messageOf(error)}`);
      }
    });
  }
}

import { ReasonError } from "../../../lib/errors/reason-error.ts";
import {
  BUNDLE_TYPE_PREFIX,
  checkBundleSignature,
  checkSimpleSignature,
  type PublicKey,
  SIMPLE_SIGNING_TYPE,
  type Verdict,
} from "../../formats/oci/cosign.ts";
import { signatureTag } from "../../formats/oci/digest.ts";
import { NotFoundError, type OciDescriptor } from "../../formats/oci/manifest.ts";
import type { RepositoryName } from "../../formats/oci/reference.ts";
import { CorruptBlobError } from "./blob.ts";
import type { OciClient } from "./client.ts";

/** The limit holds for each of the two formats. */
const MAX_SIGNATURES = 100;
const MAX_SIGNATURE_BYTES = 1024 * 1024;

type Check = () => Promise<Verdict | undefined>;

/**
 * Returns the key that signed the manifest `digest`. Throws the ReasonError VerificationFailed if none did,
 * and the registry's error if a signature that might have counted could not be read.
 */
export async function verifyImage(
  client: OciClient,
  name: RepositoryName,
  digest: string,
  keys: PublicKey[],
): Promise<PublicKey> {
  const isSmall = ({ size }: OciDescriptor): boolean => size <= MAX_SIGNATURE_BYTES;
  const read = (layer: OciDescriptor): Promise<Buffer> => client.blob(name, layer, MAX_SIGNATURE_BYTES);

  async function* listChecks(): AsyncIterable<Check> {
    const { layers = [] } = (await client.findManifest(name, signatureTag(digest)))?.manifest ?? {};
    // cosign appends each new signature, so the last ones are the likeliest to be by a present key.
    const simple = layers.filter((layer) => layer.mediaType === SIMPLE_SIGNING_TYPE && isSmall(layer));
    for (const layer of simple.slice(-MAX_SIGNATURES).reverse())
      yield async () => checkSimpleSignature(layer, await read(layer), digest, keys);
    // An index of referrers may give any artifactType, so only each manifest tells what it holds.
    for (const referrer of (await client.referrers(name, digest)).slice(-MAX_SIGNATURES).reverse())
      yield async () => {
        const [layer, ...others] = (await client.manifest(name, referrer.digest)).manifest.layers ?? [];
        const isBundle =
          layer?.mediaType.startsWith(BUNDLE_TYPE_PREFIX) && others.length === 0 && isSmall(layer);
        return isBundle ? checkBundleSignature(await read(layer as OciDescriptor), digest, keys) : undefined;
      };
  }

  const problems = new Set<string>();
  const errors: unknown[] = [];
  for await (const check of listChecks()) {
    try {
      const { key, problem } = (await check()) ?? {};
      if (key) return key;
      if (problem) problems.add(problem);
    } catch (error) {
      if (error instanceof NotFoundError || error instanceof CorruptBlobError)
        problems.add("a damaged signature");
      else errors.push(error);
    }
  }
  if (errors.length > 0) throw errors[0];
  const found = problems.size > 0 ? `only ${[...problems].join("; ")}` : "no signature";
  throw new ReasonError(
    "VerificationFailed",
    `${name.registry}/${name.repository}@${digest} has ${found}. Sign it with cosign and one of the keys of the catalog's spec.verify`,
  );
}

// This worker polls catalogs' sources. It lives long, so it imports only the clients that it needs.

import type { PublicKey } from "../../artifacts/formats/oci/cosign.ts";
import { parseImageReference } from "../../artifacts/formats/oci/reference.ts";
import { fingerprintFolder } from "../../artifacts/sources/fbc/files.ts";
import type { SourceAccess } from "../../artifacts/sources/oci/access.ts";
import type { TaskContext } from "../../lib/threads/protocol.ts";
import { serveTasks } from "../../lib/threads/serve-tasks.ts";
import { type Resolution, resolveFolder, type SourceRequest } from "./source.ts";

/** Resolves the source to a digest, a commit or a fingerprint, with at most one request. */
async function resolve(request: SourceRequest, { signal }: TaskContext): Promise<Resolution> {
  const { access, source } = request;
  const { type, image, git, directory } = source;
  if (image) {
    const { withClient } = await import("../../artifacts/sources/oci/client.ts");
    const reference = parseImageReference(image.ref);
    const digest =
      reference.digest ??
      (await withClient(access, signal, (client) => client.resolveDigest(reference, reference.tag ?? "")));
    return {
      resolvedSource: { type, image: { ref: `${reference.registry}/${reference.repository}@${digest}` } },
    };
  }
  if (git) {
    const { resolveGitRef } = await import("../../artifacts/sources/git/repository.ts");
    const { origin, pathname } = new URL(git.url);
    const ref = await resolveGitRef({ url: git.url, ref: git.ref || undefined }, access, signal);
    return { resolvedSource: { type, git: { url: origin + pathname, ref, path: git.path } } };
  }
  return {
    resolvedSource: { type, directory },
    fingerprint: fingerprintFolder(await resolveFolder(request)),
  };
}

/** Returns the key that signed the image, which is named by digest. */
async function verify(
  { image, access, keys }: { image: string; access: SourceAccess; keys: PublicKey[] },
  { signal }: TaskContext,
): Promise<PublicKey> {
  const { withClient } = await import("../../artifacts/sources/oci/client.ts");
  const { verifyImage } = await import("../../artifacts/sources/oci/signatures.ts");
  const { digest = "", ...name } = parseImageReference(image);
  return withClient(access, signal, (client) => verifyImage(client, name, digest, keys));
}

export const tasks = { resolve, verify };

serveTasks(tasks);

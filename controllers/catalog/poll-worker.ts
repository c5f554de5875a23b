// Polls catalogs' sources. This thread stays, so it loads only the clients that it needs.
import { fingerprintFolder } from "../../artifacts/formats/fbc/files.ts";
import { parseImageReference } from "../../artifacts/formats/oci/reference.ts";
import type { TaskContext } from "../../lib/threads/protocol.ts";
import { serveTasks } from "../../lib/threads/serve-tasks.ts";
import { localFolder, type Resolution, type SourceRequest } from "./source.ts";

/** What the source stands for right now, at the cost of one request at most. */
async function resolve(request: SourceRequest, { signal }: TaskContext): Promise<Resolution> {
  const {
    source: { type, image, git, directory },
    access,
  } = request;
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
  return { resolvedSource: { type, directory }, fingerprint: fingerprintFolder(await localFolder(request)) };
}

export const tasks = { resolve };

serveTasks(tasks);

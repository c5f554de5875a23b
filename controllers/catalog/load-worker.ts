// This worker fetches and compiles one catalog, and ends with the load.
import { join } from "node:path";
import type { CatalogIndex } from "../../artifacts/formats/fbc/catalog-index.ts";
import { parseImageReference } from "../../artifacts/formats/oci/reference.ts";
import { compileCatalog } from "../../artifacts/sources/fbc/compile.ts";
import type { SourceAccess } from "../../artifacts/sources/oci/access.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { isMemoryLimitError } from "../../lib/memory/limit.ts";
import type { TaskContext } from "../../lib/threads/protocol.ts";
import { serveTasks } from "../../lib/threads/serve-tasks.ts";
import { encodeIndex } from "../../registry/catalog/index-file.ts";
import { type Resolution, resolveFolder, type SourceRequest } from "./source.ts";

export interface Compiled extends Pick<CatalogIndex, "summary" | "problems"> {
  file: string;
  digest: string;
  index: Uint8Array[];
}

const configsLabel = "operators.operatorframework.io.index.configs.v1";

/** Fetches what a poll found into `folder`, and compiles it there. */
async function load(
  request: SourceRequest & Resolution & { folder: string; layersFolder: string },
  context: TaskContext,
): Promise<Resolution & Compiled> {
  const { source, access, resolvedSource, fingerprint, folder, layersFolder } = request;
  const destination = join(folder, "files");
  const { image, git } = resolvedSource;
  if (image) await pull(image.ref, access, { destination, layersFolder }, context);
  if (git && source.git) {
    const { checkoutGit } = await import("../../artifacts/sources/git/repository.ts");
    context.progress(`fetching ${git.url}`);
    // Git fetches the user's ref, because not every server serves a commit by id. The ref may have moved.
    git.ref = await checkoutGit({ ...source.git, ref: source.git.ref || undefined }, access, {
      destination,
      signal: context.signal,
    });
  }
  const files = image || git ? destination : await resolveFolder(request);
  const file = join(folder, "all.jsonl");
  context.progress("parsing its files");
  try {
    const { digest, index } = compileCatalog(files, file, (done, total) =>
      context.progress(`parsed ${done} of ${total} files`),
    );
    const { summary, problems } = index;
    const blocks = context.handOver(encodeIndex(index));
    return { resolvedSource, fingerprint, file, digest, index: blocks, summary, problems };
  } catch (error) {
    // A system error, such as a full disk, is no fault of the content and may pass. Nor is a lack of memory.
    if (isMemoryLimitError(error) || (error as NodeJS.ErrnoException).syscall) throw error;
    throw new ReasonError("InvalidContent", `the catalog cannot be read: ${messageOf(error)}`);
  }
}

async function pull(
  ref: string,
  access: SourceAccess,
  folders: { destination: string; layersFolder: string },
  { signal, progress }: TaskContext,
): Promise<void> {
  const [{ withClient }, { pullImage, UnpackError }] = await Promise.all([
    import("../../artifacts/sources/oci/client.ts"),
    import("../../artifacts/sources/oci/image.ts"),
  ]);
  const { digest = "", ...name } = parseImageReference(ref);
  let percentShown = -1;
  progress(`pulling ${ref}`);
  const options: Parameters<typeof pullImage>[2] = {
    ...folders,
    subtree(labels, isArtifact) {
      const subtree = labels[configsLabel] || (isArtifact ? "/" : undefined);
      if (!subtree)
        throw new ReasonError(
          "NotACatalog",
          `the image ${ref} lacks the label ${configsLabel}, which names the catalog's folder`,
        );
      return subtree;
    },
    onProgress(done, total) {
      const percent = Math.floor((100 * done) / (total || 1));
      if (percent !== percentShown) progress(`pulled ${percent}% of ${(total / 2 ** 20).toFixed(1)} MiB`);
      percentShown = percent;
    },
  };
  return withClient(access, signal, (client) => pullImage(client, { ...name, digest }, options)).catch(
    (error: unknown) => {
      // The controller remembers a failure that has a reason, and does not pull that digest again.
      throw error instanceof UnpackError ? new ReasonError("InvalidContent", error.message) : error;
    },
  );
}

export const tasks = { load };

serveTasks(tasks);

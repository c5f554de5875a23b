// This worker fetches and compiles one catalog, and ends with the load.
import { join } from "node:path";
import { parseImageReference } from "../../artifacts/formats/oci/reference.ts";
import {
  type CompiledCatalog,
  type CompileOptions,
  compileCatalog,
} from "../../artifacts/sources/fbc/compile.ts";
import type { SourceAccess } from "../../artifacts/sources/oci/access.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import type { TaskContext } from "../../lib/threads/protocol.ts";
import { serveTasks } from "../../lib/threads/serve-tasks.ts";
import { countLoadThreads } from "../../registry/catalog/load-memory.ts";
import { type Resolution, resolveFolder, type SourceRequest } from "./source.ts";

interface LoadRequest
  extends SourceRequest,
    Resolution,
    Pick<CompileOptions, "folder" | "indexVersion" | "previous"> {
  layersFolder: string;
}

const configsLabel = "operators.operatorframework.io.index.configs.v1";

/** Fetches what a poll found into `folder`, and compiles it there. */
async function load(request: LoadRequest, context: TaskContext): Promise<Resolution & CompiledCatalog> {
  const { source, access, resolvedSource, fingerprint, folder, layersFolder, indexVersion, previous } =
    request;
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
  context.progress("parsing its files");
  const compiled = await compileCatalog(files, {
    folder,
    indexVersion,
    previous,
    countThreads: countLoadThreads,
    onProgress: (done, total) => context.progress(`parsed ${done} of ${total} files`),
  });
  return { resolvedSource, fingerprint, ...compiled };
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

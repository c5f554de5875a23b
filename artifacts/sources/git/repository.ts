import { mkdir, mkdtemp, readdir, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { readLimited } from "../../../lib/async/read-limited.ts";
import { normalizeEntryPath } from "../archive/entry-path.ts";
import { formatBytes } from "../archive/size-limit.ts";
import { unpack } from "../archive/unpacker.ts";
import type { SourceAccess } from "../oci/access.ts";
import { explainGitFailure, parseGitUrl, remoteConfig, withoutCredentials } from "./remote.ts";
import { type GitContext, GitExitError, runGit } from "./run-git.ts";
import { validateGitRef } from "./validate.ts";

const RESOLVE_TIMEOUT_SECONDS = 60;
const CHECKOUT_TIMEOUT_SECONDS = 600;
const DEFAULT_MAX_BYTES = 2 * 1024 ** 3;
const MAX_REF_LIST_BYTES = 1024 * 1024;
const SIZE_CHECK_INTERVAL_MS = 100;
const FETCH_FLAGS = [
  "--quiet",
  "--depth=1",
  "--keep",
  "--no-tags",
  "--no-recurse-submodules",
  "--no-auto-gc",
];
const COMMIT_ID = /^[0-9a-f]{40}$/i;
// These attributes outrank the repository's own, so that files come out exactly as they were committed.
const VERBATIM_ATTRIBUTES =
  "* -export-ignore -export-subst -text -eol -ident -filter -working-tree-encoding\n";

export interface GitSource {
  url: string;
  /** The ref is a branch, a tag, a full ref or a full commit id, and defaults to HEAD. */
  ref?: string;
  /** Only this folder is kept. By default the whole repository is. */
  path?: string;
}

export interface CheckoutOptions {
  /** The destination must be an empty or missing folder. */
  destination: string;
  /** The limit holds for the download, and again for the files that are kept. */
  maxBytes?: number;
  signal?: AbortSignal;
}

interface Remote extends GitContext {
  url: URL;
}

/** Gives `work` an empty bare repository below `parent` whose origin is the source, and removes it afterwards. */
async function withRemote<T>(
  source: GitSource,
  access: SourceAccess,
  { parent, seconds, signal }: { parent: string; seconds: number; signal: AbortSignal | undefined },
  work: (remote: Remote) => Promise<T>,
): Promise<T> {
  const url = parseGitUrl(source.url, access);
  const problem = source.ref ? validateGitRef(source.ref) : undefined;
  if (problem) throw new Error(`the Git ref ${problem}`);

  await mkdir(parent, { recursive: true });
  const folder = await mkdtemp(resolve(parent, ".chandler-git-"));
  const deadline = new AbortController();
  const timer = setTimeout(() => {
    deadline.abort(new Error(`reading ${withoutCredentials(url)} took more than ${seconds} seconds`));
  }, seconds * 1000);
  try {
    const config = await remoteConfig(url, access, folder);
    return await work({
      url,
      folder,
      config,
      signal: AbortSignal.any([deadline.signal, ...(signal ? [signal] : [])]),
    });
  } catch (error) {
    throw error instanceof GitExitError ? explainGitFailure(url, error.message) : error;
  } finally {
    clearTimeout(timer);
    await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** Maps each ref in the output of ls-remote to its object. */
async function readRefs(output: Readable): Promise<Map<string, string>> {
  const list = String(
    await readLimited(output, MAX_REF_LIST_BYTES, "the Git server lists too many refs of that name"),
  );
  return new Map([...list.matchAll(/^([0-9a-f]+)\t(.+)$/gm)].map(([, id = "", name = ""]) => [name, id]));
}

/** Returns a ref's full name and commit. A branch wins over a tag of the same name, as in `git clone`. */
async function findRef(remote: Remote, ref: string | undefined): Promise<{ name: string; commit: string }> {
  if (ref && COMMIT_ID.test(ref)) return { name: ref.toLowerCase(), commit: ref.toLowerCase() };
  const wanted = ref || "HEAD";
  const isFull = wanted === "HEAD" || wanted.startsWith("refs/");
  const names = isFull ? [wanted] : [`refs/heads/${wanted}`, `refs/tags/${wanted}`, `refs/${wanted}`];
  const patterns = names.flatMap((name) => [name, `${name}^{}`]);
  const refs = await runGit(remote, ["ls-remote", "--", "origin", ...patterns], readRefs);
  for (const name of names) {
    // An annotated tag is listed twice; the line that ends in ^{} has its commit.
    const commit = refs.get(`${name}^{}`) ?? refs.get(name);
    if (commit) return { name, commit };
  }
  const missing =
    wanted === "HEAD" ? "default branch; name a ref" : `branch or tag ${JSON.stringify(wanted)}`;
  const hint = /^[0-9a-f]{7,39}$/i.test(wanted) ? "; a commit needs all 40 digits of its id" : "";
  throw new Error(`${withoutCredentials(remote.url)} has no ${missing}${hint}`);
}

async function downloadedBytes({ folder }: Remote): Promise<number> {
  const packs = join(folder, "objects/pack");
  // A pack is renamed once it is whole, so a listed file may be gone.
  const readSize = (name: string): Promise<number> =>
    stat(join(packs, name)).then(
      ({ size }) => size,
      () => 0,
    );
  const sizes = await Promise.all((await readdir(packs)).map(readSize));
  return sizes.reduce((sum, size) => sum + size, 0);
}

/** Git has no cap on what it downloads, so the pack is watched as it grows. */
async function fetchCommit(remote: Remote, name: string, maxBytes: number): Promise<string> {
  const overflow = new AbortController();
  const checkSize = async (): Promise<void> => {
    if ((await downloadedBytes(remote)) <= maxBytes) return;
    throw new Error(`${withoutCredentials(remote.url)} is larger than the limit of ${formatBytes(maxBytes)}`);
  };
  const watch = setInterval(
    () => void checkSize().catch((error) => overflow.abort(error)),
    SIZE_CHECK_INTERVAL_MS,
  );
  try {
    const signal = AbortSignal.any([remote.signal, overflow.signal]);
    await runGit({ ...remote, signal }, ["fetch", ...FETCH_FLAGS, "--", "origin", name], text);
  } finally {
    clearInterval(watch);
  }
  await checkSize();
  return (await runGit(remote, ["rev-parse", "--verify", "FETCH_HEAD^{commit}"], text)).trim();
}

/** Returns the commit that the source's ref names now. */
export function resolveGitRef(
  source: GitSource,
  access: SourceAccess,
  signal?: AbortSignal,
): Promise<string> {
  const scope = { parent: tmpdir(), seconds: RESOLVE_TIMEOUT_SECONDS, signal };
  return withRemote(source, access, scope, async (remote) => (await findRef(remote, source.ref)).commit);
}

/** Puts the files below the source's path into the destination, and returns their commit. */
export function checkoutGit(
  source: GitSource,
  access: SourceAccess,
  options: CheckoutOptions,
): Promise<string> {
  const { destination, maxBytes = DEFAULT_MAX_BYTES, signal } = options;
  const scope = { parent: destination, seconds: CHECKOUT_TIMEOUT_SECONDS, signal };
  return withRemote(source, access, scope, async (remote) => {
    const subtree = normalizeEntryPath(source.path ?? "");
    const { name } = await findRef(remote, source.ref);
    await runGit(remote, ["init", "--quiet", "--bare", "--template="], text);
    await mkdir(join(remote.folder, "info"), { recursive: true });
    await writeFile(join(remote.folder, "info/attributes"), VERBATIM_ATTRIBUTES);
    const commit = await fetchCommit(remote, name, maxBytes);

    const paths = subtree === "" ? [] : [subtree];
    const exists = subtree === "" || (await runGit(remote, ["ls-tree", commit, "--", subtree], text)) !== "";
    // Going through an archive, not a work tree, puts Git under the same rules for links and sizes as images.
    await unpack(
      { destination, subtree, origin: "the repository", isImage: false, maxBytes },
      async (unpacker) => {
        if (exists)
          await runGit(remote, ["archive", "--format=tar", commit, "--", ...paths], (tar) =>
            unpacker.addArchive(tar),
          );
      },
    );
    return commit;
  });
}

import { spawn } from "node:child_process";
import { devNull } from "node:os";
import type { Readable } from "node:stream";

const MAX_STDERR_LENGTH = 4096;

export interface GitContext {
  /** This private folder is git's home, and holds its repository. */
  folder: string;
  config: [key: string, value: string][];
  signal: AbortSignal;
}

/** Git ended with an error; the message is what it wrote. */
export class GitExitError extends Error {}

// Nothing is inherited but PATH. Settings travel here, not as arguments, which any process can read.
function environment({ folder, config }: GitContext): NodeJS.ProcessEnv {
  const settings = config.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  return {
    PATH: process.env.PATH,
    HOME: folder,
    LC_ALL: "C",
    GIT_DIR: folder,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_CONFIG_GLOBAL: devNull,
    GIT_ATTR_NOSYSTEM: "1",
    GIT_TERMINAL_PROMPT: "0",
    GIT_LITERAL_PATHSPECS: "1",
    GIT_CONFIG_COUNT: String(config.length),
    ...Object.fromEntries(settings),
  };
}

/** Runs git while `read` consumes its output. No git process is left when the promise settles. */
export async function runGit<T>(
  context: GitContext,
  args: string[],
  read: (output: Readable) => Promise<T>,
): Promise<T> {
  const { folder, signal } = context;
  signal.throwIfAborted();
  // Git gets its own process group, so that its helpers can be ended with it.
  const git = spawn("git", args, {
    cwd: folder,
    env: environment(context),
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const kill = (): void => {
    try {
      if (git.pid) process.kill(-git.pid, "SIGKILL");
    } catch {
      // Git has already ended.
    }
  };
  signal.addEventListener("abort", kill);

  let stderr = "";
  git.stderr.setEncoding("utf8").on("data", (text: string) => {
    stderr = (stderr + text).slice(-MAX_STDERR_LENGTH);
  });
  const exit = new Promise<number | null>((resolve, reject) => {
    git.on("close", resolve).on("error", ({ code }: NodeJS.ErrnoException) => {
      reject(new Error(`Git sources need the git program on the server, which cannot be run (${code})`));
    });
  });
  const reading = read(git.stdout);
  reading.catch(kill);

  const [ended, output] = await Promise.allSettled([exit, reading]);
  signal.removeEventListener("abort", kill);
  signal.throwIfAborted();
  if (ended.status === "rejected") throw ended.reason;
  if (output.status === "rejected") throw output.reason;
  if (ended.value !== 0) throw new GitExitError(stderr);
  return output.value;
}

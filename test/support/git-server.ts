// The real `git http-backend` serves these repositories on loopback.
import { spawn } from "node:child_process";
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { scratch } from "./environment.ts";
import { run } from "./processes.ts";
import { serve } from "./registry.ts";

const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1", GIT_CONFIG_GLOBAL: devNull };
const author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];

async function answerWithBackend(root, req, res) {
  const { pathname, search } = new URL(req.url, "http://git");
  const backend = spawn("git", ["http-backend"], {
    stdio: ["pipe", "pipe", "ignore"],
    env: {
      ...env,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: "1",
      REQUEST_METHOD: req.method,
      PATH_INFO: pathname,
      QUERY_STRING: search.slice(1),
      CONTENT_TYPE: req.headers["content-type"],
      HTTP_CONTENT_ENCODING: req.headers["content-encoding"],
      HTTP_GIT_PROTOCOL: req.headers["git-protocol"],
    },
  });
  req.pipe(backend.stdin.on("error", () => {}));
  const output = await buffer(backend.stdout);
  const end = output.indexOf("\r\n\r\n");
  const lines = output.toString("latin1", 0, end).split("\r\n");
  const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
  res.writeHead(Number.parseInt(Status), headers).end(output.subarray(end + 4));
}

async function createRepository(folder, url) {
  mkdirSync(folder);
  const git = async (...args) => (await run("git", [...author, ...args], { cwd: folder, env })).trim();
  await git("init", "--initial-branch=main");
  /** Commits files and returns the commit. A value is content, `{symlink}`, or null to delete. */
  async function commit(files) {
    for (const [path, value] of Object.entries(files)) {
      const file = join(folder, path);
      mkdirSync(dirname(file), { recursive: true });
      rmSync(file, { recursive: true, force: true });
      if (value?.symlink) symlinkSync(value.symlink, file);
      else if (value !== null) writeFileSync(file, value);
    }
    await git("add", "--all");
    await git("commit", "--allow-empty", "--message=Change");
    return git("rev-parse", "HEAD");
  }
  return { url, folder, git, commit };
}

/**
 * `repository(name)` makes an empty repository on the branch main: {url, folder, git(...args), commit(files)}.
 * `requests` and `intercept` are as on a registry's proxy.
 */
export async function startGitServer({ tls } = {}) {
  const root = scratch();
  const git = { requests: [], intercept: undefined };
  const listening = await serve((req, res) => {
    git.requests.push({ method: req.method, url: req.url });
    const forward = () => answerWithBackend(root, req, res);
    if (git.intercept) git.intercept(req, res, forward);
    else void forward();
  }, tls);
  const repository = (name) =>
    createRepository(join(root, name), `${tls ? "https" : "http"}://${listening.host}/${name}`);
  return Object.assign(git, listening, { repository });
}

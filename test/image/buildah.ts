// This file builds and runs images with buildah, which needs root but no daemon. No image is pulled.
import { cpSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cacheFolder, installFromConda, installPrograms, slowly } from "../support/debian.ts";
import { projectRoot, scratch } from "../support/environment.ts";
import { attempt, launch, run } from "../support/processes.ts";

const baseImage = "localhost/chandler-base:trixie-node24";
const isolation = ["--isolation=chroot", "--network=host"];
const limits = ["--ulimit=nofile=4096:4096", "--ulimit=nproc=1024:1024"];

const prefix = await installFromConda("buildah", ["buildah", "netavark"]);
const home = join(cacheFolder, "images");
mkdirSync(home, { recursive: true });
const [config, policy] = [join(home, "containers.conf"), join(home, "policy.json")];
writeFileSync(config, `[engine]\nhelper_binaries_dir = [${JSON.stringify(join(prefix, "lib/podman"))}]\n`);
writeFileSync(policy, JSON.stringify({ default: [{ type: "insecureAcceptAnything" }] }));
const trust = ["--signature-policy", policy];

const through =
  (start) =>
  (...args) =>
    start(
      join(prefix, "bin/buildah"),
      ["--storage-driver", "vfs", "--root", join(home, "root"), "--runroot", join(home, "run"), ...args],
      { ...slowly, env: { PATH: process.env.PATH, HOME: home, CONTAINERS_CONF: config } },
    );
export const buildah = Object.assign(through(run), { attempt: through(attempt), launch: through(launch) });

/** Makes the like of node:24-trixie-slim from Debian's packages and conda-forge's Node.js, once. */
async function buildBase() {
  if ((await buildah.attempt("inspect", "--type", "image", baseImage)).code === 0) return;
  await installPrograms("mmdebstrap");
  const root = join(scratch(), "root");
  const [node] = await Promise.all([
    installFromConda("node", ["nodejs=24"]),
    run("mmdebstrap", ["--variant=apt", "trixie", root], slowly),
  ]);
  const documents = ["doc", "info", "locale", "man"].map((name) => `/usr/share/${name}`);
  for (const folder of documents) rmSync(join(root, folder), { recursive: true, force: true });
  writeFileSync(
    join(root, "etc/dpkg/dpkg.cfg.d/slim"),
    documents.map((folder) => `path-exclude ${folder}/*\n`).join(""),
  );
  // Only Node.js and npm go on the PATH, and only they find the libraries that came with them.
  const isNeeded = (path) => !path.endsWith(".a");
  for (const part of ["bin/node", "lib"])
    cpSync(join(node, part), join(root, "opt/node", part), {
      recursive: true,
      verbatimSymlinks: true,
      filter: isNeeded,
    });
  await run("ln", ["-s", "/opt/node/bin/node", join(root, "usr/local/bin/node")]);
  await run("ln", ["-s", "/opt/node/lib/node_modules/npm/bin/npm-cli.js", join(root, "usr/local/bin/npm")]);
  await run("chmod", ["-R", "go-w", join(root, "opt/node")]);
  // Files keep their owners only if they come in an archive.
  await run("tar", ["-cf", `${root}.tar`, "--numeric-owner", "-C", root, "."], slowly);
  const container = (await buildah("from", ...trust, "scratch")).trim();
  await buildah("add", container, `${root}.tar`, "/");
  await buildah(
    "config",
    "--env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    // conda-forge's OpenSSL would look for its settings in the folder that it was installed into.
    "--env=OPENSSL_CONF=/dev/null",
    container,
  );
  await buildah("commit", ...trust, "--rm", container, baseImage);
  rmSync(root, { recursive: true });
}

/** The build's npm gets this machine's registry, cache and extra CAs. They are mounted, so none reaches the image. */
async function npmMounts() {
  const setting = async (name) => (await run("npm", ["config", "get", name])).trim();
  const authorities = process.env.NODE_EXTRA_CA_CERTS;
  const folder = scratch();
  const lines = [`registry=${await setting("registry")}`, "prefer-offline=true", "update-notifier=false"];
  writeFileSync(
    join(folder, ".npmrc"),
    [...lines, ...(authorities ? ["cafile=/root/ca.pem"] : [])].join("\n"),
  );
  if (authorities) cpSync(authorities, join(folder, "ca.pem"), { dereference: true });
  return ["--volume", `${folder}:/root`, "--volume", `${await setting("cache")}:/root/.npm`];
}

/** Builds the project's Dockerfile. Returns the image's configuration, and the bytes of its layers and of its base's. */
export async function buildImage(tag) {
  await buildBase();
  const options = [
    ...isolation,
    ...limits,
    ...trust,
    ...(await npmMounts()),
    "--pull=never",
    "--no-cache",
    "--force-rm",
  ];
  await buildah("build", ...options, "--build-arg", `BASE_IMAGE=${baseImage}`, "--tag", tag, projectRoot);
  const { OCIv1, Manifest } = JSON.parse(await buildah("inspect", "--type", "image", tag));
  const sizes = JSON.parse(Manifest).layers.map(({ size }) => size);
  return { config: OCIv1.config, baseBytes: sizes[0], bytes: sizes.reduce((total, size) => total + size) };
}

/** `run(user, command, flags?)` and `launch` work in a new container of the image, which `remove` discards. */
export async function createContainer(image) {
  const name = (await buildah("from", ...limits, ...trust, "--pull=never", image)).trim();
  const through =
    (start) =>
    (user, command, flags = []) =>
      start("run", ...isolation, "--cap-drop=all", "--user", user, ...flags, name, "--", ...command);
  // buildah answers a signal by killing only its own child, so `stop` signals the entrypoint, as a kubelet would.
  function launchCommand(user, command, flags) {
    const running = through(buildah.launch)(
      user,
      ["sh", "-c", 'echo $$ && exec "$@"', "sh", ...command],
      flags,
    );
    running.stop = () => {
      if (running.child.exitCode === null) process.kill(Number.parseInt(running.stdout, 10));
      return running.exited;
    };
    return running;
  }
  return { run: through(buildah), launch: launchCommand, remove: () => buildah("rm", name) };
}

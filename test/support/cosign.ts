// These helpers run the real cosign, which must never reach Rekor, Fulcio or a TUF repository.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratch, toolPath } from "./environment.ts";
import { run } from "./processes.ts";
import { serve } from "./registry.ts";

/** Returns {key(name), sign(key, image, format), attest(key, image), verify(key, image, format)}. */
export async function startCosign(t) {
  const cwd = scratch();
  // Go sends everything but loopback traffic to this proxy, which refuses it.
  const wall = await serve((_, response) => response.writeHead(403).end());
  wall.server.on("connect", (_, socket) => socket.destroy());
  t.teardown(wall.stop);
  const proxy = `http://${wall.host}`;
  const env = { HOME: cwd, COSIGN_PASSWORD: "", HTTP_PROXY: proxy, HTTPS_PROXY: proxy };
  const cosign = (...args) => run(toolPath("cosign"), args, { cwd, env });
  await cosign("signing-config", "create", "--out", "config.json");
  await cosign("trusted-root", "create", "--out", "root.json");
  writeFileSync(join(cwd, "predicate.json"), "{}");
  const flags = {
    tag: ["--use-signing-config=false", "--new-bundle-format=false", "--tlog-upload=false"],
    bundle: ["--signing-config", "config.json", "--trusted-root", "root.json"],
  };
  return {
    /** Makes a key pair, and returns {name, pem}. */
    async key(name) {
      await cosign("generate-key-pair", "--output-key-prefix", name);
      return { name, pem: readFileSync(join(cwd, `${name}.pub`), "utf8") };
    },
    /** The format is "tag", the older one, or "bundle". */
    sign: ({ name }, image, format) => cosign("sign", "-y", "--key", `${name}.key`, ...flags[format], image),
    attest: ({ name }, image) =>
      cosign("attest", "-y", "--key", `${name}.key`, "--predicate", "predicate.json", ...flags.bundle, image),
    verify: ({ name }, image, format) =>
      cosign(
        "verify",
        ...["--key", `${name}.pub`, "--insecure-ignore-tlog"],
        ...(format === "tag" ? ["--new-bundle-format=false"] : ["--trusted-root", "root.json"]),
        image,
      ),
  };
}

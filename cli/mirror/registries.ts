import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { canonicalHost, type RepositoryName } from "../../artifacts/formats/oci/reference.ts";
import type { SourceAccess } from "../../artifacts/sources/oci/access.ts";
import { endpointFor } from "../../artifacts/sources/oci/endpoint.ts";
import { stringFields } from "../../lib/json/object.ts";
import { tryParseJson } from "../../lib/json/parse.ts";
import { loadSourceOptions, type SourceFlags } from "../../server/source-options.ts";
import { tell } from "../terminal/style.ts";

const helperTimeoutMs = 60_000;
const askedHelpers = new Set<string>();

/** Reads the source flags. The logins of --registry-auth come before those of the user's Docker config. */
export async function loadAccess(flags: SourceFlags): Promise<SourceAccess> {
  const { mirrors, plainHttpHosts, caCertificates, ...given } = await loadSourceOptions(flags);
  const dockerConfig = join(process.env.DOCKER_CONFIG || join(homedir(), ".docker"), "config.json");
  const own = await loadSourceOptions({ registryAuth: existsSync(dockerConfig) ? dockerConfig : undefined });
  const credentials = [...(await given.serverCredentials()), ...(await own.serverCredentials())];
  return { mirrors, plainHttpHosts, caCertificates, credentials };
}

/** Adds the login that a Docker credential helper keeps for the repository's host. A helper may prompt, so it is asked only now. */
export function askCredentialHelper(access: SourceAccess, name: RepositoryName): void {
  const { origin, skippedHelper } = endpointFor(name, access);
  if (!skippedHelper || askedHelpers.has(origin.host)) return;
  askedHelpers.add(origin.host);
  const program = `docker-credential-${skippedHelper}`;
  const input = origin.host === "registry-1.docker.io" ? "https://index.docker.io/v1/" : origin.host;
  const { stdout } = spawnSync(program, ["get"], { input, encoding: "utf8", timeout: helperTimeoutMs });
  const { Username: username, Secret: secret } = stringFields(tryParseJson(stdout));
  if (!secret) tell(`${program} gave no login for ${origin.host}`, "warning");
  const login = username === "<token>" ? { refreshToken: secret } : { username, password: secret };
  access.credentials.push({ registry: canonicalHost(origin.host), ...login });
}

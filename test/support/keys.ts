// Making RSA keys is most of a first start, so the servers of one `npm test` share theirs. The benchmark does not.
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createAuthority, issueClient, issueServing } from "../../lib/pki/certificates.ts";

/** scripts/run-tests.js makes this folder, and removes it at the end. */
const sharedFolder = process.env.CHANDLER_TEST_KEYS;

/** Returns what `make` gave an earlier test of this run, if there was one. */
async function share(name, make) {
  if (!sharedFolder) return make();
  const file = join(sharedFolder, name);
  if (!existsSync(file)) {
    const partial = `${file}.${process.pid}`;
    const text = JSON.stringify(await make());
    writeFileSync(partial, text);
    renameSync(partial, file);
  }
  return JSON.parse(readFileSync(file, "utf8"));
}

async function makeServerKeys(authorityName) {
  const ca = await createAuthority(authorityName);
  const [serving, admin] = await Promise.all([
    issueServing(ca, ["127.0.0.1", "localhost"]),
    issueClient(ca, { commonName: "admin", organization: "system:masters" }),
  ]);
  return { ca, serving, admin };
}

export function loadClusterKeys() {
  return share("cluster", async () => {
    const [keys, frontProxyCa] = await Promise.all([
      makeServerKeys("cluster-ca"),
      createAuthority("front-proxy-ca"),
    ]);
    const frontProxy = await issueClient(frontProxyCa, { commonName: "front-proxy-client" });
    return { ...keys, frontProxyCa, frontProxy };
  });
}

/** Puts the shared keys into a new data folder, and returns the folder. */
export async function withSharedKeys(dataDir) {
  if (!sharedFolder) return dataDir;
  mkdirSync(join(dataDir, "pki"));
  const keys = await share("standalone", () => makeServerKeys("chandler-ca"));
  for (const [name, { certificate, key }] of Object.entries(keys))
    writeFileSync(join(dataDir, "pki", `${name}.pem`), certificate + key);
  return dataDir;
}

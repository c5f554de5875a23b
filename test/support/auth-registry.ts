// This real registry demands a login, by password or by tokens from a token server.
import { generateKeyPairSync, randomUUID, sign, X509Certificate } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import forge from "node-forge";
import { Agent } from "undici";
import { scratch, toolPath, until } from "./environment.ts";
import { launch } from "./processes.ts";
import { pushLogins, serve } from "./registry.ts";

const username = "reader";
const password = "correct horse";
const PASSWORD_BCRYPT = "$2b$04$.DwaQNHQ3/Vn34n0w3S40ObhjpaLH9kW8L3yiDO5.NAohHE6Fe9gu";
const refreshToken = "refresh-me";
const SERVICE = "test-registry";

export const basic = (user, secret) => `Basic ${Buffer.from(`${user}:${secret}`).toString("base64")}`;

export function issue(commonName, extensions, issuer) {
  const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const key = privateKey.export({ type: "pkcs1", format: "pem" });
  const certificate = forge.pki.createCertificate();
  certificate.publicKey = forge.pki.publicKeyFromPem(publicKey.export({ type: "spki", format: "pem" }));
  certificate.serialNumber = issuer ? "02" : "01";
  certificate.validity = {
    notBefore: new Date(Date.now() - 3_600_000),
    notAfter: new Date(Date.now() + 86_400_000),
  };
  certificate.setSubject([{ name: "commonName", value: commonName }]);
  certificate.setIssuer([{ name: "commonName", value: issuer?.commonName ?? commonName }]);
  certificate.setExtensions(extensions);
  certificate.sign(forge.pki.privateKeyFromPem(issuer?.key ?? key), forge.md.sha256.create());
  return { commonName, key, cert: forge.pki.certificateToPem(certificate) };
}

let certificates;

/** Returns a private CA and its certificate for 127.0.0.1, localhost and *.example.test as PEM: {ca, key, cert}. */
export function privateTls() {
  if (certificates) return certificates;
  const authority = issue("Test CA", [{ name: "basicConstraints", cA: true }]);
  const altNames = [
    { type: 7, ip: "127.0.0.1" },
    { type: 2, value: "localhost" },
    { type: 2, value: "*.example.test" },
  ];
  const { key, cert } = issue("Test server", [{ name: "subjectAltName", altNames }], authority);
  certificates = { ca: authority.cert, key, cert };
  return certificates;
}

/** Returns the same as `privateTls`, but `ca` is an intermediate whose root nobody trusts. */
export function intermediateTls() {
  const isAuthority = [{ name: "basicConstraints", cA: true }];
  const authority = issue("Test intermediate", isAuthority, issue("Unknown root", isAuthority));
  const altNames = [{ type: 7, ip: "127.0.0.1" }];
  const { key, cert } = issue("Test server", [{ name: "subjectAltName", altNames }], authority);
  return { ca: authority.cert, key, cert: cert + authority.cert };
}

function signToken(scopes, actionsAllowed, lifetimeSeconds = 600) {
  const { key, cert } = privateTls();
  const access = scopes.map((scope) => {
    const [type, name, actions] = scope.split(":");
    return {
      type,
      name,
      actions: actions.split(",").filter((action) => actionsAllowed(name).includes(action)),
    };
  });
  const now = Math.floor(Date.now() / 1000);
  const header = { typ: "JWT", alg: "RS256", x5c: [new X509Certificate(cert).raw.toString("base64")] };
  const claims = {
    iss: SERVICE,
    aud: SERVICE,
    nbf: now - 3600,
    exp: now + lifetimeSeconds,
    jti: randomUUID(),
    access,
  };
  const signed = [header, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return `${signed}.${sign("sha256", Buffer.from(signed), key).toString("base64url")}`;
}

/** Anyone may pull below public/. `lifetimes` holds the true lifetimes, in seconds, of the next tokens. */
async function startTokenServer(tls) {
  const state = { requests: [], lifetimes: [] };
  const listening = await serve(async (req, res) => {
    const isRefresh = req.method === "POST";
    const form = new URLSearchParams(isRefresh ? await text(req) : req.url.split("?")[1]);
    const scopes = form.getAll("scope").flatMap((scope) => scope.split(" "));
    state.requests.push({ method: req.method, scopes });
    const offered = isRefresh
      ? `${form.get("grant_type")} ${form.get("refresh_token")}`
      : req.headers.authorization;
    const known = offered === (isRefresh ? `refresh_token ${refreshToken}` : basic(username, password));
    if ((offered && !known) || form.get("service") !== SERVICE) return res.writeHead(401).end();
    const token = signToken(
      scopes,
      (name) => (known ? ["pull", "push", "delete", "*"] : name.startsWith("public/") ? ["pull"] : []),
      state.lifetimes.shift(),
    );
    res.end(JSON.stringify({ [isRefresh ? "access_token" : "token"]: token, expires_in: 600 }));
  }, tls);
  return Object.assign(state, listening);
}

/**
 * `mode` is "password" or "token". `pushImage` logs in to it by itself.
 * Returns {host, username, password, refreshToken, dockerConfig, ca, caFile, tokenServer, accessToken(repository), stop}.
 */
export async function startAuthRegistry({ mode, tls = false, canDelete = false }) {
  const folder = scratch();
  const file = (name, content) => {
    writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
  const { ca, key, cert } = privateTls();
  const caFile = file("ca.pem", ca);
  const scheme = tls ? "https" : "http";
  const tokenServer = mode === "token" ? await startTokenServer(tls && { key, cert }) : undefined;
  const config = {
    version: "0.1",
    log: { accesslog: { disabled: true } },
    storage: { filesystem: { rootdirectory: join(folder, "storage") }, delete: { enabled: canDelete } },
    http: {
      addr: "127.0.0.1:0",
      ...(tls && { tls: { certificate: file("cert.pem", cert), key: file("key.pem", key) } }),
    },
    auth: tokenServer
      ? {
          token: {
            realm: `${scheme}://${tokenServer.host}/token`,
            service: SERVICE,
            issuer: SERVICE,
            rootcertbundle: caFile,
          },
        }
      : { htpasswd: { realm: SERVICE, path: file("htpasswd", `${username}:${PASSWORD_BCRYPT}\n`) } },
  };
  const server = launch(toolPath("docker-registry"), ["serve", file("config.yml", JSON.stringify(config))]);
  const host = await until(
    "the registry to listen",
    () => /listening on (127\.0\.0\.1:\d+)/.exec(server.stderr)?.[1],
  );

  const accessToken = (repository) =>
    signToken([`repository:${repository}:pull,push`], () => ["pull", "push"]);
  const authorization = (repository) =>
    tokenServer ? `Bearer ${accessToken(repository)}` : basic(username, password);
  pushLogins.set(host, { scheme, authorization, dispatcher: new Agent({ connect: { ca } }) });
  const dockerConfig = JSON.stringify({ auths: { [host]: { username, password } } });
  const stop = async () => {
    pushLogins.delete(host);
    await Promise.all([server.stop("SIGKILL"), tokenServer?.stop()]);
  };
  return { host, username, password, refreshToken, dockerConfig, ca, caFile, tokenServer, accessToken, stop };
}

import { X509Certificate } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { isIssuedUnder } from "../../apiserver/auth/client-certificate.ts";
import { createSecureContextTrusting } from "../../artifacts/sources/network/trust.ts";
import { createAuthority, issueServing, isValidAndFresh } from "../../lib/pki/certificates.ts";
import { issue } from "../support/auth-registry.ts";
import { paths, startInProcess } from "../support/chandler.ts";

t.test("a certificate is kept while it has the issuer, the names and a third of its life", async (t) => {
  const [authority, other] = await Promise.all([createAuthority("ca"), createAuthority("ca")]);
  const hosts = ["chandler.example", "127.0.0.1", "::1"];
  // A certificate is dated an hour back, so with 15 minutes to go it has a fifth of its life left.
  const [fresh, old] = await Promise.all([
    issueServing(authority, hosts),
    issueServing(authority, hosts, 0.01),
  ]);
  t.same(
    [
      isValidAndFresh(fresh, authority, hosts),
      isValidAndFresh(fresh, other, hosts),
      isValidAndFresh(fresh, authority, ["else.example"]),
      isValidAndFresh(old, authority, hosts),
    ],
    [true, false, false, false],
  );
});

t.test("a restart keeps the kubeconfig valid, and replaces an invalid serving certificate", async (t) => {
  let server = await startInProcess();
  t.teardown(() => server.stop());
  const file = join(server.dataDir, "pki/serving.pem");
  const serial = () => new X509Certificate(readFileSync(file)).serialNumber;
  const credentials = () => readFileSync(server.kubeconfig, "utf8").match(/-data: .*/g);
  const before = { serial: serial(), credentials: credentials() };
  server = await server.restart();
  t.same({ serial: serial(), credentials: credentials() }, before);

  const foreign = await issueServing(await createAuthority("other"), ["localhost", "127.0.0.1"]);
  for (const text of [foreign.certificate + foreign.key, `damaged\n${foreign.key}`]) {
    writeFileSync(file, text);
    server = await server.restart();
    t.equal((await server.api.request("GET", paths.catalogs)).status, 200);
  }
});

t.test("a client's chain is no longer than its authorities allow", async (t) => {
  const authority = (name, pathLenConstraint, issuer) =>
    issue(name, [{ name: "basicConstraints", cA: true, pathLenConstraint }], issuer);
  const root = authority("root", 1);
  const team = authority("team", 0, root);
  const rogue = authority("rogue", 5, team);
  const [user, intruder] = [issue("user", [], team), issue("intruder", [], rogue)];
  const parse = (pairs) => pairs.map(({ cert }) => new X509Certificate(cert));
  const isAccepted = (chain, trusted) => isIssuedUnder({ chain: parse(chain) }, parse([trusted]));
  t.ok(isAccepted([user, team], root));
  t.ok(isAccepted([user], team));
  t.notOk(isAccepted([user], root), "the intermediate is missing");
  t.notOk(isAccepted([intruder, rogue], team), "an intermediate under pathlen:0");
  t.notOk(isAccepted([intruder, rogue, team], root));
});

t.test("copies of a list of CAs, as worker tasks get them, share one TLS context", async (t) => {
  const [first, second] = [issue("first", []).cert, issue("second", []).cert];
  t.ok(createSecureContextTrusting([first]) === createSecureContextTrusting([first]));
  t.ok(createSecureContextTrusting([first]) !== createSecureContextTrusting([first, second]));
});

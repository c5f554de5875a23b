import { X509Certificate } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { createAuthority, issueServing, isValidAndFresh } from "../../lib/pki/certificates.ts";
import { paths, startInProcess } from "../support/chandler.ts";

t.test("a certificate is fit while it has the issuer, the names and a third of its life", async (t) => {
  const [authority, other] = await Promise.all([createAuthority("ca"), createAuthority("ca")]);
  const hosts = ["chandler.example", "127.0.0.1", "::1"];
  // It is dated an hour back, so with 15 minutes to go it has a fifth of its life left.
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

t.test("a restart keeps the kubeconfig valid, and replaces an unfit serving certificate", async (t) => {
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

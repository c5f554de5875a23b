// Certificates change under running servers, and no request fails.
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { connect } from "node:tls";
import t from "tap";
import { parseCertificates } from "../../cluster/trust.ts";
import { createAuthority, issueServing } from "../../lib/pki/certificates.ts";
import { apiClient, connectionOf } from "../support/api.ts";
import { chandlerBin, paths, readyUrl, startChandler, startInProcess } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { needs, scratch, until } from "../support/environment.ts";
import { launch } from "../support/processes.ts";

/** The serial number that a new connection is shown. Throws unless `ca` vouches for it. */
async function serialAt(url, ca, servername = "localhost") {
  const socket = connect({ host: "127.0.0.1", port: new URL(url).port, ca, servername });
  try {
    await once(socket, "secureConnect");
    return socket.getPeerX509Certificate().serialNumber;
  } finally {
    socket.destroy();
  }
}

t.test("standalone, removing a certificate's file replaces it", async (t) => {
  const server = await startInProcess();
  t.teardown(() => server.stop());
  const { ca } = connectionOf(server.kubeconfig);
  const first = await serialAt(server.url, ca);
  rmSync(join(server.dataDir, "pki/serving.pem"));
  await until("a new certificate under the same CA", async () => (await serialAt(server.url, ca)) !== first);

  for (const path of ["pki", "pki/ca.pem"]) {
    const before = connectionOf(server.kubeconfig);
    rmSync(join(server.dataDir, path), { recursive: true });
    await until("a new kubeconfig", () => connectionOf(server.kubeconfig).ca !== before.ca);
    const after = connectionOf(server.kubeconfig);
    t.equal((await apiClient(after).request("GET", paths.catalogs)).status, 200, path);
    t.equal((await apiClient({ ...before, ca: after.ca }).request("GET", paths.catalogs)).status, 401, path);
  }
});

t.test("two servers behind a cluster", needs({ tools: clusterTools }), async (t) => {
  const cluster = await startCluster({ controllerManager: false });
  const first = await startChandler({ cluster });
  // Replicas agree on certificates through the cluster alone, so these two need not share a store.
  const flags = ["--kubeconfig", cluster.kubeconfig, "--port", "0", "--data-dir", scratch()];
  const second = launch(process.execPath, [chandlerBin, "serve", ...flags]);
  const urls = [first.url, await readyUrl(second)];
  const { api } = cluster;
  const secret = "/api/v1/namespaces/chandler-system/secrets/chandler-ca";
  const apiService = "/apis/apiregistration.k8s.io/v1/apiservices/v1alpha1.catalog.chandler.dev";
  const decode = (base64) => Buffer.from(base64, "base64").toString();
  const caBundle = async () => decode((await api.get(apiService)).spec.caBundle);
  const signer = async () => decode((await api.get(secret)).data["tls.crt"]);
  const serials = (ca) => Promise.all(urls.map((url) => serialAt(url, ca, "chandler.chandler-system.svc")));
  const supply = ({ certificate, key }) =>
    api.patch(secret, { stringData: { "tls.crt": certificate, "tls.key": key } });

  // Throughout: a watch, lists through the aggregator, and new connections that trust what it trusts.
  const watch = await api.watch(paths.catalogs);
  const load = { isOver: false, rounds: 0, failures: [] };
  const loaded = (async () => {
    for (; !load.isOver && load.rounds < 5000; load.rounds++) {
      await Promise.all([api.get(paths.catalogs), caBundle().then(serials)]).catch((error) =>
        load.failures.push(error.message),
      );
      await delay(50);
    }
  })();
  t.teardown(async () => {
    load.isOver = true;
    await Promise.all([loaded, first.stop(), second.stop()]);
    await cluster.stop();
  });

  await t.test("the refresh annotation gives each a new certificate", async (t) => {
    const ca = await signer();
    const before = await serials(ca);
    await api.refresh(secret);
    await until("new certificates", async () =>
      (await serials(ca)).every((serial) => !before.includes(serial)),
    );
    t.equal(await caBundle(), new X509Certificate(ca).toString());
  });

  await t.test(
    "deleting the Secret brings in a new CA, and the old one leaves after the overlap",
    async (t) => {
      const old = await signer();
      await api.delete(secret);
      const next = await until("a new CA", signer);
      t.not(next, old);
      await until("both to serve under it", () => serials(next));
      t.equal(parseCertificates(await caBundle()).length, 2);
      await api.patch(secret, {
        metadata: { annotations: { "chandler.dev/rotated-at": "2020-01-01T00:00:00Z" } },
      });
      t.ok(
        await until(
          "the old CA to go",
          async () => (await caBundle()) === new X509Certificate(next).toString(),
        ),
      );
    },
  );

  await t.test("an unusable CA is reported and changes nothing, and a usable one is taken", async (t) => {
    const [own, other] = await Promise.all([createAuthority("corporate"), createAuthority("other")]);
    const before = await caBundle();
    for (const [problem, pair] of Object.entries({
      "has no certificate in PEM": { ...own, certificate: own.certificate.replace("\nMII", "\n") },
      "lacks its private key": { ...own, key: other.key },
      "may not sign certificates": await issueServing(own, ["localhost"]),
      "has expired": await createAuthority("corporate", -0.01),
    })) {
      await supply(pair);
      await until(`the log to say that it ${problem}`, () =>
        second.stderr.includes(`chandler-ca ${problem}`),
      );
    }
    t.equal(await caBundle(), before);
    await supply({
      certificate: `\uFEFF${own.certificate}`,
      key: `\uFEFF${own.certificate}${own.key}`.replaceAll("\r", ""),
    });
    await until("both to serve under it", () => serials(own.certificate));
    await api.patch(secret, { data: { "ca-bundle.crt": null } });
    t.ok(
      await until("the old CA to go at once", async () => parseCertificates(await caBundle()).length === 1),
    );
  });

  await t.test("a CA of Chandler's own is replaced as it ages", async (t) => {
    const aged = await createAuthority("chandler-ca", 0.01);
    await supply(aged);
    const next = await until("a new CA", async () => (await signer()) !== aged.certificate && signer());
    await until("it to be trusted", async () =>
      (await caBundle()).includes(new X509Certificate(next).toString()),
    );
    t.ok(Date.parse(new X509Certificate(next).validTo) > Date.now() + 365 * 86_400_000);
  });

  t.same(load.failures, [], `none of ${load.rounds} rounds of requests failed`);
  t.ok(load.rounds > 20);
  t.equal(
    await Promise.race([watch.ended.then(() => "ended"), delay(0, "open")]),
    "open",
    "the watch went on",
  );
  watch.close();
});

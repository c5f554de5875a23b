// These tests cover what an installed extension survives, the Helm runtime, and the certificates that Chandler issues.
import { X509Certificate } from "node:crypto";
import { cpSync } from "node:fs";
import t from "tap";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { createAuthority, issueServing } from "../../lib/pki/certificates.ts";
import { catalogPath } from "../support/catalogs.ts";
import { clusterTools } from "../support/cluster.ts";
import { needs, scratch, toolPath, until } from "../support/environment.ts";
import {
  crdPath,
  deploymentPath,
  imageOf,
  inline,
  objectsOf,
  requires,
  specOf,
  startExtensionWorld,
  webhook,
} from "../support/extensions.ts";
import { run } from "../support/processes.ts";
import { configMap, pathOf, widget } from "../support/rollouts.ts";

const ownSecrets = "/api/v1/namespaces/chandler-system/secrets";
const decode = (data = "") => Buffer.from(data, "base64").toString();
const encode = (text) => Buffer.from(text).toString("base64");

t.test("keeping extensions running", needs({ tools: [...clusterTools, "crane", "helm"] }), async (t) => {
  const world = await startExtensionWorld(t);
  const { api, proxy, offer, apply, install, installed, held, plan, uninstall, leftOf, pathTo } = world;
  const { imagesOf } = world;
  const uidOf = async (path) => (await api.get(path)).metadata.uid;
  async function heals(path) {
    const uid = await uidOf(path);
    await api.delete(path);
    await api.until(path, ({ metadata }) => metadata.uid !== uid);
  }

  await t.test("it heals with its catalog deleted and its registry down", async (t) => {
    await offer("lonely", { "1.0.0": {} });
    await install("lonely", specOf("lonely"), "1.0.0");
    await api.delete(catalogPath("lonely"));
    proxy.intercept = (req) => req.destroy();
    t.teardown(() => {
      proxy.intercept = undefined;
    });
    await world.continueOn(world.chandler.dataDir);
    await api.request("DELETE", `${ownSecrets}?labelSelector=chandler.dev/owner-name%3Dlonely`);
    await heals(deploymentPath("lonely"));
    await install(
      "lonely",
      specOf("lonely", {}, inline({ deploymentConfig: { nodeSelector: { tier: "infra" } } })),
      "1.0.0",
    );
    t.strictSame((await api.get(deploymentPath("lonely"))).spec.template.spec.nodeSelector, {
      tier: "infra",
    });

    proxy.intercept = undefined;
    await offer("unrelated", { "1.0.0": {} });
    await held("lonely", "ResolutionFailed");
    await api.request("DELETE", `${ownSecrets}?labelSelector=chandler.dev/owner-name%3Dlonely`);
    await heals(deploymentPath("lonely"));
    t.ok(
      (await leftOf("lonely")).some((left) => left.startsWith("Secret ")),
      "also while resolution fails",
    );
  });

  await t.test(
    "after a wiped data folder it recovers its bundle, and skips neither approval nor edges",
    async (t) => {
      const versions = { "1.0.0": {}, "1.1.0": {}, "1.2.0": {}, "1.3.0": {} };
      const specWith = (approvedBundle) =>
        specOf("wiped", {}, { upgrade: { approval: "Manual", approvedBundle } });
      await offer("wiped", { "1.0.0": {} });
      await install("wiped", specWith(), "1.0.0");
      const uid = await uidOf(deploymentPath("wiped"));

      const [stray, copy] = [configMap("stray"), configMap("copy")];
      const { labels, annotations } = (await api.get(deploymentPath("wiped"))).metadata;
      for (const [object, manager] of [
        [stray, "chandler"],
        [copy, "kubectl"],
      ])
        await api.create(`/api/v1/namespaces/default/configmaps?fieldManager=${manager}`, {
          ...object,
          metadata: { ...object.metadata, labels, annotations },
        });
      await world.continueOn(scratch());
      // Whoever may edit the deployment must not get to choose what is installed.
      await api.patch(deploymentPath("wiped"), {
        metadata: { annotations: { "chandler.dev/bundle-reference": "registry.example/lonely:1.0.0" } },
      });
      await offer("wiped", versions);
      const { status } = await install("wiped", specWith(), "1.0.0");
      t.equal(status.pendingUpgrade.version, "1.1.0");
      t.equal(
        (await api.request("GET", pathOf(stray))).status,
        404,
        "what only a lost revision knew of is removed",
      );

      const backup = scratch();
      await world.chandler.stop();
      cpSync(world.chandler.dataDir, backup, { recursive: true });
      await world.continueOn(world.chandler.dataDir);
      await install("wiped", specWith("wiped.v1.2.0"), "1.2.0");
      await world.continueOn(backup);
      t.equal(
        (await installed("wiped", "1.2.0")).status.pendingUpgrade.version,
        "1.3.0",
        "nor does an old backup roll it back",
      );
      t.strictSame(imagesOf("wiped"), ["1.0.0", "1.1.0", "1.2.0"]);
      t.equal(await uidOf(deploymentPath("wiped")), uid);
      await uninstall("wiped");
      t.strictSame(await leftOf("wiped"), ["ConfigMap copy"], "someone's copy of an object stays");
    },
  );

  await t.test("after a wiped data folder a provider waits for its dependent's requirements", async (t) => {
    const provider = { "1.0.0": {}, "2.0.0": {} };
    await offer("spring", provider);
    await offer("mill", { "1.0.0": { properties: [requires("spring", "<2.0.0")] } });
    await install("spring", specOf("spring", { version: "1.0.0" }), "1.0.0");
    await install("mill", specOf("mill"), "1.0.0");
    const { apiVersion, kind, spec } = await api.get(catalogPath("mill"));

    await world.continueOn(scratch());
    // The dependent's catalog fails, and the pull for its adoption hangs.
    proxy.intercept = (req, res, forward) => {
      if (!req.url.includes("/mill/")) forward();
      else if (!req.url.endsWith("/1.0.0")) res.writeHead(503).end();
    };
    t.teardown(() => {
      proxy.intercept = undefined;
    });
    await offer("spring", provider);
    await api.apply(catalogPath("mill"), { apiVersion, kind, metadata: { name: "mill" }, spec });
    await apply("mill", specOf("mill"));
    await apply("spring", specOf("spring"));
    await held("spring", "Succeeded", /spring.v1.0.0 is installed.*while the catalog mill is not serving/);

    proxy.intercept = undefined;
    proxy.server.closeAllConnections();
    await api.refresh(catalogPath("mill"));
    await held("spring", "Succeeded", /would break mill, which needs the package spring <2.0.0/);
    t.strictSame(imagesOf("spring"), ["1.0.0"]);
  });

  await t.test("helm reads a Helm-runtime extension, and migrating recreates nothing", async (t) => {
    const home = scratch();
    const helm = (...args) =>
      run(toolPath("helm"), ["--kubeconfig", world.cluster.kubeconfig, "-n", "chandler-system", ...args], {
        env: { HOME: home },
      });
    const [kept, dropped] = [
      configMap("helmed", { text: 'no: "{{ .Values }}"\né', on: "1e3" }),
      configMap("dropped"),
    ];
    const specWith = (version, runtime = "Helm") => specOf("helmed", { version }, { install: { runtime } });
    await offer("helmed", {
      "1.0.0": { objects: [kept, dropped] },
      "1.1.0": { objects: [kept] },
      "1.2.0": { objects: [kept] },
    });
    await install("helmed", specWith("1.0.0"), "1.0.0");
    const planned = objectsOf(await plan("helmed", specWith("1.1.0")));
    await install("helmed", specWith("1.1.0"), "1.1.0");
    t.equal((await api.request("GET", pathOf(dropped))).status, 404);
    t.match(JSON.parse(await helm("list", "-o", "json")), [
      { name: "helmed", status: "deployed", chart: "helmed-1.1.0", revision: "2" },
    ]);
    t.match(JSON.parse(await helm("history", "helmed", "-o", "json")), [
      { revision: 1, status: "superseded", description: "Install complete" },
      { revision: 2, status: "deployed", description: "Upgrade complete" },
    ]);
    t.strictSame(parseYamlDocuments(await helm("get", "manifest", "helmed")), planned);

    proxy.intercept = () => {};
    await apply("helmed", specWith("1.2.0"));
    await until("the pull to hang", () => proxy.requests.at(-1).url.includes("helmed/manifests/1.2.0"));
    await heals(pathOf(kept));
    proxy.intercept = undefined;
    proxy.server.closeAllConnections();
    await installed("helmed", "1.2.0");
    await install("helmed", specWith("1.1.0"), "1.1.0");

    const paths = planned.map(pathOf);
    const uids = await Promise.all(paths.map(uidOf));
    const { status } = await install("helmed", specWith("1.1.0", "ObjectDeployment"), "1.1.0");
    t.strictSame(await Promise.all(paths.map(uidOf)), uids);
    t.equal(status.activeRevisions.length, 1);
    t.strictSame(JSON.parse(await helm("list", "-o", "json")), []);
    await t.rejects(apply("helmed", specWith("1.1.0")), /migrates from Helm, but not to it/);
    await uninstall("helmed");
    t.strictSame(await leftOf("helmed"), []);

    await install("helmed", specWith("1.0.0"), "1.0.0");
    await uninstall("helmed");
    t.strictSame(await leftOf("helmed"), [], "a Helm-runtime extension uninstalls as cleanly");
  });

  await t.test(
    "webhook certificates verify against the injected CA, before and after a rotation",
    async (t) => {
      const admission = ["Validating", "Mutating"].map((sort) =>
        webhook("hooked", `${sort}AdmissionWebhook`),
      );
      const conversion = webhook("hooked", "ConversionWebhook", {
        conversionCRDs: ["widgets.hooked.example.com"],
      });
      const hooked = (...webhookdefinitions) => ({ crd: { type: "object" }, csv: { webhookdefinitions } });
      await offer("hooked", {
        "1.0.0": hooked(...admission, conversion),
        "1.1.0": hooked(...admission),
        "1.2.0": hooked(conversion),
      });
      await install("hooked", specOf("hooked", { version: "1.0.0" }), "1.0.0");

      const secretPath = "/api/v1/namespaces/default/secrets/hooked-service-cert";
      const configurations = "/apis/admissionregistration.k8s.io/v1";
      const served = async () => new X509Certificate(decode((await api.get(secretPath)).data["tls.crt"]));
      async function isTrustedByAll(certificate) {
        const callers = [
          (await api.get(`${configurations}/validatingwebhookconfigurations/v.hooked.example.com`))
            .webhooks[0],
          (await api.get(`${configurations}/mutatingwebhookconfigurations/m.hooked.example.com`)).webhooks[0],
          (await api.get(crdPath("hooked"))).spec.conversion.webhook,
        ];
        return callers.every(({ clientConfig: { caBundle, service } }) => {
          const authorities = decode(caBundle)
            .split(/(?=-----BEGIN)/)
            .map((pem) => new X509Certificate(pem));
          return (
            certificate.checkHost(`${service.name}.${service.namespace}.svc`) &&
            authorities.some(({ publicKey }) => certificate.verify(publicKey))
          );
        });
      }
      t.ok(await isTrustedByAll(await served()));

      // A certificate that is about to expire stands in for the passing of time.
      const authority = await createAuthority("old");
      const hosts = ["", ".svc", ".svc.cluster.local"].map((suffix) => `hooked-service.default${suffix}`);
      const old = await issueServing(authority, hosts, 0.01);
      const data = {
        "tls.crt": encode(old.certificate),
        "tls.key": encode(old.key),
        "ca.crt": encode(authority.certificate),
      };
      await api.patch(secretPath, { data });
      await api.until(secretPath, (secret) => secret.data["tls.crt"] !== data["tls.crt"]);
      t.ok(await isTrustedByAll(await served()));
      t.ok(await isTrustedByAll(new X509Certificate(old.certificate)), "pods may still serve the one before");

      await heals(`${configurations}/validatingwebhookconfigurations/v.hooked.example.com`);
      await until("the CA to be injected again", async () => isTrustedByAll(await served()));

      await install("hooked", specOf("hooked", { version: "1.1.0" }), "1.1.0");
      t.strictSame(
        (await api.get(crdPath("hooked"))).spec.conversion,
        { strategy: "None" },
        "an upgrade can drop a conversion webhook",
      );

      await install("hooked", specOf("hooked", { version: "1.2.0" }), "1.2.0");
      await install("hooked", specOf("hooked", { version: "1.1.0" }), "1.1.0");
      t.strictSame(
        (await api.get(crdPath("hooked"))).spec.conversion,
        { strategy: "None" },
        "and so does a rollback",
      );

      await install("hooked", specOf("hooked", { version: "1.2.0" }), "1.2.0");
      const object = widget("hooked.example.com", "precious");
      await api.apply(pathOf(object), object);
      await uninstall("hooked");
      t.strictSame(await leftOf("hooked"), ["CustomResourceDefinition widgets.hooked.example.com"]);
      t.strictSame(
        (await api.get(crdPath("hooked"))).spec.conversion,
        { strategy: "None" },
        "a kept CRD calls no webhook that is gone",
      );
    },
  );

  await t.test(
    "a bundle that cannot be pulled is tried again, and a moved tag is pulled on refresh",
    async (t) => {
      const crd = { type: "object", properties: { size: { type: "integer" } } };
      await offer("moved", { "1.0.0": { crd } });
      proxy.intercept = () => {};
      await apply("moved", specOf("moved"));
      await held("moved", "Pulling", /reading moved.v1.0.0 from registry.example/);
      proxy.intercept = (_req, res) => res.writeHead(404).end();
      proxy.server.closeAllConnections();
      await held(
        "moved",
        "BundleUnavailable",
        /moved.v1.0.0 cannot be pulled from registry.example\/moved:1.0.0/,
      );
      proxy.intercept = undefined;
      await installed("moved", "1.0.0");
      await offer("moved", {
        "1.0.0": { crd, pod: { containers: [{ name: "manager", image: "registry.example/moved:rebuilt" }] } },
      });
      await api.refresh(pathTo("moved"));
      t.ok(
        await api.until(deploymentPath("moved"), (deployment) => imageOf(deployment).endsWith(":rebuilt")),
      );
      await offer("moved", { "1.0.0": { crd: { type: "object" } } });
      await api.refresh(pathTo("moved"));
      t.ok(
        await held("moved", "UnsafeCRDChange", /spec.size: the field was removed/),
        "its CRDs are checked",
      );
    },
  );
});

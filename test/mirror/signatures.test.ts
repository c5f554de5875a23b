// The real cosign signs these catalogs and bundles.
import { generateKeyPairSync, sign } from "node:crypto";
import t from "tap";
import { checkSimpleSignature, parsePublicKeys } from "../../artifacts/formats/oci/cosign.ts";
import { referrersTag, signatureTag } from "../../artifacts/formats/oci/digest.ts";
import { conditionOf } from "../support/api.ts";
import { privateTls } from "../support/auth-registry.ts";
import {
  applyCatalog,
  catalogPath,
  folderSource,
  imageSource,
  namesIn,
  packageOf,
  pushCatalog,
  statesOf,
  untilFailed,
} from "../support/catalogs.ts";
import { manifests, paths, startInProcess } from "../support/chandler.ts";
import { commandsFor } from "../support/commands.ts";
import { startCosign } from "../support/cosign.ts";
import { needs, scratch } from "../support/environment.ts";
import { extensionOf, extensionTools, specOf } from "../support/extensions.ts";
import { fetchManifest, publishOperator } from "../support/mirror.ts";
import { pushManifest, startProxy, startRegistry } from "../support/registry.ts";

const pemOf = ({ publicKey }) => publicKey.export({ type: "spki", format: "pem" });

t.test("every sort of key that cosign signs with is accepted", async (t) => {
  const digest = `sha256:${"a".repeat(64)}`;
  const critical = { type: "cosign container image signature", image: { "Docker-manifest-digest": digest } };
  const payload = Buffer.from(JSON.stringify({ critical }));
  for (const [type, options, hash] of [
    ["ec", { namedCurve: "P-384" }, "sha384"],
    ["ec", { namedCurve: "P-384" }, "sha256"],
    ["ec", { namedCurve: "P-521" }, "sha512"],
    ["rsa", { modulusLength: 2048 }, "sha256"],
  ]) {
    const pair = generateKeyPairSync(type, options);
    const keys = parsePublicKeys("mine", `\ufeff${pemOf(pair).replaceAll("\n", "\r\n")}`);
    const annotations = {
      "dev.cosignproject.cosign/signature": sign(hash, payload, pair.privateKey).toString("base64"),
    };
    t.match(
      checkSimpleSignature({ annotations }, payload, digest, keys),
      { key: { name: "mine" } },
      `${type} ${hash}`,
    );
  }
});

t.test("signed catalogs", needs({ tools: ["crane", "cosign"] }), async (t) => {
  const [registry, cosign] = await Promise.all([startRegistry(), startCosign(t)]);
  const { host } = registry;
  const proxy = await startProxy(host);
  const access = { plainHttp: [proxy.host], registryMirror: [{ from: "registry.example", to: proxy.host }] };
  const server = await startInProcess(access);
  t.teardown(() => Promise.all([server.stop(), proxy.stop(), registry.stop()]));
  t.afterEach(() => {
    proxy.intercept = undefined;
  });
  const { api } = server;
  const [ours, theirs] = await Promise.all([cosign.key("ours"), cosign.key("theirs")]);
  const digests = {};
  for (const name of ["tag", "bundle", "unsigned", "foreign", "copied", "attested", "keyless", "both"])
    digests[name] = await pushCatalog(host, `catalog:${name}`, packageOf(name, ["1.0.0"]));
  const imageOf = (name) => `${host}/catalog@${digests[name]}`;
  await Promise.all([
    cosign.sign(ours, imageOf("tag"), "tag"),
    cosign.sign(ours, imageOf("bundle"), "bundle"),
    cosign.sign(theirs, imageOf("foreign"), "tag"),
    cosign.sign(theirs, imageOf("foreign"), "bundle"),
    cosign.attest(ours, imageOf("attested")),
    cosign.sign(ours, imageOf("both"), "tag"),
    cosign.sign(theirs, imageOf("both"), "bundle"),
  ]);
  const spec = (tag, ...keys) => ({
    source: imageSource(`registry.example/catalog:${tag}`),
    ...(keys.length > 0 && { verify: { publicKeys: keys.map(({ pem }) => pem) } }),
  });
  const served = () => namesIn(api, "packages", "spec.catalog=c");

  await t.test("both formats verify through a mirror, and status names the key", async (t) => {
    for (const format of ["tag", "bundle"]) {
      const { status } = await applyCatalog(api, "c", spec(format, theirs, ours));
      t.match(status.verification, { key: "spec.verify.publicKeys[1]", fingerprint: /^sha256:[\da-f]{64}$/ });
      t.same(await served(), [`c:${format}`]);
    }
  });

  await t.test("a signature is found on the second page of the referrers API", async (t) => {
    const { descriptor: _, ...index } = await fetchManifest(host, "catalog", referrersTag(digests.bundle));
    proxy.intercept = ({ url }, res, forward) => {
      if (url.includes("/manifests/sha256-")) return res.writeHead(404).end();
      if (!url.includes("/referrers/")) return forward();
      if (url.endsWith("?page=2")) return res.end(JSON.stringify(index));
      return res.writeHead(200, { link: `<${url}?page=2>; rel="next"` }).end('{"manifests":[]}');
    };
    t.ok((await applyCatalog(api, "paged", spec("bundle", ours))).status.verification);
  });

  await t.test("what the key did not sign is never pulled, and the verified content stays", async (t) => {
    for (const [from, tagOf] of [
      ["tag", signatureTag],
      ["bundle", referrersTag],
    ]) {
      const { descriptor: _, ...copy } = await fetchManifest(host, "catalog", tagOf(digests[from]));
      await pushManifest(host, `catalog:${tagOf(digests.copied)}`, copy);
    }
    const {
      descriptor: _,
      layers,
      ...signature
    } = await fetchManifest(host, "catalog", signatureTag(digests.foreign));
    const annotations = { ...layers[0].annotations, "dev.sigstore.cosign/certificate": privateTls().cert };
    await pushManifest(host, `catalog:${signatureTag(digests.keyless)}`, {
      ...signature,
      layers: [{ ...layers[0], annotations }],
    });

    const before = await applyCatalog(api, "c", spec("bundle", ours));
    for (const [name, message] of Object.entries({
      unsigned: /has no signature\./,
      foreign: /has only a signature by another key\./,
      copied: /has only a signature of another image\./,
      attested: /has only an attestation, which is no signature\./,
      keyless: /a keyless signature, which is not supported/,
    })) {
      const catalog = await applyCatalog(api, "c", spec(name, ours), "False");
      t.match(conditionOf(catalog, "Ready"), { reason: "VerificationFailed", message }, name);
      t.same([await served(), catalog.status.verification], [["c:bundle"], before.status.verification]);
      const [layer] = (await fetchManifest(host, "catalog", name)).layers;
      t.notOk(proxy.requests.some(({ url }) => url.endsWith(layer.digest)));
    }
  });

  await t.test("a tag that moves after the check brings nothing unsigned", async (t) => {
    const moveTo = async (name) => {
      const { descriptor: _, ...manifest } = await fetchManifest(host, "catalog", name);
      await pushManifest(host, "catalog:moving", manifest);
    };
    await moveTo("tag");
    proxy.intercept = async ({ url }, _, forward) => {
      if (url.endsWith(signatureTag(digests.tag))) await moveTo("unsigned");
      forward();
    };
    await applyCatalog(api, "c", spec("moving", ours));
    t.equal((await fetchManifest(host, "catalog", "moving")).descriptor.digest, digests.unsigned);
    t.same(await served(), ["c:tag"]);
    await api.patch(catalogPath("c"), { metadata: { annotations: { "chandler.dev/refresh": "1" } } });
    await untilFailed(api, "c", /has no signature/);
    t.same(await served(), ["c:tag"]);
  });

  await t.test("content that the present keys did not sign is withdrawn", async (t) => {
    const { status } = await applyCatalog(api, "c", spec("both", ours));
    const rotated = await applyCatalog(api, "c", spec("both", theirs));
    t.not(rotated.status.verification.fingerprint, status.verification.fingerprint);
    t.equal(rotated.status.lastUnpacked, status.lastUnpacked, "unless the new key signed it too");

    for (const [before, after] of [
      [spec("tag", ours), spec("tag", theirs)],
      [spec("unsigned"), spec("unsigned", ours)],
    ]) {
      const verified = (await applyCatalog(api, "c", before)).status.verification;
      t.equal(!!verified, !!before.verify);
      const catalog = await applyCatalog(api, "c", after, "False");
      t.has(statesOf(catalog), { Serving: "False/VerificationFailed", Ready: "False/VerificationFailed" });
      t.same([await served(), catalog.status.verification], [[], undefined]);
    }
  });

  await t.test("a key that leaves the spec is revoked, although the Secret cannot be read", async (t) => {
    const withSecret = (tag, ...keys) => {
      const { verify, ...rest } = spec(tag, ...keys);
      return { ...rest, verify: { ...verify, secretRef: { name: "missing" } } };
    };
    const { status } = await applyCatalog(api, "c", spec("both", ours, theirs));
    const [, { pem }] = status.verification.trustedKeys;
    const kept = await applyCatalog(api, "c", withSecret("both", theirs), "False");
    t.has(statesOf(kept), { Serving: "True/Available", Ready: "False/VerificationFailed" });
    t.same(kept.status.verification.trustedKeys, [{ name: "spec.verify.publicKeys[0]", pem }]);

    await applyCatalog(api, "c", spec("tag", ours));
    await api.apply(catalogPath("c"), manifests.catalog("c", withSecret("tag", theirs)));
    await api.until(catalogPath("c"), (catalog) => statesOf(catalog).Serving === "False/VerificationFailed");
    t.same(await served(), []);
  });

  await t.test("a registry that is down is no verdict on the image", async (t) => {
    await applyCatalog(api, "c", spec("tag", ours));
    proxy.intercept = ({ url }, res, forward) =>
      url.includes("/blobs/") ? res.writeHead(400).end() : forward();
    t.has(statesOf(await applyCatalog(api, "c", spec("bundle", ours), "False")), {
      Serving: "True/Available",
      Ready: "False/SourceUnavailable",
    });
  });

  await t.test("a bundle that is named by tag needs its own signature", async (t) => {
    const publish = (name, byTag) =>
      publishOperator(host, name, ["1.0.0"], { alias: "registry.example", byTag });
    const documents = [
      ...(await publish("pinned")),
      ...(await publish("tagged", true)),
      ...(await publish("loose", true)),
    ];
    const digest = await pushCatalog(host, "catalog:operators", documents);
    const { descriptor } = await fetchManifest(host, "tagged/bundle", "1.0.0");
    await Promise.all([
      cosign.sign(ours, `${host}/catalog@${digest}`, "bundle"),
      cosign.sign(ours, `${host}/tagged/bundle@${descriptor.digest}`, "tag"),
    ]);
    const plan = (name) => extensionTools(api).plan(name, specOf(name));
    await applyCatalog(api, "c", spec("operators"));
    const unverified = await plan("loose");
    t.same([unverified.blockers, unverified.vouchedBy], [[], undefined], "without verify, nothing vouches");

    await applyCatalog(api, "c", spec("operators", ours));
    const key = "spec.verify.publicKeys[0]";
    t.same((await plan("pinned")).vouchedBy, { signature: "Catalog", key });
    const tagged = await plan("tagged");
    t.same(tagged.vouchedBy, { signature: "Bundle", key });
    const marks = [tagged, unverified, await plan("pinned")].map(
      ({ phases }) => phases[0].objects[0].metadata.annotations["chandler.dev/needs-signature"],
    );
    t.strictSame(marks, ["true", undefined, undefined], "the objects remember it, should the catalog go");
    t.match((await plan("loose")).blockers, [
      { reason: "VerificationFailed", message: /loose.v1.0.0 is named by a tag.*has no signature/ },
    ]);

    const chandler = commandsFor(server.kubeconfig);
    const input = JSON.stringify(extensionOf("tagged", specOf("tagged")));
    t.match(await chandler("plan", "-f", "-", { input }), `Signed:  the bundle, by ${key}`);
    const flags = ["--plain-http", proxy.host, "--registry-mirror", `registry.example=${proxy.host}`];
    t.match(
      await chandler.attempt(
        "mirror",
        "--catalog",
        "c",
        "--package",
        "tagged",
        "--package",
        "loose",
        "--to-dir",
        scratch(),
        ...flags,
      ),
      {
        code: 2,
        stderr: /loose.v1.0.0 is left out: .*has no signature.*\n(Copied .*\n)*Mirrored 1 bundle/,
      },
    );
  });

  await t.test("a spec that cannot be verified is refused by name", async (t) => {
    const privateKey = privateTls().key;
    for (const [more, message] of [
      [{ verify: {} }, /keyless signatures are not supported/],
      [{ verify: { publicKeys: [privateTls().cert] } }, /is a certificate; keyless/],
      [{ verify: { publicKeys: [privateKey] } }, /\(not shown\)": is a private key/],
      [{ verify: { publicKeys: ["cosign.pub"] } }, /must be a public key in PEM/],
      [{ verify: { publicKeys: [pemOf(generateKeyPairSync("ed25519"))] } }, /must be an ECDSA key/],
      [{ ...spec("tag", ours), source: folderSource("a") }, /only an Image source has signatures/],
      [
        { imageMirrors: [{ from: "https://quay.io", to: "mirror.example" }] },
        /imageMirrors\[0\].from.*no scheme/,
      ],
    ])
      t.match(
        await api.request("POST", paths.catalogs, {
          body: manifests.catalog("bad", Object.assign(spec("tag"), more)),
        }),
        {
          status: 422,
          body: { message },
        },
      );
  });
});

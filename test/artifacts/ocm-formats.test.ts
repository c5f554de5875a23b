// These tests need no repository. They cover descriptors, digests, signatures, configuration and locations.
import { createHash, createPublicKey, generateKeyPairSync } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { parseOcmConfig } from "../../artifacts/formats/ocm/config.ts";
import { parseDescriptor } from "../../artifacts/formats/ocm/descriptor.ts";
import { componentDigest, DigestChecker } from "../../artifacts/formats/ocm/digest.ts";
import { resourceLocation } from "../../artifacts/formats/ocm/location.ts";
import { normalise } from "../../artifacts/formats/ocm/normalise.ts";
import { componentPath, parseRepositorySpec } from "../../artifacts/formats/ocm/repository-spec.ts";
import { compileResolvers } from "../../artifacts/formats/ocm/resolvers.ts";
import { verifySignature } from "../../artifacts/formats/ocm/signature.ts";
import { parseDescriptorText } from "../../artifacts/sources/ocm/component-reader.ts";
import { dataFolder, needs, scratch, toolPath } from "../support/environment.ts";
import { descriptor, sign } from "../support/ocm.ts";
import { run } from "../support/processes.ts";

const sample = (path) => readFileSync(join(dataFolder, "ocm", path), "utf8");
const app = (fields) => descriptor({ name: "example.org/app", version: "1.0.0", ...fields });
const normalised = (document, version) =>
  normalise(parseDescriptor(document), `jsonNormalisation/${version}`).toString();
const header = "meta: {schemaVersion: v2}\ncomponent:\n  name: example.org/app\n  provider: acme\n";

t.test("schema v3alpha1 is read into schema v2, with unknown fields", async (t) => {
  const provider = { name: "acme", labels: [{ name: "city", value: "Bonn" }] };
  const reference = { name: "db", componentName: "example.org/db", version: "2.0.0", extra: [1] };
  const parsed = parseDescriptor({
    apiVersion: "ocm.software/v3alpha1",
    kind: "ComponentVersion",
    metadata: { name: "example.org/app", version: "1.0.0", provider, note: "kept" },
    spec: { references: [reference], resources: null },
    custom: true,
  });
  t.strictSame(parsed, {
    meta: { schemaVersion: "v2", configuredSchemaVersion: "ocm.software/v3alpha1" },
    component: {
      name: "example.org/app",
      version: "1.0.0",
      provider: JSON.stringify(provider),
      note: "kept",
      repositoryContexts: [],
      resources: [],
      sources: [],
      componentReferences: [reference],
    },
    custom: true,
  });
  t.strictSame(parseDescriptor(parsed), parsed, "and reading that again changes nothing");
});

t.test("YAML as people write it", async (t) => {
  const text = `${header}  version: 1.10\n  labels: [{name: on, value: 1.10}]\n  creationTime: 2025-01-02T03:04:05Z\n  resources:\n  - {name: a, type: blob, relation: local}\n`;
  const { component } = parseDescriptorText(`\uFEFF---\n${text}---\n`.replaceAll("\n", "\r\n"));
  t.equal(component.creationTime, "2025-01-02T03:04:05Z");
  t.equal(component.resources[0].version, "1.10", "a local resource has its component's version");
  t.strictSame(
    component.labels,
    [{ name: "on", value: 1.1 }],
    "only where a string is due is the spelling kept",
  );
  t.throws(
    () => parseDescriptor(app({ version: 1.1 })),
    /component.version must be a string.*put it in quotes/,
  );
});

t.test("a malformed descriptor is refused with the field at fault", async (t) => {
  const valid = `${header}  version: 1.0.0\n`;
  for (const [text, message] of [
    [header, "component.version is required"],
    ["[]", "the document must be an object, but is a list"],
    ["", "must be one document, not 0"],
    ["a: [", "neither JSON nor YAML: line"],
    ["name: x", "neither meta.schemaVersion v2 nor apiVersion"],
    ["meta: {schemaVersion: v9}", 'meta.schemaVersion "v9" is not supported'],
    [`${valid}  resources: {}`, "component.resources must be a list, but is an object"],
    [
      `${valid}  componentReferences: [{name: a, version: v1}]`,
      "componentReferences[0].componentName is required",
    ],
    [`${valid}  labels: [{name: a, signing: "true"}]`, "component.labels[0].signing must be true or false"],
    [`{"a": ${"[".repeat(50_000)}${"]".repeat(50_000)}}`, "nested more than 256 levels deep"],
  ]) {
    t.throws(() => parseDescriptorText(text), { message }, message);
  }
});

t.test("real descriptors come back as they were written", needs({ data: true }), async (t) => {
  const texts = readdirSync(join(dataFolder, "ocm/descriptors/gardener")).map((file) =>
    sample(`descriptors/gardener/${file}`),
  );
  t.equal(texts.length, 25);
  t.strictSame(
    texts.map(parseDescriptorText),
    texts
      .map((text) => JSON.parse(text))
      .map((written) => ({
        ...written,
        component: { repositoryContexts: [], sources: [], ...written.component },
      })),
  );
  t.equal(
    parseDescriptorText(sample("descriptors/legacy/gardener-v1.7.2.yaml")).component.resources.length,
    3,
  );
  const { component } = parseDescriptorText(
    sample("descriptors/landscaper-v3alpha1/component-descriptor-v3.yaml"),
  );
  t.equal(component.provider, "internal");
});

t.test("the upstream digests are reproduced", needs({ data: true }), async (t) => {
  const vectors = JSON.parse(sample("vectors.json")).filter(({ variant }) => !variant);
  const mismatches = vectors.filter(({ input, algorithm, sha256 }) => {
    const algorithms = { hashAlgorithm: "SHA-256", normalisationAlgorithm: algorithm };
    return componentDigest(parseDescriptorText(sample(input)), algorithms).value !== sha256;
  });
  t.equal(vectors.length, 20);
  t.strictSame(mismatches, []);
});

t.test("where the normalisations differ", async (t) => {
  const document = app({
    labels: [{ name: "l", value: { "<": null }, signing: true, version: "v1" }],
    references: [{ name: "r", componentName: "example.org/db", version: "1" }],
  });
  document.component.creationTime = "2025-01-01T01:00:00.6+01:00";
  const rest =
    '"name":"example.org/app","provider":{"name":"example.org"},"resources":[],"sources":[],"version":"1.0.0"}}';
  t.equal(
    normalised(document, "v3"),
    '{"component":{"componentReferences":[{"componentName":"example.org/db","name":"r","version":"1"}],' +
      `"creationTime":"2025-01-01T00:00:01Z","labels":[{"name":"l","signing":true,"value":{"<":null},"version":"v1"}],${rest}`,
  );
  t.equal(
    normalised(document, "v4alpha1"),
    '{"component":{"componentReferences":[{"componentName":"example.org/db",' +
      '"digest":{"hashAlgorithm":"","normalisationAlgorithm":"","value":""},"name":"r","version":"1"}],' +
      `"creationTime":"2025-01-01T01:00:00.6+01:00","labels":[{"name":"l","signing":true,"value":{}}],${rest}`,
  );
  t.match(normalised(document, "v1"), '{"value":[{"\\u003c":null}]}');

  const parsed = parseDescriptor(document);
  const labelled = (name) => ({
    ...componentDigest(parsed),
    normalisationAlgorithm: `jsonNormalisation/${name}`,
  });
  t.equal(
    new DigestChecker(() => parsed).match(labelled("v3")),
    "jsonNormalisation/v4alpha1",
    "v3 may mean v4alpha1",
  );
  t.equal(new DigestChecker(() => parsed).match(labelled("v2")), undefined);
});

t.test("keys such as __proto__ are signed like any other", async (t) => {
  const value = JSON.parse('{"__proto__":{"a":1},"constructor":2,"toJSON":3}');
  const document = app({ labels: [{ name: "l", value, signing: true }] });
  t.match(normalised(document, "v4alpha1"), JSON.stringify(value));
  t.match(normalised(document, "v1"), '[{"__proto__":[{"a":1}]},{"constructor":2},{"toJSON":3}]');
});

const pem = (key, type = "spki") => key.export({ type, format: "pem" });
const signer = generateKeyPairSync("rsa", { modulusLength: 2048 });
const { privateKey } = signer;
const check = (document, publicKey, signature = "release") =>
  verifySignature(parseDescriptor(document), { signature, publicKey });
const withSignature = (document, change) => {
  const [entry] = document.signatures;
  return { ...document, signatures: [{ ...entry, signature: { ...entry.signature, ...change } }] };
};

t.test("signatures made by openssl verify", needs({ tools: ["openssl"] }), async (t) => {
  const cwd = scratch();
  writeFileSync(join(cwd, "key"), pem(privateKey, "pkcs8"));
  for (const [algorithm, hashAlgorithm, version, options] of [
    ["RSASSA-PKCS1-V1_5", "SHA-256", "v1", "-sha256"],
    ["RSASSA-PKCS1-V1_5", "SHA-512", "v2", "-sha512"],
    ["RSASSA-PSS", "SHA-256", "v3", "-sha256 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:max"],
    [
      "RSASSA-PSS",
      "SHA-512",
      "v4alpha1",
      "-sha512 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest",
    ],
  ]) {
    const input = normalised(app(), version);
    await run(toolPath("openssl"), `dgst ${options} -sign key -out signature`.split(" "), { cwd, input });
    const normalisationAlgorithm = `jsonNormalisation/${version}`;
    const ours = sign(app(), {
      name: "release",
      privateKey,
      algorithm,
      hashAlgorithm,
      normalisationAlgorithm,
    });
    const theirs = withSignature(ours, { value: readFileSync(join(cwd, "signature"), "hex") });
    t.doesNotThrow(() => check(theirs, pem(signer.publicKey)), `${algorithm} ${hashAlgorithm}`);
    t.doesNotThrow(() => check(theirs, `\uFEFF${pem(signer.publicKey, "pkcs1").replaceAll("\n", "\r\n")}`));
  }
});

t.test("a signature that cannot be checked is an error", async (t) => {
  const key = pem(signer.publicKey);
  const signed = sign(app(), { name: "release", privateKey });
  const { digest } = signed.signatures[0];
  const withDigest = (change) => ({
    ...signed,
    signatures: [{ ...signed.signatures[0], digest: { ...digest, ...change } }],
  });
  const component = { ...signed.component, provider: "someone else" };
  const altered = componentDigest(parseDescriptor({ ...signed, component }));
  for (const [document, publicKey, message] of [
    [app(), key, "the descriptor is not signed"],
    [sign(app(), { name: "nightly", privateKey }), key, 'the descriptor has only "nightly"'],
    [
      { ...signed, component },
      key,
      `(SHA-256, jsonNormalisation/v4alpha1): expected ${digest.value}, but the descriptor has ${altered.value}`,
    ],
    [{ ...withDigest(altered), component }, key, "not made with this key, or not for this content"],
    [signed, pem(generateKeyPairSync("rsa", { modulusLength: 2048 }).publicKey), "not made with this key"],
    [signed, pem(generateKeyPairSync("ed25519").publicKey), "the key is not an RSA key"],
    [signed, pem(privateKey, "pkcs8"), "the configured key is a PRIVATE KEY"],
    [signed, key.replace("MII", "AAA"), "the configured PUBLIC KEY is damaged"],
    [signed, "", "the configured key is not PEM"],
    [withDigest({ hashAlgorithm: "MD5" }), key, 'the hash algorithm "MD5" is not supported'],
    [
      withDigest({ normalisationAlgorithm: "constructor" }),
      key,
      'the normalisation "constructor" is not supported',
    ],
    [withSignature(signed, { algorithm: "RSASSA-PKCS1-V1_5" }), key, "not made with this key"],
    [withSignature(signed, { mediaType: "text/plain" }), key, 'the media type "text/plain" is not supported'],
    [withSignature(signed, { value: "xyz" }), key, "not hexadecimal"],
    [withSignature(signed, { value: "" }), key, "not made with this key"],
  ]) {
    t.throws(() => check(document, publicKey), { message }, message);
  }
});

t.test("upstream signatures of unsupported kinds are refused", needs({ data: true }), async (t) => {
  const key = sample("signed/rsa-pkcs1v15/rsa.pub");
  const sigstore = parseDescriptorText(sample("signed/sigstore/component-descriptor.yaml"));
  t.throws(
    () => check(sigstore, key, sigstore.signatures[0].name),
    /the algorithm "sigstore.*" is not supported/,
  );
  const early = parseDescriptorText(
    sample("signed/rsa-pkcs1v15/component-archive/component-descriptor.yaml"),
  );
  t.throws(() => check(early, key, "test"), /digest mismatch \(sha256, jsonNormalisation\/v1\)/);
});

t.test(
  "a PEM signature needs a code-signing chain to the configured root",
  needs({ tools: ["openssl"] }),
  async (t) => {
    const cwd = scratch();
    const openssl = (command) => run(toolPath("openssl"), command.split(" "), { cwd });
    async function issue(name, issuer, extensions, { subject = name } = {}) {
      const isLeaf = !extensions.includes("CA:TRUE") && name !== "plain";
      const key = isLeaf ? privateKey : generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey;
      writeFileSync(join(cwd, `${name}.key`), pem(key, "pkcs8"));
      writeFileSync(join(cwd, "extensions"), extensions.replaceAll(" ", "\n"));
      await openssl(`req -new -key ${name}.key -subj /O=Acme/CN=${subject} -out request`);
      const signedBy = issuer
        ? `-CA ${issuer}.crt -CAkey ${issuer}.key -CAcreateserial`
        : `-signkey ${name}.key`;
      await openssl(`x509 -req -in request -days 2 -extfile extensions ${signedBy} -out ${name}.crt`);
      return readFileSync(join(cwd, `${name}.crt`), "utf8");
    }
    const authority = "basicConstraints=critical,CA:TRUE keyUsage=keyCertSign";
    const codeSigning = "extendedKeyUsage=codeSigning";
    const root = await issue("root", undefined, authority);
    const team = await issue("team", "root", "basicConstraints=critical,CA:TRUE,pathlen:0");
    const leaf = await issue("leaf", "team", codeSigning);
    const signedWith = (certificates, issuer) =>
      sign(app(), { name: "release", privateKey, certificates, issuer });

    t.doesNotThrow(() => check(signedWith([leaf, team]), root));
    t.doesNotThrow(() => check(signedWith([leaf, team], "CN=team, O=Acme"), root), "with its issuer");
    t.doesNotThrow(() => check(signedWith([leaf], "team"), team), "an intermediate as the root");
    t.doesNotThrow(() => check(signedWith([leaf, team]), pem(createPublicKey(leaf))), "the signer's own key");
    t.doesNotThrow(() => check(signedWith(undefined), leaf), "a certificate as the key of a hex signature");

    const below = async (name, issuer, extensions) => {
      const intermediate = await issue(name, issuer, extensions);
      return [await issue(`${name}-leaf`, name, codeSigning), intermediate];
    };
    const namesake = await issue("namesake", undefined, authority, { subject: "root" });
    for (const [document, trusted, message] of [
      [signedWith([leaf]), root, '"O=Acme,CN=leaf" does not lead to the configured root'],
      [signedWith([leaf, team]), namesake, '"O=Acme,CN=team" does not lead to the configured root'],
      [signedWith([leaf, team]), pem(createPublicKey(root)), "not an RSA key"],
      [signedWith([leaf, team, root]), root, 'carries the self-signed certificate "O=Acme,CN=root"'],
      [
        signedWith([leaf, team], "CN=other"),
        root,
        'names the issuer "CN=other", but its certificate was issued by "O=Acme,CN=team"',
      ],
      [
        signedWith([await issue("web", "root", "extendedKeyUsage=serverAuth")]),
        root,
        "is not for code signing",
      ],
      [
        signedWith(await below("plain", "root", "basicConstraints=CA:FALSE")),
        root,
        "may not issue certificates",
      ],
      [
        signedWith(await below("tls", "root", `${authority} extendedKeyUsage=serverAuth`)),
        root,
        "may not issue certificates for code signing",
      ],
      [
        signedWith([...(await below("deep", "team", authority)), team]),
        root,
        'longer than the certificate "O=Acme,CN=team" allows',
      ],
      [
        withSignature(signedWith([leaf, team]), { algorithm: "RSASSA-PKCS1-V1_5" }),
        root,
        "names two algorithms",
      ],
    ]) {
      t.throws(() => check(document, trusted), { message }, message);
    }

    const later = Date.now() + 3 * 86_400_000;
    t.capture(Date, "now", () => later);
    t.throws(() => check(signedWith([leaf, team]), root), /"O=Acme,CN=leaf" is only valid from/);
  },
);

t.test("every spelling of a repository has one key", async (t) => {
  const keyOf = (spec) => parseRepositorySpec(spec).key;
  const spellings = [
    { type: "OCIRegistry", baseUrl: "ghcr.io/acme/ocm" },
    { type: "OCIRepository/v1", baseUrl: "https://GHCR.io:443/", subPath: "/acme/ocm/" },
    { type: "ociRegistry", baseUrl: "oci://ghcr.io/acme", subPath: "ocm", componentNameMapping: "urlPath" },
    { type: "oci/v1", baseUrl: "ghcr.io/acme/ocm", subPath: null },
  ];
  t.strictSame([...new Set(spellings.map(keyOf))], ["https://ghcr.io/acme/ocm"]);
  t.match(parseRepositorySpec({ type: "OCI", baseUrl: "http://[::1]:5000" }), {
    key: "http://[::1]:5000",
    plainHttp: true,
  });
  t.equal(keyOf({ type: "CommonTransportFormat/v1", filePath: "./a//b/" }), "ctf:a/b");
  t.equal(keyOf({ type: "ctf", filePath: "." }), "ctf:.");
  const hashed = parseRepositorySpec({
    type: "OCI",
    baseUrl: "r.example/x",
    componentNameMapping: "sha256-digest",
  });
  t.equal(hashed.key, "https://r.example/x#sha256-digest");
  t.equal(componentPath(hashed, "a.b/c"), `x/${createHash("sha256").update("a.b/c").digest("hex")}`);

  for (const [spec, message] of [
    [undefined, "repositorySpec must be an object"],
    [{ type: "S3" }, 'repositorySpec.type "S3" is not supported'],
    [{ type: "OCI" }, "repositorySpec.baseUrl is required"],
    [{ type: "OCI", baseUrl: "/" }, "must start with a registry's host name"],
    [{ type: "OCI", baseUrl: "ftp://r.example" }, "has the scheme ftp://"],
    [{ type: "OCI", baseUrl: "https://me:secret@r.example" }, /^(?!.*secret).*must not hold a login/],
    [{ type: "OCI", baseUrl: "r.example", subPath: "a/../b" }, "may hold only lower-case letters"],
    [{ type: "OCI", baseUrl: "r.example", componentNameMapping: "x" }, "must be urlPath or sha256-digest"],
    ...["/", "/srv/a", "..", "a/../../b"].map((filePath) => [
      { type: "CTF", filePath },
      "stays below --source-root",
    ]),
  ]) {
    t.throws(() => parseRepositorySpec(spec), { message }, JSON.stringify(spec));
  }
});

t.test("an .ocmconfig gives credentials and resolvers", async (t) => {
  const config = parseOcmConfig(`
type: generic.config.ocm.software/v1
configurations:
  - type: attributes.config.ocm.software
  - type: generic.config.ocm.software
    configurations:
      - type: credentials.config.ocm.software/v1
        consumers:
          - identity: {type: OCIRegistry, hostname: a.example, port: 5000, path: team/*}
            credentials: [{type: Credentials/v1, properties: {username: me, password: 0123}}]
          - identities: [{type: ociRepository/v1, hostname: b.example, pathprefix: x/y}]
            credentials: [{type: OCICredentials/v1, accessToken: a, refreshToken: r}]
          - identity: {type: HelmChartRepository, hostname: c.example}
            credentials: [{type: HashiCorpVault}]
        repositories:
          - repository: {type: DockerConfig/v1, dockerConfigFile: ~/.docker/config.json}
          - repository: {type: DockerConfig/v1, dockerConfig: {auths: {d.example: {auth: ${btoa("u:p")}}}}}
  - type: resolvers.config.ocm.software/v1alpha1
    resolvers:
      - {repository: {type: CTF, filePath: old}, componentNamePattern: "acme.org/*", versionConstraint: "<2"}
      - {repository: {type: CTF, filePath: new}, componentNamePattern: "{acme,other}.org/[!x]?*"}
`);
  t.strictSame(config.credentials, [
    { registry: "a.example:5000", pathPrefix: "team", username: "me", password: "0123" },
    { registry: "b.example", pathPrefix: "x/y", accessToken: "a", refreshToken: "r" },
    { registry: "d.example", username: "u", password: "p" },
  ]);
  const route = compileResolvers(config.resolvers);
  const routed = [
    "acme.org/a/b 1.0.0",
    "acme.org/db 2.0.0",
    "acme.org/db main",
    "other.org/xy 1",
    "acme-org/db 1",
  ];
  t.strictSame(
    routed.map((line) => route(...line.split(" "))?.filePath),
    ["old", "new", "new", undefined, undefined],
  );
  t.strictSame(parseOcmConfig("# nothing\n"), { credentials: [], resolvers: [] });
});

t.test("a bad .ocmconfig is refused without quoting a secret", async (t) => {
  const consumer = (identity, properties) =>
    `type: credentials.config.ocm.software\nconsumers:\n- identity: {type: OCIRegistry, ${identity}}\n  credentials: [{type: Credentials, properties: {${properties}}}]`;
  const resolver = (fields) =>
    `type: resolvers.config.ocm.software\nresolvers: [{repository: {type: CTF, filePath: a}, ${fields}}]`;
  for (const [text, reason] of [
    [
      consumer("hostname: a.example", "password: *secret"),
      "line 4 is not valid YAML; check its indentation and quotes",
    ],
    [
      consumer("hostname: a.example", "pasword: secret"),
      "consumers[0].credentials holds no username, password or token",
    ],
    [
      consumer("hostname: a.example, path: a*/b", "password: secret"),
      'consumers[0].identity.path may have a wildcard only as a last "/*"',
    ],
    [
      resolver('componentNamePattern: "{a"'),
      'the componentNamePattern "{a" is not a valid glob; check its [ ] and { }',
    ],
    ["type: credentials.config.ocm.software.", 'type "credentials.config.ocm.software." is not a type name'],
    [
      `type: generic.config.ocm.software\nconfigurations: [&a {${resolver("componentNamePattern: a").replace("\n", ", ")}}${", *a".repeat(200)}]`,
      "it has more than 200 resolvers",
    ],
    ["configurations: []", "type is required"],
    [" ".repeat(2 ** 20 + 1), "it is larger than 1 MiB"],
  ]) {
    t.throws(
      () => parseOcmConfig(text),
      { message: new RegExp(`^invalid .ocmconfig: ${reason.replace(/[[\]{}*]/g, "\\$&")}$`) },
      reason,
    );
  }
});

t.test("a resource's location is pullable, whatever its access", async (t) => {
  const [value, other] = ["a".repeat(64), "b".repeat(64)];
  const digest = `sha256:${other}`;
  const stated = { hashAlgorithm: "SHA-256", normalisationAlgorithm: "ociArtifactDigest/v1", value };
  const nodeIn = (spec) => ({ repository: parseRepositorySpec(spec), descriptor: app() });
  const inRegistry = nodeIn({ type: "OCI", baseUrl: "registry:5000/ocm" });
  const inArchive = nodeIn({ type: "CTF", filePath: "a" });
  const own = "registry:5000/ocm/component-descriptors/example.org/app";
  const image = { type: "OCIImage/v1", imageReference: "r.example/a:1" };
  const repository = "r.example/a";
  for (const [access, expected, { node = inRegistry, resourceDigest } = {}] of [
    [image, { repository, tag: "1" }],
    [image, { repository, tag: "1", digest: `sha256:${value}` }, { resourceDigest: stated }],
    [
      image,
      { repository, tag: "1" },
      { resourceDigest: { ...stated, normalisationAlgorithm: "genericBlobDigest/v1" } },
    ],
    [
      { type: "ociRegistry", imageReference: `https://r.example/a@${digest}` },
      { repository, digest: `sha256:${value}` },
      { resourceDigest: stated },
    ],
    [
      { type: "ociArtifact", imageReference: "nginx:1" },
      { repository: "docker.io/library/nginx", tag: "1" },
    ],
    [{ type: "ociArtifact", imageReference: "not valid" }, undefined],
    [{ type: "ociArtifact", imageReference: 5 }, undefined],
    [
      { type: "ociBlob", ref: "r.example/a:1", digest },
      { repository, digest },
    ],
    [
      { type: "relativeOciReference", reference: "x/a:1" },
      { repository: "registry:5000/x/a", tag: "1" },
    ],
    [{ type: "relativeOciReference", reference: "x/a:1" }, undefined, { node: inArchive }],
    [
      { type: "localBlob/v1", localReference: digest, globalAccess: image },
      { repository: own, digest },
    ],
    [
      { type: "LocalBlob", localReference: `sha256.${other}` },
      { repository: own, digest },
    ],
    [{ type: "localBlob", localReference: `${digest},${digest}` }, undefined],
    [{ type: "localBlob", localReference: digest }, undefined, { node: inArchive }],
    [
      { type: "localBlob", localReference: digest, globalAccess: image },
      { repository, tag: "1" },
      { node: inArchive },
    ],
    [
      { type: "helm", helmRepository: "oci://r.example/", helmChart: "a:1.0.0+x" },
      { repository, tag: "1.0.0_x" },
    ],
    [
      { type: "Helm/v1", helmRepository: "oci://r.example", helmChart: "a", version: "2" },
      { repository, tag: "2" },
    ],
    [{ type: "helm", helmRepository: "https://r.example", helmChart: "a:1" }, undefined],
    [{ type: "gitHub", repoUrl: "r.example/a" }, undefined],
    [undefined, undefined],
  ]) {
    t.strictSame(
      resourceLocation({ name: "r", access, digest: resourceDigest }, node),
      expected,
      JSON.stringify(access),
    );
  }
});

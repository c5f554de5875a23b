// These tests resolve component graphs from a real registry and from transport archives.
import { generateKeyPairSync } from "node:crypto";
import { readdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import t from "tap";
import { parseDescriptor } from "../../artifacts/formats/ocm/descriptor.ts";
import { componentDigest } from "../../artifacts/formats/ocm/digest.ts";
import { parseRepositorySpec } from "../../artifacts/formats/ocm/repository-spec.ts";
import { checkRepository } from "../../artifacts/sources/ocm/repositories.ts";
import { resolveGraph } from "../../artifacts/sources/ocm/resolve.ts";
import { dataFolder, needs, projectRoot, scratch, until } from "../support/environment.ts";
import {
  descriptor,
  forms,
  pushComponent,
  pushGardenerGraph,
  referenceTo,
  sign,
  writeArchive,
} from "../support/ocm.ts";
import { run } from "../support/processes.ts";
import { pushImage, pushManifest, serve, startProxy, startRegistry, tarOf } from "../support/registry.ts";

const access = { mirrors: [], plainHttpHosts: [], caCertificates: [], credentials: [] };
const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const verify = [{ signature: "release", publicKey: publicKey.export({ type: "spki", format: "pem" }) }];
const signed = (document) => sign(document, { name: "release", privateKey });

/** Builds a component `example.org/NAME`, with digests on its references to `children`. */
const component = (name, children = [], fields = {}) =>
  descriptor({
    name: `example.org/${name}`,
    version: "1.0.0",
    references: children.map((child) => (child.component ? referenceTo(child, "child") : child)),
    ...fields,
  });
const loosely = (name) => ({ name: "child", componentName: `example.org/${name}`, version: "1.0.0" });
const tier = (value) => ({ labels: [{ name: "tier", value, signing: true }] });
const digestOf = (document) => componentDigest(parseDescriptor(document));
const namesIn = ({ nodes }) =>
  nodes.map(({ descriptor }) => descriptor.component.name.replace("example.org/", ""));
const versionOf = ({ nodes }) => nodes[0].descriptor.component.version;
const filesIn = (folder) =>
  Object.fromEntries(
    ["artifact-index.json", ...readdirSync(join(folder, "blobs")).map((name) => `blobs/${name}`)].map(
      (name) => [name, readFileSync(join(folder, name), "utf8")],
    ),
  );

/** `held` is the nodes of an earlier result. */
function resolve(
  repositorySpec,
  { held = [], sourceRoot, signal = new AbortController().signal, ...request } = {},
) {
  const stored = new Map(
    JSON.parse(JSON.stringify(held)).map((node) => {
      const { name, version } = node.descriptor.component;
      return [[node.repository.key, name, version].join(), node];
    }),
  );
  return resolveGraph(
    {
      repositorySpec,
      component: "example.org/root",
      semver: "1.0.0",
      verify: [],
      onMissingReference: "Fail",
      resolvers: [],
      ...request,
    },
    { access, sourceRoot, signal, held: async (...key) => stored.get(key.join()) },
  );
}

const ctf = (filePath) => ({ type: "CTF", filePath });

async function resolveArchived(documents, request) {
  const sourceRoot = scratch();
  await writeArchive(sourceRoot, documents);
  return resolve(ctf("."), { sourceRoot, ...request });
}

const failed = (message, reason = "GetComponentVersionFailed") => ({ name: "ReasonError", reason, message });

t.test("the walk", async (t) => {
  t.test("visits a diamond and a cycle once, breadth first", async (t) => {
    const shared = component("shared", [loosely("root"), loosely("shared")]);
    const [left, right] = [component("left", [shared]), component("right", [shared])];
    const root = component("root", [right, left, right]);
    const graph = await resolveArchived([shared, left, right, root]);
    t.strictSame(namesIn(graph), ["root", "right", "left", "shared"]);
    t.strictSame(graph.rootDigest, digestOf(root));
    t.strictSame(JSON.parse(JSON.stringify(graph)), graph, "the result is plain JSON");
  });

  t.test("follows a chain 10,000 deep, and refuses a graph past the limits", async (t) => {
    const repository = parseRepositorySpec(ctf("."));
    const nodeOf = (document, bytes = 500) => ({
      repository,
      manifestDigest: "",
      bytes,
      descriptor: document,
    });
    const chain = [component("link-0")];
    while (chain.length < 10_000) chain.push(component(`link-${chain.length}`, [chain.at(-1)]));
    const root = signed(component("root", [chain.at(-1)]));
    const graph = await resolveArchived([root], { verify, held: chain.map((link) => nodeOf(link)) });
    t.equal(graph.nodes.length, 10_001);
    t.equal(namesIn(graph).at(-1), "link-0");

    const heavy = chain.slice(-20).map((link) => nodeOf(link, 16 * 2 ** 20));
    await t.rejects(resolveArchived([root], { held: heavy }), failed("has more than 256 MiB of descriptors"));
    const wide = component(
      "root",
      Array.from({ length: 50_000 }, (_, index) => loosely(index)),
    );
    await t.rejects(resolveArchived([wide]), failed("has more than 50000 component versions"));
  });

  t.test("reports or ignores a missing child", async (t) => {
    const middle = component("middle", [loosely("gone")]);
    const documents = [middle, component("root", [middle])];
    const message =
      "component example.org/gone:1.0.0, referenced by example.org/middle:1.0.0: not found in ctf:.";
    await t.rejects(resolveArchived(documents), failed(message));
    const graph = await resolveArchived(documents, { onMissingReference: "Ignore" });
    t.strictSame(namesIn(graph), ["root", "middle"]);
    t.strictSame(graph.unresolved, [{ name: "example.org/gone", version: "1.0.0", message }]);
    await t.rejects(
      resolveArchived([middle], { onMissingReference: "Ignore" }),
      failed("root:1.0.0: not found"),
    );
  });

  t.test("checks the digest on every edge, even without verify", async (t) => {
    const [good, bad] = [component("leaf", [], tier("gold")), component("leaf", [], tier("tin"))];
    const middle = component("middle", [good]);
    await t.rejects(
      resolveArchived([bad, middle, component("root", [bad, middle])], { onMissingReference: "Ignore" }),
      failed("leaf:1.0.0, referenced by example.org/middle:1.0.0: digest mismatch"),
    );
    const references = ["v1", "v2", "v3"].map((version) =>
      referenceTo(good, version, {
        digest: { hashAlgorithm: "SHA-512", normalisationAlgorithm: `jsonNormalisation/${version}` },
      }),
    );
    t.strictSame(namesIn(await resolveArchived([good, component("root", references)])), ["root", "leaf"]);
  });
});

t.test("with verify", async (t) => {
  const leaf = component("leaf", [], tier("gold"));
  const altered = component("leaf", [], tier("tin"));
  const middle = component("middle", [leaf]);
  const root = signed(component("root", [middle]));

  t.test("altering a signed field of a grandchild is caught", async (t) => {
    t.strictSame(namesIn(await resolveArchived([root, middle, leaf], { verify })), [
      "root",
      "middle",
      "leaf",
    ]);
    await t.rejects(
      resolveArchived([root, middle, altered], { verify }),
      failed(
        "component example.org/leaf:1.0.0, referenced by example.org/middle:1.0.0: digest mismatch (SHA-256, " +
          `jsonNormalisation/v4alpha1): expected ${digestOf(leaf).value}, but the descriptor has ${digestOf(altered).value}`,
      ),
    );
    const mended = component("middle", [altered]);
    await t.rejects(
      resolveArchived([root, mended, altered], { verify }),
      failed(/middle:1.0.0, .*digest mismatch/),
    );
    const forged = { ...component("root", [mended]), signatures: root.signatures };
    await t.rejects(
      resolveArchived([forged, mended, altered], { verify }),
      failed('component example.org/root:1.0.0: signature "release" cannot be verified: digest mismatch'),
    );
  });

  t.test("nothing unverifiable passes", async (t) => {
    const both = [...verify, { ...verify[0], signature: "audit" }];
    await t.rejects(
      resolveArchived([root, middle, leaf], { verify: both }),
      failed('signature "audit" cannot'),
    );
    await t.rejects(
      resolveArchived([root, middle], { verify, onMissingReference: "Ignore" }),
      failed("with verify set, no reference may be missing"),
    );
    for (const [digest, message] of [
      [undefined, "the reference has no digest"],
      [{ hashAlgorithm: "", normalisationAlgorithm: "", value: "" }, "the reference has no digest"],
      [{ ...digestOf(leaf), normalisationAlgorithm: "other/v1" }, "(SHA-256, other/v1) is not supported"],
    ]) {
      const loose = component("middle", [{ ...loosely("leaf"), digest }]);
      const documents = [signed(component("root", [loose])), loose, leaf];
      await t.rejects(resolveArchived(documents, { verify }), failed(message));
      t.equal((await resolveArchived(documents)).nodes.length, 3, "though it does without verify");
    }
  });

  t.test("nestedDigests count only when the signature was made over them", async (t) => {
    const resourceDigest = {
      hashAlgorithm: "SHA-256",
      normalisationAlgorithm: "genericBlobDigest/v1",
      value: "ab",
    };
    const storedLeaf = component("leaf", [], { resources: [{ name: "data" }] });
    const hashedLeaf = component("leaf", [], { resources: [{ name: "data", digest: resourceDigest }] });
    const hashedMiddle = component("middle", [hashedLeaf]);
    const storedMiddle = component("middle", [loosely("leaf")]);
    const storedRoot = component("root", [loosely("middle")]);
    const entry = (document) => ({
      name: document.component.name,
      version: "1.0.0",
      digest: digestOf(document),
    });
    const resourceDigests = [{ name: "data", version: "1.0.0", digest: resourceDigest }];
    const nestedDigests = [entry(hashedMiddle), { ...entry(hashedLeaf), resourceDigests }];
    const { signatures } = signed(component("root", [hashedMiddle]));
    const attempt = (top, bottom) => resolveArchived([top, storedMiddle, bottom], { verify });

    const graph = await attempt({ ...storedRoot, signatures, nestedDigests }, storedLeaf);
    t.strictSame(graph.nodes[1].descriptor, storedMiddle, "descriptors are returned as they are stored");
    await t.rejects(
      attempt({ ...storedRoot, signatures, nestedDigests }, altered),
      failed(/leaf:1.0.0, .*mismatch/),
    );
    const relisted = [entry(hashedMiddle), entry(altered)];
    await t.rejects(
      attempt({ ...storedRoot, signatures, nestedDigests: relisted }, altered),
      failed(/middle:1.0.0, .*mismatch/),
    );
    await t.rejects(
      attempt({ ...signed(storedRoot), nestedDigests }, storedLeaf),
      failed('signature "release" cannot'),
    );
  });
});

t.test("transport archives", async (t) => {
  t.test("every upstream archive loads", needs({ data: true }), async (t) => {
    const sourceRoot = join(dataFolder, "ocm/ctf");
    const roots = { "duplicate-names": "github.com/mandelsoft/test1", "root-and-leaf": "github.com/root" };
    const resources = {};
    for (const name of readdirSync(sourceRoot)) {
      const request = { sourceRoot, component: roots[name] ?? "github.com/acme.org/helloworld", semver: "*" };
      resources[name] = (await resolve(ctf(name), request)).nodes.map(
        (node) => node.descriptor.component.resources.length,
      );
    }
    t.strictSame(resources, {
      "duplicate-names": [4],
      helloworld: [1],
      "helloworld.tar": [1],
      "helloworld.tar.gz": [1],
      "helm-chart": [1],
      "no-resources": [1],
      "root-and-leaf": [0, 2],
    });
  });

  t.test("a descriptor too large to keep is read from a tar in another pass", async (t) => {
    const sourceRoot = scratch();
    const large = component("large", [], { labels: { notes: "x".repeat(2 ** 21) } });
    await writeArchive(sourceRoot, [large, component("root", [large])], { form: "index" });
    const files = Object.entries(filesIn(sourceRoot)).map(([name, content]) => [`./${name}`, content]);
    writeFileSync(join(sourceRoot, "a.tgz"), gzipSync(await tarOf(Object.fromEntries(files.reverse()))));
    t.strictSame((await resolve(ctf("a.tgz"), { sourceRoot })).nodes[1].descriptor, large);
    const huge = component("root", [], { labels: { notes: "x".repeat(2 ** 24) } });
    await t.rejects(resolveArchived([huge]), failed("more than the limit of 16777216"));
  });

  t.test("damage and escapes are refused", async (t) => {
    const [sourceRoot, outside] = [scratch(), scratch()];
    const unopened = (message) => failed(message, "GetRepositoryFailed");
    await t.rejects(resolve(ctf("a")), unopened("--source-root"));
    await t.rejects(
      resolve(ctf("a"), { sourceRoot }),
      unopened('cannot open ctf:a: the path "a" does not exist'),
    );
    await t.rejects(resolve(ctf("."), { sourceRoot }), unopened('"artifact-index.json" does not exist'));
    await writeArchive(outside, [component("root")]);
    symlinkSync(outside, join(sourceRoot, "link"));
    await t.rejects(resolve(ctf("link"), { sourceRoot }), unopened("leaves the source root"));

    await writeArchive(sourceRoot, [
      component("root", [loosely("leaf")]),
      component("leaf", [], tier("gold")),
    ]);
    const [name, content] = Object.entries(filesIn(sourceRoot)).find(([, text]) => text.includes("gold"));
    const attempt = () => resolve(ctf("."), { sourceRoot, onMissingReference: "Ignore" });
    renameSync(join(sourceRoot, name), join(outside, "blob"));
    await t.rejects(attempt(), failed(/leaf:1.0.0, .*does not exist/));
    symlinkSync(join(outside, "blob"), join(sourceRoot, name));
    await t.rejects(attempt(), failed("leaves the source root"));
    writeFileSync(join(sourceRoot, "blob"), content.replace("gold", "lead"));
    renameSync(join(sourceRoot, "blob"), join(sourceRoot, name));
    await t.rejects(attempt(), failed("has the wrong digest"));
    writeFileSync(join(sourceRoot, "artifact-index.json"), "{}");
    await t.rejects(attempt(), unopened("artifact-index.json is invalid: schemaVersion must be 1"));
  });

  t.test("the example's archive is current, and resolves", async (t) => {
    const sourceRoot = join(projectRoot, "examples/service-catalog");
    const packed = scratch();
    await run(process.execPath, [join(projectRoot, "scripts/pack-service-catalog.js"), packed]);
    t.strictSame(
      filesIn(join(sourceRoot, "archive")),
      filesIn(packed),
      "else run scripts/pack-service-catalog.js",
    );
    const { nodes } = await resolve(ctf("archive"), {
      sourceRoot,
      component: "ocm.software/service-catalog",
    });
    const [umbrella, ...services] = nodes.map((node) => node.descriptor);
    t.strictSame(
      services.map(({ component }) => `${component.resources[0].name} ${component.version}`),
      ["flux v2.5.1", "flux v2.6.4", "flux v2.7.2", "kro v0.9.0", "kro v0.9.1", "kro v0.9.2"],
    );
    t.strictSame(
      umbrella.component.componentReferences.map(({ digest }) => digest),
      services.map(digestOf),
    );
  });
});

t.test("registries", needs({ tools: ["crane"] }), async (t) => {
  const registry = await startRegistry();
  const proxy = await startProxy(registry.host);
  t.teardown(() => Promise.all([proxy.stop(), registry.stop()]));
  let places = 0;

  /** Makes an empty repository. `fetched()` names what was asked for since its last call. */
  function repository() {
    const subPath = `place-${++places}`;
    const spec = { type: "OCIRegistry", baseUrl: `http://${proxy.host}`, subPath };
    proxy.intercept = undefined;
    return {
      spec,
      subPath,
      push: async (documents, options) => {
        for (const document of documents)
          await pushComponent(registry.host, document, { subPath, ...options });
      },
      resolve: (request) => resolve(spec, request),
      fetched: () =>
        proxy.requests
          .splice(0)
          .flatMap(({ url }) => /\/(\w+)\/(manifests|blobs|tags)\//.exec(url)?.slice(1).join(" ") ?? [])
          .sort(),
    };
  }
  const whole = (name) => [`${name} blobs`, `${name} blobs`, `${name} manifests`];

  t.test("the Gardener graph is complete", needs({ data: true }), async (t) => {
    const { subPath, resolve } = repository();
    const { name, version } = await pushGardenerGraph(registry.host, { subPath, form: "legacy" });
    const { nodes, unresolved } = await resolve({ component: name, semver: version });
    t.equal(nodes.length, 24);
    t.equal(nodes.flatMap((node) => node.descriptor.component.resources).length, 175);
    t.strictSame(unresolved, []);
  });

  t.test("every stored form gives the same descriptor", async (t) => {
    const root = component("root", [], { version: "v1.0.0+ci.4", resources: [{ name: "a" }, { name: "a" }] });
    for (const form of forms) {
      const { push, resolve } = repository();
      await push([root], { form });
      t.strictSame((await resolve({ semver: "v1.0.0+ci.4" })).nodes[0].descriptor, root, form);
    }
  });

  t.test("a tag must hold the component version that was asked for", async (t) => {
    const { push, resolve, subPath } = repository();
    const path = "component-descriptors/example.org/root";
    await push([component("other")], { repository: path });
    await t.rejects(resolve(), failed("its tag holds the descriptor of example.org/other:1.0.0"));
    await push([component("root")], { tag: "2.0.0" });
    await t.rejects(
      resolve({ semver: "2.0.0" }),
      failed("its tag holds the descriptor of example.org/root:1.0.0"),
    );
    await pushImage(registry.host, `${subPath}/${path}:3.0.0`, { files: { a: "b" } });
    await t.rejects(resolve({ semver: "3.0.0" }), failed("it is not an OCM component version"));
    await push([component("root", [loosely("../x")])]);
    await t.rejects(resolve({ onMissingReference: "Ignore" }), failed("a component name may hold only"));
  });

  t.test("choosing a version", async (t) => {
    const { push, resolve, fetched } = repository();
    const versions = ["v0.9.0", "1.2", "1.9.0", "1.10.0+ci.9", "1.10.0+ci.10", "2.0.0", "3.0.0-rc.build-1"];
    await push(versions.map((version) => component("root", [], { version })));
    for (const tag of ["latest", "v2"]) await push([component("root", [], { version: "2.0.0" })], { tag });
    const chosen = async (request) => versionOf(await resolve(request));
    const refused = (message) => failed(message, "CheckVersionFailed");

    fetched();
    t.equal(await chosen({ semver: "1.2" }), "1.2");
    t.strictSame(fetched(), whole("root"), "a bare version needs no listing");
    t.equal(await chosen({ semver: "*" }), "2.0.0");
    t.equal(await chosen({ semver: "<2" }), "1.10.0+ci.10");
    t.equal(await chosen({ semver: ">=0.0.0-0" }), "3.0.0-rc.build-1");
    t.equal(await chosen({ semver: "*", semverFilter: "\\.9\\." }), "1.9.0");
    t.equal(await chosen({ semver: "~1.9", notBelow: "v1.9.0" }), "1.9.0");
    await t.rejects(
      resolve({ semver: "~1.9", notBelow: "1.10.0" }),
      refused("1.9.0 would be a downgrade from 1.10.0"),
    );
    await t.rejects(resolve({ semver: "1.2", notBelow: "1.9.0" }), refused("1.2 would be a downgrade"));
    await t.rejects(resolve({ semver: ">5" }), refused('no version matches ">5"; the newest are 3.0.0'));
    await t.rejects(resolve({ semver: "newest" }), refused("invalid version constraint"));
    await t.rejects(resolve({ semver: "*", semverFilter: "(" }), refused("invalid semverFilter"));
    await t.rejects(resolve({ semver: "*", component: "example.org/none" }), refused("example.org/none"));
  });

  t.test("the newest of 1,000 tags costs one manifest", async (t) => {
    const { push, resolve, fetched, subPath } = repository();
    for (let minor = 0; minor < 999; minor++) {
      await pushManifest(registry.host, `${subPath}/component-descriptors/example.org/root:1.${minor}.0`, {
        layers: [],
      });
    }
    await push([component("root", [], { version: "1.999.0" })]);
    fetched();
    t.equal(versionOf(await resolve({ semver: "^1" })), "1.999.0");
    t.strictSame(
      fetched().filter((request) => request !== "root tags"),
      whole("root"),
    );
  });

  t.test("only what is not held is fetched", async (t) => {
    const { push, resolve, fetched } = repository();
    const leaf = component("leaf");
    const [middle, added] = [component("middle", [leaf]), component("added", [leaf])];
    await push([
      leaf,
      middle,
      added,
      component("root", [middle]),
      component("root", [middle, added], { version: "2.0.0" }),
    ]);
    const first = await resolve();
    const held = first.nodes;
    fetched();
    t.strictSame(await resolve({ held }), first);
    t.strictSame(fetched(), ["root manifests"]);
    t.strictSame(namesIn(await resolve({ held, semver: "2.0.0" })), ["root", "middle", "added", "leaf"]);
    t.strictSame(fetched(), [...whole("added"), ...whole("root")]);
    await push([component("root", [leaf])]);
    t.strictSame(namesIn(await resolve({ held })), ["root", "leaf"], "a moved tag is followed");
    await t.rejects(resolve({ held, verify }), failed("not signed"));
  });

  t.test("a held node that mismatches is fetched afresh, once", async (t) => {
    const { push, resolve, fetched } = repository();
    const [oldLeaf, newLeaf] = [component("leaf", [loosely("dropped")]), component("leaf")];
    await push([
      component("dropped"),
      oldLeaf,
      component("middle", [oldLeaf]),
      component("root", [loosely("middle")]),
    ]);
    const held = (await resolve()).nodes;

    await push([component("root", [newLeaf])]);
    fetched();
    await t.rejects(resolve({ held }), failed("digest mismatch"));
    t.strictSame(fetched(), ["leaf manifests", ...whole("root")]);

    await push([newLeaf]);
    t.strictSame(namesIn(await resolve({ held })), ["root", "leaf"]);

    const other = component("other", [newLeaf]);
    await push([other, component("root", [loosely("leaf"), other])]);
    t.strictSame(namesIn(await resolve({ held })), ["root", "leaf", "other"], "also after it was followed");

    await push([component("middle", [newLeaf]), component("root", [newLeaf, loosely("middle")])]);
    t.strictSame(
      namesIn(await resolve({ held })),
      ["root", "leaf", "middle"],
      "and when the parent is outdated",
    );
  });

  t.test("resolvers route children", async (t) => {
    const [here, there] = [repository(), repository()];
    const near = component("near");
    const far = component("far", [near]);
    await here.push([near, component("root", [far])]);
    await there.push([far]);
    const resolvers = [{ repository: parseRepositorySpec(there.spec), componentNamePattern: "*/{far,root}" }];
    const { nodes } = await here.resolve({ resolvers });
    t.strictSame(
      nodes.map((node) => node.repository.subPath),
      [here.subPath, there.subPath, here.subPath],
    );
  });

  t.test("Ignore forgives only a version that is not there", async (t) => {
    const { push, resolve } = repository();
    await push([component("leaf"), component("root", [loosely("leaf"), loosely("gone")])]);
    const request = { onMissingReference: "Ignore" };
    t.match((await resolve(request)).unresolved, [{ name: "example.org/gone" }]);
    for (const [path, status] of [
      ["manifests", 500],
      ["manifests", 401],
      ["manifests", 403],
      ["blobs", 404],
    ]) {
      proxy.intercept = (req, res, forward) =>
        req.url.includes(`/leaf/${path}/`) ? res.writeHead(status).end() : forward();
      await t.rejects(
        resolve(request),
        failed("leaf:1.0.0, referenced by example.org/root:1.0.0"),
        `${status}`,
      );
    }
  });

  t.test("children are fetched 16 at a time, until a failure or an abort", async (t) => {
    const { push, resolve } = repository();
    await push([
      component(
        "root",
        Array.from({ length: 100 }, (_, index) => loosely(`child${index}`)),
      ),
    ]);
    for (const ending of ["failure", "abort"]) {
      const waiting = [];
      proxy.intercept = (req, res, forward) => (req.url.includes("/child") ? waiting.push(res) : forward());
      const controller = new AbortController();
      const outcome = resolve({ signal: controller.signal }).catch((error) => error);
      await until("parallel requests", () => waiting.length >= 16);
      if (ending === "abort") controller.abort(new Error("stopped"));
      else waiting[0].writeHead(404).end();
      t.match((await outcome).message, ending === "abort" ? /^stopped$/ : /not found/);
      await until("the other requests to be dropped", () => waiting.every((res) => res.closed));
      t.equal(waiting.length, 16);
    }
  });

  t.test("checkRepository", async (t) => {
    const environment = {
      access,
      sourceRoot: join(projectRoot, "examples"),
      signal: new AbortController().signal,
    };
    await t.resolves(checkRepository(repository().spec, environment));
    await t.resolves(checkRepository(ctf("service-catalog/archive"), environment));
    await t.rejects(
      checkRepository(ctf("service-catalog"), environment),
      failed("does not exist", "GetRepositoryFailed"),
    );
    const broken = await serve((req) => req.destroy());
    t.teardown(broken.stop);
    await t.rejects(
      checkRepository({ type: "OCI", baseUrl: `http://${broken.host}` }, environment),
      failed(`cannot reach http://${broken.host}`, "GetRepositoryFailed"),
    );
  });
});

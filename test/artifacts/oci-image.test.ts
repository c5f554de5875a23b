import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import t from "tap";
import { tarEntries } from "../../artifacts/sources/archive/tar.ts";
import { unpack } from "../../artifacts/sources/archive/unpacker.ts";
import { OciClient } from "../../artifacts/sources/oci/client.ts";
import { pullImage } from "../../artifacts/sources/oci/image.ts";
import { choosePlatform } from "../../artifacts/sources/oci/platform.ts";
import { resolveBelow } from "../../artifacts/sources/source-root.ts";
import { needs, scratch, toolPath } from "../support/environment.ts";
import { run } from "../support/processes.ts";
import {
  digestOf,
  OCI_LAYER,
  pushBlob,
  pushImage,
  pushManifest,
  startProxy,
  startRegistry,
  tarOf,
} from "../support/registry.ts";
import { contentsOf, loopbackAccess } from "../support/source-access.ts";

const directory = { directory: true };

async function readAll(bytes, chunkSize = 65_536) {
  const count = Math.ceil(bytes.length / chunkSize);
  const chunks = Array.from({ length: count }, (_, index) =>
    bytes.subarray(index * chunkSize, (index + 1) * chunkSize),
  );
  const files = {};
  for await (const { path, body } of tarEntries(Readable.from(chunks), 8 << 20))
    files[path] = await text(body);
  return files;
}

/** Builds one zstd frame that stores `bytes` (at most 128 KiB) uncompressed. */
function zstdFrame(bytes, windowLog = 17) {
  const blockHeader = Buffer.alloc(3);
  blockHeader.writeUIntLE((bytes.length << 3) | 1, 0, 3);
  return Buffer.concat([Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, (windowLog - 10) << 3]), blockHeader, bytes]);
}

t.test("tar streams are read whatever their compression and chunking", async (t) => {
  const archive = await tarOf({ "./": directory, "./a": "1", "/b/c": "2", [`d/${"é".repeat(100)}`]: "" });
  const expected = { a: "1", "b/c": "2", [`d/${"é".repeat(100)}`]: "" };
  const halves = [archive.subarray(0, 700), archive.subarray(700)];
  const skippable = Buffer.from("502a4d1803000000616263", "hex");
  const forms = {
    plain: archive,
    gzip: gzipSync(archive),
    "gzip in two members": Buffer.concat(halves.map((half) => gzipSync(half))),
    "zstd with skippable frames": Buffer.concat([
      skippable,
      zstdFrame(halves[0]),
      skippable,
      zstdFrame(halves[1]),
      skippable,
    ]),
  };
  for (const [name, bytes] of Object.entries(forms)) {
    for (const size of [1, 7, 65_536])
      t.strictSame(await readAll(bytes, size), expected, `${name} by ${size}`);
  }
  await t.rejects(readAll(archive.subarray(0, 1100)), /tar archive is truncated or corrupt/);
  await t.rejects(readAll(forms.gzip.subarray(0, -4)), /gzip data is truncated or corrupt/);
  await t.rejects(readAll(zstdFrame(archive).subarray(0, -4)), /zstd data is truncated or corrupt/);
  await t.rejects(readAll(zstdFrame(archive, 28)), /window is larger than the limit of 128 MiB/);
  await t.rejects(readAll(Buffer.from("not a tar ".repeat(200))), /tar archive is truncated or corrupt/);
});

t.test("layers from the zstd program", needs({ tools: ["zstd"] }), async (t) => {
  const compress = async (files) =>
    execFileSync(toolPath("zstd"), ["-c"], { input: await tarOf(files), maxBuffer: 8 << 20 });
  const files = { a: randomBytes(300_000).toString("hex"), b: "b".repeat(500_000) };
  t.ok(JSON.stringify(await readAll(await compress(files))) === JSON.stringify(files));
  await t.rejects(readAll(await compress({ zeros: Buffer.alloc(16 << 20) })), /more than the limit of 8 MiB/);
});

t.test("a reader may skip an entry, or stop halfway through it", async (t) => {
  const archive = gzipSync(
    await tarOf({ skipped: Buffer.alloc(1 << 20), half: Buffer.alloc(1 << 20), last: "end" }),
  );
  const seen = [];
  for await (const { path, body } of tarEntries(Readable.from([archive]), 8 << 20)) {
    if (path === "half") await body.take(1).toArray();
    seen.push(path === "last" ? await text(body) : path);
  }
  t.strictSame(seen, ["skipped", "half", "end"]);
});

t.test("no mix of links gets a path out of the destination", async (t) => {
  const pathOf = (...names) =>
    fc.array(fc.constantFrom(...names), { minLength: 1, maxLength: 3 }).map((path) => path.join("/"));
  const target = pathOf("a", "b", "..", ".", "");
  const value = fc.oneof(
    fc.constant("x"),
    fc.constant(directory),
    target.map((to) => ({ symlink: to || "/" })),
    pathOf("a", "b").map((link) => ({ link })),
  );
  const layers = fc.array(fc.dictionary(pathOf("a", "b"), value, { maxKeys: 3 }), { maxLength: 2 });
  let linksChecked = 0;
  const staysInside = async (archives) => {
    const outer = realpathSync(scratch());
    const destination = join(outer, "a");
    const fill = async (unpacker) => {
      for (const files of archives) await unpacker.addArchive(Readable.from([await tarOf(files)]));
    };
    const accepted = await unpack({ destination, subtree: "/", origin: "it", isImage: true }, fill).then(
      () => true,
      () => false,
    );
    const paths = Object.entries(contentsOf(destination));
    const links = paths.filter(([path, entry]) => entry.symlink && existsSync(join(destination, path)));
    linksChecked += links.length;
    const inside = links.every(([path]) =>
      `${realpathSync.native(join(destination, path))}/`.startsWith(`${destination}/`),
    );
    return inside && readdirSync(outer).length === 1 && (accepted || paths.length === 0);
  };
  await fc.assert(fc.asyncProperty(layers, staysInside), { seed: 4, numRuns: 400 });
  t.ok(linksChecked > 10, `${linksChecked} links were followed`);
});

t.test("a path stays below the source root", async (t) => {
  const root = join(realpathSync(scratch()), "root");
  mkdirSync(join(root, "..a/b"), { recursive: true });
  mkdirSync(`${root}-sibling`);
  symlinkSync("..a/b", join(root, "in"));
  symlinkSync("../root-sibling", join(root, "out"));
  t.equal(await resolveBelow(root, "in"), join(root, "..a/b"));
  t.equal(await resolveBelow(root, "."), root);
  await t.rejects(resolveBelow(root, "../root-sibling"), /leaves the source root$/);
  await t.rejects(resolveBelow(root, "out"), /leaves the source root through a symlink/);
  await t.rejects(resolveBelow(root, root), /must be relative/);
  await t.rejects(resolveBelow(root, "gone"), { code: "ENOENT", message: 'the path "gone" does not exist' });
});

t.test("an index gives this platform, else amd64, else any, but never an attestation", async (t) => {
  const on = (os, architecture) => ({ digest: `${os}/${architecture}`, platform: { os, architecture } });
  const entries = [
    on("unknown", "unknown"),
    on("windows", "amd64"),
    on("linux", "amd64"),
    on("linux", "arm64"),
  ];
  t.equal(choosePlatform(entries, "arm64").digest, "linux/arm64");
  t.equal(choosePlatform(entries, "x64").digest, "linux/amd64");
  t.equal(choosePlatform(entries, "s390x").digest, "linux/amd64");
  t.equal(choosePlatform(entries.slice(0, 2), "x64").digest, "windows/amd64");
  t.equal(choosePlatform(entries.slice(0, 1), "x64"), undefined);
});

t.test("pulling from a registry", needs({ tools: ["crane"] }), async (t) => {
  const { host, stop } = await startRegistry();
  const proxy = await startProxy(host);
  const client = new OciClient(loopbackAccess());
  t.teardown(() => Promise.all([client.close(), proxy.stop(), stop()]));

  async function pull(digest, options = {}) {
    const destination = join(scratch(), "out");
    try {
      await pullImage(
        client,
        { registry: proxy.host, repository: "images", digest },
        { destination, ...options },
      );
      return contentsOf(destination);
    } catch (error) {
      const left = readdirSync(join(destination, ".."), { recursive: true }).filter((path) => path !== "out");
      throw left.length > 0 ? new Error(`stray files: ${left.join(", ")}`) : error;
    }
  }
  const push = (...layers) => pushImage(host, "images", { layers: layers.map((files) => ({ files })) });
  const configsOf = async (...layers) => pull(await push(...layers), { subtree: () => "/data/configs" });

  t.test("the labels pick the subtree, and the rest is skipped", async (t) => {
    const base = {
      "bin/sh": { symlink: "/usr/bin/dash" },
      "bin/x": { link: "usr/x" },
      up: { symlink: "../.." },
      "configs2/a": "no",
    };
    const layers = [{ files: base }, { files: { "configs/a/b.json": "{}", "configs/__proto__": "p" } }];
    const digest = await pushImage(host, "images", { layers, labels: { root: "/configs/" } });
    const progress = [];
    const subtree = (labels, isArtifact) => (isArtifact ? "wrong" : labels.root);
    const files = await pull(digest, { subtree, onProgress: (...report) => progress.push(report) });
    t.strictSame(Object.entries(files), [
      ["__proto__", "p"],
      ["a/b.json", "{}"],
    ]);
    const [first, second] = (await client.manifest({ registry: host, repository: "images" }, digest)).manifest
      .layers;
    const total = first.size + second.size;
    t.strictSame(
      [progress[0], progress.at(-1)],
      [
        [first.size, total],
        [total, total],
      ],
    );
    await t.rejects(pull(digest, { subtree: () => "/nowhere" }), /the image has no folder "\/nowhere"/);
    await t.rejects(pull(digest, { subtree: () => "../configs" }), /leaves/);
  });

  t.test("later layers replace and white out earlier ones", async (t) => {
    const within = (files) =>
      Object.fromEntries(Object.entries(files).map(([path, value]) => [`data/configs/${path}`, value]));
    const lower = within({
      kept: "1",
      changed: "1",
      gone: "1",
      "tree/a": "1",
      "opaque/old": "1",
      "opaque/sub/old": "1",
      "toFile/a": "1",
      toFolder: "1",
      again: "1",
    });
    const upper = within({
      changed: "2",
      ".wh.gone": "",
      ".wh.tree": "",
      "opaque/sub/new": "2",
      "opaque/.wh..wh..opq": "",
      toFile: "2",
      "toFolder/a": "2",
      again: "2",
      ".wh.again": "",
    });
    t.strictSame(await configsOf(lower, upper), {
      kept: "1",
      changed: "2",
      "opaque/sub/new": "2",
      toFile: "2",
      "toFolder/a": "2",
      again: "2",
    });
    for (const eraser of [".wh.data", ".wh..wh..opq", "data/.wh.configs", "data/.wh..wh..opq", "data"]) {
      t.strictSame(await configsOf(lower, { [eraser]: "" }, within({ fresh: "3" })), { fresh: "3" }, eraser);
      await t.rejects(configsOf(lower, { [eraser]: "" }), /has no folder/);
    }
  });

  t.test("links that stay inside work", async (t) => {
    const lower = {
      "data/configs/a/file": "old",
      "data/configs/hard": { link: "./data/configs/a/file" },
      "data/configs/a/absolute": { symlink: "/data/configs/hard" },
      "data/configs/roundabout": { symlink: "../configs/a" },
      "data/configs/removedLater": { symlink: "/elsewhere" },
    };
    const upper = {
      "data/configs/later": { link: "data/configs/hard" },
      "data/configs/a/file": "new",
      "data/configs/.wh.removedLater": "",
    };
    t.strictSame(await configsOf(lower, upper), {
      "a/file": "new",
      hard: "old",
      later: "old",
      "a/absolute": { symlink: "../hard" },
      roundabout: { symlink: "a" },
    });
  });

  t.test("paths and links that leave are refused, and nothing is left behind", async (t) => {
    const cases = [
      [{ "../escaped": "x" }, /the path "..\/escaped" leaves the archive/],
      [{ "configs/../../escaped": "x" }, /leaves the archive/],
      [{ "configs/l": { symlink: "../../escaped" } }, /the symlink "configs\/l" leaves/],
      [{ other: "x", "configs/l": { symlink: "/other" } }, /leaves the folder "configs" of the image/],
      [
        { "configs/l": { symlink: "self/.." }, "configs/self": { symlink: "." } },
        /the symlink "configs\/l" leaves/,
      ],
      [
        { "configs/l": { symlink: ".." }, "configs/l/escaped": "x" },
        /writes "configs\/l\/escaped" through a symlink/,
      ],
      [{ configs: { symlink: ".." } }, /has no folder "configs": it is a symlink/],
      [{ "configs/l": { link: "../escaped" } }, /leaves the archive/],
      [{ other: "x", "configs/l": { link: "other" } }, /the hard link "configs\/l" points to "other"/],
      [{ "configs/l": { symlink: "m" }, "configs/m": { symlink: "l" } }, /part of a loop/],
      [{ [`configs/${"a/".repeat(200)}b`]: "x" }, /exceeds the limits/],
    ];
    for (const [files, error] of cases) {
      await t.rejects(pull(await push({ "configs/good": "1" }, files), { subtree: () => "configs" }), error);
    }
    await t.rejects(
      pull(await push({ l: { symlink: "/not/in/image" } })),
      /points to something that is not in the image/,
    );
  });

  t.test("size and entry count are capped across layers", async (t) => {
    const zeros = Buffer.alloc(600_000);
    const options = { maxBytes: 1 << 20 };
    t.strictSame(Object.keys(await pull(await push({ a: zeros }), options)), ["a"]);
    await t.rejects(
      pull(await push({ a: zeros }, { b: zeros }), options),
      /unpacks to more than the limit of 1 MiB/,
    );
    await t.rejects(
      pull(await push({ a: zeros, b: { link: "a" } }), options),
      /unpacks to more than the limit/,
    );
    const folders = Array.from({ length: 1001 }, (_, index) => [`${index}${"/a".repeat(99)}`, directory]);
    await t.rejects(pull(await push(Object.fromEntries(folders))), /more than 100000 files and folders/);
  });

  t.test("a damaged layer fails the pull", async (t) => {
    t.teardown(() => {
      proxy.intercept = undefined;
    });
    const archive = await tarOf({ a: "good", b: randomBytes(200_000) });
    const digest = await pushImage(host, "images", {
      bytes: archive,
      mediaType: "application/vnd.oci.image.layer.v1.tar",
    });
    const damage = (handle) => {
      proxy.intercept = (req, res, forward) =>
        req.url.endsWith(digestOf(archive)) ? handle(res, forward) : forward();
      return pull(digest);
    };
    const altered = Buffer.from(archive.toString("latin1").replace("good", "evil"), "latin1");
    await t.rejects(
      damage((res) => res.end(altered)),
      /has the wrong digest/,
    );
    await t.rejects(
      damage((res) => res.end(archive.subarray(0, 1024))),
      /is truncated: got 1024 of/,
    );
    await t.rejects(
      damage((res) => res.end(archive.subarray(0, 90_000))),
      /is truncated: got 90000 of/,
    );
    await t.rejects(
      damage((res) => res.end(Buffer.concat([archive, Buffer.alloc(512)]))),
      /is longer than/,
    );
    await t.rejects(
      damage((res) => res.write(archive.subarray(0, 90_000), () => res.destroy())),
      /connection closed before/,
    );
    await t.rejects(
      pull(await pushImage(host, "images", { bytes: gzipSync(archive).subarray(0, 90_000) })),
      /gzip data is truncated/,
    );
  });

  t.test("Docker media types as crane writes them, below nested indexes", async (t) => {
    const folder = scratch();
    writeFileSync(join(folder, "layer.tar"), await tarOf({ "configs/a": "docker" }));
    await run(toolPath("crane"), [
      "append",
      "--new_layer",
      join(folder, "layer.tar"),
      "--new_tag",
      `${host}/images:docker`,
    ]);
    const { digest, manifest } = await client.manifest({ registry: host, repository: "images" }, "docker");
    t.equal(manifest.mediaType, "application/vnd.docker.distribution.manifest.v2+json");
    const attestation = {
      digest: await push({ wrong: "" }),
      size: 1,
      platform: { os: "unknown", architecture: "unknown" },
    };
    const list = await pushManifest(host, "images", {
      mediaType: "application/vnd.docker.distribution.manifest.list.v2+json",
      manifests: [attestation, { digest, size: 1, platform: { os: "linux", architecture: "s390x" } }],
    });
    t.strictSame(await pull((await pushManifest(host, "images", { manifests: [list] })).digest), {
      "configs/a": "docker",
    });
    await t.rejects(
      pull((await pushManifest(host, "images", { manifests: [attestation] })).digest),
      /lists no image/,
    );
  });

  t.test("plain artifacts hold archives and titled files", async (t) => {
    const layer = async (content, mediaType, title) => ({
      ...(await pushBlob(host, "images", content, mediaType)),
      annotations: { "org.opencontainers.image.title": title },
    });
    const config = await pushBlob(host, "images", "{}", "application/vnd.oci.empty.v1+json");
    const artifact = async (...layers) =>
      (await pushManifest(host, "images", { config, layers, annotations: { root: "." } })).digest;
    const digest = await artifact(
      await layer("a: 1", "application/yaml", "sub/a.yaml"),
      await layer("{}", "application/vnd.oci.image.layer.v1.tar", "oras.json"),
      await layer(gzipSync(await tarOf({ "folder/b": "b" })), OCI_LAYER, "folder"),
      await layer(gzipSync(await tarOf({ flux: "c" })), "application/vnd.cncf.flux.content.v1.tar+gzip"),
      await layer("signature", "application/pgp-signature"),
    );
    const subtree = (annotations, isArtifact) => (isArtifact ? annotations.root : "wrong");
    t.strictSame(await pull(digest, { subtree }), {
      "sub/a.yaml": "a: 1",
      "oras.json": "{}",
      "folder/b": "b",
      flux: "c",
    });
    await t.rejects(pull(await artifact(await layer("x", "text/plain", "../escaped"))), /leaves the archive/);
    await t.rejects(
      pull(await artifact(await layer("x".repeat(2000), "text/plain", "a")), { maxBytes: 1024 }),
      /limit of 1 KiB/,
    );
    await t.rejects(pull(await artifact(await layer("x", "text/plain"))), /the artifact has no layer/);
  });
});

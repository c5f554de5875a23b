// These helpers run a real registry on loopback, fill it, and put a proxy before it to inject faults.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { createServer, request as httpRequest } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join, posix } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import tar from "tar-stream";
import { request } from "undici";
import { toolPath, until } from "./environment.ts";
import { launch } from "./processes.ts";

export const OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json";
export const OCI_INDEX = "application/vnd.oci.image.index.v1+json";
export const OCI_CONFIG = "application/vnd.oci.image.config.v1+json";
export const OCI_LAYER = "application/vnd.oci.image.layer.v1.tar+gzip";

export const digestOf = (bytes, algorithm = "sha256") =>
  `${algorithm}:${createHash(algorithm).update(bytes).digest("hex")}`;

export async function startRegistry() {
  const server = launch(toolPath("crane"), ["registry", "serve", "--address", "127.0.0.1:0"]);
  const port = await until("the registry to listen", () => /serving on port (\d+)/.exec(server.stderr)?.[1]);
  return { host: `127.0.0.1:${port}`, stop: () => server.stop("SIGKILL") };
}

/** This says, by host, how to push where anonymous HTTP is not enough: {scheme, dispatcher, authorization(repository)}. */
export const pushLogins = new Map();

async function push(host, repository, method, path, { body, contentType = "application/octet-stream" } = {}) {
  const { scheme = "http", dispatcher, authorization } = pushLogins.get(host) ?? {};
  const url = new URL(path, `${scheme}://${host}/v2/${repository}/`);
  const headers = { "content-type": contentType, authorization: authorization?.(repository) };
  const response = await request(url, { method, headers, body, dispatcher, reset: true });
  const text = await response.body.text();
  if (response.statusCode >= 300)
    throw new Error(`${method} ${url} answered ${response.statusCode}: ${text}`);
  return response.headers;
}

/** Returns the blob's descriptor. */
export async function pushBlob(host, repository, content, mediaType = "application/octet-stream") {
  const body = Buffer.from(content);
  const digest = digestOf(body);
  const { location } = await push(host, repository, "POST", "blobs/uploads/");
  await push(host, repository, "PUT", `${location}${location.includes("?") ? "&" : "?"}digest=${digest}`, {
    body,
  });
  return { mediaType, digest, size: body.length };
}

/** Pushes to `repository:tag`, or by digest to a bare `repository`. Returns the manifest's descriptor. */
export async function pushManifest(host, name, manifest) {
  const mediaType = manifest.mediaType ?? (manifest.manifests ? OCI_INDEX : OCI_MANIFEST);
  const body = Buffer.from(JSON.stringify({ schemaVersion: 2, mediaType, ...manifest }));
  const digest = digestOf(body);
  const [repository, tag = digest] = name.split(":");
  await push(host, repository, "PUT", `manifests/${tag}`, { body, contentType: mediaType });
  return { mediaType, digest, size: body.length };
}

/** Builds an uncompressed tar. A value is a file's content, or `{symlink}`, `{link}` or `{directory: true}`. */
export function tarOf(files) {
  const pack = tar.pack();
  for (const [name, value] of Object.entries(files)) {
    const header = { name, mtime: new Date(0) };
    if (typeof value === "string" || value instanceof Uint8Array) pack.entry(header, value);
    else if (value.directory) pack.entry({ ...header, type: "directory" });
    else if (value.symlink) pack.entry({ ...header, type: "symlink", linkname: value.symlink });
    else pack.entry({ ...header, type: "link", linkname: value.link });
  }
  pack.finalize();
  return buffer(pack);
}

function filesOf(folder, at) {
  const paths = readdirSync(folder, { recursive: true }).filter((path) =>
    statSync(join(folder, path)).isFile(),
  );
  return Object.fromEntries(
    paths.sort().map((path) => [posix.join(".", at, path), readFileSync(join(folder, path))]),
  );
}

/**
 * Pushes an image and returns its digest. A layer is `{files}` (see `tarOf`), `{folder, at}` or
 * `{bytes, mediaType}`. An image of one layer may give that layer's fields in place of `layers`.
 */
export async function pushImage(host, name, { labels = {}, layers, ...onlyLayer }) {
  const [repository] = name.split(":");
  const descriptors = [];
  const diffIds = [];
  for (const { files, folder, at = "/", bytes, mediaType = OCI_LAYER } of layers ?? [onlyLayer]) {
    const archive = bytes ?? (await tarOf(files ?? filesOf(folder, at)));
    diffIds.push(digestOf(archive));
    descriptors.push(await pushBlob(host, repository, bytes ?? gzipSync(archive, { level: 1 }), mediaType));
  }
  const rootfs = { type: "layers", diff_ids: diffIds };
  const settings = { os: "linux", architecture: "amd64", config: { Labels: labels }, rootfs };
  const config = await pushBlob(host, repository, JSON.stringify(settings), OCI_CONFIG);
  return (await pushManifest(host, name, { config, layers: descriptors })).digest;
}

/** Serves `handler` on loopback, in TLS if given `{key, cert}`. */
export async function serve(handler, tls) {
  const server = tls ? createTlsServer(tls, handler) : createServer(handler);
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const stop = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  return { host: `127.0.0.1:${server.address().port}`, server, stop };
}

/**
 * Starts a proxy to `host` that lists what it saw in `requests`. Set `intercept` to
 * `(req, res, forward) => ...` to answer in its place; `forward(change)` passes the request on,
 * with the answer's body replaced by `change(body)` if that is given. Set `upstream` to pass to another host.
 */
export async function startProxy(host, { tls } = {}) {
  const proxy = { requests: [], intercept: undefined, upstream: host };
  const listening = await serve((req, res) => {
    proxy.requests.push({ method: req.method, url: req.url });
    const forward = (change) => {
      const { method, headers } = req;
      const upstream = httpRequest(`http://${proxy.upstream}`, {
        method,
        headers,
        path: req.url,
        agent: false,
      });
      upstream.on("error", () => res.destroy());
      upstream.on("response", (answer) => {
        const { connection: _, "content-length": length, ...kept } = answer.headers;
        res.writeHead(answer.statusCode, length && !change ? { ...kept, "content-length": length } : kept);
        if (change)
          buffer(answer).then(
            (body) => res.end(change(body)),
            () => res.destroy(),
          );
        else answer.on("error", () => res.destroy()).pipe(res);
      });
      req.pipe(upstream);
    };
    if (proxy.intercept) proxy.intercept(req, res, forward);
    else forward();
  }, tls);
  return Object.assign(proxy, listening);
}

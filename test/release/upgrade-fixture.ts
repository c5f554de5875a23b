// This program records a data folder of a released build, with the registry that it pushed to.
// Run it as: node dist/test/release/upgrade-fixture.js PATH/TO/RELEASED/dist/cli/main.js NAME
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { apiClient, connectionOf } from "../support/api.ts";
import { readyUrl } from "../support/chandler.ts";
import { discoveryClient, parentOf, pushAll, registrySpec, signingKey } from "../support/discovery.ts";
import { projectRoot, scratch, until } from "../support/environment.ts";
import { setVariables, startForwardProxy } from "../support/forward-proxy.ts";
import { sign } from "../support/ocm.ts";
import { launch } from "../support/processes.ts";
import { OCI_MANIFEST, pushBlob, pushManifest, startRegistry } from "../support/registry.ts";
import { releaseClient } from "../support/releases.ts";
import { awkwardValues } from "./publishing-stories.ts";

export const fixtures = join(projectRoot, "test/release/fixtures");
export const signedDigest = `sha256:${"aa".repeat(32)}`;
const hostname = "charts.example.test";

/** The folder names a fixed host, so a proxy leads from there to this run's registry. */
async function startRegistryBehindProxy(owner) {
  const registry = await startRegistry();
  owner.teardown(registry.stop);
  const proxy = await startForwardProxy(owner, registry.host);
  const url = `http://${proxy.host}`;
  setVariables(owner, { HTTP_PROXY: url, http_proxy: url, NO_PROXY: "", no_proxy: "" });
  return { registry, proxy };
}

/** Unpacks a fixture, and returns its data folder and its registry. */
export async function openFixture(t, name) {
  const { files, artifacts } = JSON.parse(gunzipSync(readFileSync(join(fixtures, name))));
  const { registry, proxy } = await startRegistryBehindProxy(t);
  const dataDir = scratch();
  for (const [path, base64] of Object.entries(files)) {
    mkdirSync(dirname(join(dataDir, path)), { recursive: true });
    writeFileSync(join(dataDir, path), base64, "base64");
  }
  for (const { repository, tag, manifest, blobs } of artifacts) {
    for (const blob of blobs) await pushBlob(registry.host, repository, Buffer.from(blob, "base64"));
    await pushManifest(registry.host, `${repository}:${tag}`, manifest);
  }
  return { dataDir, registry, proxy };
}

async function addFeed(api, host, namespace, imageReference) {
  const [client, discovery, key] = [
    releaseClient(api, namespace),
    discoveryClient(api, namespace),
    signingKey(),
  ];
  const digest = {
    hashAlgorithm: "SHA-256",
    normalisationAlgorithm: "ociArtifactDigest/v1",
    value: signedDigest.slice(7),
  };
  const root = parentOf("example.org/shop", "1.0.0", [], {
    resources: [{ name: "chart", type: "helmChart", imageReference, digest }],
  });
  await pushAll(host, [sign(root, { name: "vendor", ...key })], { subPath: namespace });
  await discovery.addRepository("registry", registrySpec(`http://${hostname}`, namespace));
  await discovery.addComponent("shop", "example.org/shop", {
    verify: [{ signature: "vendor", value: key.value }],
  });
  await discovery.addDiscovery("shop", "shop");
  await client.add("ComponentFeed", "shop", { discoveryRef: { name: "shop" } });
  await client.add("Release", "shop", { follow: { component: "example.org/shop" } });
  await client.add("Profile", "all", { releaseRef: { name: "shop" }, targetSelector: {} });
  await client.addTarget(hostname);
  await client.ready("Target", "edge");
}

/** The namespace has a handover behind it, a loser, a broken binding that holds its chart, and a pull secret. */
async function addReleases(api) {
  const client = releaseClient(api, "plain");
  await client.addTarget(hostname, { targetPullSecretName: "charts" }, { userdata: awkwardValues });
  await client.add("Registry", "vendor", { hostname: "registry.example", targetPullSecretName: "vendor" });
  await client.add("RegistryBinding", "vendor", {
    targetRef: { name: "edge" },
    registryRef: { name: "vendor" },
  });
  const specs = {
    blue: { uniqueName: "shop" },
    green: { uniqueName: "shop", priority: 1, values: awkwardValues, targetNamespace: "shops" },
    broken: {},
  };
  for (const [name, spec] of Object.entries(specs)) {
    await client.release(name, spec, { helm: { valuesTemplate: "a: {{ b }}\n" } });
    await client.ready("ReleaseBinding", name);
  }
  await client.change("Release", "broken", { componentVersionRef: { name: "typo" } });
  await client.says("Target", "edge", "MissingDependencies");
}

async function readArtifacts(host) {
  const get = (path) => fetch(`http://${host}/v2/${path}`, { headers: { accept: OCI_MANIFEST } });
  const artifacts = [];
  for (const repository of (await (await get("_catalog")).json()).repositories)
    for (const tag of (await (await get(`${repository}/tags/list`)).json()).tags) {
      const manifest = await (await get(`${repository}/manifests/${tag}`)).json();
      const blobs = [];
      for (const { digest } of [manifest.config, ...manifest.layers])
        blobs.push(
          Buffer.from(await (await get(`${repository}/blobs/${digest}`)).arrayBuffer()).toString("base64"),
        );
      artifacts.push({ repository, tag, manifest, blobs });
    }
  return artifacts;
}

async function record(bin, name) {
  const stops = [];
  const { registry } = await startRegistryBehindProxy({ teardown: (stop) => stops.push(stop) });
  const dataDir = scratch();
  const server = launch(process.execPath, [
    bin,
    "serve",
    "--data-dir",
    dataDir,
    "--port",
    "0",
    "--groups",
    "release,discovery",
  ]);
  await readyUrl(server);
  const api = apiClient(await until("the kubeconfig", () => connectionOf(join(dataDir, "kubeconfig"))));
  await addReleases(api);
  await addFeed(api, registry.host, "signed", "registry.example/shop:1.0.0");
  await addFeed(api, registry.host, "forged", `registry.example/shop@sha256:${"bb".repeat(32)}`);
  api.close();
  await server.stop();
  const paths = readdirSync(dataDir, { recursive: true }).filter(
    (path) => statSync(join(dataDir, path)).isFile() && !/^(pki|kubeconfig)|LOG|LOCK/.test(path),
  );
  const files = Object.fromEntries(paths.map((path) => [path, readFileSync(join(dataDir, path), "base64")]));
  mkdirSync(fixtures, { recursive: true });
  writeFileSync(
    join(fixtures, `${name}.json.gz`),
    gzipSync(JSON.stringify({ files, artifacts: await readArtifacts(registry.host) })),
  );
  for (const stop of stops) await stop();
}

if (process.argv[1] === import.meta.filename) await record(...process.argv.slice(2));

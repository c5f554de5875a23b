// These helpers stand in for Flux on a target cluster, and check objects against Flux's real CRDs.
import { writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { request } from "undici";
import { maxChartBytes } from "../../artifacts/formats/chart/package.ts";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { tarEntries } from "../../artifacts/sources/archive/tar.ts";
import { conditionOf } from "./api.ts";
import { scratch, toolPath } from "./environment.ts";
import { run } from "./processes.ts";
import { OCI_MANIFEST } from "./registry.ts";
import { helmTemplate, tagsOf } from "./releases.ts";

const renders = new Map();
/** This map holds what helm made of each part of a template, which gives the objects of one release. */
const objectsByPart = new Map();

/** Starting helm is the cost of these tests, so it runs only for a chart that has a part which it has not seen. */
async function renderWithHelm(layerUrl, releaseName) {
  const archive = Buffer.from(await (await request(layerUrl)).body.arrayBuffer());
  const files = {};
  for await (const { path, body } of tarEntries(Readable.from([archive]), maxChartBytes))
    files[posix.basename(path)] = await text(body);
  const parts = files["release.yaml"].split(/^\{\{- \$name :?= /m).slice(1);
  if (parts.some((part) => !objectsByPart.has(releaseName + part))) {
    const file = join(scratch(), "chart.tgz");
    writeFileSync(file, archive);
    const objects = Object.values(await helmTemplate(file, releaseName)).flat();
    for (const part of parts) {
      const [, name] = /\.Release\.Name "-(.*?)"/.exec(part);
      const isOwn = ({ metadata: { annotations } }) =>
        name === (annotations["chandler.dev/release"] ?? annotations["chandler.dev/component"]);
      objectsByPart.set(releaseName + part, objects.filter(isOwn));
    }
  }
  return {
    chart: parseYamlDocuments(files["Chart.yaml"])[0].name,
    objects: parts.flatMap((part) => objectsByPart.get(releaseName + part)),
  };
}

/** Returns the name in a chart's Chart.yaml and the objects that the real helm makes of it. */
async function render(host, repository, tag, releaseName) {
  const base = `http://${host}/v2/${repository}`;
  const { statusCode, body } = await request(`${base}/manifests/${tag}`, {
    headers: { accept: OCI_MANIFEST },
  });
  if (statusCode !== 200) throw new Error(`Flux cannot pull ${repository}:${tag}: ${await body.text()}`);
  const [{ digest }] = (await body.json()).layers;
  const key = `${digest} ${releaseName}`;
  if (!renders.has(key)) renders.set(key, renderWithHelm(`${base}/blobs/${digest}`, releaseName));
  return { digest, ...(await renders.get(key)) };
}

/**
 * Models the helm-controller of one cluster, whose Helm release "boot" follows a bootstrap repository.
 * `host` is the registry itself, so the model goes on while Chandler's way to it is cut.
 * `events` lists each {action, name} for an application, and `applications` holds those that run.
 */
export function fluxModel(host, bootstrapRepository) {
  /** This map holds, by name, what each HelmRelease has installed. */
  const installed = new Map();
  const model = {
    events: [],
    applications: new Map(),
    /** This list holds the {name, values} of each install and upgrade of an application. */
    history: [],
    /** This set holds the JSON of each object that a chart gave. */
    rendered: new Set(),
    /** This list names the HelmReleases that wait for a dependency. */
    waiting: [],
    number: -1,

    /** Installs each bootstrap chart that is new, since a real Flux may poll at any moment. */
    async sync() {
      const numbers = (await tagsOf(`oci://${host}/${bootstrapRepository}`)).map((tag) =>
        Number(tag.split(".")[2]),
      );
      for (const number of numbers.filter((other) => other > model.number).sort((a, b) => a - b)) {
        const { objects } = await render(host, bootstrapRepository, `v0.0.${number}`, "boot");
        await applyObjects(installed.get("boot")?.objects ?? [], objects, "boot");
        installed.set("boot", { objects });
        model.number = number;
      }
      return model;
    },

    /** Returns the events since the last call, as "ACTION NAME". */
    async news() {
      return (await model.sync()).events.splice(0).map(({ action, name }) => `${action} ${name}`);
    },
  };

  const helmReleasesIn = (objects) => objects.filter(({ kind }) => kind === "HelmRelease");

  /** Helm deletes what the chart no longer holds, unless it is marked to be kept. */
  function deleteRemoved(before, after) {
    for (const { metadata } of helmReleasesIn(before)) {
      const stays = helmReleasesIn(after).some((other) => other.metadata.name === metadata.name);
      if (!stays && metadata.annotations["helm.sh/resource-policy"] !== "keep") uninstall(metadata.name);
    }
  }

  function uninstall(name) {
    const release = installed.get(name);
    installed.delete(name);
    if (release?.objects) deleteRemoved(release.objects, []);
    else if (release) {
      model.applications.delete(name);
      model.events.push({ action: "uninstall", name });
    }
  }

  async function applyObjects(before, objects, owner) {
    for (const object of objects) model.rendered.add(JSON.stringify(object));
    deleteRemoved(before, objects);
    let waiting = helmReleasesIn(objects);
    const done = new Set();
    for (;;) {
      const next = waiting.find(({ spec }) => (spec.dependsOn ?? []).every(({ name }) => done.has(name)));
      if (!next) break;
      const source = objects.find(
        ({ kind, metadata }) => kind === "OCIRepository" && metadata.name === next.spec.chartRef.name,
      );
      await reconcile(next, source.spec, owner !== "boot");
      done.add(next.metadata.name);
      waiting = waiting.filter((other) => other !== next);
    }
    model.waiting.push(...waiting.map(({ metadata }) => metadata.name));
  }

  async function reconcile({ metadata: { name }, spec }, { url, ref }, isApplication) {
    // An application's chart is not pulled. Helm names a repository after its chart.
    const { chart, digest, objects } = isApplication
      ? { chart: posix.basename(url), digest: JSON.stringify(ref) }
      : await render(host, new URL(url).pathname.slice(1), ref.semver, spec.releaseName);
    const identity = JSON.stringify([spec.releaseName, spec.targetNamespace, spec.storageNamespace, chart]);
    const revision = JSON.stringify([digest, spec.values, spec.postRenderers]);
    if (installed.get(name)?.identity !== identity) uninstall(name);
    const before = installed.get(name);
    if (before?.revision === revision) return;
    installed.set(name, { identity, revision, objects });
    if (objects) return applyObjects(before?.objects ?? [], objects, name);
    model.applications.set(name, { ref, spec });
    model.history.push({ name, values: spec.values });
    model.events.push({ action: before ? "upgrade" : "install", name });
  }

  return model;
}

/** Returns Flux's CRDs, which its real command prints without a network or a cluster. */
export async function fluxCrds() {
  const env = { HOME: scratch(), KUBECONFIG: join(scratch(), "no-cluster") };
  const output = await run(
    toolPath("flux"),
    ["install", "--export", "--components=source-controller,helm-controller"],
    { env },
  );
  return parseYamlDocuments(output).filter((object) =>
    ["HelmRelease", "OCIRepository"].includes(object?.spec?.names?.kind),
  );
}

/** Installs the CRDs, and returns a function that gives the cluster's complaint about an object, if it has one. */
export async function strictValidator({ api, createNamespace }, crds) {
  const path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
  await createNamespace("flux-system");
  for (const crd of crds) {
    await api.create(path, crd);
    await api.until(
      `${path}/${crd.metadata.name}`,
      (live) => conditionOf(live, "Established")?.status === "True",
    );
  }
  const plurals = { HelmRelease: "helmreleases", OCIRepository: "ocirepositories", ConfigMap: "configmaps" };
  return async (object) => {
    const group = object.apiVersion === "v1" ? "/api/v1" : `/apis/${object.apiVersion}`;
    const url = `${group}/namespaces/flux-system/${plurals[object.kind]}?dryRun=All&fieldValidation=Strict`;
    const { status, body } = await api.request("POST", url, { body: object });
    return status === 201 ? undefined : body.message;
  };
}

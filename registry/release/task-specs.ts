// This file builds the specs of the RenderTasks that a Target needs.
import { posix } from "node:path";
import { LRUCache } from "lru-cache";
import { sha256Digest } from "../../artifacts/formats/oci/digest.ts";
import { parseLocation, repositoryDepthProblem } from "../../artifacts/formats/oci/reference.ts";
import type { Problem } from "../../lib/errors/reason-error.ts";
import { computeReleaseVersion } from "./charts.ts";
import type { ComponentVersion } from "./component-version.ts";
import { enclosingTimeout } from "./helm-settings.ts";
import { bootstrapRepository, bootstrapTag, releaseNamespaceIn, releaseRepository } from "./names.ts";
import { type BoundRegistry, pullAccessOf, resolvePull } from "./pull-secrets.ts";
import type { ChartRegistry } from "./registry.ts";
import type { Release } from "./release.ts";
import type { ReleaseBinding } from "./release-binding.ts";
import type { Entry, ReleaseChart, RenderTask } from "./render-task.ts";
import type { Target } from "./target.ts";
import { layerValues, type TargetValues } from "./values.ts";

export type TaskSpec = RenderTask["spec"];

/** Entries are the release charts that a bootstrap chart holds, by unique name. */
export type Entries = Map<string, Entry>;

export type Destination = Omit<TaskSpec, "type" | "tag" | "release" | "bootstrap">;

/** Returns why no chart can ever be pushed to the Registry, if its address alone shows that. */
export function pushProblem({ spec }: ChartRegistry): Problem | undefined {
  const message = repositoryDepthProblem(
    parseLocation(`${spec.hostname}/${releaseRepository("namespace", "namespace", "name")}`),
  );
  return message ? { reason: "UnsupportedRegistry", message } : undefined;
}

function buildDestination(
  target: Target,
  { metadata, spec }: ChartRegistry,
  repository: string,
): Destination {
  // Whoever owns a Registry elsewhere chooses its host, and must not be sent any password that it names.
  const dockerConfigOnly = metadata.namespace !== target.metadata.namespace || undefined;
  return {
    baseURL: spec.hostname,
    repository,
    plainHTTP: spec.plainHTTP || undefined,
    pushSecretRef: spec.solarSecretRef && { name: spec.solarSecretRef.name, dockerConfigOnly },
    ownerKind: target.kind,
    ownerName: target.metadata.name,
    ownerNamespace: target.metadata.namespace,
  };
}

/** A ChartSource is all that the content of a release chart depends on. */
export interface ChartSource {
  release: Release;
  version: ComponentVersion;
  bound: BoundRegistry[];
  values: TargetValues;
}

/** A tag is a hash of the whole chart, which is too costly to render for each Target and reconcile. */
const releaseTags = new LRUCache<string, string>({ max: 10_000 });

/**
 * Flux reinstalls a chart whose name changes, so the chart takes the name of the entry that it `replaces`.
 * Throws if the chart would be too large.
 */
export function buildReleaseSpec(
  target: Target,
  registry: ChartRegistry,
  source: ChartSource,
  replaces: Entry | undefined,
): TaskSpec {
  const { release, version, bound, values } = source;
  const { namespace = "", name } = release.metadata;
  const repository = releaseRepository(target.metadata.namespace ?? "", namespace, name);
  const chart = {
    name: replaces?.chartName ?? posix.basename(replaces?.repository ?? repository),
    description: `The release ${namespace}/${name} of ${version.spec.componentRef.name}`,
    appVersion: version.spec.tag,
  };
  const inputs = [release, version, ...bound.map((one) => one.registry)];
  const key = `${chart.name} ${values.overrides.join()} ${values.computed && sha256Digest(values.computed)} ${inputs.map((input) => `${input?.metadata.uid}/${input?.metadata.generation}`).join()}`;
  const tag = releaseTags.get(key) ?? computeReleaseVersion(buildContent(source), chart);
  releaseTags.set(key, tag);
  return {
    type: "release",
    // The getter keeps the parsed values of all a Target's Releases from being in memory at once.
    get release() {
      return { chart: { ...chart, version: tag }, ...buildContent(source) };
    },
    tag,
    ...buildDestination(target, registry, repository),
  };
}

function buildContent({
  release,
  version: { spec: version },
  bound,
  values,
}: ChartSource): Omit<ReleaseChart, "chart"> {
  const { spec } = release;
  const resources = Object.fromEntries(
    Object.entries(version.resources).map(([key, resource]) => [
      key,
      { ...resource, ...resolvePull(resource.repository, bound).access },
    ]),
  );
  return {
    input: { component: version.componentRef, resources, entrypoint: version.entrypoint },
    targetNamespace: spec.targetNamespace,
    values: layerValues(release, values),
    helmRelease: spec.helmRelease,
    deletionPolicy: spec.deletionPolicy === "Orphan" ? spec.deletionPolicy : undefined,
  };
}

/** Returns a task's spec without reading its release chart, for which the tag stands. */
export function withoutReleaseChart(spec: TaskSpec): object {
  const keys = (Object.keys(spec) as (keyof TaskSpec)[]).filter((key) => key !== "release");
  return Object.fromEntries(keys.map((key) => [key, spec[key]]));
}

/** Builds the entry by which a bootstrap chart refers to the chart of a release task. */
export function buildEntry(
  { baseURL, repository, tag, plainHTTP, release }: TaskSpec,
  registry: ChartRegistry,
  dependsOn: string[] | undefined,
): Entry {
  const chartName = release?.chart.name;
  return {
    repository: `${baseURL}/${repository}`,
    tag,
    insecure: plainHTTP,
    ...pullAccessOf(registry),
    chartName: chartName === posix.basename(repository) ? undefined : chartName,
    timeout: enclosingTimeout(release?.helmRelease),
    dependsOn: dependsOn?.length ? dependsOn.toSorted() : undefined,
  };
}

export function entryUrl({ repository, tag }: Entry): string {
  return `oci://${repository}:${tag}`;
}

/** Reports whether an entry is a chart of the binding's Release, in any registry. */
export function isChartOf({ metadata, spec }: ReleaseBinding, { repository }: Entry): boolean {
  const { namespace = "" } = metadata;
  return repository.endsWith(
    `/${releaseRepository(spec.targetRef.namespace || namespace, namespace, spec.releaseRef.name)}`,
  );
}

/**
 * Returns what a binding has published: its Release's chart, or else the one from before its releaseRef
 * changed, unless another of the Target's bindings now names that.
 */
export function publishedBy(
  binding: ReleaseBinding,
  siblings: ReleaseBinding[],
  entries: Entries,
): [uniqueName: string, entry: Entry] | undefined {
  const wasItsChart = (entry: Entry): boolean =>
    !!binding.status?.chartURL?.startsWith(`oci://${entry.repository}:`) &&
    releaseNamespaceIn(entry.repository) === binding.metadata.namespace &&
    !siblings.some((other) => isChartOf(other, entry));
  const all = [...entries];
  return all.find(([, entry]) => isChartOf(binding, entry)) ?? all.find(([, entry]) => wasItsChart(entry));
}

export function bootstrapDestination(target: Target, registry: ChartRegistry): Destination {
  const { namespace = "", name } = target.metadata;
  return buildDestination(target, registry, bootstrapRepository(namespace, name));
}

export function buildBootstrapSpec(
  target: Target,
  registry: ChartRegistry,
  entries: Entries,
  number: number,
): TaskSpec {
  const { namespace, name } = target.metadata;
  const destination = bootstrapDestination(target, registry);
  const tag = bootstrapTag(number);
  const chart = {
    name: posix.basename(destination.repository),
    description: `The releases of the target ${namespace}/${name}`,
    version: tag,
    appVersion: tag,
  };
  return {
    type: "bootstrap",
    bootstrap: { chart, input: { releases: Object.fromEntries(entries), userdata: target.spec.userdata } },
    tag,
    ...destination,
  };
}

export function entriesIn(task: RenderTask | undefined): Entries {
  return new Map(Object.entries(task?.spec.bootstrap?.input.releases ?? {}));
}

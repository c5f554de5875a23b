// This file builds the specs of the RenderTasks that a Target needs.
import { posix } from "node:path";
import { computeReleaseVersion } from "./charts.ts";
import type { ComponentVersion } from "./component-version.ts";
import { bootstrapRepository, bootstrapTag, releaseNamespaceIn, releaseRepository } from "./names.ts";
import { type BoundRegistry, pullSecretFor } from "./pull-secrets.ts";
import type { ChartRegistry } from "./registry.ts";
import type { Release } from "./release.ts";
import type { ReleaseBinding } from "./release-binding.ts";
import type { PulledResource, RenderTask } from "./render-task.ts";
import type { Target } from "./target.ts";

export type TaskSpec = RenderTask["spec"];

/** Entries are the release charts that a bootstrap chart holds, by unique name. */
export type Entries = Map<string, PulledResource>;

export type Destination = Omit<TaskSpec, "type" | "tag" | "release" | "bootstrap">;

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

/** Throws if the chart would be too large. */
export function buildReleaseSpec(
  target: Target,
  registry: ChartRegistry,
  { metadata: { namespace = "", name }, spec }: Release,
  { spec: version }: ComponentVersion,
  bound: BoundRegistry[],
): TaskSpec {
  const repository = releaseRepository(target.metadata.namespace ?? "", namespace, name);
  const resources = Object.fromEntries(
    Object.entries(version.resources).map(([key, resource]) => [
      key,
      { ...resource, pullSecretName: pullSecretFor(resource.repository, bound).name },
    ]),
  );
  const content = {
    input: { component: version.componentRef, resources, entrypoint: version.entrypoint },
    targetNamespace: spec.targetNamespace,
    values: spec.values,
  };
  const chart = {
    name: posix.basename(repository),
    description: `The release ${namespace}/${name} of ${version.componentRef.name}`,
    appVersion: version.tag,
  };
  const tag = computeReleaseVersion(content, chart);
  return {
    type: "release",
    release: { chart: { ...chart, version: tag }, ...content },
    tag,
    ...buildDestination(target, registry, repository),
  };
}

/** Builds the entry by which a bootstrap chart refers to the chart of a release task. */
export function buildEntry(
  { baseURL, repository, tag, plainHTTP }: TaskSpec,
  registry: ChartRegistry,
): PulledResource {
  return {
    repository: `${baseURL}/${repository}`,
    tag,
    insecure: plainHTTP,
    pullSecretName: registry.spec.targetPullSecretName || undefined,
  };
}

export function entryUrl({ repository, tag }: PulledResource): string {
  return `oci://${repository}:${tag}`;
}

/** Reports whether an entry is a chart of the binding's Release, in any registry. */
export function isChartOf({ metadata, spec }: ReleaseBinding, { repository }: PulledResource): boolean {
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
): [uniqueName: string, entry: PulledResource] | undefined {
  const wasItsChart = (entry: PulledResource): boolean =>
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

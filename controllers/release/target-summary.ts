// This file sums up what a Target has of each release, for its status and for its bindings.
import { chartUrlOf } from "../../registry/release/charts.ts";
import type { RenderTask } from "../../registry/release/render-task.ts";
import type { Target, TargetReleaseStatus } from "../../registry/release/target.ts";
import { type Destination, type Entries, entryUrl } from "../../registry/release/task-specs.ts";
import { keyOf } from "../runtime/object-index.ts";
import type { Sources } from "../runtime/sources.ts";
import { ChartRepository } from "./chart-repository.ts";
import { namespaceOf } from "./references.ts";
import type { BindingState } from "./target-bindings.ts";

/** `tasks` tell what a published chart holds. For a chart whose task is gone, the earlier status does. */
export function summarizeReleases(
  target: Target,
  states: BindingState[],
  pushed: Entries,
  tasks: RenderTask[],
): TargetReleaseStatus[] {
  const winners = new Map(
    states
      .filter(({ loss }) => !loss)
      .flatMap((state) => (state.uniqueName ? [[state.uniqueName, state] as const] : [])),
  );
  const tasksByUrl = new Map(tasks.map((task) => [chartUrlOf(task.spec), task]));
  return [...new Set([...pushed.keys(), ...winners.keys()])].sort().map((uniqueName) => {
    const { release, version, wave } = winners.get(uniqueName) ?? {};
    const before = target.status?.releases?.find((other) => other.uniqueName === uniqueName);
    const entry = pushed.get(uniqueName);
    const chartURL = entry && entryUrl(entry);
    const task = tasksByUrl.get(chartURL ?? "");
    const known = before?.published?.chartURL === chartURL ? before?.published : undefined;
    return {
      uniqueName,
      release: release
        ? namespaceOf(release) === namespaceOf(target)
          ? release.metadata.name
          : keyOf(release)
        : before?.release,
      component: version?.spec.componentRef.name ?? before?.component,
      wave,
      published: chartURL
        ? {
            chartURL,
            version: task?.spec.release?.chart.appVersion ?? known?.version,
            digest: task?.status?.digest ?? known?.digest,
          }
        : undefined,
      desired: version && { version: version.spec.tag },
    };
  });
}

/**
 * After a lost data folder, a chart that a wave holds back has no task. Only the registry can then tell
 * its version, and the digest by which reports name it. `destination` is that of any of the Target's charts.
 */
export async function completeFromRegistry(
  summary: TargetReleaseStatus[],
  sources: Sources,
  destination: Destination,
  signal: AbortSignal,
): Promise<undefined> {
  const prefix = `oci://${destination.baseURL}/`;
  for (const { published } of summary) {
    if (!published?.chartURL.startsWith(prefix) || published.digest) continue;
    const [repository = "", tag = ""] = published.chartURL.slice(prefix.length).split(":");
    const namespace = destination.ownerNamespace ?? "";
    const described = await ChartRepository.use(
      sources,
      namespace,
      { ...destination, repository },
      signal,
      (charts) => charts.describe(tag),
    );
    Object.assign(published, described);
  }
}

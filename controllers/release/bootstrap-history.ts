// This file reads a Target's bootstrap charts from the registry, which outlasts Chandler's own storage.
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { isJsonObject, type JsonObject, stringFields } from "../../lib/json/object.ts";
import { valueAt } from "../../lib/json/path.ts";
import { chartUrlOf, renderChart } from "../../registry/release/charts.ts";
import { providers } from "../../registry/release/fields.ts";
import { bootstrapTag, parseBootstrapNumber } from "../../registry/release/names.ts";
import { type Entry, publishedCauses, type RenderTask } from "../../registry/release/render-task.ts";
import type { Entries, TaskSpec } from "../../registry/release/task-specs.ts";
import type { ChartRepository } from "./chart-repository.ts";

/** Returns -1 when the repository has no bootstrap chart. */
async function findHighestNumber(repository: ChartRepository): Promise<number> {
  const tags = await repository.tags();
  return tags.reduce((highest, tag) => Math.max(highest, parseBootstrapNumber(tag) ?? -1), -1);
}

export function parseEntries(text: string): Entries {
  const entries: Entries = new Map();
  const releases = valueAt(parseYamlDocuments(text)[0], "releases");
  for (const [name, value] of Object.entries(isJsonObject(releases) ? releases : {})) {
    const { repository, tag, ...texts } = stringFields(value);
    if (!repository || !tag) continue;
    const { insecure, dependsOn } = value as JsonObject;
    const entry: Entry = {
      repository,
      tag,
      insecure: insecure === true || undefined,
      pullSecretName: texts.pullSecretName || undefined,
      certSecretName: texts.certSecretName,
      provider: providers.find((provider) => provider === texts.provider),
      serviceAccountName: texts.serviceAccountName,
      chartName: texts.chartName,
      timeout: texts.timeout,
      dependsOn: Array.isArray(dependsOn) ? dependsOn.map(String) : undefined,
    };
    if (publishedCauses(name, entry).length === 0) entries.set(name, entry);
  }
  return entries;
}

/** Returns the entries of the newest bootstrap chart, or undefined when there is no such chart. */
export async function pullEntries(repository: ChartRepository): Promise<Entries | undefined> {
  const number = await findHighestNumber(repository);
  return number < 0 ? undefined : parseEntries((await repository.pullValues(bootstrapTag(number))) ?? "");
}

/**
 * Flux takes the highest number. The chart keeps the registry's highest number if that tag holds the same
 * bytes. Otherwise it goes above both that number and `lastUsed`, whose push may still land.
 * The tag of the task `pushed` is known to hold that task's chart.
 */
export async function assignNumber(
  repository: ChartRepository,
  lastUsed: number,
  specWith: (number: number) => TaskSpec,
  pushed: RenderTask | undefined,
): Promise<TaskSpec> {
  const highest = await findHighestNumber(repository);
  if (highest >= Math.max(lastUsed, 0)) {
    const spec = specWith(highest);
    const isKnownToDiffer =
      pushed?.status?.chartURL === chartUrlOf(spec) && !jsonEqual(pushed.spec.bootstrap, spec.bootstrap);
    if (!isKnownToDiffer && (await renderChart(spec)).digest === (await repository.resolveDigest(spec.tag)))
      return spec;
  }
  return specWith(Math.max(highest, lastUsed) + 1);
}

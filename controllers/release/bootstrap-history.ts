// What the registry remembers of a Target's bootstrap charts, which outlasts Chandler's own storage.
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { isJsonObject } from "../../lib/json/object.ts";
import { valueAt } from "../../lib/json/path.ts";
import { renderChart } from "../../registry/release/charts.ts";
import { bootstrapNumberIn, bootstrapTag } from "../../registry/release/names.ts";
import { publishedCauses } from "../../registry/release/render-task.ts";
import type { Entries, TaskSpec } from "../../registry/release/task-specs.ts";
import type { ChartRepository } from "./chart-repository.ts";

/** -1 when there is none. */
async function highestNumber(repository: ChartRepository): Promise<number> {
  return (await repository.tags()).reduce(
    (highest, tag) => Math.max(highest, bootstrapNumberIn(tag) ?? -1),
    -1,
  );
}

function entriesInValues(text: string): Entries {
  const entries: Entries = new Map();
  const releases = valueAt(parseYamlDocuments(text)[0], "releases");
  for (const [name, value] of Object.entries(isJsonObject(releases) ? releases : {})) {
    const { repository, tag, insecure, pullSecretName } = isJsonObject(value) ? value : {};
    if (typeof repository !== "string" || typeof tag !== "string") continue;
    const entry = {
      repository,
      tag,
      insecure: insecure === true || undefined,
      pullSecretName: (typeof pullSecretName === "string" && pullSecretName) || undefined,
    };
    if (publishedCauses(name, entry).length === 0) entries.set(name, entry);
  }
  return entries;
}

/** What the newest bootstrap chart holds; undefined when there is none. */
export async function publishedEntries(repository: ChartRepository): Promise<Entries | undefined> {
  const number = await highestNumber(repository);
  return number < 0 ? undefined : entriesInValues((await repository.valuesOf(bootstrapTag(number))) ?? "");
}

/**
 * Flux takes the highest number. So it is the registry's highest if that is this very chart, and else one
 * above both that and `lastUsed`, whose push may still land.
 */
export async function numbered(
  repository: ChartRepository,
  lastUsed: number,
  specWith: (number: number) => TaskSpec,
): Promise<TaskSpec> {
  const highest = await highestNumber(repository);
  if (highest >= Math.max(lastUsed, 0)) {
    const spec = specWith(highest);
    if ((await renderChart(spec)).digest === (await repository.digestOf(spec.tag))) return spec;
  }
  return specWith(Math.max(highest, lastUsed) + 1);
}

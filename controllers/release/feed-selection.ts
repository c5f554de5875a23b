// A ComponentFeed needs every resource of each selected version, whatever the Discovery projects.
import type { UnresolvedComponent } from "../../artifacts/formats/ocm/types.ts";
import type { Found } from "../../lib/errors/reason-error.ts";
import { memoryLimitError, memoryShare } from "../../lib/memory/limit.ts";
import type { Component } from "../../registry/discovery/component.ts";
import type { Discovery } from "../../registry/discovery/discovery.ts";
import type { DiscoveryEvaluator } from "../../registry/discovery/evaluator.ts";
import type { SelectedVersion } from "../../registry/release/feed-versions.ts";

export interface Selection {
  /** The versions are ordered by component, and then from oldest to newest. */
  versions: SelectedVersion[];
  unresolved: UnresolvedComponent[];
}

type Row = Omit<SelectedVersion, "resources"> & { resource?: SelectedVersion["resources"][number] };

const templateFields = {
  provider: "component.provider",
  labels: "component.labels",
  sources: "component.sources",
  references: "component.componentReferences",
};

export function identityOf({ component, version }: { component?: string; version?: string }): string {
  return `${component}:${version}`;
}

export async function selectVersions(
  evaluator: DiscoveryEvaluator,
  { spec: { componentRef, referenceSelector, componentSelector } }: Discovery,
  component: Component | undefined,
  forTemplates: boolean,
): Promise<Found<Selection>> {
  const identity = { component: "component.name", version: "component.version" };
  const versions = new Map<string, SelectedVersion>();
  let unresolved: UnresolvedComponent[] = [];
  // A version without resources has a row only in the first answer.
  for (const discoveryFields of [
    { ...identity, ...(forTemplates && templateFields) },
    { ...identity, resource: "resource", type: "resource.type" },
  ]) {
    const question = { componentRef, referenceSelector, componentSelector, discoveryFields };
    const answer = await evaluator.answer(question, component);
    if ("error" in answer) return { problem: answer.error };
    // The rows are parsed on the serving thread, where they can take many times their size.
    if (answer.evaluation.results.length > memoryShare("parsed") / 2)
      return { problem: memoryLimitError("the selection") };
    unresolved = answer.evaluation.unresolved;
    for (const row of JSON.parse(`[${answer.evaluation.results.toString()}]`) as Row[]) {
      if (row.resource) versions.get(identityOf(row))?.resources.push(row.resource);
      else versions.set(identityOf(row), { ...row, resources: [] });
    }
  }
  return { object: { versions: [...versions.values()], unresolved } };
}

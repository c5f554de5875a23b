// A ComponentFeed needs every resource of each selected version, whatever a Discovery projects.

import type { UnresolvedComponent } from "../../artifacts/formats/ocm/types.ts";
import type { Found } from "../../lib/errors/reason-error.ts";
import { memoryLimitError, memoryShare } from "../../lib/memory/limit.ts";
import type { Answer } from "../../registry/discovery/answer.ts";
import { lengthOf } from "../../registry/generic/pieces.ts";
import type { SelectedVersion } from "../../registry/release/feed-versions.ts";

export interface Selection {
  /** The versions are ordered by component, and then from oldest to newest. */
  versions: SelectedVersion[];
  unresolved: UnresolvedComponent[];
}

type Row = Omit<SelectedVersion, "resources"> & { resource?: SelectedVersion["resources"][number] };

/** Asks a feed's source for these fields of the versions that it selects. */
export type Ask = (discoveryFields: Record<string, string>) => Promise<Answer>;

const templateFields = {
  repository: "repository",
  provider: "component.provider",
  labels: "component.labels",
  sources: "component.sources",
  references: "component.componentReferences",
};

export function identityOf({ component, version }: { component?: string; version?: string }): string {
  return `${component}:${version}`;
}

export async function selectVersions(ask: Ask, forTemplates: boolean): Promise<Found<Selection>> {
  const identity = { component: "component.name", version: "component.version" };
  const versions = new Map<string, SelectedVersion>();
  let unresolved: UnresolvedComponent[] = [];
  // A version without resources has a row only in the first answer.
  for (const discoveryFields of [
    { ...identity, ...(forTemplates && templateFields) },
    { ...identity, resource: "resource", type: "resource.type" },
  ]) {
    const answer = await ask(discoveryFields);
    if ("error" in answer) return { problem: answer.error };
    // The rows are parsed on the serving thread, where they can take many times their size.
    if (lengthOf(answer.evaluation.results) > memoryShare("parsed") / 2)
      return { problem: memoryLimitError("the selection") };
    unresolved = answer.evaluation.unresolved;
    for (const row of JSON.parse(`[${answer.evaluation.results.join("")}]`) as Row[]) {
      if (row.resource) versions.get(identityOf(row))?.resources.push(row.resource);
      else versions.set(identityOf(row), { ...row, resources: [] });
    }
  }
  // A scan also stores the descriptors of versions that it refuses, or could not look at.
  const refused = new Set(unresolved.map(({ name, version }) => identityOf({ component: name, version })));
  const isSelected = ({ component, version }: SelectedVersion): boolean =>
    ![version, ""].some((one) => refused.has(identityOf({ component, version: one })));
  return { object: { versions: [...versions.values()].filter(isSelected), unresolved } };
}

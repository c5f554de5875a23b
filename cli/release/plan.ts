// `chandler plan` shows here what applying a Release would do to its Targets.
import { isJsonObject } from "../../lib/json/object.ts";
import { valueAt } from "../../lib/json/path.ts";
import { pluralize } from "../../lib/text/plural.ts";
import { releaseGroupName } from "../../registry/release/fields.ts";
import type { ReleasePlanStatus } from "../../registry/release/release-plan.ts";
import type { Connection } from "../connection.ts";
import { type ManifestDocument, objectsOf, titleOf } from "../manifest-files.ts";
import { ask } from "../requests.ts";
import { paint } from "../terminal/style.ts";
import { safeLine } from "../terminal/text.ts";

export interface ReleaseRequest {
  origin: string;
  name: string;
  namespace?: string;
  spec: object;
}

const apiVersion = `${releaseGroupName}/v1alpha1`;

export function findReleases(documents: ManifestDocument[]): ReleaseRequest[] {
  return documents.flatMap(({ place, value }) =>
    objectsOf(value)
      .filter((object) => object.apiVersion === apiVersion && object.kind === "Release")
      .map((object) => {
        const origin = `${place}: ${titleOf(object)}`;
        const [name, namespace] = [valueAt(object, "metadata.name"), valueAt(object, "metadata.namespace")];
        if (typeof name !== "string" || !name) throw new Error(`${origin}: it needs metadata.name`);
        if (!isJsonObject(object.spec)) throw new Error(`${origin}: it needs a spec`);
        return {
          origin,
          name,
          namespace: typeof namespace === "string" ? namespace : undefined,
          spec: object.spec,
        };
      }),
  );
}

export async function askReleasePlan(
  connection: Connection,
  { origin, name, namespace, spec }: ReleaseRequest,
): Promise<{ status: ReleasePlanStatus }> {
  const path = `${await connection.groupPath("release")}/namespaces/${encodeURIComponent(namespace || connection.namespace)}/releaseplans`;
  const query = { apiVersion, kind: "ReleasePlan", metadata: { name }, spec };
  return ask<{ status: ReleasePlanStatus }>(connection, { doing: `planning ${name}`, path, query }).catch(
    (error: Error) => {
      throw new Error(`${origin}: ${error.message}`);
    },
  );
}

interface PlanGroup {
  names: string[];
  plan: Omit<ReleasePlanStatus["targets"][number], "name" | "namespace">;
}

/** Most Targets of a fleet change alike, and the few that differ must not drown among them. */
function groupEqualPlans(targets: ReleasePlanStatus["targets"]): PlanGroup[] {
  const groups = new Map<string, PlanGroup>();
  for (const { name, namespace, ...plan } of targets) {
    const key = JSON.stringify(plan);
    const group = groups.get(key) ?? { names: [], plan };
    group.names.push(`${namespace}/${name}`);
    groups.set(key, group);
  }
  return [...groups.values()];
}

export function releasePlanText(
  name: string,
  { version, targets, unchanged, blockers }: ReleasePlanStatus,
): string {
  const lines = [
    paint(
      "bold",
      safeLine(
        `Release ${name}${version ? ` at ${version}` : ""}: ${pluralize(targets.length, "Target")} would change, ${unchanged} would not`,
      ),
    ),
  ];
  for (const { names, plan } of groupEqualPlans(targets)) {
    const { action, fromVersion, changes, reinstall = [] } = plan;
    const versions = fromVersion && fromVersion !== version ? ` from ${fromVersion}` : "";
    const title = safeLine(`${names.join(", ")}: ${action}${versions}`);
    lines.push(paint(action === "Reinstall" ? "red" : undefined, `  ${title}`));
    for (const why of reinstall) lines.push(`    ${safeLine(why)}`);
    for (const { path, from = "(unset)", to = "(unset)" } of changes)
      lines.push(`    ${safeLine(`${path}: ${from} -> ${to}`)}`);
  }
  for (const { message } of blockers) lines.push(paint("red", `  blocked: ${safeLine(message)}`));
  return `${lines.join("\n")}\n`;
}

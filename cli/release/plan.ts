// `chandler plan` shows here what applying a Release would do to its Targets.
import { isJsonObject } from "../../lib/json/object.ts";
import { valueAt } from "../../lib/json/path.ts";
import { releaseGroupName } from "../../registry/release/fields.ts";
import type { ReleasePlanStatus } from "../../registry/release/release-plan.ts";
import type { Connection } from "../connection.ts";
import { type ManifestDocument, objectsOf, titleOf } from "../manifest-files.ts";
import { counted } from "../output.ts";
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

export function releasePlanText(
  name: string,
  { version, targets, unchanged, blockers }: ReleasePlanStatus,
): string {
  const lines = [
    paint(
      "bold",
      safeLine(
        `Release ${name}${version ? ` at ${version}` : ""}: ${counted(targets.length, "Target")} would change, ${unchanged} would not`,
      ),
    ),
  ];
  for (const { name: target, namespace, action, fromVersion, changes, reinstall = [] } of targets) {
    const versions = fromVersion && fromVersion !== version ? ` from ${fromVersion}` : "";
    lines.push(
      paint(
        action === "Reinstall" ? "red" : undefined,
        `  ${safeLine(`${namespace}/${target}: ${action}${versions}`)}`,
      ),
    );
    for (const why of reinstall) lines.push(`    ${safeLine(why)}`);
    for (const { path, from = "(unset)", to = "(unset)" } of changes)
      lines.push(`    ${safeLine(`${path}: ${from} -> ${to}`)}`);
  }
  for (const { message } of blockers) lines.push(paint("red", `  blocked: ${safeLine(message)}`));
  return `${lines.join("\n")}\n`;
}

// The examples of a bundle stand in for the objects that its users have made. None may ever lose a field.
import { ClusterError } from "../../cluster/client.ts";
import { groupOf, type ObjectReference } from "../../cluster/resource-mapper.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { isJsonObject, type JsonObject, member } from "../../lib/json/object.ts";
import { valueAt } from "../../lib/json/path.ts";
import { describe } from "../../registry/objectdeployment/manifest.ts";
import type { Release } from "./pairs.ts";
import type { World } from "./world.ts";

export interface LiveObject {
  reference: ObjectReference;
  /** The cluster returned this, less the metadata, just after the object was created. */
  content: JsonObject;
  uid: unknown;
}

/** Lists the paths of the values in `before` that `after` lacks or holds differently. */
export function findLostFields(before: unknown, after: unknown, path = ""): string[] {
  if (Array.isArray(before) && Array.isArray(after))
    return before.flatMap((item, index) => findLostFields(item, after[index], `${path}[${index}]`));
  if (!isJsonObject(before) || !isJsonObject(after)) return before === after ? [] : [path];
  return Object.keys(before).flatMap((key) =>
    findLostFields(before[key], member(after, key), `${path}.${key}`),
  );
}

/** Creates the examples of the release's own kinds. Many are invalid as published, and those are left out. */
export async function createExamples(
  { client, mapper }: World,
  release: Release,
  namespace: string,
): Promise<LiveObject[]> {
  const isOwn = ({ apiVersion, kind }: JsonObject): boolean =>
    release.content.objects.some(
      (crd) =>
        valueAt(crd, "spec.names.kind") === kind &&
        valueAt(crd, "spec.group") === groupOf(String(apiVersion)),
    );
  const create = async (example: JsonObject, index: number): Promise<LiveObject[]> => {
    const [apiVersion, kind] = [String(example.apiVersion), String(example.kind)];
    const location = await mapper.locate({ apiVersion, kind, namespace, name: "" });
    // Some CRDs demand the example's own name. That name is taken when both releases have the example.
    for (const name of location
      ? [valueAt(example, "metadata.name"), `example-${release.version}-${index}`]
      : []) {
      const collection = location?.path.slice(0, -1) ?? "";
      const body = { ...example, metadata: { name } };
      const created = await client.request("POST", collection, { body }).catch((error: unknown) => {
        if (!ClusterError.isAnswer(error)) throw error;
      });
      if (!created) continue;
      const {
        metadata,
        apiVersion: _,
        ...content
      } = await client.request<JsonObject>("GET", `${collection}/${String(name)}`);
      return [
        {
          reference: { apiVersion, kind, namespace, name: String(name) },
          content,
          uid: valueAt(metadata, "uid"),
        },
      ];
    }
    return [];
  };
  // The cluster delays each create for the first seconds of a CRD, so all wait together.
  return (await Promise.all(release.examples.filter(isOwn).map(create))).flat();
}

/** Returns a sentence for each object that is gone, unreadable or altered. */
export async function findLosses({ client, mapper }: World, objects: LiveObject[]): Promise<string[]> {
  const losses = await inParallel(objects, async ({ reference, content, uid }) => {
    try {
      const location = await mapper.locateInAnyVersion(reference);
      const live = location && (await client.find<JsonObject>(location.path));
      if (!live || valueAt(live, "metadata.uid") !== uid) return `${describe(reference)} is gone`;
      const lost = findLostFields(content, live);
      return lost.length > 0 ? `${describe(reference)} lost ${lost.join(", ")}` : [];
    } catch (error) {
      return `${describe(reference)} cannot be read: ${messageOf(error)}`;
    }
  });
  return losses.flat();
}

// The examples of a bundle stand in for the objects that its users have made. None may ever lose a field.
import { dirname } from "node:path/posix";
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

/** Creates the examples of the release's own kinds. Many are invalid as published, and give the cluster's refusal. */
export function createExamples(
  world: World,
  release: Release,
  namespace: string,
): Promise<(LiveObject | string)[]> {
  const isOwn = ({ apiVersion, kind }: JsonObject): boolean =>
    release.content.objects.some(
      (crd) =>
        valueAt(crd, "spec.names.kind") === kind &&
        valueAt(crd, "spec.group") === groupOf(String(apiVersion)),
    );
  // The cluster delays each create for the first seconds of a CRD, so all wait together.
  return Promise.all(
    release.examples.filter(isOwn).map((example, index) =>
      // Some CRDs demand the example's own name, but that is taken when both releases have the example.
      createExample(world, example, namespace, String(valueAt(example, "metadata.name")))
        .catch(() =>
          createExample(world, example, namespace, `example-${release.version.replace(/\W/g, "-")}-${index}`),
        )
        .catch((error: unknown) => `${String(example.kind)}: ${messageOf(error)}`),
    ),
  );
}

async function createExample(
  { client, mapper }: World,
  example: JsonObject,
  namespace: string,
  name: string,
): Promise<LiveObject> {
  const reference = { apiVersion: String(example.apiVersion), kind: String(example.kind), namespace, name };
  const path = (await mapper.locate(reference))?.path;
  if (!path) throw new Error(`${reference.apiVersion} is not served`);
  await client.request("POST", dirname(path), { body: { ...example, metadata: { name } } });
  const { metadata, apiVersion: _, ...content } = await client.request<JsonObject>("GET", path);
  return { reference, content, uid: valueAt(metadata, "uid") };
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

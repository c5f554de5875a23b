import { isJsonObject, type JsonObject } from "../../../lib/json/object.ts";
import { valueAt } from "../../../lib/json/path.ts";

/** Operators name their operands' images in such variables. A bare word there is a setting, not an image. */
const isImageVariable = ({ name, value }: JsonObject): boolean =>
  String(name).startsWith("RELATED_IMAGE_") &&
  typeof value === "string" &&
  /^[^\s$]*[/:@][^\s$]*$/.test(value);

/** Calls `visit` for each place where a workload's pod template names an image. */
export function visitImages(
  workload: unknown,
  visit: (holder: Record<string, string>, key: string) => void,
): void {
  const objectsAt = (root: unknown, path: string): JsonObject[] =>
    [valueAt(root, path)].flat().filter(isJsonObject);
  for (const list of ["initContainers", "containers"])
    for (const container of objectsAt(workload, `spec.template.spec.${list}`)) {
      if (container.image && typeof container.image === "string")
        visit(container as Record<string, string>, "image");
      for (const variable of objectsAt(container, "env").filter(isImageVariable))
        visit(variable as Record<string, string>, "value");
    }
}

/** Lists the images of the workloads' containers and RELATED_IMAGE_ variables, each once. */
export function listPodImages(workloads: unknown[]): string[] {
  const images = new Set<string>();
  for (const workload of workloads) visitImages(workload, (holder, key) => images.add(holder[key] ?? ""));
  return [...images];
}

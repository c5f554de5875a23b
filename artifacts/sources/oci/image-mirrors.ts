import { visitImages } from "../../formats/oci/pod-images.ts";
import { type ImageReference, parseImageReference } from "../../formats/oci/reference.ts";
import type { ImageMirror } from "./access.ts";
import { applyMirror, closest } from "./endpoint.ts";

function tryParse(image: string): ImageReference | undefined {
  try {
    return parseImageReference(image);
  } catch {
    return undefined;
  }
}

/** Returns the image's address under the rules, with its tag and digest. Any other text stays as it is. */
export function mirrorImage(image: string, mirrors: ImageMirror[]): string {
  const reference = tryParse(image);
  const target = reference && applyMirror(reference, mirrors);
  if (!target || target === reference) return image;
  const { tag, digest } = reference;
  return `${target.registry}/${target.repository}${tag ? `:${tag}` : ""}${digest ? `@${digest}` : ""}`;
}

/** Tells whether the image lies in one of the mirrors, as it does once a rule has been applied. */
export function isInMirror(image: string, mirrors: ImageMirror[]): boolean {
  const reference = tryParse(image);
  return !!reference && !!closest(mirrors, ({ to }) => to, reference);
}

/** Rewrites, in place, the images that the workloads' pod templates name. */
export function mirrorPodImages(workloads: unknown[], mirrors: ImageMirror[]): void {
  // Containers may share a variable's object, which must not be rewritten twice.
  const seen = new Set<object>();
  for (const workload of workloads)
    visitImages(workload, (holder, key) => {
      if (!seen.has(holder)) holder[key] = mirrorImage(holder[key] ?? "", mirrors);
      seen.add(holder);
    });
}

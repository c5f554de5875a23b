// A signer that cannot write to the children leaves digests out of references and resources, and lists
// them in the root's `nestedDigests`. No signature covers that list. But the signer hashed each descriptor
// with those digests in place, so an entry is proven once the completed descriptor passes its own check.
import { isStated } from "./digest.ts";
import type { Descriptor, Digest, Element, NestedDigest } from "./types.ts";

export type NestedDigests = Map<string, NestedDigest>;

export function componentKey(name: string, version: string): string {
  return JSON.stringify([name, version]);
}

export function indexNestedDigests({ nestedDigests = [] }: Descriptor): NestedDigests {
  return new Map(nestedDigests.map((entry) => [componentKey(entry.name, entry.version), entry]));
}

function resourceKey({ name, version, extraIdentity = {} }: Element): string {
  return JSON.stringify([name, version, Object.entries(extraIdentity).sort(([a], [b]) => (a < b ? -1 : 1))]);
}

function fillDigest<T extends { digest?: Digest }>(element: T, digest: Digest | undefined): T {
  return element.digest?.value || !isStated(digest) ? element : { ...element, digest };
}

/** Fills in the descriptor's missing digests from the root's list, or else from its own. */
export function withNestedDigests(descriptor: Descriptor, ofRoot: NestedDigests): Descriptor {
  const own = indexNestedDigests(descriptor);
  if (ofRoot.size === 0 && own.size === 0) return descriptor;
  const entryFor = (name: string, version: string): NestedDigest | undefined =>
    ofRoot.get(componentKey(name, version)) ?? own.get(componentKey(name, version));
  const { component } = descriptor;
  const listed = entryFor(component.name, component.version)?.resourceDigests ?? [];
  const resourceDigests = new Map(listed.map((resource) => [resourceKey(resource), resource.digest]));
  return {
    ...descriptor,
    component: {
      ...component,
      resources: component.resources.map((resource) =>
        fillDigest(resource, resourceDigests.get(resourceKey(resource))),
      ),
      componentReferences: component.componentReferences.map((reference) =>
        fillDigest(reference, entryFor(reference.componentName, reference.version)?.digest),
      ),
    },
  };
}

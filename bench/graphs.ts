// The graph is a transport archive with a root, groups of 100 parts below it, and five images in each part.
import { join } from "node:path";
import { discoveries } from "../registry/discovery/discovery.ts";
import { poll, range } from "./load.ts";
import { discoveryPath, type Server } from "./servers.ts";
import { harness } from "./support.ts";

export const componentPath = `${discoveryPath}/components/platform`;
export const imagesPerPart = 5;
export const partName = (index: number): string => `example.org/part-${index}`;
export const versionAt = (release: number): string => `1.0.${release}`;

/** Each release of the root has a new version of the first part. Returns the folder for --source-root. */
export async function writeGraph(parts: number, releases: number): Promise<string> {
  const { descriptor, parentOf } = harness;
  const resources = range(imagesPerPart).map((index) => ({ name: `image-${index}` }));
  const descriptors = new Map<string, object>();
  const once = (name: string, version: string, make: () => object): object => {
    const key = `${name}:${version}`;
    return descriptors.get(key) ?? (descriptors.set(key, make()).get(key) as object);
  };
  for (const release of range(releases)) {
    const versionOf = (index: number): string => versionAt(index === 0 ? release : 0);
    const partAt = (index: number): object =>
      once(partName(index), versionOf(index), () =>
        descriptor({ name: partName(index), version: versionOf(index), resources }),
      );
    const groups = range(parts / 100).map((group) => {
      const [name, version] = [`example.org/group-${group}`, versionOf(group)];
      return once(name, version, () =>
        parentOf(
          name,
          version,
          range(100).map((index) => partAt(100 * group + index)),
        ),
      );
    });
    once("root", versionAt(release), () => parentOf("example.org/platform", versionAt(release), groups));
  }
  const root = harness.scratch();
  await harness.writeArchive(join(root, "archive"), [...descriptors.values()]);
  return root;
}

export const manifest = (kind: string, name: string, spec: object): object => ({
  apiVersion: discoveries.apiVersion,
  kind,
  metadata: { name },
  spec,
});

/** Creates the Component "platform" at the first release, and waits for its graph. */
export async function resolveGraph({ api }: Server): Promise<void> {
  const repositorySpec = { type: "CommonTransportFormat", filePath: "archive" };
  await api.create(
    `${discoveryPath}/repositories`,
    manifest("Repository", "archive", { repositorySpec, interval: "1h" }),
  );
  await api.create(
    `${discoveryPath}/components`,
    manifest("Component", "platform", {
      repositoryRef: { name: "archive" },
      component: "example.org/platform",
      semver: versionAt(0),
      interval: "1h",
    }),
  );
  await poll(
    "the graph",
    async () => (await api.get<{ status: { graph?: object } }>(componentPath)).status.graph,
  );
}

/** Asks for every image but those of one part, so that no two questions have the same answer. */
export function questionWithout(part: number): object {
  return {
    componentRef: { name: "platform" },
    componentSelector: { matchExpressions: [{ key: "name", operator: "NotIn", values: [partName(part)] }] },
    discoveryFields: {
      component: "component.name",
      version: "component.version",
      imageReference: "resource.access.imageReference",
    },
  };
}

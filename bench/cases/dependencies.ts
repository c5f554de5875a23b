// A plan solves a closure of 50 packages that are added to the full-size catalog.
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { PlanStatus } from "../../registry/extension/plan/plan-fields.ts";
import { flagsToRead, loadCatalog } from "../catalogs.ts";
import { median, range, timed } from "../load.ts";
import type { Run } from "../run.ts";
import { using } from "../servers.ts";
import { harness } from "../support.ts";

const closureSize = 50;
const versions = range(10).map((minor) => `1.${minor}.0`);
const apiVersion = "extension.chandler.dev/v1alpha1";
const nameAt = (index: number): string => `closure-${index}`;
const apiAt = (index: number): object => ({
  group: `${nameAt(index)}.example.org`,
  version: "v1",
  kind: "Part",
});

/** Each package needs the next one and an API of the one after. Its two newest versions cannot be installed. */
function buildPackage(index: number): object[] {
  const name = nameAt(index);
  const requires = (packageName: string): object => ({
    type: "olm.package.required",
    value: { packageName, versionRange: ">=1.0.0" },
  });
  return [
    { schema: "olm.package", name, defaultChannel: "stable" },
    {
      schema: "olm.channel",
      package: name,
      name: "stable",
      entries: versions.map((version, at) => ({
        name: `${name}.v${version}`,
        replaces: at > 0 ? `${name}.v${versions[at - 1]}` : undefined,
      })),
    },
    ...versions.map((version, at) => ({
      schema: "olm.bundle",
      package: name,
      name: `${name}.v${version}`,
      image: `registry.example/${name}:${version}`,
      properties: [
        { type: "olm.package", value: { packageName: name, version } },
        { type: "olm.gvk", value: apiAt(index) },
        ...(index > 0 && at >= versions.length - 2 ? [requires("closure-absent")] : []),
        ...(index < closureSize ? [requires(nameAt(index + 1))] : []),
        ...(index + 1 < closureSize ? [{ type: "olm.gvk.required", value: apiAt(index + 2) }] : []),
      ],
    })),
  ];
}

export async function dependencies(run: Pick<Run, "catalog" | "record" | "skip" | "start">): Promise<void> {
  const grown = await run.catalog(1);
  if (!grown) return run.skip("dependencies, which needs the full-size catalog");
  const folder = join(harness.scratch(), "catalog");
  cpSync(grown, folder, { recursive: true });
  const documents = range(closureSize + 1).flatMap(buildPackage);
  writeFileSync(join(folder, "closure.json"), documents.map((one) => JSON.stringify(one)).join("\n"));
  await using(run.start({ flags: flagsToRead(folder) }), async (server) => {
    await loadCatalog(server, folder);
    const source = { sourceType: "Catalog", catalog: { packageName: nameAt(0) } };
    const plan = {
      apiVersion,
      kind: "ExtensionPlan",
      spec: { source, dependencies: { policy: "Install" }, resolveOnly: true },
    };
    const times: number[] = [];
    for (const _ of range(6))
      times.push(
        await timed(async () => {
          const { status } = (await server.api.create(`/apis/${apiVersion}/extensionplans`, plan)) as {
            status: PlanStatus;
          };
          if (status.installs?.length !== closureSize) throw new Error(JSON.stringify(status.blockers));
        }),
      );
    const [first = 0, ...later] = times;
    run.record("closureFirst", "own", first);
    run.record("closureLater", "own", median(later));
  });
}

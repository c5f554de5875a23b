// `chandler mirror` takes an inventory of what to copy, from a server or a folder, and transfers it to a target.
import type { SourceAccess } from "../../artifacts/sources/oci/access.ts";
import { ImageLayout } from "../../artifacts/sources/oci/layout.ts";
import { pluralize } from "../../lib/text/plural.ts";
import type { SourceFlags } from "../../server/source-options.ts";
import { type ConnectionFlags, withConnection } from "../connection.ts";
import { print } from "../output.ts";
import { withProgress } from "../terminal/progress.ts";
import { tell } from "../terminal/style.ts";
import { table } from "../terminal/table.ts";
import { putCatalogImage } from "./catalog-image.ts";
import { CatalogPackage } from "./catalog-package.ts";
import { leaveOut } from "./channels.ts";
import { FolderTarget, readInventories } from "./folder-target.ts";
import { Gatherer } from "./gather.ts";
import type { Inventory } from "./inventory.ts";
import { loadAccess } from "./registries.ts";
import { RegistryTarget } from "./registry-target.ts";
import { formatSize, Report, totalSize } from "./report.ts";
import { type SelectionFlags, selectPackages } from "./select.ts";
import { ServedCatalog } from "./served-catalog.ts";
import { RegistrySource, type Source } from "./source.ts";
import type { Target } from "./target.ts";
import { Transfer } from "./transfer.ts";

export interface MirrorFlags extends ConnectionFlags, SourceFlags, SelectionFlags {
  catalog?: string;
  fromDir?: string;
  to?: string;
  toDir?: string;
  dryRun?: boolean;
}

interface Job {
  inventory: Inventory;
  source: Source;
  report: Report;
}

export async function mirror(flags: MirrorFlags): Promise<void> {
  const { catalog = "", fromDir, to, toDir = "", dryRun } = flags;
  if (!fromDir && !(catalog && (flags.package || flags.installed)))
    throw new Error("say what to copy: --catalog with --package or --installed, or else --from-dir");
  if (!to && !toDir)
    throw new Error(`say where to copy to: --to REGISTRY/PATH${fromDir ? "" : " or --to-dir DIR"}`);
  const access = await loadAccess(flags);
  const target = to ? await RegistryTarget.open(to, access) : new FolderTarget(toDir);
  const jobs = fromDir
    ? (await readInventories(fromDir)).map((inventory) => ({
        inventory,
        source: new ImageLayout(fromDir),
        report: new Report(),
      }))
    : [await takeInventory(catalog, flags, access)];
  for (const job of jobs) {
    const transfer = new Transfer(job.source, target);
    await withProgress("Checking what is there already", () => transfer.prepare(job.inventory.images));
    if (!dryRun) await job.report.whileCopying(transfer.missingBlobs, () => transfer.run(job.report));
    const { inventory, packages } = leaveOutFailures(job, transfer);
    if (dryRun) printList(transfer);
    else await finish(target, inventory, packages, job.report);
  }
}

async function takeInventory(name: string, flags: MirrorFlags, access: SourceAccess): Promise<Job> {
  const { object, packages } = await withConnection(flags, async (connection) => {
    const catalog = await ServedCatalog.open(connection, name);
    return { object: catalog.object, packages: await selectPackages(catalog, flags) };
  });
  const { metadata, spec, status } = object;
  const report = new Report();
  const source = new RegistrySource(access, spec.imageMirrors);
  const gatherer = new Gatherer(source, spec.verify && status?.verification?.trustedKeys, report);
  const gathered = await report.whileGathering(() => gatherer.gather(packages));
  if (spec.verify)
    tell(`${name} is signed, but its filtered copy is not; sign that with the site's key`, "note");
  const { "olm.operatorframework.io/metadata.name": _, ...labels } = metadata.labels ?? {};
  const catalog = {
    name,
    labels: Object.keys(labels).length > 0 ? labels : undefined,
    priority: spec.priority,
  };
  return { inventory: { catalog, ...gathered }, source, report };
}

/** Reports each bundle that lacks an image, and returns what is left. Throws if nothing is. */
function leaveOutFailures(
  { inventory, report }: Job,
  transfer: Transfer,
): { inventory: Inventory; packages: CatalogPackage[] } {
  const bundles = inventory.packages.flatMap((one) => one.bundles);
  for (const { reference, error } of transfer.images)
    for (const { name, images } of error ? bundles : [])
      if (images.includes(reference)) report.leaveOut(name, `${reference}: ${error}`);
  for (const [bundle, reason] of [...report.leftOut].sort(([a], [b]) => (a < b ? -1 : 1))) {
    tell(`${bundle} is left out: ${reason}`, "error");
    process.exitCode = 2;
  }
  const failed = new Set(report.leftOut.keys());
  const packages = inventory.packages.flatMap(
    ({ name, lines }) => leaveOut(new CatalogPackage(name, lines), failed) ?? [],
  );
  if (packages.length === 0)
    throw new Error(`no bundle of the catalog ${inventory.catalog.name} is left to copy`);
  const kept = packages.map((one) => ({
    name: one.name,
    lines: one.lines,
    bundles: bundles.filter(({ name }) => one.bundles.has(name)),
  }));
  const used = new Set(kept.flatMap((one) => one.bundles.flatMap(({ images }) => images)));
  return {
    inventory: {
      ...inventory,
      packages: kept,
      images: inventory.images.filter(({ reference }) => used.has(reference)),
    },
    packages,
  };
}

function printList({ images, missingBlobs }: Transfer): void {
  const readable = images.filter(({ error }) => !error);
  const all = new Map(readable.flatMap(({ blobs }) => [...blobs]));
  print(
    table(
      ["Image", "Size"],
      readable.map(({ reference, blobs }) => [reference, formatSize(totalSize(blobs.values()))]),
    ),
  );
  print(
    `\n${pluralize(readable.length, "image")} of ${formatSize(totalSize(all.values()))} in all; ${formatSize(totalSize(missingBlobs))} would be copied.\n`,
  );
}

async function finish(
  target: Target,
  inventory: Inventory,
  packages: CatalogPackage[],
  { copied }: Report,
): Promise<void> {
  const image = await putCatalogImage(target, inventory.catalog.name, packages);
  const bundles = packages.reduce((sum, one) => sum + one.bundles.size, 0);
  tell(
    `Mirrored ${pluralize(bundles, "bundle")} with ${pluralize(inventory.images.length, "image")}; copied ${pluralize(copied.length, "blob")}, ${formatSize(totalSize(copied))}.`,
  );
  await target.finish(inventory, image);
}

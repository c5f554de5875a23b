// Each step of `chandler migrate` can be repeated, and OLM loses nothing until all extensions are verified.
import { ClusterError } from "../../cluster/client.ts";
import { pluralize } from "../../lib/text/plural.ts";
import type { Connection, ConnectionFlags } from "../connection.ts";
import { asData, print } from "../output.ts";
import { alternativesTo } from "../suggestions.ts";
import { withProgress } from "../terminal/progress.ts";
import { tell } from "../terminal/style.ts";
import { safeLine } from "../terminal/text.ts";
import { describePlanned } from "./adoption-checks.ts";
import { importCatalogs, planCatalogImports } from "./catalogs.ts";
import type { Dependent } from "./dependents.ts";
import { retire } from "./disown.ts";
import { Importer } from "./importer.ts";
import type { Installation, Olm, OlmState, Remainder } from "./olm.ts";
import { findRunningControllers } from "./olm-controllers.ts";
import { Takeover } from "./takeover.ts";
import { olmV0 } from "./v0/olm.ts";
import { olmV1 } from "./v1/olm.ts";

export interface MigrateFlags extends ConnectionFlags {
  dryRun?: boolean;
  rbac?: boolean;
  skip?: string[];
  /** The timeout is in milliseconds. */
  timeout: number;
}

const say = (text: string): void => print(`${safeLine(text)}\n`);

export async function migrate(
  connection: Connection,
  generation: "v0" | "v1",
  { dryRun = false, rbac = false, skip = [], timeout }: MigrateFlags,
): Promise<void> {
  const catalogBase = await connection.groupPath("catalog");
  const extensionBase = await connection.groupPath("extension");
  const olm = { v0: olmV0, v1: olmV1 }[generation];
  if (!(await connection.client.find(`/apis/${olm.apiVersion}`)))
    throw new Error(
      `${connection.server} does not serve ${olm.apiVersion}: there is no ${olm.name} to take over from`,
    );
  if (!rbac) await requireStopped(connection, olm, dryRun);
  const state = await withProgress("Finding what OLM owns", () => olm.read(connection));
  for (const what of state.unsearched)
    tell(`${what} cannot be read, and is not searched for OLM's objects`, "warning");
  const importer = new Importer(connection, timeout);

  const takeovers: Takeover[] = [];
  const chosen = chooseInstallations(state, skip);
  await checkEach(chosen, async (from) => {
    takeovers.push(await Takeover.prepare(importer, extensionBase, from, chosen));
    return [];
  });
  if (rbac) return printInstallerRbac(takeovers);
  const catalogs = await planCatalogImports(importer, catalogBase, state.catalogs);
  const isMissingCatalogs = dryRun && catalogs.some(({ isNew }) => isNew);
  if (!dryRun) await importCatalogs(importer, catalogBase, catalogs);
  for (const { name, isNew } of catalogs)
    say(`catalog ${name}: ${isNew ? (dryRun ? "would be imported" : "imported") : "there already"}`);
  if (isMissingCatalogs)
    tell(
      "bundles cannot be checked until Chandler has the catalogs; copy them first with chandler convert",
      "warning",
    );
  else await checkTakeovers(takeovers);

  if (dryRun) {
    for (const takeover of takeovers) say(summarize(takeover, "would adopt"));
    const skipped = state.installations.filter(
      ({ name, dependents }) => skip.includes(name) && dependents[0],
    );
    for (const title of [...state.staying, ...skipped.map((one) => one.title)])
      tell(`${title} would stay with OLM`, "warning");
    return say("Nothing was changed.");
  }

  const unused = new Map<Takeover, Dependent[]>();
  // A new install comes last, so that it finds its dependencies adopted.
  for (const batch of [true, false].map((runs) => takeovers.filter(({ bundle }) => !!bundle === runs))) {
    for (const takeover of batch) await takeover.begin();
    for (const takeover of batch) {
      unused.set(takeover, await takeover.verify());
      say(summarize(takeover, "adopted"));
    }
  }

  await requireStopped(connection, olm, false);
  for (const [takeover, objects] of unused) {
    await withProgress(`Releasing ${takeover.name}`, () => takeover.from.release(objects));
    await takeover.protect();
    await takeover.from.retire();
  }
  for (const catalog of state.catalogs) await retire(connection.client, catalog);
  conclude(await withProgress("Checking that OLM owns nothing", () => state.finish()));
}

async function requireStopped(connection: Connection, olm: Olm, isDryRun: boolean): Promise<void> {
  const problems = await findRunningControllers(connection, olm);
  if (isDryRun) for (const problem of problems) tell(problem, "warning");
  else if (problems.length > 0) throw new Error(problems.join("; "));
}

/** An extension that an earlier run finished may have been uninstalled since, and must not come back. */
function chooseInstallations({ installations }: OlmState, skip: string[]): Installation[] {
  const names = installations.map(({ name }) => name);
  const unknown = skip.find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw new Error(`--skip: OLM has no extension "${unknown}"${alternativesTo(unknown, names)}`);
  return installations.filter(
    ({ name, isMigrated, dependents }) => !skip.includes(name) && (dependents.length > 0 || !isMigrated),
  );
}

/** Reports the problems of every extension, and then throws if there were any. */
async function checkEach<T extends { name: string }>(
  extensions: T[],
  check: (extension: T) => Promise<string[]>,
): Promise<void> {
  let failed = 0;
  for (const extension of extensions) {
    const problems = await check(extension).catch((error: Error) => {
      if (error instanceof ClusterError) throw error;
      return [error.message];
    });
    for (const problem of problems) tell(`${extension.name}: ${problem}`, "error");
    if (problems.length > 0) failed++;
  }
  if (failed > 0)
    throw new Error(
      `${pluralize(failed, "extension")} cannot be taken over, so none was; fix that, or leave out each one with --skip`,
    );
}

function checkTakeovers(takeovers: Takeover[]): Promise<void> {
  const claimants = new Map<string, string>();
  return checkEach(takeovers, async (takeover) => {
    const { problems, warnings } = await takeover.check();
    for (const warning of warnings) tell(`${takeover.name}: ${warning}`, "warning");
    for (const object of takeover.objects) {
      const path = object.location?.path ?? describePlanned(object);
      const other = claimants.get(path);
      if (other) problems.push(`${other} ships ${describePlanned(object)} too, and only one can hold it`);
      claimants.set(path, takeover.name);
    }
    return problems;
  });
}

async function printInstallerRbac(takeovers: Takeover[]): Promise<void> {
  const items: object[] = [];
  await checkEach(takeovers, async (takeover) => {
    items.push(...(await takeover.planInstallerRbac()));
    return [];
  });
  print(await asData("yaml", { apiVersion: "v1", kind: "List", items }));
}

function summarize({ name, from, bundle, isSuspended }: Takeover, verb: string): string {
  return bundle
    ? `extension ${name}: ${verb} ${from.summary}, pinned to ${bundle.version}`
    : `extension ${name}: OLM has not installed it, so Chandler will${isSuspended ? " once spec.suspend is cleared" : ""}`;
}

/** Users delete OLM on the strength of this result, so it comes from a new search. */
function conclude({ owners, unsearched }: Remainder): void {
  const names = [...new Set(owners.map(({ kind, name }) => `${kind} ${name}`))].join(", ");
  if (owners.length > 0)
    throw new Error(
      `do not delete OLM's CRDs yet: that would delete ${pluralize(owners.length, "object")} of ${names}`,
    );
  say(
    unsearched.length > 0
      ? `OLM owns nothing that could be read. Do not start it again. Before deleting its CRDs, make sure that it owns nothing in ${unsearched.join(", ")}.`
      : "OLM owns nothing now. Do not start it again; it can be uninstalled, and its CRDs deleted.",
  );
}

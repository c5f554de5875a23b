// Each step of `chandler migrate olm` can be repeated, and OLM loses nothing until all extensions are verified.
import { ClusterError } from "../../cluster/client.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import { describe } from "../../registry/objectdeployment/manifest.ts";
import { isHeld } from "../../registry/objectdeployment/ownership.ts";
import type { Connection, ConnectionFlags } from "../connection.ts";
import { counted, print } from "../output.ts";
import { alternativesTo } from "../suggestions.ts";
import { withProgress } from "../terminal/progress.ts";
import { tell } from "../terminal/style.ts";
import { safeLine } from "../terminal/text.ts";
import { importCatalogs, planCatalogImports } from "./catalogs.ts";
import { findDependents, isInOlmGroup } from "./dependents.ts";
import { disown, migratedAnnotation, retire } from "./disown.ts";
import { Importer } from "./importer.ts";
import { findRunningControllers } from "./olm-controllers.ts";
import { type Installation, listOlmResources, type OlmState, readOlmState } from "./olm-state.ts";
import { Takeover } from "./takeover.ts";

export interface MigrateFlags extends ConnectionFlags {
  dryRun?: boolean;
  skip?: string[];
  /** The timeout is in milliseconds. */
  timeout: number;
}

const say = (text: string): void => print(`${safeLine(text)}\n`);

export async function migrateOlm(
  connection: Connection,
  { dryRun = false, skip = [], timeout }: MigrateFlags,
): Promise<void> {
  const catalogBase = await connection.groupPath("catalog");
  const extensionBase = await connection.groupPath("extension");
  const resources = await listOlmResources(connection);
  await requireStopped(connection, dryRun);
  const state = await withProgress("Finding what OLM owns", () => readOlmState(connection, resources));
  for (const what of state.unsearched)
    tell(`${what} cannot be read, and is not searched for OLM's objects`, "warning");
  const importer = new Importer(connection, timeout);

  const takeovers: Takeover[] = [];
  await checkEach(chosenExtensions(state, skip), async (from) => {
    takeovers.push(await Takeover.prepare(importer, extensionBase, from));
    return [];
  });
  const catalogs = await planCatalogImports(importer, catalogBase, state.catalogs);
  const isMissingCatalogs = dryRun && catalogs.some(({ isNew }) => isNew);
  if (!dryRun) await importCatalogs(importer, catalogBase, catalogs);
  for (const { name, isNew } of catalogs)
    say(`catalog ${name}: ${isNew ? (dryRun ? "would be imported" : "imported") : "there already"}`);
  if (isMissingCatalogs) tell("bundles cannot be checked until Chandler has the catalogs", "warning");
  else await checkTakeovers(takeovers);

  if (dryRun) {
    for (const takeover of takeovers) say(summarize(takeover, "would adopt"));
    const left = [...state.others, ...state.extensions.filter(({ name }) => skip.includes(name))];
    for (const one of left.filter((other) => !isHandedOver(other)))
      tell(`${one.object.kind} ${one.name} would stay with OLM`, "warning");
    return say("Nothing was changed.");
  }

  for (const takeover of takeovers) await takeover.begin();
  for (const takeover of takeovers) {
    for (const unused of await takeover.verify())
      tell(
        `${takeover.name}: ${describe(unused)} is no part of the bundle; it stays, with no owner`,
        "warning",
      );
    say(summarize(takeover, "adopted"));
  }

  await requireStopped(connection, false);
  for (const takeover of takeovers) await release(connection, takeover.from, () => takeover.protect());
  for (const other of state.others.filter(isHandedOver)) await release(connection, other);
  for (const { path } of state.catalogs) await retire(connection.client, path);
  await conclude(connection);
}

async function requireStopped(connection: Connection, isDryRun: boolean): Promise<void> {
  const problems = await findRunningControllers(connection);
  if (isDryRun) for (const problem of problems) tell(problem, "warning");
  else if (problems.length > 0) throw new Error(problems.join("; "));
}

/** An extension that an earlier run finished may have been uninstalled since, and must not come back. */
function chosenExtensions({ extensions }: OlmState, skip: string[]): Installation[] {
  const names = extensions.map(({ name }) => name);
  const unknown = skip.find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw new Error(`--skip: OLM has no extension "${unknown}"${alternativesTo(unknown, names)}`);
  return extensions.filter(
    ({ name, object, dependents }) =>
      !skip.includes(name) && (dependents.length > 0 || !object.metadata.annotations?.[migratedAnnotation]),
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
      `${counted(failed, "extension")} cannot be taken over, so none was; mend that, or use --skip`,
    );
}

function checkTakeovers(takeovers: Takeover[]): Promise<void> {
  return checkEach(takeovers, async (takeover) => {
    const { problems, warnings } = await takeover.check();
    for (const warning of warnings) tell(`${takeover.name}: ${warning}`, "warning");
    return problems;
  });
}

function summarize({ name, from, bundle }: Takeover, verb: string): string {
  return bundle
    ? `extension ${name}: ${verb} ${counted(from.dependents.length, "object")}, pinned to ${bundle.version}`
    : `extension ${name}: OLM has not installed it, so Chandler will`;
}

/** An object deployment that was written by hand is moved by hand, and only released here. */
const isHandedOver = ({ dependents }: Installation): boolean => dependents.every(isHeld);

async function release(
  { client }: Connection,
  from: Installation,
  beforeRetiring?: () => Promise<void>,
): Promise<void> {
  await withProgress(`Releasing ${from.name}`, () =>
    inParallel(from.dependents, ({ path }) => disown(client, path)),
  );
  await beforeRetiring?.();
  for (const { path } of [...from.parts, from]) await retire(client, path);
}

/** Searches for dependents again, because users delete OLM on the strength of this result. */
async function conclude({ client }: Connection): Promise<void> {
  const { dependents, unsearched } = await withProgress("Checking that OLM owns nothing", () =>
    findDependents(client),
  );
  const owners = dependents
    .map(({ metadata }) => metadata.ownerReferences?.find(isInOlmGroup))
    .filter((one) => !!one);
  const names = [...new Set(owners.map(({ kind, name }) => `${kind} ${name}`))].join(", ");
  if (owners.length > 0)
    throw new Error(
      `do not delete OLM's CRDs yet: that would delete ${counted(owners.length, "object")} of ${names}`,
    );
  say(
    unsearched.length > 0
      ? `OLM owns nothing that could be read. Do not start it again. Before deleting its CRDs, make sure that it owns nothing in ${unsearched.join(", ")}.`
      : "OLM owns nothing now. Do not start it again; it can be uninstalled, and its CRDs deleted.",
  );
}

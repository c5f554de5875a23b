import type { ClusterObject } from "../../cluster/client.ts";
import type { BundleSpec } from "../../registry/catalog/catalog-bundle.ts";
import { parseLabelSelector, type Requirement } from "../../registry/generic/selectors/labels.ts";
import type { Connection } from "../connection.ts";
import { asData, isDataFormat, print } from "../output.ts";
import { ask, ifAllowed, listOf } from "../requests.ts";
import { alternativesTo } from "../suggestions.ts";
import { tell } from "../terminal/style.ts";
import { type Cell, table } from "../terminal/table.ts";

export interface SearchFlags {
  catalog?: string[];
  selector?: string;
  package?: string;
  providesApi?: { group: string; version?: string; kind: string };
  installMode?: string;
  channel?: string[];
  version?: string;
  upgradeFrom?: { name: string; version?: string };
  expression?: string;
  allVersions?: boolean;
  limit?: number;
  output: string;
}

export interface PackageSpec {
  catalog: string;
  package: string;
  displayName?: string;
  description?: string;
  defaultChannel?: string;
  deprecation?: { message: string };
}

interface Answer {
  status: { bundles: BundleSpec[]; total: number };
}

const maxChannels = 100;

const flagOfField = {
  search: "the words",
  catalogSelector: "--catalog or --selector",
  version: "--version",
  upgradeFrom: "--upgrade-from",
  expression: "--expression",
};

export async function search(connection: Connection, words: string[], flags: SearchFlags): Promise<void> {
  const base = await connection.groupPath("catalog");
  await checkCatalogs(connection, base, flags.catalog ?? []);
  const find = (given: SearchFlags, isSilent = false): Promise<Answer> =>
    ask(connection, {
      doing: "Searching",
      path: `${base}/catalogqueries`,
      query: {
        apiVersion: "catalog.chandler.dev/v1alpha1",
        kind: "CatalogQuery",
        spec: buildSpec(words, given),
      },
      flags: flagOfField,
      isSilent,
    });
  const answer = await find(flags);
  const unseen = flags.channel?.filter((name) => !listChannels(answer).includes(name)) ?? [];
  if (unseen.length > 0) {
    const { catalog, selector, output } = flags;
    // The server has given its warnings with the first answer.
    const everyVersion = await find(
      { catalog, selector, package: flags.package, allVersions: true, output },
      true,
    );
    warnOfUnknownChannels(unseen, listChannels(everyVersion));
  }
  if (isDataFormat(flags.output)) return print(await asData(flags.output, answer));

  const { bundles, total } = answer.status;
  const listed = await ifAllowed(listOf<{ spec: PackageSpec }>(connection, `${base}/catalogpackages`));
  const packages = listed?.map(({ spec }) => spec);
  if (total === 0 && flags.selector && (await selectsNoCatalog(connection, base, flags.selector)))
    return tell(
      `No catalog has the labels ${flags.selector}: see "kubectl get clustercatalogs --show-labels".`,
    );
  if (total === 0) return tell(explainNoMatch(flags.package ?? words.join("-"), packages));
  print(formatTable(bundles, packages ?? [], flags.output === "wide"));
  if (bundles.length < total) tell(`These are the first ${bundles.length} of ${total}.`);
}

const listChannels = ({ status }: Answer): string[] =>
  [...new Set(status.bundles.flatMap(({ channels = [] }) => channels))].sort();

/** A mistyped channel must not read as one that holds nothing. */
function warnOfUnknownChannels(names: string[], known: string[]): void {
  const unknown = names.filter((name) => !known.includes(name)).map((name) => `"${name}"`);
  if (unknown.length === 0 || known.length === 0) return;
  const more = known.length > maxChannels ? ` and ${known.length - maxChannels} more` : "";
  tell(
    `there is no channel ${unknown.join(" or ")}; the channels are ${known.slice(0, maxChannels).join(", ")}${more}`,
    "warning",
  );
}

function buildSpec(words: string[], flags: SearchFlags): object {
  const matchExpressions: Requirement[] = parseSelector(flags.selector ?? "");
  if (flags.catalog)
    matchExpressions.push({
      key: "olm.operatorframework.io/metadata.name",
      operator: "In",
      values: flags.catalog,
    });
  return {
    search: words.join(" ") || undefined,
    catalogSelector: matchExpressions.length > 0 ? { matchExpressions } : undefined,
    package: flags.package,
    providesAPI: flags.providesApi,
    installMode: flags.installMode,
    channels: flags.channel,
    version: flags.version,
    upgradeFrom: flags.upgradeFrom,
    expression: flags.expression,
    latest: !flags.allVersions,
    limit: flags.limit,
  };
}

function parseSelector(selector: string): Requirement[] {
  try {
    return parseLabelSelector(selector);
  } catch (error) {
    throw new Error(`--selector: ${(error as Error).message}`);
  }
}

/** A mistyped catalog must not read as one that holds nothing. */
export async function checkCatalogs(connection: Connection, base: string, names: string[]): Promise<void> {
  if (names.length === 0) return;
  const catalogs = await ifAllowed(listOf<ClusterObject>(connection, `${base}/clustercatalogs`));
  const known = catalogs?.map(({ metadata }) => metadata.name) ?? names;
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new Error(`there is no catalog "${unknown}"${alternativesTo(unknown, known)}`);
}

async function selectsNoCatalog(connection: Connection, base: string, selector: string): Promise<boolean> {
  const path = `${base}/clustercatalogs?labelSelector=${encodeURIComponent(selector)}`;
  return (await ifAllowed(connection.client.request<{ items: unknown[] }>("GET", path)))?.items.length === 0;
}

function explainNoMatch(wanted: string, packages: PackageSpec[] | undefined): string {
  if (packages?.length === 0) return 'No catalog holds any package yet: see "kubectl get clustercatalogs".';
  const names = packages?.map((spec) => spec.package) ?? [];
  const hint = wanted && !names.some((name) => name.includes(wanted)) ? alternativesTo(wanted, names) : "";
  return `Nothing matches${hint.endsWith("?") ? hint : ". Try fewer words or flags; with none, every package is listed."}`;
}

function formatTable(bundles: BundleSpec[], packages: PackageSpec[], isWide: boolean): string {
  const keyOf = (spec: PackageSpec): string => `${spec.catalog}:${spec.package}`;
  const byKey = new Map(packages.map((spec) => [keyOf(spec), spec]));
  const rows = bundles.map((bundle): Cell[] => {
    const { description, displayName, deprecation = bundle.deprecation } = byKey.get(keyOf(bundle)) ?? {};
    const { version, release, channels = [], installModes = [] } = bundle;
    return [
      { text: bundle.package, style: "cyan" },
      release && !version.includes("+") ? `${version} (release ${release})` : version,
      bundle.catalog,
      isWide || channels.length <= 3
        ? channels.join()
        : `${channels.slice(0, 2).join()} +${channels.length - 2}`,
      ...(isWide ? [bundle.bundle, installModes.join(), bundle.image] : []),
      deprecation
        ? { text: `Deprecated: ${deprecation.message}`, style: "yellow" }
        : description || displayName,
    ];
  });
  const more = isWide ? ["Bundle", "Install Modes", "Image"] : [];
  return table(["Package", "Version", "Catalog", "Channels", ...more, "Description"], rows, { fit: !isWide });
}

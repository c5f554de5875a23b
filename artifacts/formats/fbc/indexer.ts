import { shorten } from "../../../lib/text/shorten.ts";
import {
  type CatalogReport,
  type DocumentLocation,
  findPackageName,
  type PackageIndex,
  type PackageReport,
} from "./catalog-index.ts";
import { type DocumentReader, distinctApis, PackageEntries, sortedByKey } from "./entries.ts";
import { Fields } from "./fields.ts";
import { type Package, readBundle, readDeprecations, readMembers } from "./model.ts";
import { packageProblems } from "./rules.ts";

const maxProblems = 20;
const maxProblemLength = 500;
const knownSchemas = new Set(["olm.package", "olm.channel", "olm.bundle", "olm.deprecations"]);

interface Draft extends Package {
  documents: DocumentLocation[];
  documentProblems: PackageReport["documentProblems"];
}

/** An Indexer builds the indexes of packages from their documents, in the order of the stream. It accepts any JSON. */
export class Indexer {
  readonly documents: DocumentLocation[] = [];
  private readonly drafts = new Map<string, Draft>();

  /** `offset` and `length` locate the document's line in the stream. With `holdsText`, strings are copied. */
  add(document: unknown, offset: number, length: number, holdsText = false): void {
    const kept: Keep = holdsText ? copyStrings : (value) => value;
    const keys = new Fields(document);
    const location = kept<DocumentLocation>([
      keys.text("schema"),
      keys.text("package"),
      keys.text("name"),
      offset,
      length,
    ]);
    this.documents.push(location);
    const pkg = this.draftNamed(findPackageName(location));
    const position = pkg.documents.push(location) - 1;

    const [schema, owner, name] = location;
    const report = (fault: string): void => {
      if (pkg.documentProblems.length === maxProblems) return;
      const label = [schema || "document", name && `"${name}"`, owner && `of package "${owner}"`];
      const problem = `${label.filter(Boolean).join(" ")}: ${fault}`;
      pkg.documentProblems.push([position, shorten(problem, maxProblemLength)]);
    };
    if (schema === "") report("has no schema");
    if (!knownSchemas.has(schema)) return;
    if (name === "" && schema !== "olm.deprecations") report("has no name");
    else if (pkg.name === "") report("has no package");
    else if (!addToPackage(pkg, new Fields(document, report), location, kept))
      report("is repeated; the first one counts");
  }

  /** Yields the index of each package, sorted by name. */
  *finish(read: DocumentReader, { onlyDeclared = false } = {}): Generator<PackageIndex> {
    for (const [, pkg] of sortedByKey(this.drafts))
      if (pkg.declaration || !onlyDeclared) yield indexPackage(pkg, read);
  }

  private draftNamed(name: string): Draft {
    let draft = this.drafts.get(name);
    if (!draft) {
      draft = { name, channels: new Map(), bundles: new Map(), documents: [], documentProblems: [] };
      this.drafts.set(name, draft);
    }
    return draft;
  }
}

function indexPackage(pkg: Draft, read: DocumentReader): PackageIndex {
  const { name, declaration, documents, documentProblems } = pkg;
  const problems: string[] = [];
  for (const problem of name === "" ? [] : packageProblems(pkg))
    if (problems.push(shorten(problem, maxProblemLength)) === maxProblems) break;
  const entries = new PackageEntries(pkg);
  const { channels, bundles } = entries;
  const described = declaration ? [entries.describe(declaration, read)] : [];
  const summary = { packages: described.length, channels: channels.length, bundles: bundles.length };
  return {
    name,
    report: { summary, problems, documentProblems },
    providedAPIs: distinctApis(bundles.flatMap(({ providedAPIs = [] }) => providedAPIs)),
    documents,
    packages: described.map(({ entry }) => entry),
    channels,
    bundles,
    searchText: described.map(({ searchText }) => searchText),
  };
}

/** The packages must be sorted by name. Problems of single documents come first, in the order of the stream. */
export function mergeReports(packages: Pick<PackageIndex, "report" | "documents">[]): CatalogReport {
  const summary = { packages: 0, channels: 0, bundles: 0 };
  for (const { report } of packages)
    for (const section of ["packages", "channels", "bundles"] as const)
      summary[section] += report.summary[section];
  const ofDocuments = packages
    .flatMap(({ report, documents }) =>
      report.documentProblems.map(([position, problem]) => ({
        offset: documents[position]?.[3] ?? 0,
        problem,
      })),
    )
    .sort((a, b) => a.offset - b.offset);
  const problems = [
    // An empty catalog is valid, but usually comes from a wrong path, so this problem goes first.
    ...(summary.packages === 0
      ? ["the catalog has no packages; check the source's path and its .indexignore files"]
      : []),
    ...ofDocuments.map(({ problem }) => problem),
    ...packages.flatMap(({ report }) => report.problems),
  ];
  return { summary, problems: problems.slice(0, maxProblems) };
}

/** Lists the first breaches of the `opm validate` rules in documents that are in memory. */
export function findProblems(documents: readonly unknown[]): string[] {
  const indexer = new Indexer();
  for (const [position, document] of documents.entries()) indexer.add(document, position, 1);
  return mergeReports([...indexer.finish(([, , , position]) => documents[position])]).problems;
}

type Keep = <T>(value: T) => T;

/** Returns false if the package already has such a document. */
function addToPackage(pkg: Package, document: Fields, location: DocumentLocation, kept: Keep): boolean {
  const [schema, , name] = location;
  switch (schema) {
    case "olm.package":
      if (pkg.declaration) return false;
      pkg.declaration = { defaultChannel: kept(document.text("defaultChannel")), location };
      return true;
    case "olm.channel":
      if (pkg.channels.has(name)) return false;
      pkg.channels.set(name, kept(readMembers(document)));
      return true;
    case "olm.bundle":
      if (pkg.bundles.has(name)) return false;
      pkg.bundles.set(name, kept(readBundle(document, location)));
      return true;
    default:
      if (pkg.deprecations) return false;
      pkg.deprecations = kept(readDeprecations(document));
      return true;
  }
}

/** A string cut from a document keeps the whole text alive. A copy does not. */
function copyStrings<T>(value: T): T {
  return JSON.parse(JSON.stringify(value)) as T;
}

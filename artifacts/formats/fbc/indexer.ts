import { setOwn } from "../../../lib/json/object.ts";
import { shorten } from "../../../lib/text/shorten.ts";
import type { CatalogIndex, DocumentLocation } from "./catalog-index.ts";
import { type DocumentReader, PackageEntries, sortedByKey } from "./entries.ts";
import { Fields } from "./fields.ts";
import { type Package, readBundle, readDeprecations, readMembers } from "./model.ts";
import { packageProblems } from "./rules.ts";

const maxProblems = 20;
const maxProblemLength = 500;
const knownSchemas = new Set(["olm.package", "olm.channel", "olm.bundle", "olm.deprecations"]);

/** An Indexer builds a catalog's index from its documents, in the order of the stream. It accepts any JSON. */
export class Indexer {
  private readonly documents: DocumentLocation[] = [];
  private readonly packages = new Map<string, Package>();
  private readonly problems: string[] = [];
  private offset = 0;

  get documentCount(): number {
    return this.documents.length;
  }

  get streamBytes(): number {
    return this.offset;
  }

  /** `length` is the size of the document's line in the stream. With `holdsText`, strings are copied. */
  add(document: unknown, length: number, holdsText = false): void {
    const kept: Keep = holdsText ? copyStrings : (value) => value;
    const keys = new Fields(document);
    const location = kept<DocumentLocation>([
      keys.text("schema"),
      keys.text("package"),
      keys.text("name"),
      this.offset,
      length,
    ]);
    this.documents.push(location);
    this.offset += length;

    const [schema, owner, name] = location;
    const label = [schema || "document", name && `"${name}"`, owner && `of package "${owner}"`]
      .filter(Boolean)
      .join(" ");
    const report = (fault: string): void => this.report(`${label}: ${fault}`);
    const packageName = schema === "olm.package" ? name : owner;
    // Documents of other schemas count too: the package that they name must be declared.
    const pkg = packageName === "" ? undefined : this.packageNamed(packageName);
    if (schema === "") report("has no schema");
    if (!knownSchemas.has(schema)) return;
    if (name === "" && schema !== "olm.deprecations") report("has no name");
    else if (!pkg) report("has no package");
    else if (!addToPackage(pkg, new Fields(document, report), location, kept))
      report("is repeated; the first one counts");
  }

  finish(read: DocumentReader): CatalogIndex {
    const summary = { packages: 0, channels: 0, bundles: 0 };
    const { problems, documents } = this;
    const content: CatalogIndex = {
      summary,
      problems,
      documents,
      packages: [],
      channels: [],
      bundles: [],
      searchText: {},
    };
    for (const [name, pkg] of sortedByKey(this.packages)) {
      for (const problem of packageProblems(pkg)) {
        if (this.problems.length === maxProblems) break;
        this.report(problem);
      }
      const entries = new PackageEntries(pkg);
      for (const channel of entries.channels) content.channels.push(channel);
      for (const bundle of entries.bundles) content.bundles.push(bundle);
      if (!pkg.declaration) continue;
      const { entry, searchText } = entries.describe(pkg.declaration, read);
      content.packages.push(entry);
      setOwn(content.searchText, name, searchText);
    }
    // An empty catalog is valid, but usually comes from a wrong path, so this problem goes first.
    if (content.packages.length === 0) {
      problems.unshift("the catalog has no packages; check the source's path and its .indexignore files");
      problems.splice(maxProblems);
    }
    for (const section of ["packages", "channels", "bundles"] as const)
      summary[section] = content[section].length;
    return content;
  }

  private packageNamed(name: string): Package {
    const pkg = this.packages.get(name) ?? { name, channels: new Map(), bundles: new Map() };
    this.packages.set(name, pkg);
    return pkg;
  }

  private report(problem: string): void {
    if (this.problems.length < maxProblems) this.problems.push(shorten(problem, maxProblemLength));
  }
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

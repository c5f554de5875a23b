// Finds references between source files that the compiler does not check. It never looks into dist/.
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, posix } from "node:path";

// Importing the compiler would have Node scan all of it for the names of its exports.
const ts = createRequire(import.meta.url)("typescript");

const ignored = /^(\..*|node_modules|dist(\..*)?|test\/fixtures)$/;

/** Returns the text of each TypeScript and JavaScript file, by its path below `root`. */
export function readSources(root, folder = "") {
  const sources = {};
  for (const entry of readdirSync(join(root, folder), { withFileTypes: true })) {
    const path = posix.join(folder, entry.name);
    if (ignored.test(path)) continue;
    if (entry.isDirectory()) Object.assign(sources, readSources(root, path));
    else if (/\.[jt]s$/.test(path)) sources[path] = readFileSync(join(root, path), "utf8");
  }
  return sources;
}

function listBoundNames(name) {
  if (ts.isIdentifier(name)) return [name.text];
  return name.elements.flatMap((element) => (element.name ? listBoundNames(element.name) : []));
}

const listValueNames = (elements = []) =>
  elements.filter((item) => !item.isTypeOnly).map((item) => (item.propertyName ?? item.name).text);

/** Returns the names that `const { a } = await import(…)` or `(await import(…)).a` takes from a module. */
function listTakenNames(call) {
  let user = call.parent;
  while (ts.isAwaitExpression(user) || ts.isParenthesizedExpression(user) || ts.isAsExpression(user))
    user = user.parent;
  if (ts.isPropertyAccessExpression(user)) return [user.name.text];
  if (!ts.isVariableDeclaration(user) || !ts.isObjectBindingPattern(user.name)) return [];
  return listValueNames(user.name.elements.filter((element) => !element.dotDotDotToken));
}

/** Returns {specifier, names, isVerbatim} if the node refers to a module. tsc rewrites no verbatim specifier. */
function parseReference(node) {
  if (ts.isImportDeclaration(node)) {
    const { name, namedBindings, isTypeOnly } = node.importClause ?? {};
    const names = isTypeOnly
      ? []
      : [...(name ? ["default"] : []), ...listValueNames(namedBindings?.elements)];
    return { specifier: node.moduleSpecifier, names };
  }
  if (ts.isExportDeclaration(node)) {
    const names = node.isTypeOnly ? [] : listValueNames(node.exportClause?.elements);
    return { specifier: node.moduleSpecifier, names };
  }
  if (!ts.isCallExpression(node) && !ts.isNewExpression(node)) return undefined;
  const [first, second] = node.arguments ?? [];
  if (node.expression.kind === ts.SyntaxKind.ImportKeyword)
    return { specifier: first, names: ts.isAwaitExpression(node.parent) ? listTakenNames(node) : [] };
  if (/^(require|createRequire\(.*\))$/.test(node.expression.getText()))
    return { specifier: first, names: listTakenNames(node), isVerbatim: true };
  if (
    node.expression.text === "URL" &&
    second?.getText() === "import.meta.url" &&
    /\.[jt]s$/.test(first.text)
  )
    return { specifier: { text: first.text.replace(/^(?!\.)/, "./") }, names: [], isVerbatim: true };
  return undefined;
}

/** Returns the names of the values that a statement exports. Types do not exist when a test runs. */
function listExportedNames(statement) {
  if (ts.isExportAssignment(statement)) return ["default"];
  if (ts.isExportDeclaration(statement)) {
    const { exportClause, isTypeOnly } = statement;
    if (isTypeOnly || !exportClause) return [];
    const elements = exportClause.elements ?? [exportClause];
    return elements.filter((element) => !element.isTypeOnly).map(({ name }) => name.text);
  }
  const has = (keyword) => statement.modifiers?.some(({ kind }) => kind === keyword);
  const isType = ts.isInterfaceDeclaration(statement) || ts.isTypeAliasDeclaration(statement);
  if (isType || !has(ts.SyntaxKind.ExportKeyword)) return [];
  if (has(ts.SyntaxKind.DefaultKeyword)) return ["default"];
  return (statement.declarationList?.declarations ?? [statement]).flatMap(({ name }) => listBoundNames(name));
}

function parseModule(path, text) {
  const file = ts.createSourceFile(path, text, ts.ScriptTarget.Latest, true);
  const references = [];
  const visit = (node) => {
    const reference = parseReference(node);
    const specifier = reference?.specifier?.text;
    if (specifier?.startsWith(".")) references.push({ ...reference, specifier });
    ts.forEachChild(node, visit);
  };
  visit(file);
  const reexported = file.statements
    .filter((statement) => ts.isExportDeclaration(statement) && !statement.exportClause)
    .map(({ moduleSpecifier }) => ({ specifier: moduleSpecifier.text }));
  return { references, reexported, exported: file.statements.flatMap(listExportedNames) };
}

/** Returns the source file of what a reference loads at run time, or undefined if nothing can provide it. */
function resolveSource(from, { specifier, isVerbatim }) {
  const path = posix.join(posix.dirname(from), specifier);
  const isCompiled = from.endsWith(".ts");
  if (path.endsWith(".ts")) return isCompiled && !isVerbatim ? path : undefined;
  if (isCompiled) return path.replace(/\.js$/, ".ts");
  return path.replace(/^dist\/(.*)\.js$/, "$1.ts");
}

/** Returns one sentence for each relative import, require or worker URL that would fail at run time. */
export function findBrokenReferences(sources) {
  const modules = new Map(Object.entries(sources).map(([path, text]) => [path, parseModule(path, text)]));
  const isExported = (path, name) =>
    modules.get(path)?.exported.includes(name) ||
    modules.get(path)?.reexported.some((reference) => isExported(resolveSource(path, reference), name));
  return [...modules].flatMap(([from, { references }]) =>
    references.flatMap((reference) => {
      const target = resolveSource(from, reference);
      if (!modules.has(target)) return [`${from}: ${reference.specifier} does not resolve`];
      return reference.names
        .filter((name) => !isExported(target, name))
        .map((name) => `${from}: ${reference.specifier} exports no value ${name}`);
    }),
  );
}

// The manual holds: its reference is current, its links lead somewhere, and the server takes its manifests.
import { existsSync, readdirSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import t from "tap";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { referenceFolder, referencePages } from "../../scripts/reference/pages.ts";
import { startChandler } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { commandsFor } from "../support/commands.ts";
import { needs, projectRoot } from "../support/environment.ts";
import { filesIn, pages, read } from "./pages.ts";

t.test("docs/reference/kinds is what `npm run docs:reference` writes", async (t) => {
  const expected = await referencePages();
  t.strictSame(readdirSync(referenceFolder).sort(), [...expected.keys()].sort());
  for (const [name, text] of expected)
    t.ok(
      read(join("docs/reference/kinds", name)) === text,
      `${name} is current; if not, run npm run docs:reference`,
    );
  t.match(expected.get("release.md"), /^## Target\n[^#]*Subresource `report`/m, "actions are listed");
});

t.test("links lead to files and headings that exist", async (t) => {
  const withoutCode = (page) => read(page).replace(/^ *```[^]*?^ *```/gm, "");
  const anchorsOf = (page) =>
    Array.from(withoutCode(page).matchAll(/^#+ (.*)/gm), ([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const links = pages.flatMap((page) =>
    Array.from(
      withoutCode(page)
        .replace(/`[^`\n]*`/g, "code")
        .matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g),
      ([, path, anchor]) => ({ page, target: path ? join(dirname(page), path) : page, anchor }),
    ),
  );
  t.ok(links.length > 50);
  t.strictSame(
    links.filter(
      ({ target, anchor }) =>
        !existsSync(join(projectRoot, target)) || (anchor && !anchorsOf(target).includes(anchor)),
    ),
    [],
  );
});

t.test("the index lists every page", async (t) => {
  const index = read("docs/README.md");
  const isListed = (page) => index.includes(`](${relative("docs", page)})`);
  const unlisted = filesIn("docs", /^(?!README|reference\/kinds\/).*\.md$/).filter((page) => !isListed(page));
  t.strictSame(unlisted, []);
});

/** kustomize reads the first kind, and the second exists only once a tutorial has installed its operator. */
const unservedKinds = ["Kustomization", "Beacon"];

/** The objects in a page's YAML and JSON blocks, and those that it pipes into commands. A fragment has no kind. */
function manifestsOf(file) {
  const text = read(file);
  const texts = file.endsWith(".md")
    ? [
        ...Array.from(text.matchAll(/^( *)```(?:yaml|json)\n([^]*?)^\1```/gm), (match) => match[2]),
        ...Array.from(text.matchAll(/echo '(\{.*\})' \|/g), (match) => match[1]),
        ...Array.from(text.matchAll(/<<'?EOF'?.*\n([^]*?)^ *EOF$/gm), (match) => match[1]),
      ]
    : [text];
  return texts
    .filter((one) => /\bapiVersion\b/.test(one))
    .flatMap((one) => parseYamlDocuments(one))
    .filter(({ apiVersion, kind }) => apiVersion && kind && !unservedKinds.includes(kind));
}

t.test("every manifest passes strict validation", needs({ tools: clusterTools }), async (t) => {
  const cluster = await startCluster({ controllerManager: false });
  const { kubectl, stop } = await startChandler({ cluster, flags: ["--examples"] });
  t.teardown(() => stop().then(cluster.stop));
  const listOf = (items) => JSON.stringify({ apiVersion: "v1", kind: "List", items });
  // An example's bundle holds a ClusterServiceVersion, which is read and never applied.
  const files = [...pages, ...filesIn("examples", /^(?!bundles\/).*\.ya?ml$/)];
  const found = files
    .map((file) => ({ file, objects: manifestsOf(file) }))
    .filter(({ objects }) => objects.length);
  const all = found.flatMap(({ objects }) => objects);
  t.ok(
    ["docs/guides/discovery.md", "docs/guides/catalogs.md"].every((page) =>
      found.some(({ file }) => file === page),
    ),
  );

  const namespaces = new Set(all.map(({ metadata }) => metadata?.namespace ?? "default"));
  for (const name of namespaces)
    await cluster.api.request("POST", "/api/v1/namespaces", { body: { metadata: { name } } });
  for (const { file, objects } of found) {
    // The pages on migrating show upstream's manifests too.
    const isUpstream = objects.some(({ apiVersion }) =>
      /operatorframework|ocm\.software|opendefense/.test(apiVersion),
    );
    const input = isUpstream
      ? await commandsFor(undefined)("convert", "-f", "-", { input: listOf(objects) })
      : listOf(objects);
    const flags = ["--dry-run=server", "--validate=strict", "-o", "name"];
    const { stdout, stderr } = await kubectl.attempt("create", "-f", "-", ...flags, { input });
    // Validation comes first, so an example that is loaded already has passed it.
    const loaded = stderr.match(/\(AlreadyExists\)/g) ?? [];
    t.equal(stdout.split("\n").length - 1 + loaded.length, objects.length, file, { stderr });
  }
});

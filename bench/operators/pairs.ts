// A pair is two releases of one operator, in the folders PACKAGE/VERSION/{manifests,metadata}.
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { BundleContent } from "../../artifacts/formats/bundle/model.ts";
import { Fields } from "../../artifacts/formats/fbc/fields.ts";
import { readBundleFolder } from "../../artifacts/sources/bundle/files.ts";
import { isJsonObject, type JsonObject } from "../../lib/json/object.ts";
import { tryParseJson } from "../../lib/json/parse.ts";
import { compareBundleVersions } from "../../lib/versions/release.ts";
import { parseStrictVersion } from "../../lib/versions/version.ts";
import { harness } from "../support.ts";

export interface Release {
  version: string;
  content: BundleContent;
  installModes: string[];
  /** These are the sample objects in the CSV's annotation alm-examples. */
  examples: JsonObject[];
  /** Two packages that share one of these names cannot be installed at once. */
  clusterNames: string[];
}

export interface Pair {
  name: string;
  from: Release;
  to: Release;
}

/** Returns the folder of the pairs, into which an archive is unpacked first. */
export async function openPairs(path: string): Promise<string> {
  if (statSync(path).isDirectory()) return path;
  const folder = harness.scratch();
  await harness.run("tar", ["-xf", path, "-C", folder]);
  return folder;
}

export const listFolders = (path: string): string[] =>
  readdirSync(path)
    .filter((name) => statSync(join(path, name)).isDirectory())
    .sort();

/** Reads the two highest versions of a package. */
export async function readPair(root: string, name: string): Promise<Pair> {
  const [from, to] = listFolders(join(root, name))
    .filter(parseStrictVersion)
    .sort((a, b) => compareBundleVersions({ version: a }, { version: b }))
    .slice(-2);
  if (!from || !to) throw new Error("it needs two folders that are named by a semantic version");
  return {
    name,
    from: await readRelease(join(root, name), from),
    to: await readRelease(join(root, name), to),
  };
}

async function readRelease(folder: string, version: string): Promise<Release> {
  const content = await readBundleFolder(join(folder, version));
  const csv = new Fields(content.objects.find(({ kind }) => kind === "ClusterServiceVersion"));
  const spec = csv.object("spec");
  const examples = tryParseJson(csv.object("metadata").object("annotations").text("alm-examples"));
  const clusterScoped = content.objects
    .filter(({ kind }) => /^(Cluster|Custom|Priority|Console)/.test(String(kind)))
    .map((object) => new Fields(object));
  return {
    version,
    content,
    installModes: spec
      .objects("installModes")
      .filter((mode) => mode.isTrue("supported"))
      .map((mode) => mode.text("type")),
    examples: Array.isArray(examples) ? examples.filter(isJsonObject) : [],
    clusterNames: [
      ...clusterScoped.map(
        (object) => object.object("spec").text("group") || object.object("metadata").text("name"),
      ),
      ...spec.objects("webhookdefinitions").map((webhook) => webhook.text("generateName")),
    ],
  };
}

/** Builds a catalog that embeds both bundles, so that no image is pulled. It declares no dependencies. */
export function buildCatalog({ name, from, to }: Pair): object[] {
  const nameOf = ({ version }: Release): string => `${name}.v${version}`;
  const entries = [{ name: nameOf(from) }, { name: nameOf(to), replaces: nameOf(from) }];
  return [
    { schema: "olm.package", name, defaultChannel: "stable" },
    { schema: "olm.channel", package: name, name: "stable", entries },
    ...[from, to].map((release) => ({
      schema: "olm.bundle",
      package: name,
      name: nameOf(release),
      image: "",
      properties: [
        { type: "olm.package", value: { packageName: name, version: release.version } },
        ...release.content.objects.map((object) => ({
          type: "olm.bundle.object",
          value: { data: Buffer.from(JSON.stringify(object)).toString("base64") },
        })),
      ],
    })),
  ];
}

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { reconciledStatus } from "../../registry/generic/conditions.ts";
import {
  type Action,
  apiVersionName,
  type Group,
  hasStatusSubresource,
  type Kind,
  type Shape,
  type Subresource,
} from "../../registry/generic/kind.ts";
import type { Schema } from "../../registry/generic/schema/fields.ts";
import { buildOfflineGroups } from "../../server/offline-groups.ts";
import { packageRoot } from "../../server/package-info.ts";
import { ContentStore } from "../../storage/content-store.ts";
import { fieldTable, keyOf, type Listed } from "./field-table.ts";
import { code, page, prose, table } from "./markdown.ts";

export const referenceFolder: string = join(packageRoot, "docs/reference/kinds");

const verbs = { stored: "all", view: "get, list, watch", query: "create" };
const condition = (reconciledStatus("", {}) as Schema).properties?.conditions?.items ?? {};

const fileOf = ({ name }: Group): string => `${name.split(".")[0]}.md`;
const link = (kind: string, file = ""): string => `[${kind}](${file}#${kind.toLowerCase()})`;
const codes = (names: string[] = []): string => names.map(code).join(", ");

/** The text of each page, by file name. */
export async function referencePages(): Promise<Map<string, string>> {
  const groups = await declaredGroups();
  return new Map([
    ["README.md", indexPage(groups)],
    ...groups.map((group): [string, string] => [fileOf(group), groupPage(group)]),
  ]);
}

async function declaredGroups(): Promise<Group[]> {
  const folder = await mkdtemp(join(tmpdir(), "chandler-reference-"));
  try {
    return await buildOfflineGroups(await ContentStore.open(folder));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function indexPage(groups: Group[]): string {
  return page([
    "# API reference",
    "These pages list every kind, with the fields that `kubectl explain` shows. Each kind also has `apiVersion`, `kind` and `metadata`. A required field is needed only when its parent is given. [Concepts](../concepts.md) explains the three resource types, and shows how the kinds relate.",
    ...groups.flatMap((group) => [
      `## ${group.name}/${apiVersionName}`,
      table(
        ["Kind", "Type", "Description"],
        group.kinds.map(({ kind, resourceType, description }) => [
          link(kind, fileOf(group)),
          resourceType,
          prose(description),
        ]),
      ),
    ]),
    "## Condition",
    fieldTable(condition, "", new Map()),
  ]);
}

function groupPage(group: Group): string {
  const { name, kinds, subresources } = group;
  const listed: Listed = new Map([[keyOf(condition.properties), link("Condition", "README.md")]]);
  const fieldsOf = ({ kind, schema }: Shape): string => {
    const own = Object.entries(schema.properties ?? {}).filter(
      ([field]) => !["apiVersion", "kind", "metadata"].includes(field),
    );
    return fieldTable({ ...schema, properties: Object.fromEntries(own) }, link(kind), listed);
  };
  const replies = subresources.flatMap(({ returns }) => (typeof returns === "string" ? [] : [returns]));
  return page([
    `# ${name}/${apiVersionName}`,
    [...kinds, ...replies].map(({ kind }) => link(kind)).join(" · "),
    ...kinds.flatMap((kind) => [
      `## ${kind.kind}`,
      prose(kind.description),
      listFacts(kind, group),
      fieldsOf(kind),
    ]),
    ...replies.flatMap((shape) => [
      `## ${shape.kind}`,
      prose(shape.schema.description ?? ""),
      fieldsOf(shape),
    ]),
  ]);
}

function listFacts(kind: Kind, { subresources, actions = [] }: Group): string {
  const listable = kind.resourceType === "query" ? undefined : kind;
  const facts = [
    ["Resource", `${code(kind.plural)}, ${kind.namespaced ? "namespaced" : "cluster-scoped"}`],
    ["Short names", codes(kind.shortNames)],
    [
      "Type",
      `${kind.resourceType} (verbs: ${verbs[kind.resourceType]})${hasStatusSubresource(kind) ? ", with a `status` subresource" : ""}`,
    ],
    ["Field selectors", codes(listable?.selectableFields)],
    ["Columns", listable?.columns.map(({ name, wide }) => name + (wide ? " (wide)" : "")).join(", ")],
    ...subresources
      .filter(({ of }) => of === kind)
      .map((one) => [`Subresource ${code(one.name)}`, describeSubresource(one)]),
    ...actions
      .filter(({ of }) => of === kind)
      .map((one) => [`Subresource ${code(one.name)}`, describeAction(one)]),
  ];
  return facts.flatMap(([label, text]) => (text ? [`- ${label}: ${text}`] : [])).join("\n");
}

function describeSubresource({ description, returns, directPath, parameters = {} }: Subresource): string {
  return [
    `${prose(description)} Returns ${typeof returns === "string" ? code(returns) : link(returns.kind)}.`,
    directPath ? ` Also at ${code(directPath)}.` : "",
    ...Object.entries(parameters).map(([name, text]) => `\n  - ${code(name)}: ${prose(text)}`),
  ].join("");
}

function describeAction({ description, maxBytes }: Action): string {
  return `${prose(description)} Its verb is \`create\`, and its body may have ${maxBytes / 1024} KiB.`;
}

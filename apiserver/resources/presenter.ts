import { jsonEqual } from "../../lib/json/deep.ts";
import { badRequest } from "../../registry/generic/errors.ts";
import type { StoredKind, ViewKind } from "../../registry/generic/kind.ts";
import type { Item } from "../../registry/generic/reads/item.ts";
import type { Page } from "../../registry/generic/reads/list.ts";
import { buildLayout, type ColumnDefinition } from "../../registry/generic/reads/table.ts";
import type { Request } from "../http.ts";
import { type Format, negotiate } from "../negotiation.ts";

/** Writes objects in the form that one request asked for: whole, as a Table, or as metadata only. */
export class Presenter {
  readonly #kind: StoredKind | ViewKind;
  readonly #format: Format;
  readonly #includeObject: string;
  readonly #isNamed: boolean;
  #sentColumns: ColumnDefinition[] | undefined;

  constructor(kind: StoredKind | ViewKind, { headers, info }: Request, reply: "object" | "list" | "watch") {
    this.#kind = kind;
    this.#format = negotiate(headers.accept, reply);
    this.#isNamed = info.resource?.name !== undefined && (!kind.namespaced || info.resource.namespace !== "");
    this.#includeObject = info.parameters.get("includeObject") || "Metadata";
    if (this.#format.as === "Table" && !["None", "Metadata", "Object"].includes(this.#includeObject)) {
      throw badRequest("includeObject must be None, Metadata or Object");
    }
  }

  get contentType(): string {
    return this.#format.contentType;
  }

  /** Tells whether objects are sent as they are. */
  get isWhole(): boolean {
    return this.#format.as === "Object";
  }

  object(item: Item): string[] {
    if (this.#format.as !== "Table")
      return [this.#format.as === "Object" ? item.json : this.#metadataOnly(item.metadata)];
    return this.#table({ metadata: { resourceVersion: item.metadata.resourceVersion }, items: [item] });
  }

  list(page: Page): string[] {
    const { as, apiVersion } = this.#format;
    if (as === "Table") return this.#table(page);
    const type =
      as === "Object"
        ? { apiVersion: this.#kind.apiVersion, kind: `${this.#kind.kind}List` }
        : { apiVersion, kind: "PartialObjectMetadataList" };
    return withArray(
      { ...type, metadata: page.metadata },
      "items",
      page.items.flatMap((item) => this.object(item)),
    );
  }

  bookmark(metadata: object): string {
    const { as, apiVersion } = this.#format;
    if (as === "Metadata") return this.#metadataOnly(metadata);
    if (as === "Table")
      return JSON.stringify({ apiVersion, kind: "Table", metadata, columnDefinitions: null, rows: [] });
    return JSON.stringify({ apiVersion: this.#kind.apiVersion, kind: this.#kind.kind, metadata });
  }

  #metadataOnly(metadata: object): string {
    return JSON.stringify({ apiVersion: this.#format.apiVersion, kind: "PartialObjectMetadata", metadata });
  }

  #table({ metadata, items }: Page): string[] {
    const layout = buildLayout(this.#kind, this.#isNamed ? items[0] : undefined);
    const rows = items.flatMap((item) =>
      layout
        .rowsOf(item)
        .map((cells, index) => `{"cells":${JSON.stringify(cells)},"object":${this.#rowObject(item, index)}}`),
    );
    // A watch repeats its columns only when they change.
    const columnDefinitions = jsonEqual(layout.columns, this.#sentColumns) ? null : layout.columns;
    this.#sentColumns = layout.columns;
    return withArray(
      { apiVersion: this.#format.apiVersion, kind: "Table", metadata, columnDefinitions },
      "rows",
      rows,
    );
  }

  /** Only the first of an object's rows carries all of it, or a long result would grow quadratically. */
  #rowObject(item: Item, rowIndex: number): string {
    if (this.#includeObject === "None") return "null";
    return this.#includeObject === "Object" && rowIndex === 0 ? item.json : this.#metadataOnly(item.metadata);
  }
}

function withArray(head: object, name: string, elements: string[]): string[] {
  return [
    `${JSON.stringify(head).slice(0, -1)},"${name}":[`,
    ...elements.map((json, index) => (index > 0 ? `,${json}` : json)),
    "]}",
  ];
}

import { jsonEqual } from "../../lib/json/deep.ts";
import { memoryShare } from "../../lib/memory/limit.ts";
import { badRequest } from "../../registry/generic/errors.ts";
import type { StoredKind, ViewKind } from "../../registry/generic/kind.ts";
import type { ListMeta, ObjectMeta } from "../../registry/generic/object-meta.ts";
import { joinPieces, lengthOf, type Pieces } from "../../registry/generic/pieces.ts";
import type { LoadOptions, Member } from "../../registry/generic/reads/collection.ts";
import type { Item } from "../../registry/generic/reads/item.ts";
import { estimateParsedBytes, stringifyLazily } from "../../registry/generic/reads/large-objects.ts";
import { buildLayout, type Cell, type ColumnDefinition } from "../../registry/generic/reads/table.ts";
import { type Format, negotiate } from "../negotiation.ts";
import type { Call } from "./call.ts";

/** Writes objects in the form that one request asked for: whole, as a Table, or as metadata only. */
export class Presenter {
  readonly #kind: StoredKind | ViewKind;
  readonly #format: Format;
  readonly #includeObject: string;
  readonly #isNamed: boolean;
  readonly #loadOptions: LoadOptions;
  #openedColumns: ColumnDefinition[] | undefined;
  #sentColumns: ColumnDefinition[] | undefined;

  constructor({ kind, request, ticket }: Call<StoredKind | ViewKind>, reply: "object" | "list" | "watch") {
    const { headers, info } = request;
    this.#kind = kind;
    this.#format = negotiate(headers.accept, reply);
    this.#isNamed = info.resource?.name !== undefined && (!kind.namespaced || info.resource.namespace !== "");
    this.#includeObject = info.parameters.get("includeObject") || "Metadata";
    const { as } = this.#format;
    if (as === "Table" && !["None", "Metadata", "Object"].includes(this.#includeObject)) {
      throw badRequest("includeObject must be None, Metadata or Object");
    }
    const isBrief =
      as === "Metadata" || (as === "Table" && !this.#isNamed && this.#includeObject !== "Object");
    this.#loadOptions = { isBrief, signal: kind.resourceType === "view" ? ticket.signal : undefined };
  }

  get contentType(): string {
    return this.#format.contentType;
  }

  /** Tells whether objects are sent as they are. */
  get isWhole(): boolean {
    return this.#format.as === "Object";
  }

  /** Loads as much of a member as this format shows. */
  load(member: Member): Item | Promise<Item> {
    const isParsed = this.#format.as === "Table" && this.#kind.resourceType === "view";
    return isParsed && !this.#loadOptions.isBrief
      ? this.#loadParsable(member)
      : member.load(this.#loadOptions);
  }

  /** A Table parses each object. One that is too large for that gets its ordinary row, from its brief form. */
  async #loadParsable(member: Member): Promise<Item> {
    const item = await member.load(this.#loadOptions);
    const { pieces, metadata } = item;
    const limit = memoryShare("parsed");
    if (lengthOf(pieces) < limit && estimateParsedBytes(joinPieces(pieces).toString(), limit) < limit)
      return item;
    const { object } = await member.load({ ...this.#loadOptions, isBrief: true });
    return { pieces, metadata, object, isBrief: true };
  }

  object(item: Item): Pieces {
    if (this.#format.as !== "Table") return this.isWhole ? item.pieces : [this.#metadataOnly(item.metadata)];
    return [...this.listPart({ resourceVersion: item.metadata.resourceVersion }, item, true), listEnd];
  }

  /** Returns the part of a list that shows one item. The first part opens the list, and `listEnd` closes it. */
  listPart(metadata: ListMeta, item: Item | undefined, isFirst: boolean): Pieces {
    if (this.#format.as !== "Table")
      return [isFirst ? this.#openList(metadata) : ",", ...(item ? this.object(item) : [])];
    const { columns, rowsOf } = buildLayout(this.#kind, this.#isNamed && !item?.isBrief ? item : undefined);
    const rows = item ? this.#rows(rowsOf(item), item) : [];
    return [isFirst ? this.#openTable(metadata, columns) : ",", ...rows];
  }

  bookmark(metadata: object): string {
    const { as, apiVersion } = this.#format;
    if (as === "Metadata") return this.#metadataOnly(metadata);
    if (as === "Table")
      return JSON.stringify({ apiVersion, kind: "Table", metadata, columnDefinitions: null, rows: [] });
    return JSON.stringify({ apiVersion: this.#kind.apiVersion, kind: this.#kind.kind, metadata });
  }

  #metadataOnly(metadata: object): string {
    const { managedFields, ...rest } = metadata as ObjectMeta;
    const json = JSON.stringify({
      apiVersion: this.#format.apiVersion,
      kind: "PartialObjectMetadata",
      metadata: rest,
    });
    // The managedFields of a large object are copied from the log, and not parsed.
    return managedFields
      ? `${json.slice(0, -2)},"managedFields":${stringifyLazily(managedFields, 0)}}}`
      : json;
  }

  #openList(metadata: ListMeta): string {
    const type = this.isWhole
      ? { apiVersion: this.#kind.apiVersion, kind: `${this.#kind.kind}List` }
      : { apiVersion: this.#format.apiVersion, kind: "PartialObjectMetadataList" };
    return openArray({ ...type, metadata }, "items");
  }

  #openTable(metadata: ListMeta, columns: ColumnDefinition[]): string {
    // A watch repeats its columns only when they change. A part that was dropped unsent does not count.
    const columnDefinitions = jsonEqual(columns, this.#sentColumns) ? null : columns;
    this.#openedColumns = columns;
    return openArray(
      { apiVersion: this.#format.apiVersion, kind: "Table", metadata, columnDefinitions },
      "rows",
    );
  }

  /** Notes that the last Table was sent, so that the next one need not repeat its columns. */
  markSent(): void {
    this.#sentColumns = this.#openedColumns;
  }

  /** Only the first of an object's rows carries all of it, or a long result would grow quadratically. */
  #rows(rows: Cell[][], item: Item): Pieces {
    const end = `${this.#includeObject === "None" ? "null" : this.#metadataOnly(item.metadata)}}`;
    return rows.flatMap((cells, index) => {
      const start = `${index > 0 ? "," : ""}{"cells":${JSON.stringify(cells)},"object":`;
      return this.#includeObject === "Object" && index === 0 ? [start, ...item.pieces, "}"] : [start, end];
    });
  }
}

export const listEnd = "]}";

function openArray(head: object, name: string): string {
  return `${JSON.stringify(head).slice(0, -1)},"${name}":[`;
}

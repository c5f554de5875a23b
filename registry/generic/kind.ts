// How a kind is declared. Everything else (validation, OpenAPI, discovery, tables) derives from this.
import type { Readable } from "node:stream";
import type { TObject, TProperties, TSchema } from "typebox";
import type { LogReader } from "../../storage/log.ts";
import type { Cause } from "./errors.ts";
import { type KubeObject, objectMeta } from "./object-meta.ts";
import type { Reader } from "./reads/snapshot.ts";
import { object, optional, type Schema, type Static, text } from "./schema/fields.ts";

export const apiVersionName = "v1alpha1";

export interface Column<T> {
  name: string;
  description: string;
  /** `string` unless given. A `date` is shown as an age. */
  type?: "integer" | "date";
  /** Shown only with `-o wide`. */
  wide?: boolean;
  value(this: void, object: T): string | number | undefined;
}

interface Names {
  /** In full, such as `catalog.chandler.dev`. */
  group: string;
  kind: string;
  plural: string;
  shortNames?: string[];
  namespaced: boolean;
  description: string;
}

/** The names and schema of something that the API returns. */
export interface Shape extends Pick<Names, "group" | "kind"> {
  apiVersion: string;
  schema: Schema;
}

interface Listable<T> {
  /** The columns after Name. */
  columns: Column<T>[];
  /** Dotted paths that field selectors may use, beside metadata.name and metadata.namespace. */
  selectableFields?: string[];
}

interface Rules<T> {
  /** What the schema cannot say. Runs on objects that passed the schema; `old` is absent on create. */
  validate?(object: T, old?: T): Cause[];
}

interface StoredRules<T> extends Listable<T>, Rules<T> {
  /** Adjusts an object in place, before each write of its main resource is validated. */
  prepare?(object: T): void;
  /** Adjusts an object in place, as a delete leaves it waiting for its finalizers. */
  prepareDelete?(object: T): void;
  /** The digests in the content store that the object keeps alive. */
  content?(object: T): (string | undefined)[];
}

/** One object of a view, known by name and labels before its content is computed. */
export interface Row {
  name: string;
  labels?: Record<string, string>;
  /** Holds the selectable fields, at their paths. */
  fields?: object;
  /** The top-level fields other than apiVersion, kind and metadata, as a JSON object with at least one member. */
  body(): string | Promise<string>;
}

export interface DetailTable {
  columns: Omit<Column<never>, "value">[];
  rows: (string | number | undefined)[][];
}

interface ViewRules<T, S extends KubeObject> extends Listable<T> {
  /** Each object of this kind yields rows, in its own namespace. */
  source: StoredKind<S>;
  /**
   * For views with many rows per source: the selectable fields that spell the leading parts of a row's
   * name, the source's name first. Without it, a source has at most one row, named as itself.
   */
  nameFields?: string[];
  /** Sorted by name. It may use `reader` only before its first await, and the same array means no change. */
  rows(source: S, reader: Reader): readonly Row[] | Promise<readonly Row[]>;
  /** The other kinds that `rows` reads, and which sources a given object of them bears on. */
  inputs?: { kind: StoredKind; bearsOn(this: void, input: KubeObject, source: S): boolean }[];
  /** Why a read must be refused for now, where no rows would be a wrong answer. `isNamed`: it asks for this source alone. */
  outage?(source: S, isNamed: boolean): string | undefined;
  /** The table of an object that was asked for by name. */
  detailTable?(object: T): DetailTable;
}

/** A permission that a request needs. */
export interface Access {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  namespace?: string;
  name?: string;
}

/** One text, in parts that need not be joined. Bytes are UTF-8. */
export type Pieces = readonly (string | Buffer)[];

export interface QueryContext {
  log: LogReader;
  /** The signal aborts when the client goes, and the work should then stop. */
  signal: AbortSignal;
  warn(this: void, message: string): void;
}

interface QueryRules<T> extends Rules<T> {
  /** What the asker must be allowed to read, beside creating the query. */
  requires(query: T): Access[];
  /** Computes the status as JSON, whole or in pieces. */
  answer(query: T, context: QueryContext): Promise<string | Pieces>;
}

export interface StoredKind<T extends KubeObject = KubeObject> extends Names, Shape, StoredRules<T> {
  resourceType: "stored";
}

export interface ViewKind<T = KubeObject, S extends KubeObject = KubeObject>
  extends Names,
    Shape,
    ViewRules<T, S> {
  resourceType: "view";
}

export interface QueryKind<T = KubeObject> extends Names, Shape, QueryRules<T> {
  resourceType: "query";
}

export type Kind = StoredKind | ViewKind | QueryKind;

/** Bytes that are not a Kubernetes object. */
export interface Download {
  contentType: string;
  size: number;
  modified?: Date;
  /** The bytes from `start` up to, but without, `end`. */
  open(start: number, end: number): Promise<Readable>;
}

/** A read-only subresource. */
export interface Subresource {
  of: Kind;
  name: string;
  description: string;
  /** Query parameters, each with its description. */
  parameters?: Record<string, string>;
  /** The Kubernetes kind that `read` returns as JSON, or else the media type of its download. */
  returns: Shape | string;
  /** A second URL outside /apis, where `:name` stands for the object's name. */
  directPath?: string;
  read(
    target: { namespace: string; name: string },
    parameters: URLSearchParams,
    log: LogReader,
  ): Promise<string | Download>;
}

/** What one API group serves. */
export interface Group {
  name: string;
  kinds: Kind[];
  subresources: Subresource[];
}

type Envelope<P extends TProperties> = Pick<KubeObject, "apiVersion" | "kind" | "metadata"> &
  Static<TObject<P>>;

/** The type of a kind's objects. */
export type ObjectOf<K> = K extends StoredKind<infer T> ? T : never;

export function buildShape(
  names: Pick<Names, "group" | "kind" | "description">,
  properties: Record<string, TSchema>,
): Shape {
  const apiVersion = `${names.group}/${apiVersionName}`;
  const schema = object(names.description, {
    apiVersion: optional(text(`Always ${apiVersion}.`)),
    kind: optional(text(`Always ${names.kind}.`)),
    metadata: optional(objectMeta),
    ...properties,
  });
  return {
    group: names.group,
    kind: names.kind,
    apiVersion,
    schema: JSON.parse(JSON.stringify(schema)) as Schema,
  };
}

export function storedKind<P extends TProperties>(
  declaration: Names & { properties: P } & StoredRules<NoInfer<Envelope<P>>>,
): StoredKind<Envelope<P>> {
  return { resourceType: "stored", ...declaration, ...buildShape(declaration, declaration.properties) };
}

export function viewKind<P extends TProperties, S extends KubeObject>(
  declaration: Names & { properties: P } & ViewRules<NoInfer<Envelope<P>>, S>,
): ViewKind {
  return { resourceType: "view", ...declaration, ...buildShape(declaration, declaration.properties) };
}

export function queryKind<P extends TProperties>(
  declaration: Names & { properties: P } & QueryRules<NoInfer<Envelope<P>>>,
): QueryKind {
  return { resourceType: "query", ...declaration, ...buildShape(declaration, declaration.properties) };
}

export function hasStatusSubresource(kind: Kind): boolean {
  return kind.resourceType === "stored" && kind.schema.properties?.status !== undefined;
}

export const ageColumn: Column<Pick<KubeObject, "metadata">> = {
  name: "Age",
  type: "date",
  description: "The time since the object was created.",
  value: ({ metadata }) => metadata.creationTimestamp,
};

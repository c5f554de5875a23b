// A kind is declared once. Validation, OpenAPI, discovery and tables all derive from its declaration.
import type { TObject, TProperties, TSchema } from "typebox";
import type { LogReader } from "../../storage/log.ts";
import type { Cause } from "./errors.ts";
import { type KubeObject, objectMeta } from "./object-meta.ts";
import type { Pieces } from "./pieces.ts";
import { object, optional, type Schema, type Static, text } from "./schema/fields.ts";

export const apiVersionName = "v1alpha1";

export interface Column<T> {
  name: string;
  description: string;
  /** The type is `string` unless given. A `date` is shown as an age. */
  type?: "integer" | "date";
  /** A wide column is shown only with `-o wide`. */
  wide?: boolean;
  value(this: void, object: T): string | number | undefined;
}

interface Names {
  /** The group is given in full, such as `catalog.chandler.dev`. */
  group: string;
  kind: string;
  plural: string;
  shortNames?: string[];
  namespaced: boolean;
  description: string;
}

/** A Shape holds the names and schema of something that the API returns. */
export interface Shape extends Pick<Names, "group" | "kind"> {
  apiVersion: string;
  schema: Schema;
}

interface Listable<T> {
  /** These columns follow Name. */
  columns: Column<T>[];
  /** Field selectors may use these dotted paths, beside metadata.name and metadata.namespace. */
  selectableFields?: string[];
}

interface Rules<T> {
  /** Checks what the schema cannot, on objects that passed the schema. `old` is absent on create. */
  validate?(object: T, old?: T): Cause[];
}

interface StoredRules<T> extends Listable<T>, Rules<T> {
  /** Adjusts an object in place, before each write of its main resource is validated. */
  prepare?(object: T): void;
  /** Adjusts an object in place, as a delete leaves it waiting for its finalizers. */
  prepareDelete?(object: T): void;
  /** Returns warnings for the client that writes the main resource. They refuse nothing. */
  warnings?(object: T, old: T | undefined, reader: Reader): string[];
  /** Returns warnings for the client that deletes the object. They refuse nothing. */
  deletionWarnings?(object: T, options: { propagationPolicy?: string }): string[];
  /** Returns the digests in the content store that the object keeps alive. */
  content?(object: T): (string | undefined)[];
}

/** Reads stored objects, which are shared: copy one before changing it. */
export interface Reader {
  /** `namespace` is "" for cluster-scoped kinds. */
  get<T extends KubeObject>(kind: StoredKind<T>, namespace: string, name: string): T | undefined;
  /** Lists every namespace, unless one is given. */
  list<T extends KubeObject>(kind: StoredKind<T>, namespace?: string): T[];
}

/** A Row is one object of a view, known by name and labels before its content is computed. */
export interface Row {
  name: string;
  labels?: Record<string, string>;
  /** This object holds the selectable fields, at their paths. */
  fields?: object;
  /**
   * Returns the fields other than apiVersion, kind and metadata, as a JSON object with at least one member.
   * The first piece starts with the brace. The signal aborts when the reader goes.
   */
  body(signal?: AbortSignal): string | Pieces | Promise<string | Pieces>;
  /** Returns a body with only what the columns read. A row whose body can be large should have one. */
  brief?(signal?: AbortSignal): string | Promise<string>;
}

export interface DetailTable {
  columns: Omit<Column<never>, "value">[];
  rows: (string | number | undefined)[][];
}

interface ViewRules<T, S extends KubeObject> extends Listable<T> {
  /** Each object of this kind yields rows, in its own namespace. */
  source: StoredKind<S>;
  /**
   * In a view with many rows per source, these selectable fields spell the leading parts of a row's name,
   * the source's name first. Without them, a source has at most one row, named as itself.
   */
  nameFields?: string[];
  /** Returns rows sorted by name; the same array means no change. `reader` is valid until the first await. */
  rows(source: S, reader: Reader): readonly Row[] | Promise<readonly Row[]>;
  /** Inputs are the other kinds that `rows` reads. `bearsOn` tells which sources one of their objects affects. */
  inputs?: { kind: StoredKind; bearsOn(this: void, input: KubeObject, source: S): boolean }[];
  /** Says why a read is refused, where no rows would be a wrong answer. A named read asks for this source alone. */
  outage?(source: S, isNamed: boolean): string | undefined;
  /** Builds the table of an object that was asked for by name. */
  detailTable?(object: T): DetailTable;
}

/** An Access is a permission that a request needs. */
export interface Access {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  namespace?: string;
  name?: string;
}

export type { Pieces };

export interface QueryContext {
  log: LogReader;
  /** The asker has this name. */
  user: string;
  /** The signal aborts when the client goes, and the work should then stop. */
  signal: AbortSignal;
  /** Throws unless the asker has this permission. */
  authorize(this: void, access: Access): Promise<void>;
  warn(this: void, message: string): void;
}

interface QueryRules<T> extends Rules<T> {
  /** Returns what the asker must be allowed to read, beside creating the query. */
  requires(query: T): Access[];
  /** Computes the status as JSON, whole or in pieces. `parts` are made one at a time, as the client reads. */
  answer(query: T, context: QueryContext): Promise<string | Pieces | { parts: Iterable<string> }>;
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

/** A Download is a reply that is not a Kubernetes object. */
export interface Download {
  contentType: string;
  size: number;
  modified?: Date;
  /** Streams the bytes from `start` up to, but without, `end`. A chunk is valid until the next is asked for. */
  open(start: number, end: number): Promise<AsyncIterable<Buffer> & { destroy(): void }>;
}

/** A declared subresource is read-only. */
export interface Subresource {
  of: Kind;
  name: string;
  description: string;
  /** Each query parameter maps to its description. */
  parameters?: Record<string, string>;
  /** `read` returns JSON of this Kubernetes kind, or a download of this media type. */
  returns: Shape | string;
  /** The subresource is also served at this path outside /apis, where `:name` stands for the object's name. */
  directPath?: string;
  read(
    target: { namespace: string; name: string },
    parameters: URLSearchParams,
    log: LogReader,
    signal: AbortSignal,
  ): Promise<string | Pieces | Download>;
}

/** An Action is a subresource that takes a POST of any JSON, and may change the status of objects. */
export interface Action {
  of: StoredKind;
  name: string;
  description: string;
  maxBytes: number;
  create(target: { namespace: string; name: string }, body: unknown, store: StatusStore): Promise<void>;
}

export interface StatusStore extends Reader {
  modifyStatus<T extends KubeObject>(
    kind: StoredKind<T>,
    object: T,
    change: (status: T["status"]) => T["status"],
  ): Promise<void>;
}

export interface Group {
  name: string;
  kinds: Kind[];
  subresources: Subresource[];
  actions?: Action[];
}

type Envelope<P extends TProperties> = Pick<KubeObject, "apiVersion" | "kind" | "metadata"> &
  Static<TObject<P>>;

export type ObjectOf<K> = K extends StoredKind<infer T> ? T : never;

export function buildShape(
  { group, kind, description }: Pick<Names, "group" | "kind" | "description">,
  properties: Record<string, TSchema>,
): Shape {
  const apiVersion = `${group}/${apiVersionName}`;
  const schema = object(description, {
    apiVersion: optional(text(`Always ${apiVersion}.`)),
    kind: optional(text(`Always ${kind}.`)),
    metadata: optional(objectMeta),
    ...properties,
  });
  return { group, kind, apiVersion, schema: JSON.parse(JSON.stringify(schema)) as Schema };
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

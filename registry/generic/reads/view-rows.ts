import { createHash } from "node:crypto";
import { yieldToEventLoop } from "../../../lib/async/time-slice.ts";
import type { Reader, Row, StoredKind, ViewKind } from "../kind.ts";
import type { KubeObject, ObjectMeta } from "../object-meta.ts";
import { joinPieces, type Pieces, toPieces } from "../pieces.ts";
import type { Labels } from "../selectors/labels.ts";
import type { Selectable } from "../selectors/selection.ts";
import type { LoadOptions, Member } from "./collection.ts";
import { type Item, objectKey, type StoredItem } from "./item.ts";
import type { Snapshot } from "./snapshot.ts";

/** Builds the name of a row in a view with many rows per source. */
export function rowName(...parts: string[]): string {
  const escape = (run: string): string =>
    Buffer.from(run).toString("hex").toUpperCase().replace(/../g, "~$&");
  return parts.map((part) => part.replace(/[^A-Za-z0-9._+-]+/g, escape)).join(":");
}

/** A Partition holds the rows of one source object. */
export interface Partition {
  source: StoredItem;
  rows: readonly Row[];
  /** The stored objects that the rows were made from are unchanged since this revision. */
  revision: number;
}

export async function loadPartition(
  kind: ViewKind,
  source: StoredItem,
  snapshot: Snapshot,
): Promise<Partition> {
  let revision = source.entry.revision;
  // When an absence or a list last changed is not known, so those count as changed just now.
  const reader: Reader = {
    get<T extends KubeObject>(input: StoredKind<T>, namespace: string, name: string): T | undefined {
      const item = snapshot.item(input, namespace, name);
      revision = Math.max(revision, item?.entry.revision ?? snapshot.revision);
      return item?.object;
    },
    list<T extends KubeObject>(input: StoredKind<T>, namespace?: string): T[] {
      revision = snapshot.revision;
      return snapshot.list(input, namespace);
    },
  };
  const rows = await kind.rows(source.object, reader);
  return { source, rows, revision };
}

/** A ViewMember shows a row as an object of its view at one resourceVersion. */
export class ViewMember implements Member, Selectable {
  constructor(
    readonly kind: ViewKind,
    readonly source: StoredItem,
    readonly row: Row,
    readonly resourceVersion: string,
  ) {}

  get namespace(): string {
    return this.source.namespace;
  }

  get name(): string {
    return this.row.name;
  }

  get key(): string {
    return objectKey(this.namespace, this.name);
  }

  get labels(): Labels | undefined {
    return this.row.labels;
  }

  get fields(): object | undefined {
    return this.row.fields;
  }

  async load({ isBrief, signal }: LoadOptions = {}): Promise<Item> {
    await yieldToEventLoop();
    const { uid: sourceUid, creationTimestamp, namespace } = this.source.metadata;
    const { kind, name, labels, resourceVersion } = this;
    const uid = deriveUid(`${sourceUid} ${kind.kind} ${name}`);
    const metadata = { name, namespace, uid, resourceVersion, creationTimestamp, labels };
    const { row } = this;
    const body = await (isBrief && row.brief ? row.brief(signal) : row.body(signal));
    return new ViewItem(kind, metadata, toPieces(body));
  }
}

class ViewItem implements Item {
  readonly pieces: Pieces;

  constructor(
    { apiVersion, kind }: ViewKind,
    readonly metadata: ObjectMeta,
    [first = "", ...rest]: Pieces,
  ) {
    const head = `${JSON.stringify({ apiVersion, kind, metadata }).slice(0, -1)},`;
    this.pieces = [head, typeof first === "string" ? first.slice(1) : first.subarray(1), ...rest];
  }

  get object(): KubeObject {
    return JSON.parse(joinPieces(this.pieces).toString()) as KubeObject;
  }
}

/** Derives a version 8 UUID. */
function deriveUid(seed: string): string {
  const hex = createHash("sha256").update(seed).digest("hex");
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-8${hex.slice(12, 15)}-8${hex.slice(15, 18)}-${hex.slice(18, 30)}`;
}

// etcd holds the log in these keys (storage format 1):
//   now/head        {format, commit, floor, sum?}. Each commit replaces it, on condition that no other has.
//   log/<revision>  {time, key, commit, parts?, checksum?}, then \n<value> unless the change has none or it is in parts
//   part/<id>/<n>   a value too large for one request
//   now/leader      the id of the term, on a lease
//   replica/<id>    the build of a running replica, on a lease
//   waiting         left by a replica that lost the race for the head
// The rows after `floor` are the history. An older row is kept only while a held revision shows its value.
import { randomUUID } from "node:crypto";
import { crc32 } from "node:zlib";
import { parseRecord } from "../../lib/json/parse.ts";
import { EtcdError } from "./channel.ts";
import { type Etcd, type Pair, put, retryTransient, type Step, under } from "./client.ts";

/** The checksums are optional, so that replicas which do not know them can share the prefix. */
const etcdFormat = 1;

export const headKey = "now/head";
export const leaderKey = "now/leader";
export const waitingKey = "waiting";
export const replicaFolder = "replica";

export interface Head {
  format: number;
  commit: string;
  floor: number;
  /** This is the sum of the revisions of the current entries, which shows a row that is lost. */
  sum?: number;
  /** A restore has begun and not ended. */
  restoring?: true;
}

export interface Parts {
  id: string;
  count: number;
}

export interface Row {
  revision: number;
  time: number;
  key: string;
  commit: string;
  value?: string;
  parts?: Parts;
  checksum?: number;
}

type Versioned = { revision: number } | undefined;

/** etcd takes 1.5 MiB and 128 steps in one request, unless it is told otherwise. */
export const requestBytes = 2 ** 20;
export const requestSteps = 120;

const maxInlineBytes = 2 ** 18;
const unclaimedPartSeconds = 120;
const rowsPerPage = 256;

const rowKey = (revision: number): string => `log/${String(revision).padStart(16, "0")}`;
const partKey = (id: string, index: number): string => `part/${id}/${String(index).padStart(4, "0")}`;

export const formatHead = (head: Omit<Head, "format">): string =>
  JSON.stringify({ format: etcdFormat, ...head });

export function parseHead(etcd: Etcd, text: string): Head {
  const head = parseRecord<Head>(text);
  if (head?.format === etcdFormat && Number.isSafeInteger(head.floor)) return head as Head;
  throw new EtcdError(
    head?.format && head.format > etcdFormat
      ? `${etcd.prefix} in etcd records storage format ${head.format}, and this version reads format ${etcdFormat}: run a newer Chandler`
      : `${etcd.prefix}${headKey} in etcd is not Chandler's: choose another --etcd-prefix`,
    false,
  );
}

export function needsParts(value: string): boolean {
  return Buffer.byteLength(value) > maxInlineBytes;
}

/** Sends a large value ahead of its commit, on a lease, so that etcd deletes the parts if no commit claims them. */
export async function sendParts(etcd: Etcd, value: string): Promise<Parts> {
  const bytes = Buffer.from(value);
  const parts = { id: randomUUID(), count: Math.ceil(bytes.length / requestBytes) };
  const lease = await retryTransient(() => etcd.grant(unclaimedPartSeconds));
  for (let index = 0; index < parts.count; index++) {
    const slice = bytes.subarray(index * requestBytes, (index + 1) * requestBytes);
    await retryTransient(() =>
      etcd.txn([], [{ put: { key: partKey(parts.id, index), value: slice, lease } }]),
    );
  }
  return parts;
}

/** Counts how many of the first `items` fit into one request that has `steps` to spare. */
export function countFitting(items: Iterable<Pick<Row, "key" | "value" | "parts">>, steps: number): number {
  let [count, bytes] = [0, 0];
  for (const { key, value = "", parts } of items) {
    steps -= 1 + (parts?.count ?? 0);
    bytes += Buffer.byteLength(key) + (parts ? 0 : Buffer.byteLength(value));
    if (count > 0 && (steps < 0 || bytes > requestBytes)) break;
    count++;
  }
  return count;
}

const checksumRow = ({ revision, key, value }: Row): number =>
  crc32(value ?? "", crc32(`${revision} ${key} ${value === undefined}\n`));

/** Adds the revisions of `added` to `sum` and subtracts those of `removed`, modulo 2³². */
export function sumRevisions(added: Iterable<Versioned>, removed: Iterable<Versioned> = [], sum = 0): number {
  for (const entry of added) sum = (sum + (entry?.revision ?? 0)) >>> 0;
  for (const entry of removed) sum = (sum - (entry?.revision ?? 0)) >>> 0;
  return sum;
}

export function addRow(row: Row): Step[] {
  const { revision, value, ...header } = { ...row, checksum: checksumRow(row) };
  const { parts } = header;
  const body = value === undefined || parts ? "" : `\n${value}`;
  // Putting a part again takes it off its lease.
  const claims = Array.from({ length: parts?.count ?? 0 }, (_, index) => ({
    put: { key: partKey(parts?.id ?? "", index), keepValue: true },
  }));
  return [put(rowKey(revision), JSON.stringify(header) + body), ...claims];
}

export function removeRow(revision: number, parts: Parts | undefined): Step[] {
  return [{ remove: { key: rowKey(revision) } }, ...(parts ? [{ remove: under(`part/${parts.id}`) }] : [])];
}

export class RestoringError extends EtcdError {
  constructor(
    { prefix }: Etcd,
    readonly head: string,
  ) {
    super(`a restore into ${prefix} in etcd has not ended; if it was cut short, run it again`, false);
  }
}

/** A Reading is what etcd held at one moment. */
export interface Reading {
  head: string | undefined;
  leader: string | undefined;
  /** This commit wrote the row at the requested revision, if that row exists. */
  commitAt: string | undefined;
  /** These rows follow the requested revision. */
  rows: Row[];
}

/** With `knownHead`, the rows are read only if the head has changed. */
export async function readLog(etcd: Etcd, revision: number, knownHead?: string): Promise<Reading> {
  const first = await etcd.page(under("now"));
  const [head, leader] = [headKey, leaderKey].map((key) =>
    first.pairs.find((pair) => pair.key === key)?.value.toString(),
  );
  if (head !== undefined && parseHead(etcd, head).restoring) throw new RestoringError(etcd, head);
  const rows: Row[] = [];
  for (let more = head === undefined || head !== knownHead; more; ) {
    const last = rows.at(-1);
    const key = rowKey(last ? last.revision + 1 : revision);
    const page = await etcd.page({ ...under("log"), key, limit: rowsPerPage, revision: first.revision });
    for (const pair of page.pairs) rows.push(await readRow(etcd, pair, first.revision));
    more = page.more;
  }
  const commitAt = rows[0]?.revision === revision ? rows.shift()?.commit : undefined;
  return { head, leader, commitAt, rows };
}

export const damaged = (cause: string): Error =>
  new EtcdError(`${cause}: restore a backup under another --etcd-prefix`, false);

async function readRow(etcd: Etcd, { key, value: bytes }: Pair, at: number): Promise<Row> {
  const newline = bytes.indexOf("\n");
  const header = parseRecord<Row>(bytes.toString("utf8", 0, newline < 0 ? undefined : newline));
  const row = { ...header, revision: Number(key.slice("log/".length)) } as Row;
  if (typeof row.key !== "string" || typeof row.commit !== "string" || rowKey(row.revision) !== key)
    throw damaged(`${etcd.prefix}${key} in etcd is damaged, or not Chandler's`);
  if (newline >= 0) row.value = bytes.toString("utf8", newline + 1);
  if (row.parts) {
    const parts = await etcd.read({ ...under(`part/${row.parts.id}`), revision: at });
    if (parts.length !== row.parts.count) throw damaged(`etcd has lost a part of ${etcd.prefix}${key}`);
    row.value = Buffer.concat(parts.map((part) => part.value)).toString();
  }
  if (row.checksum !== undefined && row.checksum !== checksumRow(row))
    throw damaged(`${etcd.prefix}${key} in etcd fails its checksum`);
  return row;
}

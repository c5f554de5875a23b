// LevelDB holds the log in these records (storage format 1):
//   o/<key>       <revision>\n<value>
//   h/<revision>  [time, key, previous revision]\n<previous value>
// History keeps only what a change replaced; what the change wrote is in the key's next change, or in o/<key>.
import type { BatchOperation, Level } from "level";
import type { Change, Entry } from "../log.ts";

export type Operation = BatchOperation<Level, string, string>;

export const historyKey = (revision: number): string => `h/${String(revision).padStart(16, "0")}`;

export function encodeChange({ revision, time, key, previous, current }: Change): Operation[] {
  const header = JSON.stringify([time, key, previous?.revision ?? 0]);
  const history: Operation = {
    type: "put",
    key: historyKey(revision),
    value: `${header}\n${previous?.value ?? ""}`,
  };
  if (current) return [history, { type: "put", key: `o/${key}`, value: `${revision}\n${current.value}` }];
  return previous ? [history, { type: "del", key: `o/${key}` }] : [history];
}

export async function readRecords(db: Level): Promise<{ entries: Iterable<Entry>; history: Change[] }> {
  const [objects, changes] = await Promise.all([readRange(db, "o"), readRange(db, "h")]);
  const entries = new Map<string, Entry>();
  for (const [key, revision, value] of objects) {
    entries.set(key, { key, value, revision: Number(revision) });
  }
  const replaced = new Map<string, Entry | undefined>();
  const newestFirst = changes.reverse().map(([revision, header, value]): Change => {
    const [time, key, previousRevision] = JSON.parse(header) as [number, string, number];
    const current = replaced.has(key) ? replaced.get(key) : entries.get(key);
    const previous = previousRevision > 0 ? { key, value, revision: previousRevision } : undefined;
    replaced.set(key, previous);
    return { revision: Number(revision), time, key, previous, current };
  });
  return { entries: entries.values(), history: newestFirst.reverse() };
}

async function readRange(
  db: Level,
  space: "o" | "h",
): Promise<[key: string, header: string, body: string][]> {
  // "0" is the character after "/".
  const options = { gt: `${space}/`, lt: `${space}0`, highWaterMarkBytes: 2 ** 20 };
  return (await db.iterator(options).all()).map(([key, record]) => {
    const newline = record.indexOf("\n");
    return [key.slice(2), record.slice(0, newline), record.slice(newline + 1)];
  });
}

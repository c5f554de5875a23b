import type { Entry } from "../log.ts";
import { Mirror } from "../mirror.ts";
import { type Inspection, inspectFolder } from "./inspect.ts";
import { objectPrefix, objectRecord, parseChange, parseEntry, sumChecksums } from "./records.ts";

/** Losses are what a salvage may lack. Damage can also hide a loss, so the keys may be only some of them. */
export interface Losses {
  /** These objects have no intact version. */
  missingKeys: string[];
  /** These objects were changed or deleted after their newest intact version. */
  outdatedKeys: string[];
  /** The log held this many objects, if any head is left to say so. */
  expectedObjects: number | undefined;
  /** Writes after this time may be lost. It is undefined if the log reaches its mark. */
  intactUntil: number | undefined;
}

export interface Salvage {
  /** The log holds the newest intact version of each object, and no history. */
  log: Mirror;
  /** There are no losses if the objects add up to the head that was last marked. */
  losses: Losses | undefined;
}

class SalvagedLog extends Mirror {
  constructor(entries: Iterable<Entry>, revision: number) {
    super();
    this.restore(entries, [{ revision, time: 0, key: "" }]);
  }
}

/** Collects what is intact in an inspected folder. An entry that fails `isValid` counts as damaged. */
export async function salvageLog(
  folder: string,
  inspection: Inspection,
  isValid: (entry: Entry) => boolean,
): Promise<Salvage> {
  const isWhole = inspection.problems.length === 0;
  const { mark, head, objects, history, damagedKeys } = isWhole
    ? inspection
    : await inspectFolder(folder, { isSalvage: true });
  const entries = new Map(objects.map(parseEntry).map((entry) => [entry.key, entry]));
  const invalid = [...entries.values()].filter((entry) => !isValid(entry));
  const doubtful = new Set(invalid.map(({ key }) => key));
  for (const key of doubtful) entries.delete(key);
  for (const key of damagedKeys)
    if (key.startsWith(objectPrefix)) doubtful.add(key.slice(objectPrefix.length));

  // The last change of a key shows whether the version that was found is the newest.
  const changes = history.map(parseChange);
  for (const [key, { revision, previous, isRemoval }] of new Map(
    changes.map((change) => [change.key, change]),
  )) {
    const entry = entries.get(key);
    if (!key || (entry && entry.revision >= revision)) continue;
    if (isRemoval) for (const keys of [entries, doubtful]) keys.delete(key);
    // Format 1 does not mark removals, so there an absent object may have been removed by its last change.
    else if (entry || !previous || isRemoval === false) doubtful.add(key);
  }

  const lastHead = mark && mark.revision >= (head?.revision ?? 0) && mark.revision > 0 ? mark : head;
  const lastChange = changes.at(-1);
  let revision = Math.max(lastHead?.revision ?? 0, lastChange?.revision ?? 0);
  for (const entry of entries.values()) revision = Math.max(revision, entry.revision);
  const isComplete = isWhole
    ? invalid.length === 0
    : mark && lastHead?.objectSum === sumChecksums(Array.from(entries.values(), objectRecord));
  const reachesMark = isWhole || (!!mark?.revision && (lastChange?.revision ?? 0) >= mark.revision);
  const losses: Losses = {
    missingKeys: [...doubtful].filter((key) => !entries.has(key)).sort(),
    outdatedKeys: [...doubtful].filter((key) => entries.has(key)).sort(),
    expectedObjects: lastHead?.objects,
    intactUntil: reachesMark ? undefined : (lastChange?.time ?? 0),
  };
  return { log: new SalvagedLog(entries.values(), revision), losses: isComplete ? undefined : losses };
}

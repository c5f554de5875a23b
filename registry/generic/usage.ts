import { jsonEqual } from "../../lib/json/deep.ts";
import type { Entry } from "../../storage/log.ts";
import { estimateParsedBytes, maxResidentBytes } from "./reads/large-objects.ts";

export interface Usage {
  /** The objects' JSON takes this many bytes. */
  bytes: number;
  /** The objects take about this much memory, parsed and indexed. */
  memory: number;
}

/** The log and the controllers keep about this much for each object. */
const objectOverheadBytes = 1024;

const nothing: Usage = { bytes: 0, memory: 0 };

function measure(entry: Entry | undefined): Usage {
  if (!entry) return nothing;
  const { value } = entry;
  // V8 takes two bytes for each character of a text that has any beyond Latin-1.
  const text = value.length * (/[\u0100-\uffff]/.test(value) ? 2 : 1);
  const parsed = estimateParsedBytes(value, maxResidentBytes);
  return { bytes: Buffer.byteLength(value), memory: text + parsed + objectOverheadBytes };
}

export function measureGrowth(previous: Entry | undefined, current: Entry | undefined): Usage {
  const [before, after] = [measure(previous), measure(current)];
  return { bytes: after.bytes - before.bytes, memory: after.memory - before.memory };
}

/** A Tally holds what each namespace stores. Cluster-scoped objects count under "". */
export class Tally {
  readonly namespaces = new Map<string, Usage>();
  /** Each namespace has the digests of its objects by log key, and their total size once that was asked for. */
  readonly content = new Map<string, { digests: Map<string, string[]>; bytes?: Promise<number> }>();
  totalMemory = 0;

  usage(namespace: string): Usage {
    return this.namespaces.get(namespace) ?? nothing;
  }

  add(namespace: string, { bytes, memory }: Usage): void {
    const before = this.usage(namespace);
    this.totalMemory += memory;
    if (before.memory + memory === 0) this.namespaces.delete(namespace);
    else this.namespaces.set(namespace, { bytes: before.bytes + bytes, memory: before.memory + memory });
  }

  /** Returns each digest of a namespace once, leaving out the object with `exceptKey`. */
  digests(namespace: string, exceptKey?: string): string[] {
    const byKey = [...(this.content.get(namespace)?.digests ?? [])];
    return [...new Set(byKey.flatMap(([key, digests]) => (key === exceptKey ? [] : digests)))];
  }

  published(namespace: string, key: string): string[] {
    return this.content.get(namespace)?.digests.get(key) ?? [];
  }

  publish(namespace: string, key: string, published: string[]): void {
    if (jsonEqual(published, this.published(namespace, key))) return;
    const digests = this.content.get(namespace)?.digests ?? new Map<string, string[]>();
    if (published.length > 0) digests.set(key, published);
    else digests.delete(key);
    if (digests.size > 0) this.content.set(namespace, { digests });
    else this.content.delete(namespace);
  }
}

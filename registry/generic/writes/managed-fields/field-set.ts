import { isJsonObject, type JsonObject } from "../../../../lib/json/object.ts";
import { shorten } from "../../../../lib/text/shorten.ts";

const maxSpelledLength = 400;

/** A FieldSet is a tree of field paths. A step is `f:name`, `k:{keys}` or `v:value`. Sets are never changed. */
export class FieldSet {
  static readonly empty: FieldSet = new FieldSet(false, new Map());
  /** A leaf holds the path that leads to it, and nothing below. */
  static readonly leaf: FieldSet = new FieldSet(true, new Map());

  static of(isMember: boolean, children: Iterable<[string, FieldSet]>): FieldSet {
    const kept = new Map<string, FieldSet>();
    for (const [step, child] of children) if (!child.isEmpty) kept.set(step, child);
    if (kept.size > 0) return new FieldSet(isMember, kept);
    return isMember ? FieldSet.leaf : FieldSet.empty;
  }

  /** Joins all sets at once, since adding thousands one by one would copy the result each time. */
  static union(sets: readonly FieldSet[]): FieldSet {
    const filled = sets.filter((set) => !set.isEmpty);
    if (filled.length < 2) return filled[0] ?? FieldSet.empty;
    const byStep = new Map<string, FieldSet[]>();
    for (const { children } of filled) {
      for (const [step, child] of children) if (!byStep.get(step)?.push(child)) byStep.set(step, [child]);
    }
    return FieldSet.of(
      filled.some((set) => set.isMember),
      Array.from(byStep, ([step, group]) => [step, FieldSet.union(group)]),
    );
  }

  /** Reads the `fieldsV1` form. Throws on anything else. */
  static parse(fields: unknown, isRoot = true): FieldSet {
    if (!isJsonObject(fields)) throw new Error("a field set must be an object");
    const steps = Object.keys(fields).filter((step) => step !== ".");
    if (steps.length === 0) return isRoot ? FieldSet.empty : FieldSet.leaf;
    const children = steps.map((step): [string, FieldSet] => [
      canonicalStep(step),
      FieldSet.parse(fields[step], false),
    ]);
    return FieldSet.of(!isRoot && "." in fields, children);
  }

  /** Wraps a set as the log has it, which is valid and not empty. Only the parts that a write touches are read. */
  static stored(read: () => JsonObject): FieldSet {
    return new FieldSet(false, undefined, read);
  }

  readonly #isMember: boolean;
  #children: ReadonlyMap<string, FieldSet> | undefined;
  readonly #readStored: (() => JsonObject) | undefined;

  private constructor(
    isMember: boolean,
    children?: ReadonlyMap<string, FieldSet>,
    readStored?: () => JsonObject,
  ) {
    this.#isMember = isMember;
    this.#children = children;
    this.#readStored = readStored;
  }

  get isMember(): boolean {
    return this.#readStored ? this.children.size === 0 || "." in this.#readStored() : this.#isMember;
  }

  get children(): ReadonlyMap<string, FieldSet> {
    if (this.#children) return this.#children;
    const fields = this.#readStored?.() ?? {};
    const steps = Object.keys(fields).filter((step) => step !== ".");
    return (this.#children = new Map(
      steps.map((step) => [step, FieldSet.stored(() => fields[step] as JsonObject)]),
    ));
  }

  get isEmpty(): boolean {
    return !this.#readStored && !this.isMember && this.children.size === 0;
  }

  child(step: string): FieldSet {
    return this.children.get(step) ?? FieldSet.empty;
  }

  /** Returns this very set when the two have no path in common. */
  minus(other: FieldSet): FieldSet {
    if (other.isEmpty || this.isEmpty) return this;
    let children: Map<string, FieldSet> | undefined;
    for (const [step, child] of this.children) {
      const rest = child.minus(other.child(step));
      if (rest !== child) (children ??= new Map(this.children)).set(step, rest);
    }
    const isMember = this.isMember && !other.isMember;
    return children || isMember !== this.isMember ? FieldSet.of(isMember, children ?? this.children) : this;
  }

  intersect(other: FieldSet): FieldSet {
    return this.minus(this.minus(other));
  }

  /** Returns the set without the given field and all below it. */
  without(name: string): FieldSet {
    if (!this.children.has(`f:${name}`)) return this;
    return FieldSet.of(
      this.isMember,
      [...this.children].filter(([step]) => step !== `f:${name}`),
    );
  }

  /** Yields paths such as `.spec.verify[signature="a"].value`. */
  *paths(prefix = ""): Iterable<string> {
    if (this.isMember) yield prefix;
    for (const step of [...this.children.keys()].sort()) yield* this.child(step).paths(prefix + spell(step));
  }

  toFieldsV1(): JsonObject {
    if (this.#readStored) return this.#readStored();
    if (this.children.size === 0) return {};
    const fields: JsonObject = this.isMember ? { ".": {} } : {};
    for (const step of [...this.children.keys()].sort()) fields[step] = this.child(step).toFieldsV1();
    return fields;
  }
}

/** Clients spell the JSON in a step in different ways. */
function canonicalStep(step: string): string {
  if (step.startsWith("f:")) return step;
  const value: unknown = JSON.parse(step.slice(2));
  if (step.startsWith("v:")) return `v:${JSON.stringify(value)}`;
  if (step.startsWith("k:") && isJsonObject(value))
    return `k:${JSON.stringify(value, Object.keys(value).sort())}`;
  throw new Error(`unknown path element ${step}`);
}

function spell(step: string): string {
  const text = step.slice(2);
  // Every path below repeats its parents' steps.
  if (text.length > maxSpelledLength) return `.${shorten(text, maxSpelledLength)}`;
  if (step.startsWith("f:")) return `.${text}`;
  if (step.startsWith("v:")) return `[=${text}]`;
  const keys = Object.entries(JSON.parse(text) as JsonObject);
  return `[${keys.map(([key, value]) => `${key}=${JSON.stringify(value)}`).join(",")}]`;
}

// Server-side apply sees objects as trees, whose branches are the granular maps and lists of a schema.
import { jsonEqual } from "../../../../lib/json/deep.ts";
import { isJsonObject, member } from "../../../../lib/json/object.ts";
import type { Schema } from "../../schema/fields.ts";
import { itemIdentity, memberSchema } from "../../schema/structure.ts";
import { FieldSet } from "./field-set.ts";

type Branches = Map<string, unknown>;

const noBranches: Branches = new Map();

/** Returns the parts of a value by step, or undefined when the value is owned as a whole. */
function toBranches(schema: Schema, value: unknown): Branches | undefined {
  if (isJsonObject(value)) {
    if (schema["x-kubernetes-map-type"] === "atomic") return undefined;
    const members: Branches = new Map();
    for (const key of Object.keys(value)) if (value[key] !== undefined) members.set(`f:${key}`, value[key]);
    return members;
  }
  const listType = schema["x-kubernetes-list-type"] ?? "atomic";
  if (!Array.isArray(value) || listType === "atomic") return undefined;
  // Metadata may repeat an item. The repeats are one branch, an array, which is owned as a whole.
  const items: Branches = new Map();
  for (const item of value) {
    const step = `${listType === "set" ? "v" : "k"}:${itemIdentity(schema, item)}`;
    const earlier = items.get(step);
    if (!items.has(step)) items.set(step, item);
    else if (Array.isArray(earlier) && !Array.isArray(item)) earlier.push(item);
    else items.set(step, [earlier, item]);
  }
  return items;
}

function fromBranches(like: unknown, branches: Iterable<[string, unknown]>): unknown {
  if (Array.isArray(like)) return Array.from(branches, ([, item]) => item).flat();
  return Object.fromEntries(Array.from(branches, ([step, value]) => [step.slice(2), value]));
}

function schemaAt(schema: Schema, step: string): Schema {
  return (step.startsWith("f:") ? memberSchema(schema, step.slice(2)) : schema.items) ?? {};
}

const isDeclared = (schema: Schema, step: string): boolean =>
  step.startsWith("f:") && member(schema.properties, step.slice(2)) !== undefined;

/** Returns the fields that an applied configuration claims. A declared field with parts is claimed only through them. */
export function claimedFields(schema: Schema, value: unknown, isEntry = false): FieldSet {
  const branches = toBranches(schema, value);
  if (!branches) return FieldSet.leaf;
  return FieldSet.of(
    isEntry || (branches.size === 0 && !Array.isArray(value)),
    Array.from(branches, ([step, part]) => [
      step,
      claimedFields(schemaAt(schema, step), part, !isDeclared(schema, step)),
    ]),
  );
}

export interface Difference {
  /** These fields were added or modified. */
  changed: FieldSet;
  removed: FieldSet;
}

const noDifference: Difference = { changed: FieldSet.empty, removed: FieldSet.empty };
const leafChanged: Difference = { ...noDifference, changed: FieldSet.leaf };
const leafRemoved: Difference = { ...noDifference, removed: FieldSet.leaf };

function allFields(schema: Schema, value: unknown): FieldSet {
  const branches = toBranches(schema, value);
  if (!branches) return FieldSet.leaf;
  const children: [string, FieldSet][] = [];
  for (const [step, part] of branches) children.push([step, allFields(schemaAt(schema, step), part)]);
  return FieldSet.of(true, children);
}

export function compare(schema: Schema, before: unknown, after: unknown): Difference {
  if (before === after) return noDifference;
  if (before === undefined) return { ...noDifference, changed: allFields(schema, after) };
  const [old, current] = [toBranches(schema, before), toBranches(schema, after)];
  if (!old && !current)
    return jsonEqual(before, after) ? noDifference : after === undefined ? leafRemoved : leafChanged;
  const steps = new Set([...(old ?? noBranches).keys(), ...(current ?? noBranches).keys()]);
  const changed: [string, FieldSet][] = [];
  const removed: [string, FieldSet][] = [];
  for (const step of steps) {
    const part = compare(schemaAt(schema, step), old?.get(step), current?.get(step));
    if (!part.changed.isEmpty) changed.push([step, part.changed]);
    if (!part.removed.isEmpty) removed.push([step, part.removed]);
  }
  // Beside a value with parts, null counts as an empty one.
  const isInPartsOnly = (before === null || after === null) && steps.size > 0;
  return {
    changed: FieldSet.of(after !== undefined && !(old && current) && !isInPartsOnly, changed),
    removed: FieldSet.of(after === undefined, removed),
  };
}

/** Lays an applied configuration over the live value. */
export function merge(schema: Schema, live: unknown, applied: unknown): unknown {
  if (applied === undefined) return live;
  const [old, given] = [toBranches(schema, live), toBranches(schema, applied)];
  if (old?.size && applied === null) return live;
  if (!old || !given) return applied;
  const steps = mergedOrder([...old.keys()], [...given.keys()]);
  return fromBranches(
    applied,
    steps.map((step) => [step, merge(schemaAt(schema, step), old.get(step), given.get(step))]),
  );
}

/** Applied steps keep their order. The other live ones stay ahead of the next step that both lists share. */
function mergedOrder(live: string[], applied: string[]): string[] {
  const liveIndex = new Map(live.map((step, index) => [step, index]));
  const appliedSteps = new Set(applied);
  const stops = applied.flatMap((step) => liveIndex.get(step) ?? []);
  const order: string[] = [];
  let cursor = 0;
  let sharedSeen = 0;
  const takeLiveUpTo = (stop = -1): void => {
    for (; cursor < live.length && cursor !== stop; cursor++) {
      if (!appliedSteps.has(live[cursor] as string)) order.push(live[cursor] as string);
    }
  };
  for (const step of applied) {
    takeLiveUpTo(stops[sharedSeen]);
    order.push(step);
    if (liveIndex.has(step)) sharedSeen++;
  }
  takeLiveUpTo();
  return order;
}

/** Removes what `released` held and nobody `owned` any more. As on a CRD, a value that this empties is null. */
export function removeReleased(schema: Schema, value: unknown, released: FieldSet, owned: FieldSet): unknown {
  const branches = toBranches(schema, value);
  if (!branches?.size || released.children.size === 0) return value;
  const kept = [...branches].flatMap(([step, part]): [string, unknown][] => {
    // Holding any part of a declared field counts as holding the field.
    const holds = (set: FieldSet): boolean =>
      isDeclared(schema, step) ? !set.child(step).isEmpty : set.child(step).isMember;
    if (holds(released) && !holds(owned)) return [];
    return [[step, removeReleased(schemaAt(schema, step), part, released.child(step), owned.child(step))]];
  });
  return kept.length > 0 ? fromBranches(value, kept) : null;
}

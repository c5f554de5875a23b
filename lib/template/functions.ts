// Templates see JSON values. These functions treat them as Go's builtins and sprig treat Go's.
import { isJsonObject, member } from "../json/object.ts";
import { escapeAsGo, stringifySorted } from "../json/sorted.ts";

export type TemplateFunction = (...args: unknown[]) => unknown;

/** An object with this key prints as its value, as a Go type with a String method does. */
export const printsAs = Symbol("printsAs");

function lengthOf(value: unknown): number {
  if (typeof value === "string") return Buffer.byteLength(value);
  if (typeof value !== "object" || value === null) throw new Error("the value has no length");
  return Object.keys(value).length;
}

export function isTrue(value: unknown): boolean {
  return typeof value === "object" && value !== null ? lengthOf(value) > 0 : !!value;
}

/** Go would print a map, a list or nil in a form that no YAML reader takes for one, so those are refused. */
export function toText(value: unknown): string {
  if (["string", "number", "boolean"].includes(typeof value)) return String(value);
  const text = (value as { [printsAs]?: string } | null)?.[printsAs];
  if (text === undefined) throw new Error("a map, a list or nil cannot be printed; use toJSON");
  return text;
}

/** Go gives an empty value for an absent key, which would become an empty address. */
export function readMember(value: unknown, key: unknown): unknown {
  const found =
    Array.isArray(value) && typeof key === "number"
      ? (value[key] as unknown)
      : isJsonObject(value) && typeof key === "string"
        ? member(value, key)
        : undefined;
  if (found === undefined) throw new Error(`there is no ${JSON.stringify(key)} here`);
  return found;
}

function printf(format: unknown, ...args: unknown[]): string {
  const text = toText(format).replace(/%(.?)/gs, (whole, verb: string) => {
    if (verb === "%") return verb;
    if (args.length === 0) throw new Error(`printf has no value for ${whole}`);
    const value = args.shift();
    const fits = {
      v: true,
      s: typeof value === "string" || isJsonObject(value),
      q: typeof value === "string",
      d: Number.isInteger(value),
      t: typeof value === "boolean",
    };
    if (!member(fits, verb))
      throw new Error(`printf cannot use ${whole} here; it knows %v, %s, %q, %d and %t`);
    return verb === "q" ? JSON.stringify(value) : toText(value);
  });
  if (args.length > 0) throw new Error("printf has more values than its format uses");
  return text;
}

function withArity(least: number, most: number, call: TemplateFunction): TemplateFunction {
  return (...args) => {
    if (args.length < least || args.length > most)
      throw new Error(`wrong number of arguments: ${args.length}`);
    return call(...args);
  };
}

function areEqual(one: unknown, other: unknown): boolean {
  if (one !== null && other !== null && (typeof one !== typeof other || typeof one === "object"))
    throw new Error("only texts, numbers or booleans of one type can be compared");
  return one === other;
}

/** `and` and `or` are not here, because they decide which arguments are evaluated. */
export const standardFunctions: Record<string, TemplateFunction> = {
  index: withArity(1, Infinity, (value, ...keys) => keys.reduce(readMember, value)),
  default: withArity(1, 2, (fallback, value) => (isTrue(value) ? value : fallback)),
  quote: (...values) =>
    values
      .filter((value) => value !== null)
      .map((value) => JSON.stringify(toText(value)))
      .join(" "),
  printf: withArity(1, Infinity, printf),
  toJSON: withArity(1, 1, (value) => escapeAsGo(stringifySorted(value))),
  not: withArity(1, 1, (value) => !isTrue(value)),
  eq: withArity(2, Infinity, (value, ...others) => others.some((other) => areEqual(value, other))),
  ne: withArity(2, 2, (one, other) => !areEqual(one, other)),
  len: withArity(1, 1, lengthOf),
};

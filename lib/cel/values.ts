import { type CelList, type CelMap, type CelValue, celType, isCelType, isCelUint } from "@bufbuild/cel";
import { equals as equalMessages } from "@bufbuild/protobuf";
import { isReflectMessage } from "@bufbuild/protobuf/reflect";
import type { Budget } from "./budget.ts";
import { ExpressionError, MissingDataError, noSuchOverload, quoted } from "./errors.ts";

/** An int is a bigint and a double is a number, as in @bufbuild/cel. */
export type Scalar = Exclude<CelValue, CelList | CelMap>;
export type MapKey = string | bigint | boolean;
export type Value = Scalar | Value[] | Map<MapKey, Value> | Optional | Opaque;

export class Optional {
  constructor(readonly value?: Value) {}
}

/** An OpaqueType is a type, such as a quantity, whose values only its own functions can look into. */
export class OpaqueType<T> {
  constructor(
    readonly name: string,
    /** Two values are equal when this function gives the same text for both. */
    private readonly identify: (content: T) => string,
  ) {}

  wrap(content: T): Opaque {
    return new Opaque(this.name, content, this.identify(content));
  }
}

export class Opaque {
  constructor(
    readonly typeName: string,
    readonly content: unknown,
    readonly identity: string,
  ) {}
}

export function typeName(value: Value): string {
  if (Array.isArray(value)) return "list";
  if (value instanceof Map) return "map";
  if (value instanceof Opaque) return value.typeName;
  return value instanceof Optional ? "optional" : celType(value).name;
}

export function expectBool(value: Value): boolean {
  if (typeof value === "boolean") return value;
  throw new ExpressionError(`expected a bool, but found ${typeName(value)}`, noSuchOverload);
}

export function expectOptional(value: Value): Optional {
  if (value instanceof Optional) return value;
  throw new ExpressionError(`expected an optional, but found ${typeName(value)}`, noSuchOverload);
}

export function textLength(value: Value): number {
  if (value instanceof Opaque) return value.identity.length;
  return typeof value === "string" || value instanceof Uint8Array ? value.length : 0;
}

/** Converts an int, a uint or a double, and returns undefined for any other value. */
export function toNumber(value: Value): number | bigint | undefined {
  if (typeof value === "number" || typeof value === "bigint") return value;
  return isCelUint(value) ? value.value : undefined;
}

/** Equal numbers are the same key, whatever their type. */
export function toKey(value: Value, budget: Budget): MapKey {
  budget.chargeText(textLength(value));
  if (typeof value === "string" || typeof value === "boolean") return value;
  const number = toNumber(value);
  if (number !== undefined && Number.isInteger(Number(number))) return BigInt(number);
  throw new ExpressionError(
    `a key or index must be a string, an integer or a bool, but found ${typeName(value)}`,
  );
}

/** Free-form data has any shape, so a key on something that is no map counts as missing too. */
export function lookUp(container: Value, key: MapKey): Value | undefined {
  if (container instanceof Map) return container.get(key);
  return Array.isArray(container) && typeof key === "bigint" ? container[Number(key)] : undefined;
}

/** Evaluates `a.b` and `a[b]`. After an optional step, all further steps are optional. */
export function access(container: Value, key: MapKey, optional: boolean): Value {
  if (container instanceof Optional) return new Optional(lookUp(container.value ?? null, key));
  const value = lookUp(container, key);
  if (optional) return new Optional(value);
  if (value !== undefined) return value;
  const message = typeof key === "string" ? `no such key: ${quoted(key)}` : `no such key or index: ${key}`;
  if (!Array.isArray(container)) throw new MissingDataError(message, `no such key: ${key}`);
  throw new MissingDataError(
    message,
    typeof key === "bigint"
      ? `index out of bounds: ${key}`
      : `unsupported index type '${typeName(key)}' in list`,
  );
}

/** Pays for each value visited, because lists that share parts can be far larger than they were to build. */
export function equal(a: Value | undefined, b: Value | undefined, budget: Budget): boolean {
  budget.charge(1);
  if (a === undefined || b === undefined) return a === b;
  budget.chargeText(Math.min(textLength(a), textLength(b)));
  if (a === b) return true;
  const [left, right] = [toNumber(a), toNumber(b)];
  // oxlint-disable-next-line eqeqeq -- only == compares a bigint with a number exactly
  if (left !== undefined && right !== undefined) return left == right;
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, i) => equal(item, b[i], budget));
  }
  if (a instanceof Map) return b instanceof Map && equalMaps(a, b, budget);
  if (a instanceof Optional) return b instanceof Optional && equal(a.value, b.value, budget);
  if (a instanceof Opaque)
    return b instanceof Opaque && a.typeName === b.typeName && a.identity === b.identity;
  if (a instanceof Uint8Array) return b instanceof Uint8Array && Buffer.compare(a, b) === 0;
  if (isCelType(a)) return isCelType(b) && a.name === b.name;
  return isReflectMessage(a) && isReflectMessage(b, a.desc) && equalMessages(a.desc, a.message, b.message);
}

function equalMaps(a: Map<MapKey, Value>, b: Map<MapKey, Value>, budget: Budget): boolean {
  if (a.size !== b.size) return false;
  for (const [key, value] of a) if (!equal(value, b.get(toKey(key, budget)), budget)) return false;
  return true;
}

import { isCelType, isCelUint } from "@bufbuild/cel";
import { toJson as messageToJson } from "@bufbuild/protobuf";
import { type JsonObject, setOwn } from "../json/object.ts";
import type { Budget } from "./budget.ts";
import { ExpressionError } from "./errors.ts";
import { type MapKey, Opaque, Optional, type Scalar, type Value } from "./values.ts";

/** One large input is bound many times, so each object is converted only once. */
const converted = new WeakMap<object, Value>();

export function fromJson(json: unknown): Value {
  if (typeof json === "number")
    return Number.isInteger(json) && Math.abs(json) < 2 ** 63 ? BigInt(json) : json;
  if (typeof json !== "object" || json === null) return (json ?? null) as Scalar;
  let value = converted.get(json);
  if (value === undefined) {
    value = Array.isArray(json) ? json.map(fromJson) : toMap(json);
    converted.set(json, value);
  }
  return value;
}

function toMap(object: object): Value {
  const map = new Map<MapKey, Value>();
  for (const [key, item] of Object.entries(object)) if (item !== undefined) map.set(key, fromJson(item));
  return map;
}

/** Converts one result. A part that occurs twice is converted once, but paid for twice. */
export class JsonWriter {
  private bytes = 0;
  private readonly written = new Map<object, { json: unknown; bytes: number }>();

  constructor(private readonly budget: Budget) {}

  write(value: Value): unknown {
    if (value instanceof Optional) return this.write(value.value ?? null);
    if (value instanceof Opaque) throw new ExpressionError(`JSON has no ${value.typeName}`);
    if (!Array.isArray(value) && !(value instanceof Map)) return this.counted(scalarToJson(value));
    const known = this.written.get(value);
    if (known) {
      this.count(known.bytes);
      return known.json;
    }
    const before = this.bytes;
    const json = Array.isArray(value) ? this.list(value) : this.object(value);
    this.written.set(value, { json, bytes: this.bytes - before });
    return json;
  }

  private list(items: Value[]): unknown[] {
    this.count(1 + Math.max(items.length, 1));
    return items.map((item) => this.write(item));
  }

  private object(map: Map<MapKey, Value>): JsonObject {
    this.count(1 + Math.max(2 * map.size, 1));
    const object: JsonObject = {};
    for (const [key, item] of map) setOwn(object, this.counted(String(key)), this.write(item));
    return object;
  }

  private counted<T>(json: T): T {
    this.count(Buffer.byteLength(JSON.stringify(json)));
    return json;
  }

  private count(bytes: number): void {
    this.bytes += bytes;
    this.budget.chargeOutput(bytes);
  }
}

/** A value that JSON cannot hold exactly becomes a string, as CEL's specification says. */
function scalarToJson(value: Scalar): unknown {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value === "number" && !Number.isFinite(value))
    throw new ExpressionError(`JSON has no number ${value}`);
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
  if (isCelUint(value)) return scalarToJson(value.value);
  return isCelType(value) ? value.name : messageToJson(value.desc, value.message);
}

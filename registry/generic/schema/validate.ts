import { createRequire } from "node:module";
import type { Ajv, ErrorObject, Options, ValidateFunction } from "ajv";
import {
  duplicateValue,
  invalidValue,
  requiredValue,
  tooLong,
  tooMany,
  unsupportedValue,
  wrongType,
} from "../causes.ts";
import type { Cause } from "../errors.ts";
import type { Schema } from "./fields.ts";
import { repeatedItems } from "./structure.ts";

const options: Options = {
  allErrors: true,
  verbose: true,
  ownProperties: true,
  strict: false,
  meta: false,
  validateSchema: false,
  formats: {
    "date-time": (text: string) =>
      /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i.test(text) &&
      !Number.isNaN(Date.parse(text)),
    int32: { type: "number", validate: (value: number) => value >= -(2 ** 31) && value < 2 ** 31 },
    int64: { type: "number", validate: Number.isSafeInteger },
  },
};

let ajv: Ajv | undefined;

/** Loads Ajv at the first write, so that being ready does not wait for it. */
function compile(schema: Schema): ValidateFunction {
  ajv ??= new (createRequire(import.meta.url)("ajv") as { Ajv: typeof Ajv }).Ajv(options);
  return ajv.compile(schema);
}

const validators = new WeakMap<Schema, ValidateFunction>();

/** Returns what is wrong with `value` by the schema alone. */
export function schemaCauses(schema: Schema, value: unknown): Cause[] {
  let validate = validators.get(schema);
  if (!validate) validators.set(schema, (validate = compile(schema)));
  const errors = validate(value) ? [] : (validate.errors ?? []).slice(0, 100);
  const isMalformed = errors.some(({ keyword }) => keyword === "type");
  const repeated = isMalformed ? [] : repeatedItems(schema, value);
  return [...errors.map(toCause), ...repeated.map(({ path, identity }) => duplicateValue(path, identity))];
}

function toCause({ keyword, instancePath, params, data, message }: ErrorObject): Cause {
  const field = fieldPath(instancePath);
  switch (keyword) {
    case "required":
      return requiredValue(fieldPath(`${instancePath}/${params.missingProperty}`));
    case "type":
      return wrongType(field, data, params.type);
    case "format":
      return wrongType(field, data, params.format);
    case "enum":
      return unsupportedValue(field, data, params.allowedValues);
    case "maxLength":
      return tooLong(field, params.limit);
    case "maxItems":
    case "maxProperties":
      return tooMany(field, params.limit);
    default:
      return invalidValue(field, data, message ?? keyword);
  }
}

function fieldPath(pointer: string): string {
  return pointer
    .replace(/\/(\d+)(?=\/|$)/g, "[$1]")
    .slice(1)
    .replaceAll("/", ".")
    .replaceAll("~1", "/")
    .replaceAll("~0", "~");
}

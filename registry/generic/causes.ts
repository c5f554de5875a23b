// A cause says what is wrong with one field, in the words that Kubernetes uses.
import { messageOf } from "../../lib/errors/message.ts";
import { shorten } from "../../lib/text/shorten.ts";
import type { Cause } from "./errors.ts";

const maxShownLength = 200;

function show(value: unknown): string {
  return shorten(JSON.stringify(value) ?? "null", maxShownLength);
}

export function requiredValue(field: string, why?: string): Cause {
  return { reason: "FieldValueRequired", field, message: why ? `Required value: ${why}` : "Required value" };
}

export function invalidValue(field: string, value: unknown, why: string): Cause {
  return { reason: "FieldValueInvalid", field, message: `Invalid value: ${show(value)}: ${why}` };
}

export function wrongType(field: string, value: unknown, type: string): Cause {
  return { ...invalidValue(field, value, `must be of type ${type}`), reason: "FieldValueTypeInvalid" };
}

export function unsupportedValue(field: string, value: unknown, supported: readonly unknown[]): Cause {
  const message = `Unsupported value: ${show(value)}: supported values: ${supported.map(show).join(", ")}`;
  return { reason: "FieldValueNotSupported", field, message };
}

export function duplicateValue(field: string, value: unknown): Cause {
  return { reason: "FieldValueDuplicate", field, message: `Duplicate value: ${show(value)}` };
}

export function forbiddenValue(field: string, why: string): Cause {
  return { reason: "FieldValueForbidden", field, message: `Forbidden: ${why}` };
}

export function tooLong(field: string, limit: number): Cause {
  return { reason: "FieldValueTooLong", field, message: `Too long: may not be more than ${limit} bytes` };
}

export function tooMany(field: string, limit: number): Cause {
  return { reason: "FieldValueTooMany", field, message: `Too many: must have at most ${limit} items` };
}

/** Checks an optional value with the parser that will later read it. */
export function parseCauses<T>(field: string, value: T | undefined, parse: (value: T) => unknown): Cause[] {
  try {
    if (value !== undefined) parse(value);
    return [];
  } catch (error) {
    return [invalidValue(field, value, messageOf(error))];
  }
}

/** Requires that exactly one of `names` is set in the object at `field`. */
export function exactlyOneOf<T extends object>(
  field: string,
  object: T,
  names: (keyof T & string)[],
): Cause[] {
  const given = names.filter((name) => object[name] !== undefined);
  if (given.length === 1) return [];
  const why = `exactly one of ${names.join(", ")} must be set`;
  return [given.length === 0 ? requiredValue(field, why) : forbiddenValue(`${field}.${given[1]}`, why)];
}

/** Checks an optional value with a function that says what is wrong, if anything. */
export function problemCauses(
  field: string,
  value: string | undefined,
  findProblem: (value: string) => string | undefined,
): Cause[] {
  const problem = value === undefined ? undefined : findProblem(value);
  return problem ? [invalidValue(field, value, problem)] : [];
}

/** Requires that of `members`, the one that the object's `type` names is set, and no other. */
export function unionCauses<T extends { type: string }>(
  field: string,
  object: T,
  members: (keyof T & string)[],
): Cause[] {
  return members.flatMap((name) => {
    const isChosen = object.type.toLowerCase() === name.toLowerCase();
    if (isChosen === (object[name] !== undefined)) return [];
    const refuse = isChosen ? requiredValue : forbiddenValue;
    return [refuse(`${field}.${name}`, `${isChosen ? "needed" : "not allowed"} when type is ${object.type}`)];
  });
}

import { messageOf } from "../../../lib/errors/message.ts";
import { jsonEqual } from "../../../lib/json/deep.ts";
import { isJsonObject, type JsonObject, member, setOwn } from "../../../lib/json/object.ts";
import { ApiError, badRequest } from "../errors.ts";
import { maxBodyBytes, tooLarge } from "./request-body.ts";

const maxPatchOperations = 10_000;

/** Applies an RFC 7386 patch, and changes neither argument. */
export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isJsonObject(patch)) return patch;
  const members = new Map(isJsonObject(target) ? Object.entries(target) : []);
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) members.delete(key);
    else members.set(key, mergePatch(members.get(key), value));
  }
  return Object.fromEntries(members);
}

/**
 * Applies an RFC 6902 patch to `target` in place, as leniently as Kubernetes does. No library serves, since
 * they walk or clone whole values at each move, and take members such as `constructor` for present.
 */
export function applyJsonPatch(target: unknown, operations: unknown): unknown {
  if (!Array.isArray(operations) || !operations.every(isJsonObject)) {
    throw badRequest("a JSON patch must be an array of operations");
  }
  if (operations.length > maxPatchOperations) {
    const message = `The allowed maximum operations in a JSON patch is ${maxPatchOperations}, got ${operations.length}`;
    throw new ApiError("RequestEntityTooLarge", message);
  }
  const document = new PatchedDocument(target);
  for (const [index, operation] of operations.entries()) {
    try {
      document.run(operation);
    } catch (error) {
      if (error instanceof ApiError) throw error;
      const what = JSON.stringify({ op: operation.op, path: operation.path }).slice(0, 300);
      const message = `operation ${index} of the JSON patch, ${what}, failed: ${messageOf(error)}`;
      throw new ApiError("Invalid", message);
    }
  }
  return document.value;
}

type Place = { list: unknown[]; index: number } | { object: JsonObject; key: string };

class PatchedDocument {
  /** The holder gives the whole document a place, like any of its parts. */
  readonly #holder: JsonObject;
  #copiedBytes = 0;

  constructor(value: unknown) {
    this.#holder = { "": value };
  }

  get value(): unknown {
    return this.#holder[""];
  }

  run({ op, path, from, value = null }: JsonObject): void {
    switch (op) {
      case "add":
        return this.#add(path, value);
      case "remove":
        return void this.#take(path);
      case "replace": {
        const place = this.#find(path);
        if ("list" in place) place.list[place.index] = value;
        else setOwn(place.object, place.key, value);
        return;
      }
      case "move":
        return this.#add(path, this.#take(from));
      case "copy": {
        const json = JSON.stringify(valueIn(this.#find(from)) ?? null);
        this.#copiedBytes += json.length;
        if (this.#copiedBytes > maxBodyBytes) throw tooLarge("what the patch copies");
        return this.#add(path, JSON.parse(json));
      }
      case "test":
        if (jsonEqual(valueIn(this.#find(path)) ?? null, value)) return;
        throw new Error("the value is not the one tested for");
      default:
        throw new Error("op must be add, remove, replace, move, copy or test");
    }
  }

  #add(pointer: unknown, value: unknown): void {
    const place = this.#find(pointer, true);
    if ("list" in place) place.list.splice(place.index, 0, value);
    else setOwn(place.object, place.key, value);
  }

  #take(pointer: unknown): unknown {
    const place = this.#find(pointer);
    const value = valueIn(place);
    if (value === undefined) throw new Error("there is no such member");
    if ("list" in place) place.list.splice(place.index, 1);
    else delete place.object[place.key];
    return value;
  }

  #find(pointer: unknown, isInsertion = false): Place {
    if (typeof pointer !== "string" || !/^(\/|$)/.test(pointer)) throw new Error("a path must start with /");
    const steps = pointer.split("/").slice(1);
    let place: Place = { object: this.#holder, key: "" };
    for (const [depth, step] of steps.entries())
      place = placeIn(valueIn(place), step, isInsertion && depth === steps.length - 1);
    return place;
  }
}

function valueIn(place: Place): unknown {
  return "list" in place ? place.list[place.index] : member(place.object, place.key);
}

/** A negative index counts from the end. */
function placeIn(parent: unknown, step: string, isInsertion: boolean): Place {
  if (isJsonObject(parent)) return { object: parent, key: step.replaceAll("~1", "/").replaceAll("~0", "~") };
  if (!Array.isArray(parent))
    throw new Error("the path leads through a value that is missing or has no parts");
  const size = parent.length + (isInsertion ? 1 : 0);
  const given = isInsertion && step === "-" ? -1 : /^-?\d+$/.test(step) ? Number(step) : Infinity;
  if (given >= size || given < -size) throw new Error(`the index is not in a list of ${parent.length} items`);
  return { list: parent, index: given < 0 ? given + size : given };
}

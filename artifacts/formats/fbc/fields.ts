import { isJsonObject, type JsonObject } from "../../../lib/json/object.ts";

/**
 * Fields gives typed access to a catalog's object. Keys match ignoring case, as in Go. A value of a wrong type
 * reads as an empty one and is reported, so that a broken document still gives a well-typed entry.
 */
export class Fields {
  private readonly values: JsonObject;

  constructor(
    value: unknown,
    private readonly report: (fault: string) => void = () => {},
    private readonly path = "",
  ) {
    this.values = isJsonObject(value) ? value : {};
    if (value != null && !isJsonObject(value)) report(`${path} must be an object`);
  }

  text(key: string): string {
    return this.asText(this.get(key), key);
  }

  texts(key: string): string[] {
    return this.list(key).map((item, index) => this.asText(item, `${key}[${index}]`));
  }

  isTrue(key: string): boolean {
    return this.get(key) === true;
  }

  object(key: string): Fields {
    return new Fields(this.get(key), this.report, this.pathTo(key));
  }

  objects(key: string): Fields[] {
    return this.list(key).map(
      (item, index) => new Fields(item, this.report, this.pathTo(`${key}[${index}]`)),
    );
  }

  /** Returns the object as it was written, for parts that are passed on unread. */
  get raw(): JsonObject {
    return this.values;
  }

  private list(key: string): unknown[] {
    const value = this.get(key);
    if (Array.isArray(value)) return value;
    if (value != null) this.report(`${this.pathTo(key)} must be a list`);
    return [];
  }

  private asText(value: unknown, key: string): string {
    // Half a surrogate pair has no UTF-8 form, so two names that differ only there must count as one.
    if (typeof value === "string") return value.toWellFormed();
    if (value != null) this.report(`${this.pathTo(key)} must be a string`);
    return "";
  }

  get(key: string): unknown {
    if (Object.hasOwn(this.values, key)) return this.values[key];
    const folded = key.toLowerCase();
    // The keys are sorted, so that the result does not depend on the order in which they were written.
    const [spelling] = Object.keys(this.values)
      .filter((other) => other.toLowerCase() === folded)
      .sort();
    return spelling === undefined ? undefined : this.values[spelling];
  }

  private pathTo(key: string): string {
    return this.path === "" ? key : `${this.path}.${key}`;
  }
}

// This builder turns js-yaml's events into JSON values. The library's own cannot bound what aliases expand to,
// and differs from Go on merge keys and unknown tags.
import type { AliasEvent, Event, ScalarEvent } from "js-yaml";
import { isJsonObject, type JsonObject, maxNesting, setOwn } from "../../../lib/json/object.ts";
import { formatPath, type JsonPath } from "../../../lib/json/path.ts";
import { jsYaml } from "./js-yaml.ts";
import { ParseError } from "./parse-error.ts";
import { resolvePlainScalar, type Scalar } from "./scalars.ts";

const { EVENT_ID, getScalarValue, SCALAR_STYLE } = jsYaml;

export interface YamlOptions {
  /** This is called with the path of each repeated key, such as `spec.ports[0].name`. The last value wins. */
  onDuplicateKey?: (path: string) => void;
  /** This is called for each integer past 2^53, at the place where it is written. */
  onLargeInteger?: (value: bigint, path: JsonPath) => void;
  /** With this option, integers past 2^53 become bigints instead of being rounded. */
  exactIntegers?: boolean;
}

/** Aliases may add this many characters, and four more for each character of the text. */
const aliasAllowance = 4 * 1024 * 1024;
/** Each value counts this much against the allowance, on top of its text. */
const valueSize = 8;

const taggedTypes = new Map([
  ["!!bool", ["boolean"]],
  ["!!int", ["number", "bigint"]],
  ["!!float", ["number", "bigint"]],
  ["!!null", ["object"]],
]);

interface Anchor {
  value: unknown;
  size: number;
  height: number;
}

export class DocumentBuilder {
  private next = 0;
  private position = 0;
  private size = 0;
  private deepest = 0;
  private allowance: number;
  private readonly path: (string | number)[] = [];
  /** An anchor is "open" while its own value is being read. */
  private readonly anchors = new Map<string, Anchor | "open">();

  constructor(
    private readonly text: string,
    private readonly events: Event[],
    private readonly options: YamlOptions,
  ) {
    this.allowance = aliasAllowance + 4 * text.length;
  }

  documents(): unknown[] {
    const documents: unknown[] = [];
    while (this.events[this.next++]?.type === EVENT_ID.DOCUMENT) {
      this.anchors.clear();
      while (!this.takeEnd()) documents.push(this.value());
    }
    return documents;
  }

  private takeEnd(): boolean {
    const ended = this.events[this.next]?.type === EVENT_ID.POP;
    if (ended) this.next++;
    return ended;
  }

  private value(): unknown {
    const event = this.events[this.next++];
    if (!event || !("anchorStart" in event)) return this.fail("expected a value");
    if (event.type === EVENT_ID.ALIAS) return this.alias(event);
    if (event.anchorStart === -1) return this.content(event);

    const name = this.text.slice(event.anchorStart, event.anchorEnd);
    const { size, deepest } = this;
    this.anchors.set(name, "open");
    this.deepest = this.path.length;
    const value = this.content(event);
    this.anchors.set(name, { value, size: this.size - size, height: this.deepest - this.path.length });
    this.deepest = Math.max(deepest, this.deepest);
    return value;
  }

  private content(event: Event): unknown {
    this.size += valueSize;
    if (event.type === EVENT_ID.SCALAR) return this.scalar(event);
    this.reach(this.path.length + 1);
    return event.type === EVENT_ID.SEQUENCE ? this.sequence() : this.mapping();
  }

  private alias(event: AliasEvent): unknown {
    this.position = event.anchorStart;
    const name = this.text.slice(event.anchorStart, event.anchorEnd);
    const anchor = this.anchors.get(name);
    if (!anchor) return this.fail(`the alias *${name} names no anchor; quote text that starts with *`);
    if (anchor === "open") return this.fail(`the anchor &${name} contains itself`);
    this.size += anchor.size;
    this.allowance -= anchor.size;
    if (this.allowance < 0) this.fail("aliases expand to too much data");
    this.reach(this.path.length + anchor.height);
    // The value is copied, so that a caller who changes one place does not change the other.
    return typeof anchor.value === "object" ? structuredClone(anchor.value) : anchor.value;
  }

  private reach(depth: number): void {
    if (depth > maxNesting) this.fail(`nested more than ${maxNesting} levels deep`);
    if (depth > this.deepest) this.deepest = depth;
  }

  private sequence(): unknown[] {
    const items: unknown[] = [];
    while (!this.takeEnd()) items.push(this.child(items.length));
    return items;
  }

  private mapping(): JsonObject {
    const object: JsonObject = {};
    const { onDuplicateKey } = this.options;
    const written = onDuplicateKey && new Set<string>();
    while (!this.takeEnd()) {
      const keyEvent = this.events[this.next];
      const key = this.key();
      const value = this.child(key);
      if (key === "<<" && keyEvent?.type === EVENT_ID.SCALAR && keyEvent.style === SCALAR_STYLE.PLAIN) {
        this.merge(object, value);
        continue;
      }
      if (written?.has(key)) onDuplicateKey?.(formatPath([...this.path, key]));
      written?.add(key);
      setOwn(object, key, value);
    }
    return object;
  }

  private key(): string {
    const key = this.value() as Scalar | object;
    if (typeof key === "object") return this.fail("a key must be a string, a number or a boolean");
    return String(key);
  }

  private child(step: string | number): unknown {
    this.path.push(step);
    const value = this.value();
    this.path.pop();
    return value;
  }

  /** As in Go, a merge replaces the keys written above it, and the first of several sources wins. */
  private merge(object: JsonObject, sources: unknown): void {
    for (const source of Array.isArray(sources) ? sources.toReversed() : [sources]) {
      if (!isJsonObject(source)) this.fail("<< takes a mapping or a list of mappings");
      for (const [key, value] of Object.entries(source)) setOwn(object, key, value);
    }
  }

  private scalar(event: ScalarEvent): Scalar {
    if (event.valueStart !== -1) this.position = event.valueStart;
    const text = getScalarValue(this.text, event);
    this.size += text.length;
    if (event.tagStart !== -1) return this.tagged(this.text.slice(event.tagStart, event.tagEnd), text);
    return event.style === SCALAR_STYLE.PLAIN ? this.plain(text) : text;
  }

  private plain(text: string): Scalar {
    const value = resolvePlainScalar(text);
    if (typeof value === "number" && !Number.isFinite(value)) {
      this.fail(`JSON has no number ${text}; quote it if it is text`);
    }
    if (typeof value === "bigint") this.options.onLargeInteger?.(value, [...this.path]);
    // As in Go, a decimal integer past 64 bits is read as a float.
    else if (typeof value === "number" && !Number.isSafeInteger(value) && /^[-+]?[\d_]+$/.test(text))
      this.options.onLargeInteger?.(BigInt(text.replaceAll("_", "")), [...this.path]);
    return typeof value === "bigint" && !this.options.exactIntegers ? Number(value) : value;
  }

  private tagged(tag: string, text: string): Scalar {
    if (tag === "!!binary") {
      if (!/^[\sA-Za-z\d+/=]*$/.test(text)) this.fail("a !!binary value must be base64");
      return Buffer.from(text, "base64").toString();
    }
    const types = taggedTypes.get(tag);
    if (!types) return text;
    const value = this.plain(text);
    return types.includes(typeof value) ? value : this.fail(`the value is not a valid ${tag}`);
  }

  private fail(reason: string): never {
    throw ParseError.at(this.text, this.position, reason);
  }
}

// A YAML or JSON text is edited only where its value changes, so that comments, quotes and layout stay.
import {
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  type Pair,
  type ParsedNode,
  parseDocument,
  type YAMLMap,
} from "yaml";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { isJsonObject, type JsonObject, member } from "../../lib/json/object.ts";

type Entry = Pair<ParsedNode, ParsedNode | null>;
type MapNode = YAMLMap.Parsed;

interface Edit {
  start: number;
  end: number;
  text: string;
}

/** Returns undefined when no edits give `after`, as when an anchor or a merge key shares what changes. */
export function rewrite(source: string, before: unknown, after: unknown): string | undefined {
  const { contents } = parseDocument(source, { schema: "failsafe", uniqueKeys: false });
  if (!contents) return undefined;
  const edits = new Rewriter(source).diff(contents, before, after);
  let [text, at] = ["", 0];
  for (const edit of edits.sort((a, b) => a.start - b.start || a.end - b.end)) {
    text += source.slice(at, Math.max(at, edit.start)) + edit.text;
    at = Math.max(at, edit.end);
  }
  text += source.slice(at);
  try {
    return jsonEqual(parseYamlDocuments(text), [after]) ? text : undefined;
  } catch {
    return undefined;
  }
}

export function findComments(source: string): string[] {
  return [...new Lexer().lex(source)].filter((token) => token.startsWith("#"));
}

/** Writes a value on one line. A string is bare or single-quoted only if `like` was, and that is safe. */
function inline(value: unknown, like?: string): string {
  if (typeof value === "string") {
    if (like === "PLAIN" && /^[a-z][\w./-]*$/i.test(value) && parseYamlDocuments(value)[0] === value)
      return value;
    if (like === "QUOTE_SINGLE" && /^[ -&(-~]*$/.test(value)) return `'${value}'`;
  }
  return JSON.stringify(value);
}

const isFilled = (value: unknown): value is object =>
  typeof value === "object" && value !== null && Object.keys(value).length > 0;

function blockLines(key: string, value: unknown): string[] {
  const name = inline(key, "PLAIN");
  if (!isFilled(value)) return [`${name}: ${inline(value, "PLAIN")}`];
  return [`${name}:`, ...valueLines(value).map((line) => `  ${line}`)];
}

function valueLines(value: unknown): string[] {
  if (!isFilled(value)) return [inline(value, "PLAIN")];
  if (!Array.isArray(value)) return Object.entries(value).flatMap((entry) => blockLines(...entry));
  return value.flatMap((item) => valueLines(item).map((line, index) => `${index ? " " : "-"} ${line}`));
}

const keyOf = ({ key }: Entry): string => (isScalar(key) ? String(key.value) : "");

class Rewriter {
  readonly #source: string;

  constructor(source: string) {
    this.#source = source;
  }

  diff(node: ParsedNode, before: unknown, after: unknown): Edit[] {
    if (jsonEqual(before, after)) return [];
    if (isMap(node) && isJsonObject(before) && isJsonObject(after))
      return this.#mapEdits(node, before, after);
    if (isSeq(node) && Array.isArray(before) && Array.isArray(after) && before.length === after.length)
      return node.items.flatMap((item, index) => this.diff(item, before[index], after[index]));
    if (isScalar(node) && node.type?.startsWith("BLOCK") && typeof after === "string") {
      const indent = /\n( +)\S/.exec(this.#source.slice(node.range[0]))?.[1] ?? "";
      const lines = after.replace(/\n$/, "").replace(/^(?=.)/gm, indent);
      return [this.#replaced(node, `|${after.endsWith("\n") ? "" : "-"}\n${lines}`)];
    }
    // A block list may stand in its key's column, where nothing else can.
    const nudge = isSeq(node) && !node.flow ? "  " : "";
    const like = isScalar(node) && typeof before === "string" ? node.type : undefined;
    return [this.#replaced(node, nudge + inline(after, like))];
  }

  #mapEdits(map: MapNode, before: JsonObject, after: JsonObject): Edit[] {
    const written = new Set(map.items.map(keyOf));
    const added = Object.keys(after).filter(
      (key) => !written.has(key) && !jsonEqual(member(before, key), after[key]),
    );
    const edits: Edit[] = [];
    const removed = new Set<Entry>();
    for (const entry of map.items) {
      const key = keyOf(entry);
      if (!Object.hasOwn(before, key)) continue;
      if (Object.hasOwn(after, key)) {
        if (!map.flow && isJsonObject(after[key]) && isFilled(after[key]) && !isMap(entry.value))
          edits.push(...this.#asBlock(entry, before[key], after[key]));
        else if (entry.value) edits.push(...this.diff(entry.value, before[key], after[key]));
        continue;
      }
      const renamedTo = added.findIndex((other) => jsonEqual(after[other], before[key]));
      const like = isScalar(entry.key) ? entry.key.type : undefined;
      if (renamedTo === -1) removed.add(entry);
      else edits.push(this.#replaced(entry.key, inline(added.splice(renamedTo, 1)[0], like)));
    }
    const additions = added.map((key): [string, unknown] => [key, after[key]]);
    const kept = map.items.filter((entry) => !removed.has(entry));
    if (kept.length === 0)
      return [this.#replaced(map, map.flow ? inline(after) : this.#joinAt(map.range[0], valueLines(after)))];
    return [
      ...edits,
      ...(map.flow ? this.#flowEdits(map, kept, additions) : this.#blockEdits(map, kept, additions)),
    ];
  }

  #asBlock(entry: Entry, before: unknown, after: unknown): Edit[] {
    if (jsonEqual(before, after)) return [];
    const start = entry.key.range[0];
    return [{ start, end: this.#endOf(entry), text: this.#joinAt(start, blockLines(keyOf(entry), after)) }];
  }

  /** Joins lines so that each starts in the column of the position. */
  #joinAt(position: number, lines: string[]): string {
    return lines.join(`\n${" ".repeat(position - this.#lineStart(position))}`);
  }

  #blockEdits({ items }: MapNode, kept: Entry[], additions: [string, unknown][]): Edit[] {
    const first = items[0]?.key.range[0] ?? 0;
    const firstKept = kept[0]?.key.range[0] ?? 0;
    const removals = items
      .filter((entry) => !kept.includes(entry))
      .map((entry): Edit => {
        const start = entry.key.range[0];
        // On a list item's first line the dash must stay, so the next key moves up to it.
        return this.#startsLine(start)
          ? { start: this.#lineStart(start), end: this.#lineEnd(this.#endOf(entry)), text: "" }
          : { start, end: firstKept, text: "" };
      });
    const indent = " ".repeat(first - this.#lineStart(first));
    const lines = additions.flatMap((entry) => blockLines(...entry)).map((line) => `${indent}${line}\n`);
    const end = this.#lineEnd(this.#endOf(kept.at(-1) as Entry));
    const lineFeed = this.#source[end - 1] === "\n" || lines.length === 0 ? "" : "\n";
    return [...removals, { start: end, end, text: lineFeed + lines.join("") }];
  }

  /** The edits leave no trailing comma, which JSON does not allow. */
  #flowEdits({ items, range }: MapNode, kept: Entry[], additions: [string, unknown][]): Edit[] {
    const last = kept.at(-1) as Entry;
    const lastEnd = this.#endOf(last);
    const removals = items.flatMap((entry, index): Edit[] => {
      if (kept.includes(entry)) return [];
      const start = entry.key.range[0];
      if (start > lastEnd) return [{ start: lastEnd, end: this.#endOf(entry), text: "" }];
      const end = (items[index + 1] as Entry).key.range[0];
      const comment = this.#source.indexOf("#", this.#lineEnd(this.#endOf(entry)));
      return [{ start, end: comment !== -1 && comment < end ? comment : end, text: "" }];
    });
    const gap = /^\{(\s*)/.exec(this.#source.slice(range[0], range[1]))?.[1] || " ";
    const text = additions.map(([key, value]) => `,${gap}${inline(key)}: ${inline(value)}`).join("");
    return [...removals, { start: lastEnd, end: lastEnd, text }];
  }

  #replaced(node: ParsedNode, text: string): Edit {
    return { start: node.range[0], end: this.#endOf(node), text };
  }

  /** Returns the position after the content. A block's own range includes the comments that follow it. */
  #endOf(part: ParsedNode | Entry): number {
    if (!isNode(part)) return Math.max(this.#endOf(part.key), part.value ? this.#endOf(part.value) : 0);
    const last = (isMap(part) || isSeq(part)) && !part.flow ? part.items.at(-1) : undefined;
    if (last) return this.#endOf(last);
    return part.range[0] + this.#source.slice(part.range[0], part.range[1]).trimEnd().length;
  }

  #startsLine(position: number): boolean {
    return this.#source.slice(this.#lineStart(position), position).trim() === "";
  }

  #lineStart(position: number): number {
    return this.#source.lastIndexOf("\n", position) + 1;
  }

  /** Returns the position after the line feed. */
  #lineEnd(position: number): number {
    return this.#source.indexOf("\n", position) + 1 || this.#source.length;
  }
}

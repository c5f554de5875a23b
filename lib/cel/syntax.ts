// The parser of @bufbuild/cel has no optional syntax, so that syntax is rewritten to plain CEL first.
import { parse } from "@bufbuild/cel";
import { ExpressionError, quoted } from "./errors.ts";

export type Expr = NonNullable<ReturnType<typeof parse>["expr"]>;
export type Node<Kind extends Expr["exprKind"]["case"]> = Extract<Expr["exprKind"], { case: Kind }>["value"];

const maxBracketDepth = 32;

/** `a.?b` becomes `a.MARKb`, and the `?b` of an index, a list or a map becomes `MARK?0:b`. */
const mark = "__optional__";

const rawString = String.raw`[rR](?:"""[^]*?"""|'''[^]*?'''|"[^"\n]*"|'[^'\n]*')`;
const escapedString = ['"""', "'''", '"', "'"]
  .map((quote) => String.raw`${quote}(?:\\[^]|[^\\])*?${quote}`)
  .join("|");
const token = new RegExp(String.raw`${rawString}|${escapedString}|//.*|\?\s*|\S`, "g");

export function parseSource(source: string, maxSourceLength: number): Expr {
  if (source.length > maxSourceLength)
    throw new ExpressionError(`the expression is longer than ${maxSourceLength} characters`);
  if (source.trim() === "") throw new ExpressionError("the expression is empty");
  const { text, origins } = toPlainCel(source);
  try {
    return parse(text).expr;
  } catch (error) {
    const { message, location } = error as Error & { location?: { start: { offset: number } } };
    if (!location) throw new ExpressionError(`syntax error: ${message}`);
    // The parser points at the start of the part that it could not read, and says nothing useful of why.
    const position = origins[location.start.offset] ?? source.length;
    const lines = source.slice(0, position).split("\n");
    const place = `line ${lines.length}, column ${(lines.at(-1) ?? "").length + 1}`;
    const rest = source.slice(position);
    throw new ExpressionError(
      `syntax error at ${place}: ${rest === "" ? "the expression ends too soon" : `cannot read ${quoted(rest)}`}`,
    );
  }
}

/** `origins` gives, for each character of the text, its position in the source. */
function toPlainCel(source: string): { text: string; origins: number[] } {
  let text = "";
  const origins: number[] = [];
  let copied = 0;
  let depth = 0;
  let previous = "";
  for (const { 0: word, index } of source.matchAll(token)) {
    // The parser knows only some of the places where a comment may stand.
    if (word.startsWith("//")) continue;
    if ("([{".includes(word)) depth++;
    if (")]}".includes(word)) depth--;
    if (depth > maxBracketDepth)
      throw new ExpressionError(`the expression nests more than ${maxBracketDepth} brackets`);
    const piece = (index > copied ? " " : "") + (word.startsWith("?") ? questionMark(previous) : word);
    text += piece;
    origins.push(...Array<number>(piece.length).fill(index));
    copied = index + word.length;
    previous = word;
  }
  return { text, origins };
}

function questionMark(previous: string): string {
  if (previous === ".") return mark;
  return ["[", ",", "{"].includes(previous) ? `${mark}?0:` : "?";
}

export function readField(field: string): { name: string; optional: boolean } {
  const optional = field.startsWith(mark);
  return { name: optional ? field.slice(mark.length) : field, optional };
}

/** Reads an index, a list element or a map key, which may have been written with a `?` before it. */
export function readElement(expr: Expr | undefined): { expr: Expr | undefined; optional: boolean } {
  const call = expr?.exprKind.case === "callExpr" ? expr.exprKind.value : undefined;
  const optional = call?.function === "_?_:_" && identifierOf(call.args[0]) === mark;
  return { expr: optional ? call.args[2] : expr, optional };
}

export function identifierOf(expr: Expr | undefined): string | undefined {
  return expr?.exprKind.case === "identExpr" ? expr.exprKind.value.name : undefined;
}

/** Returns a name such as `a.b.c`, if the expression is no more than that. */
export function readDottedName(expr: Expr | undefined): string | undefined {
  if (expr?.exprKind.case !== "selectExpr") return identifierOf(expr);
  const { operand, field } = expr.exprKind.value;
  const prefix = readDottedName(operand);
  return prefix && `${prefix}.${field}`;
}

export function stringLiteralOf(expr: Expr | undefined): string | undefined {
  const constant = expr?.exprKind.case === "constExpr" ? expr.exprKind.value.constantKind : undefined;
  return constant?.case === "stringValue" ? constant.value : undefined;
}

export function isOptionalMark(name: string): boolean {
  return name.startsWith(mark);
}

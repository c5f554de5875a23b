// This file parses the part of Go's text/template that authors of values files use.
import { ReasonError } from "../errors/reason-error.ts";

export type Operand =
  | { literal: string | number | boolean | null }
  | { call: string }
  /** The root is ".", a variable or a pipeline in parentheses. */
  | { root: string | Pipeline; fields: string[] };

export interface Pipeline {
  line: number;
  variables: string[];
  /** The variables exist already, and get a new value. */
  isAssignment: boolean;
  commands: Operand[][];
}

export type Keyword = "if" | "with" | "range";

export type TemplateNode =
  | string
  | { keyword?: undefined; pipeline: Pipeline }
  | { keyword: Keyword; pipeline: Pipeline; body: TemplateNode[]; otherwise: TemplateNode[] };

export function templateError(line: number, message: string): ReasonError {
  return new ReasonError("TemplateFailed", `line ${line}: ${message}`);
}

interface Action {
  line: number;
  tokens: string[];
}

const maxDepth = 100;
const space = " \t\r\n";
const token =
  /"(?:[^"\\\n]|\\.)*"|`[^`]*`|:=|[(|,=]|-?\d+(?:\.\d+)?(?![\w.])|(?:\)|\$\w*)(?:\.[A-Za-z_]\w*)*|(?:\.[A-Za-z_]\w*)+|\.|[A-Za-z_]\w*/y;

/** Splits the source into text and actions, and trims the text where an action asks for that. */
function scan(source: string): (string | Action)[] {
  const items: (string | Action)[] = [];
  let [at, line, counted] = [0, 1, 0];
  const skipSpace = (): void => {
    while (at < source.length && space.includes(source.charAt(at))) at++;
  };
  for (let start = source.indexOf("{{"); start >= 0; start = source.indexOf("{{", at)) {
    for (; counted < start; counted++) if (source[counted] === "\n") line++;
    const trims = /^-[ \t\r\n]/.test(source.slice(start + 2, start + 4));
    let end = start;
    while (trims && end > at && space.includes(source.charAt(end - 1))) end--;
    items.push(source.slice(at, end));
    at = start + (trims ? 4 : 2);
    const isComment = source.startsWith("/*", at);
    if (isComment) at = source.indexOf("*/", at + 2) + 2;
    if (at < start + 2) throw templateError(line, "the comment is not closed");
    const tokens: string[] = [];
    for (skipSpace(); !source.startsWith("}}", at) && !source.startsWith("-}}", at); skipSpace()) {
      token.lastIndex = at;
      const [text] = (!isComment && token.exec(source)) || [];
      if (!text)
        throw templateError(
          line,
          at < source.length ? `unexpected ${JSON.stringify(source[at])}` : "the action is not closed",
        );
      tokens.push(text);
      at += text.length;
    }
    const trimsAfter = source[at] === "-";
    at += trimsAfter ? 3 : 2;
    if (trimsAfter) skipSpace();
    if (!isComment) items.push({ line, tokens });
  }
  return [...items, source.slice(at)];
}

class Parser {
  /** The items are reversed, so that the next one is the last. */
  readonly #items: (string | Action)[];
  readonly #functions: string[];

  constructor(source: string, functions: string[]) {
    this.#items = scan(source).reverse();
    this.#functions = functions;
  }

  /** Parses up to the next `else` or `end`, and returns that action too. */
  list(depth: number): [TemplateNode[], Action | undefined] {
    const nodes: TemplateNode[] = [];
    for (let item = this.#items.pop(); item !== undefined; item = this.#items.pop()) {
      if (typeof item === "string") nodes.push(item);
      else if (["else", "end"].includes(item.tokens[0] ?? "")) return [nodes, item];
      else nodes.push(this.#action(item, depth));
    }
    return [nodes, undefined];
  }

  #action({ line, tokens }: Action, depth: number): TemplateNode {
    const keyword = (["if", "with", "range"] as const).find((word) => word === tokens[0]);
    const rest = tokens.slice(keyword ? 1 : 0).reverse();
    const pipeline = this.#pipeline(line, rest, depth);
    if (rest.length > 0) throw templateError(line, `unexpected ${rest.at(-1)}`);
    if (pipeline.variables.length > (keyword === "range" ? 2 : 1))
      throw templateError(line, "too many variables");
    if (!keyword) return { pipeline };
    const [body, afterBody] = this.list(depth + 1);
    let closing = afterBody;
    let otherwise: TemplateNode[] = [];
    if (closing?.tokens[0] === "else" && closing.tokens[1] === keyword && keyword !== "range") {
      otherwise = [this.#action({ line: closing.line, tokens: closing.tokens.slice(1) }, depth + 1)];
      return { keyword, pipeline, body, otherwise };
    }
    if (closing?.tokens.join() === "else") [otherwise, closing] = this.list(depth + 1);
    if (closing?.tokens.join() !== "end")
      throw templateError(closing?.line ?? line, `the ${keyword} needs an end`);
    return { keyword, pipeline, body, otherwise };
  }

  /** Takes tokens from the end of `rest`, up to a closing parenthesis. */
  #pipeline(line: number, rest: string[], depth: number): Pipeline {
    if (depth > maxDepth) throw templateError(line, `nested more than ${maxDepth} levels deep`);
    const head = /^(\$\w*)(?: , (\$\w*))? (:?=)(?: |$)/.exec(rest.slice(-4).reverse().join(" "));
    const variables = head ? head.slice(1, 3).filter(Boolean) : [];
    rest.length -= 2 * variables.length;
    const commands: Operand[][] = [[]];
    while (rest.length > 0 && !rest.at(-1)?.startsWith(")")) {
      const text = rest.pop() as string;
      if (text === "|") commands.push([]);
      else commands.at(-1)?.push(this.#operand(line, text, rest, depth));
    }
    if (commands.some((command) => command.length === 0)) throw templateError(line, "a value is missing");
    return { line, variables, isAssignment: head?.[3] === "=", commands };
  }

  #operand(line: number, text: string, rest: string[], depth: number): Operand {
    const fieldsIn = (path: string): string[] => path.split(".").slice(1).filter(Boolean);
    if (text === "(") {
      const root = this.#pipeline(line, rest, depth + 1);
      const closing = rest.pop();
      if (!closing) throw templateError(line, "a parenthesis is not closed");
      return { root, fields: fieldsIn(closing) };
    }
    if (/^[.$]/.test(text)) return { root: text.split(".")[0] || ".", fields: fieldsIn(text) };
    if (text.startsWith("`")) return { literal: text.slice(1, -1).replaceAll("\r", "") };
    if (text === "nil") return { literal: null };
    if (this.#functions.includes(text)) return { call: text };
    if (/^([-\d"]|true$|false$)/.test(text)) {
      try {
        return { literal: JSON.parse(text) as string | number | boolean };
      } catch {
        throw templateError(line, `the constant ${text} is not supported`);
      }
    }
    throw templateError(line, `${text} is not supported; the functions are ${this.#functions.join(", ")}`);
  }
}

export function parseTemplate(source: string, functions: string[]): TemplateNode[] {
  const [nodes, closing] = new Parser(source, functions).list(0);
  if (closing) throw templateError(closing.line, `unexpected ${closing.tokens[0]}`);
  return nodes;
}

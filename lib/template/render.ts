import type { Budget } from "../cel/budget.ts";
import { BudgetError } from "../cel/errors.ts";
import { messageOf } from "../errors/message.ts";
import { ReasonError } from "../errors/reason-error.ts";
import { isJsonObject } from "../json/object.ts";
import { isTrue, readMember, standardFunctions, type TemplateFunction, toText } from "./functions.ts";
import { type Operand, type Pipeline, parseTemplate, type TemplateNode, templateError } from "./parse.ts";

class Execution {
  readonly output: string[] = [];
  /** The line of the action that ran last goes into an error. */
  line = 1;
  readonly #variables: { name: string; value: unknown }[];
  readonly #functions: Record<string, TemplateFunction>;
  readonly #budget: Budget;

  constructor(data: unknown, functions: Record<string, TemplateFunction>, budget: Budget) {
    this.#variables = [{ name: "$", value: data }];
    this.#functions = functions;
    this.#budget = budget;
  }

  run(nodes: TemplateNode[], dot: unknown): void {
    for (const node of nodes) {
      if (typeof node === "string") this.#write(node);
      else if (node.keyword) this.#runBlock(node, dot);
      else {
        const value = this.#evaluate(node.pipeline, dot);
        if (node.pipeline.variables.length === 0) this.#write(toText(value));
      }
    }
  }

  #write(text: string): void {
    this.#budget.charge(1);
    this.#budget.chargeOutput(Buffer.byteLength(text));
    this.output.push(text);
  }

  /** Variables that a block declares end with it. */
  #runBlock(
    { keyword, pipeline, body, otherwise }: Extract<TemplateNode, { body: unknown }>,
    dot: unknown,
  ): void {
    const outside = this.#variables.length;
    const value = this.#evaluate(pipeline, dot);
    if (keyword === "range" && typeof value !== "object") throw new Error("range needs a list or a map");
    if (!isTrue(value)) this.run(otherwise, dot);
    else if (keyword !== "range") this.run(body, keyword === "with" ? value : dot);
    else {
      const entries = isJsonObject(value)
        ? Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))
        : (value as unknown[]).entries();
      for (const entry of entries) {
        this.#budget.charge(1);
        this.#variables.length = outside;
        this.#bind(pipeline, entry.slice(2 - pipeline.variables.length));
        this.run(body, entry[1]);
      }
    }
    this.#variables.length = outside;
  }

  #bind({ variables, isAssignment }: Pipeline, values: unknown[]): void {
    for (const [index, name] of variables.entries()) {
      if (isAssignment) this.#find(name).value = values[index];
      else this.#variables.push({ name, value: values[index] });
    }
  }

  #find(name: string): { value: unknown } {
    this.#budget.chargeText(this.#variables.length);
    const variable = this.#variables.findLast((other) => other.name === name);
    if (!variable) throw new Error(`the variable ${name} is not defined`);
    return variable;
  }

  #evaluate(pipeline: Pipeline, dot: unknown): unknown {
    this.line = pipeline.line;
    const piped = pipeline.commands.reduce<unknown[]>(
      (before, command) => [this.#runCommand(command, before, dot)],
      [],
    );
    this.#bind(pipeline, piped);
    return piped[0];
  }

  /** `piped` holds the result of the command before, which becomes the last argument. */
  #runCommand([first, ...operands]: Operand[], piped: unknown[], dot: unknown): unknown {
    this.#budget.charge(1 + operands.length);
    if (!first || !("call" in first)) {
      if (operands.length + piped.length > 0) throw new Error("only a function takes arguments");
      return this.#read(first as Operand, dot);
    }
    const call = this.#functions[first.call];
    if (call) {
      const args = [...operands.map((operand) => this.#read(operand, dot)), ...piped];
      // The arguments are paid for first, so that no call can build a text that the budget does not allow.
      for (const arg of args)
        this.#budget.chargeText(first.call === "index" ? 0 : JSON.stringify(arg).length);
      return call(...args);
    }
    let value: unknown = null;
    for (const operand of operands) {
      value = this.#read(operand, dot);
      if (isTrue(value) === (first.call === "or")) return value;
    }
    return piped.length > 0 ? piped[0] : value;
  }

  #read(operand: Operand, dot: unknown): unknown {
    if ("literal" in operand) return operand.literal;
    if ("call" in operand) return this.#runCommand([operand], [], dot);
    const { root, fields } = operand;
    const start =
      typeof root !== "string" ? this.#evaluate(root, dot) : root === "." ? dot : this.#find(root).value;
    return fields.reduce(readMember, start);
  }
}

/** Renders a Go template over JSON data. Throws a ReasonError that names the line. */
export function renderTemplate(
  source: string,
  data: unknown,
  ownFunctions: Record<string, TemplateFunction>,
  budget: Budget,
): string {
  const functions = { ...standardFunctions, ...ownFunctions };
  const nodes = parseTemplate(source, ["and", "or", ...Object.keys(functions)]);
  const execution = new Execution(data, functions, budget);
  try {
    execution.run(nodes, data);
  } catch (error) {
    if (!(error instanceof BudgetError)) throw templateError(execution.line, messageOf(error));
    throw new ReasonError(
      error.reason,
      `line ${execution.line}: the template does too much work, or writes too much`,
    );
  }
  return execution.output.join("");
}

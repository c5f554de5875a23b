// This worker runs what users wrote to make values: a component's template, or a Release's expression.
import { parseImageReference } from "../../artifacts/formats/oci/reference.ts";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { Budget, type BudgetLimits } from "../../lib/cel/budget.ts";
import { FieldExpression } from "../../lib/cel/field-expression.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { isJsonObject, type JsonObject } from "../../lib/json/object.ts";
import { printsAs, toText } from "../../lib/template/functions.ts";
import { renderTemplate } from "../../lib/template/render.ts";
import { serveTasks } from "../../lib/threads/serve-tasks.ts";

export type ValuesInput =
  | { template: string; references: Record<string, string>; component: JsonObject }
  | { expression: string; bindings: JsonObject };

const maxOutputBytes = 2 ** 20;

function parseRef(text: unknown): object {
  const { registry, repository, tag = "", digest = "" } = parseImageReference(toText(text));
  const name = `${registry}/${repository}${tag ? `:${tag}` : digest && `@${digest}`}`;
  return { Host: registry, Repository: repository, Tag: tag, Digest: digest, [printsAs]: name };
}

function checkYamlMap(text: string): void {
  try {
    const [values = {}, ...others] = parseYamlDocuments(text);
    if (!isJsonObject(values) || others.length > 0)
      throw new Error("line 1 does not start one map of values");
  } catch (error) {
    throw new ReasonError("TemplateFailed", `its output is not a YAML map: ${messageOf(error)}`);
  }
}

serveTasks({
  /** Returns YAML for a template, and JSON for an expression. */
  evaluate({ input, limits }: { input: ValuesInput; limits: BudgetLimits }): string {
    const budget = new Budget({ cost: limits.cost, outputBytes: maxOutputBytes });
    if ("template" in input) {
      const resources = Object.entries(input.references).map(
        ([name, reference]) => [name, parseRef(reference)] as const,
      );
      const data = { OCIResources: Object.fromEntries(resources), Component: input.component };
      const text = renderTemplate(input.template, data, { parseRef }, budget);
      checkYamlMap(text);
      return text;
    }
    const expression = new FieldExpression(
      "spec.computedValues",
      input.expression,
      Object.keys(input.bindings),
      "ValuesFailed",
    );
    const values = expression.value(input.bindings, budget);
    if (!isJsonObject(values)) throw expression.failure("the expression must give a map");
    return JSON.stringify(values);
  },
});

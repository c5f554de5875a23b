// This file evaluates a CRD's CEL validation rules on a stored value.

import { Budget } from "../../../lib/cel/budget.ts";
import { compileExpression } from "../../../lib/cel/compile.ts";
import { ExpressionError } from "../../../lib/cel/errors.ts";
import { kubernetesDialect } from "../../../lib/cel/kubernetes/dialect.ts";
import { isJsonObject, member } from "../../../lib/json/object.ts";
import type { Verdict } from "./crd-constraints.ts";
import { type CrdSchema, findItemSchema, findMemberSchema, type ValidationRule } from "./crd-schema.ts";

const limits = { cost: 1_000_000, outputBytes: 1024 };
const reservedWords = new Set(
  "true false null in as break const continue else for function if import let loop package namespace return var void while".split(
    " ",
  ),
);
const escapes: Record<string, string> = { __: "underscores", ".": "dot", "-": "dash", "/": "slash" };
/** The cluster gives a rule these strings as timestamps, durations and bytes. */
const typedFormats = ["date", "date-time", "duration", "byte"];

function escapeName(name: string): string {
  return reservedWords.has(name)
    ? `__${name}__`
    : name.replace(/__|[./-]/g, (text) => `__${escapes[text]}__`);
}

/** Builds the value that a rule sees, and collects the names under which the cluster would pass typed strings. */
function bind(schema: CrdSchema, value: unknown, name: string, typedNames: Set<string>): unknown {
  if (typedFormats.includes(schema.format ?? "")) typedNames.add(name);
  if (Array.isArray(value)) return value.map((item) => bind(findItemSchema(schema), item, name, typedNames));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, part]) => {
      const child = findMemberSchema(schema, key) ?? {};
      if (!member(schema.properties, key)) return [[key, bind(child, part, name, typedNames)]];
      // A null field counts as absent, and a reserved word may be written either way.
      const names = part === null ? [] : [escapeName(key), ...(reservedWords.has(key) ? [key] : [])];
      return names.map((alias) => [alias, bind(child, part, alias, typedNames)]);
    }),
  );
}

/** A transition rule sees the value as its own predecessor, as in a write that leaves it unchanged. */
export function checkRules(schema: CrdSchema, rules: ValidationRule[], value: unknown): Verdict[] {
  const typedNames = new Set<string>();
  const self = bind(schema, value, "self", typedNames);
  return rules.map(({ rule, optionalOldSelf }) => {
    const reads = rule.replace(/has\([\w.]+\)|\bself == oldSelf\b|\boldSelf == self\b/g, "");
    if (reads.split(/\W+/).some((word) => typedNames.has(word === "oldSelf" ? "self" : word)))
      return undefined;
    const source = optionalOldSelf ? `[optional.of(self)].all(oldSelf, ${rule}\n)` : rule;
    try {
      return (
        compileExpression(source, ["self", "oldSelf"], kubernetesDialect).evaluate(
          { self, oldSelf: self },
          new Budget(limits),
        ) === true
      );
    } catch (error) {
      if (!(error instanceof ExpressionError)) throw error;
      return undefined;
    }
  });
}

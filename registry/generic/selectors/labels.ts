import { member } from "../../../lib/json/object.ts";
import { badRequest } from "../errors.ts";
import { labelValueProblem, qualifiedNameProblem } from "../names.ts";

export type Labels = Readonly<Record<string, string>>;

export interface Requirement {
  key: string;
  operator: "In" | "NotIn" | "Exists" | "DoesNotExist" | "Gt" | "Lt";
  values?: string[];
}

const isInteger = (text: string | undefined): text is string => /^[+-]?\d{1,18}$/.test(text ?? "");

export function meets({ key, operator, values = [] }: Requirement, labels: Labels | undefined): boolean {
  const value = member(labels, key);
  switch (operator) {
    case "In":
      return value !== undefined && values.includes(value);
    case "NotIn":
      return value === undefined || !values.includes(value);
    case "Exists":
      return value !== undefined;
    case "DoesNotExist":
      return value === undefined;
    case "Gt":
      return isInteger(value) && BigInt(value) > BigInt(values[0] ?? 0);
    case "Lt":
      return isInteger(value) && BigInt(value) < BigInt(values[0] ?? 0);
  }
}

const word = "[^\\s,()=!<>]";
const clauses: [RegExp, (operator: string) => Requirement["operator"]][] = [
  [new RegExp(`^(?<operator>!?)\\s*(?<key>${word}+)$`), (operator) => (operator ? "DoesNotExist" : "Exists")],
  [
    new RegExp(`^(?<key>${word}+)\\s*(?<operator>==|=|!=|>|<)\\s*(?<values>${word}*)$`),
    (operator) => (({ "!=": "NotIn", ">": "Gt", "<": "Lt" }) as const)[operator] ?? "In",
  ],
  [
    new RegExp(`^(?<key>${word}+)\\s+(?<operator>in|notin)\\s*\\((?<values>[^()]*)\\)$`),
    (operator) => (operator === "in" ? "In" : "NotIn"),
  ],
];

/** Reads the `labelSelector` parameter. */
export function parseLabelSelector(selector: string): Requirement[] {
  if (selector.trim() === "") return [];
  const texts = [""];
  for (const piece of selector.split(/(\([^()]*\)|,)/)) {
    if (piece === ",") texts.push("");
    else texts[texts.length - 1] += piece;
  }
  return texts.map((clause) => {
    const requirement = parseClause(clause.trim());
    const problem = requirement
      ? requirementProblem(requirement)
      : "expected k, !k, k=v, k!=v, k>n, k<n, k in (a,b) or k notin (a,b)";
    if (requirement && !problem) return requirement;
    throw badRequest(`unable to parse requirement ${JSON.stringify(clause)}: ${problem}`);
  });
}

function parseClause(clause: string): Requirement | undefined {
  for (const [pattern, toOperator] of clauses) {
    const { key, operator = "", values } = pattern.exec(clause)?.groups ?? {};
    if (key)
      return { key, operator: toOperator(operator), values: values?.split(",").map((value) => value.trim()) };
  }
  return undefined;
}

export function requirementProblem({ key, operator, values = [] }: Requirement): string | undefined {
  if ((operator === "Gt" || operator === "Lt") && !isInteger(values[0]))
    return "the value must be an integer";
  return qualifiedNameProblem(key) ?? values.map(labelValueProblem).find(Boolean);
}

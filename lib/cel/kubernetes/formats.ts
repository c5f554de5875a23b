// A named format lists what is wrong with a string. Policies quote these lists, so the words are Kubernetes' own.
import { catchExpressionError, ExpressionError } from "../errors.ts";
import { overload } from "../functions/overload.ts";
import { OpaqueType, Optional } from "../values.ts";
import { parseUrl } from "./url.ts";

type Validator = (text: string) => string[];

const unless = (holds: boolean, problem: string): string[] => (holds ? [] : [problem]);

function maxLength(limit: number, text: string): string[] {
  return unless(Buffer.byteLength(text) <= limit, `must be no more than ${limit} characters`);
}

function matching(pattern: string, rule: string, examples: string[]): Validator {
  const regex = new RegExp(`^${pattern}$`);
  const shown = examples.map((example) => `'${example}', `).join(" or ");
  return (text) =>
    unless(regex.test(text), `${rule} (e.g. ${shown}regex used for validation is '${pattern}')`);
}

const label = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const word = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]";
const ends = "and must start and end with an alphanumeric character";
const wordRule = `consist of alphanumeric characters, '-', '_' or '.', ${ends}`;
const lowerCase = "must consist of lower case alphanumeric characters";

const labelSyntax = matching(label, `a lowercase RFC 1123 label ${lowerCase} or '-', ${ends}`, [
  "my-name",
  "123-abc",
]);
const subdomainSyntax = matching(
  String.raw`${label}(\.${label})*`,
  `a lowercase RFC 1123 subdomain ${lowerCase}, '-' or '.', ${ends}`,
  ["example.com"],
);
const dns1035Syntax = matching(
  "[a-z]([-a-z0-9]*[a-z0-9])?",
  `a DNS-1035 label ${lowerCase} or '-', start with an alphabetic character, and end with an alphanumeric character`,
  ["my-name", "abc-123"],
);
const nameSyntax = matching(word, `must ${wordRule}`, ["MyName", "my.name", "123-abc"]);
const valueSyntax = matching(`(${word})?`, `a valid label must be an empty string or ${wordRule}`, [
  "MyValue",
  "my_value",
  "12345",
]);

const dns1123Subdomain: Validator = (text) => [...maxLength(253, text), ...subdomainSyntax(text)];
const dns1035Label: Validator = (text) => [...maxLength(63, text), ...dns1035Syntax(text)];
const dns1123Label: Validator = (text) => [
  ...maxLength(63, text),
  ...(subdomainSyntax(text).length > 0
    ? labelSyntax(text)
    : unless(!text.includes("."), "must not contain dots")),
];

/** A prefix may end with a dash. Kubernetes puts a letter in place of that dash and the character before it. */
function asPrefix(validate: Validator): Validator {
  return (text) => validate(text.length > 1 && text.endsWith("-") ? `${text.slice(0, -2)}a` : text);
}

function qualifiedName(text: string): string[] {
  const parts = text.split("/");
  if (parts.length > 2) {
    const prefixRule = "with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')";
    return nameSyntax(text).map((problem) => `a qualified name ${problem} ${prefixRule}`);
  }
  const [name = "", prefix] = parts.reverse();
  const empty = "must be non-empty";
  const prefixProblems = prefix ? dns1123Subdomain(prefix) : unless(prefix === undefined, empty);
  const nameProblems = [...unless(name !== "", empty), ...maxLength(63, name), ...nameSyntax(name)];
  return [
    ...prefixProblems.map((problem) => `prefix part ${problem}`),
    ...nameProblems.map((problem) => `name part ${problem}`),
  ];
}

export function isDateTime(text: string): boolean {
  return isDate(text.slice(0, 10)) && time.test(text.slice(10));
}

function isDate(text: string): boolean {
  return /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text) === true;
}

const time = /^t([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[+-]\d\d:\d\d)$/i;
const uuid = /^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/i;

const formats = new Map<string, Validator>(
  Object.entries<Validator>({
    dns1123Label,
    dns1123Subdomain,
    dns1035Label,
    dns1123LabelPrefix: asPrefix(dns1123Label),
    dns1123SubdomainPrefix: asPrefix(dns1123Subdomain),
    dns1035LabelPrefix: asPrefix(dns1035Label),
    qualifiedName,
    labelValue: (text) => [...maxLength(63, text), ...valueSyntax(text)],
    uri(text) {
      const url = catchExpressionError(() => parseUrl(text, true));
      return url instanceof ExpressionError ? [url.message] : [];
    },
    uuid: (text) => unless(uuid.test(text), "does not match the UUID format"),
    byte: (text) => unless(text.length % 4 === 0 && /^[A-Za-z\d+/]+={0,2}$/.test(text), "invalid base64"),
    date: (text) => unless(isDate(text), "invalid date"),
    datetime: (text) => unless(isDateTime(text), "invalid datetime"),
  }),
);

const formatType = new OpaqueType<string>("kubernetes.NamedFormat", (name) => name);
const validationCost = 20;

export const formatFunctions = [
  ...[...formats.keys()].map((name) => overload(`format.${name}`, [], () => formatType.wrap(name))),
  overload(
    "format.named",
    ["string"],
    (_, name) => new Optional(formats.has(name) ? formatType.wrap(name) : undefined),
  ),
  overload(".validate", [formatType, "string"], (budget, name, text) => {
    budget.charge(validationCost + text.length);
    const problems = formats.get(name)?.(text);
    return new Optional(problems?.length ? problems : undefined);
  }),
];

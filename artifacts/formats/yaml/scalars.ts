// sigs.k8s.io/yaml reads unquoted words with YAML 1.1's booleans and Go's number literals.
export type Scalar = string | number | bigint | boolean | null;

const meanings: [words: string, value: Scalar][] = [
  ["y Y yes Yes YES on On ON true True TRUE", true],
  ["n N no No NO off Off OFF false False FALSE", false],
  [" ~ null Null NULL", null],
  [".nan .NaN .NAN", Number.NaN],
  [".inf .Inf .INF +.inf +.Inf +.INF", Number.POSITIVE_INFINITY],
  ["-.inf -.Inf -.INF", Number.NEGATIVE_INFINITY],
];
const keywords = new Map(
  meanings.flatMap(([words, value]) => words.split(" ").map((word) => [word, value] as const)),
);
const longestKeyword = 5;

const numberStart = /^[-+.\d]/;
const integer = /^([-+]?)(0x[\da-f]{1,64}|0o?[0-7]{1,64}|0b[01]{1,64}|0|[1-9]\d{0,19})$/i;
const float = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

/** An integer that a double cannot hold comes back as a bigint. */
export function resolvePlainScalar(text: string): Scalar {
  const keyword = text.length <= longestKeyword ? keywords.get(text) : undefined;
  if (keyword !== undefined) return keyword;
  if (!numberStart.test(text)) return text;
  const digits = text.replaceAll("_", "");
  return resolveInteger(digits) ?? resolveFloat(digits) ?? text;
}

function resolveInteger(text: string): number | bigint | undefined {
  const [, sign, digits] = integer.exec(text) ?? [];
  if (digits === undefined) return undefined;
  const magnitude = BigInt(digits.replace(/^0(?=\d)/, "0o"));
  const value = sign === "-" ? -magnitude : magnitude;
  if (value < -(2n ** 63n) || value >= 2n ** 64n) return undefined;
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

function resolveFloat(text: string): number | undefined {
  // A number that overflows, such as the commit hash 12e4567, stays text.
  return float.test(text) && Number.isFinite(Number(text)) ? Number(text) : undefined;
}

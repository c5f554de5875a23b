// Regular expressions use RE2, which runs in linear time.
import { RE2JS } from "re2js";
import { parseConstraint } from "../../versions/constraint.ts";
import { compareVersions, parseLooseVersion, type Version } from "../../versions/version.ts";
import type { Budget } from "../budget.ts";
import { ExpressionError } from "../errors.ts";
import { overload } from "./overload.ts";

const maxPatternLength = 1024;
const parseCostPerCharacter = 100;
/** Ignoring case makes the parser visit each character of a range. */
const foldingCostPerCharacter = 500;
const ignoresCase = /\(\?[msU]*i/;
const costPerInstruction = 10;

export function compileRegex(pattern: string, budget: Budget, errorPrefix = ""): RE2JS {
  if (pattern.length > maxPatternLength)
    throw new ExpressionError(`a regular expression may have at most ${maxPatternLength} characters`);
  return budget.once(`regex ${pattern}`, () => {
    budget.charge(
      (ignoresCase.test(pattern) ? foldingCostPerCharacter : parseCostPerCharacter) * (pattern.length + 1),
    );
    const regex = parseOrFail(() => RE2JS.compile(pattern), errorPrefix);
    budget.charge(costPerInstruction * regex.programSize());
    return regex;
  });
}

export function compileConstraint(text: string, budget: Budget): (version: Version) => boolean {
  return budget.once(`constraint ${text}`, () => {
    budget.charge(10 * (text.length + 1));
    return parseOrFail(() => parseConstraint(text));
  });
}

function parseOrFail<T>(parse: () => T, errorPrefix = ""): T {
  try {
    return parse();
  } catch (error) {
    throw new ExpressionError(errorPrefix + (error as Error).message);
  }
}

function matches(budget: Budget, text: string, pattern: string): boolean {
  const regex = compileRegex(pattern, budget);
  budget.chargeText((text.length + 10) * regex.programSize());
  return regex.test(text);
}

/** Returns at most `limit` matches, as Go does. A negative limit means no limit. */
function findAll(budget: Budget, text: string, pattern: string, limit = -1n): string[] {
  const regex = compileRegex(pattern, budget, "Illegal regex: ");
  budget.chargeText((text.length + 10) * regex.programSize());
  const matcher = regex.matcher(text);
  const found: string[] = [];
  let end = -1;
  for (let from = 0; from <= text.length && BigInt(found.length) !== limit && matcher.find(from); ) {
    // Go ignores an empty match that touches the previous match.
    if (matcher.end() !== end) found.push(text.slice(matcher.start(), matcher.end()));
    end = matcher.end();
    from = end > matcher.start() ? end : end + ((text.codePointAt(end) ?? 0) > 0xffff ? 2 : 1);
    // At worst each search reads all the rest of the text, but few do, so it pays a tenth of that.
    budget.chargeText((10 + (text.length - end) / 10) * regex.programSize());
  }
  return found;
}

export const matchingFunctions = [
  overload(
    ".find",
    ["string", "string"],
    (budget, text, pattern) => findAll(budget, text, pattern, 1n)[0] ?? "",
  ),
  overload(".findAll", ["string", "string"], findAll),
  overload(".findAll", ["string", "string", "int"], findAll),
  overload("matches", ["string", "string"], matches),
  overload(".matches", ["string", "string"], matches),
  // OLM defines this function for the rules of olm.constraint.
  overload("semver_compare", ["string", "string"], (_, left, right) => {
    const [a, b] = [parseLooseVersion(left), parseLooseVersion(right)];
    if (!a || !b) throw new ExpressionError("semver_compare needs two semantic versions");
    return BigInt(compareVersions(a, b));
  }),
  overload("semverCheck", ["string", "string"], (budget, text, constraint) => {
    const allows = compileConstraint(constraint, budget);
    budget.charge(text.length + constraint.length);
    const version = parseLooseVersion(text);
    // One odd version in a graph must not fail a whole answer.
    return version !== undefined && allows(version);
  }),
];

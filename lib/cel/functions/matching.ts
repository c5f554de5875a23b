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

export function compileRegex(pattern: string, budget: Budget): RE2JS {
  if (pattern.length > maxPatternLength)
    throw new ExpressionError(`a regular expression may have at most ${maxPatternLength} characters`);
  return budget.once(`regex ${pattern}`, () => {
    budget.charge(
      (ignoresCase.test(pattern) ? foldingCostPerCharacter : parseCostPerCharacter) * (pattern.length + 1),
    );
    const regex = parseOrFail(() => RE2JS.compile(pattern));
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

function parseOrFail<T>(parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw new ExpressionError((error as Error).message);
  }
}

function matches(budget: Budget, text: string, pattern: string): boolean {
  const regex = compileRegex(pattern, budget);
  budget.chargeText((text.length + 10) * regex.programSize());
  return regex.test(text);
}

export const matchingFunctions = [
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

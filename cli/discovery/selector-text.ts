// This file parses a Discovery's selector as it is typed on a command line.
import type { Selector } from "../../registry/discovery/question.ts";

type Requirement = NonNullable<Selector["matchExpressions"]>[number];

const key = String.raw`(?<key>[^\s,()=!<>~^]+)`;
const rangeGoesOn = String.raw`,\s*(?:[<>~^]|!=)`;
const forms = [
  String.raw`(?<operator>!?)\s*${key}`,
  String.raw`${key}\s*(?<range>!?=(?![<>~^]).*${rangeGoesOn}.*)`,
  String.raw`${key}\s*(?<operator>==?|!=)(?![=<>~^])\s*(?<value>.*)`,
  String.raw`${key}\s+(?<operator>in|notin)\s*\((?<value>[^()]*)\)`,
  String.raw`${key}\s*=?(?<range>[<>~^].*)`,
].map((form) => new RegExp(`^${form}$`, "s"));

export function parseSelector(flag: string, texts: string[] = [], expression?: string): Selector | undefined {
  const exact = { matchIdentity: new Map<string, string>(), matchLabels: new Map<string, string>() };
  const requirements: Requirement[] = [];
  for (const clause of texts.flatMap(splitClauses)) {
    const refuse = (why: string): Error => new Error(`${flag}: cannot read "${clause}": ${why}`);
    const {
      key: name,
      operator,
      value = "",
      range,
    } = forms.map((form) => form.exec(clause)?.groups).find(Boolean) ?? {};
    if (!name)
      throw refuse(
        "expected KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY, !KEY or version>=1.2",
      );
    const label = /^labels\.(.+)/.exec(name)?.[1];
    const equalities = label ? exact.matchLabels : exact.matchIdentity;
    if (range) {
      // The user may mean >= or <=, or else KEY=RANGE, and the two differ at the bound.
      const sign = /^[^=<>]*=([<>])(?!=)/.exec(clause)?.[1];
      if (sign) throw refuse(`write ${sign}= or ${sign}, not =${sign}`);
      if (label) throw refuse(`a range does not apply to labels; use ${flag}-expression with semverCheck`);
      requirements.push({ key: name, operator: "SemverRange", values: [range] });
    } else if (operator === "" || operator === "!") {
      const test = operator ? "DoesNotExist" : "Exists";
      requirements.push(
        label ? { key: "labels", operator: test, values: [label] } : { key: name, operator: test },
      );
    } else if (operator?.startsWith("=") && !equalities.has(label ?? name)) {
      equalities.set(label ?? name, value);
    } else {
      const values = operator?.endsWith("in") ? value.split(",").map((item) => item.trim()) : [value];
      requirements.push({
        key: label ? "labels" : name,
        operator: operator === "!=" || operator === "notin" ? "NotIn" : "In",
        values: label ? values.map((item) => `${label}=${item}`) : values,
      });
    }
  }
  if (texts.length === 0 && !expression) return undefined;
  const unlessEmpty = (map: Map<string, string>): Record<string, string> | undefined =>
    map.size > 0 ? Object.fromEntries(map) : undefined;
  return {
    matchIdentity: unlessEmpty(exact.matchIdentity),
    matchLabels: unlessEmpty(exact.matchLabels),
    matchExpressions: requirements.length > 0 ? requirements : undefined,
    expression,
  };
}

/** A comma separates clauses, unless it is in parentheses or a range goes on after it. */
function splitClauses(text: string): string[] {
  return text.split(/,(?![^()]*\))(?!\s*(?:[<>~^]|!=))/).map((clause) => clause.trim());
}

import type { Problem } from "../../../lib/errors/reason-error.ts";

const maxNamed = 10;

/** Joins the first few problems into one blocker. Without problems there is no blocker. */
export function toBlockers(reason: string, problems: string[], advice?: string): Problem[] {
  const distinct = [...new Set(problems)];
  const more = distinct.length > maxNamed ? [`and ${distinct.length - maxNamed} more`] : [];
  const message = [...distinct.slice(0, maxNamed), ...more, ...(advice ? [advice] : [])].join("; ");
  return distinct.length > 0 ? [{ reason, message }] : [];
}

// An answer has the same fields in a DiscoveryResult, in its pages and in a DiscoveryQuery's status.
import type { UnresolvedComponent } from "../../artifacts/formats/ocm/types.ts";
import type { Problem } from "../../lib/errors/reason-error.ts";
import { findCondition } from "../generic/conditions.ts";
import type { Pieces } from "../generic/kind.ts";
import { freeObject, integer, list, object, optional, text } from "../generic/schema/fields.ts";
import type { Component } from "./component.ts";

export const answerFields = {
  component: optional(
    object("The component that the Component's spec.component names, at the version that was asked.", {
      name: text("The name of the component."),
      version: text("Its version."),
      digest: text("The digest of its normalised descriptor, as sha256:HEX."),
    }),
  ),
  total: optional(integer("The number of results.")),
  results: optional(
    list(
      "By component name, version and resource order. Absent when there is an error.",
      freeObject("A row or a whole descriptor."),
    ),
  ),
  unresolved: optional(
    list(
      "The referenced component versions that were not found, and so are not in the results.",
      object("A component version.", {
        name: text("The name of the component."),
        version: text("The version."),
        message: text("What went wrong."),
      }),
    ),
  ),
  error: optional(
    object("Why there is no answer.", {
      reason: text("The cause, in one CamelCase word."),
      message: text("What is wrong and what to do."),
    }),
  ),
};

export const observedGeneration = optional(integer("The generation of the Discovery that this answers."));

export interface Evaluation {
  /** Joined, these give JSON objects with commas between them. Other answers may share their memory. */
  results: Buffer[];
  /** Each offset says where one result ends in the joined results. */
  ends: Uint32Array;
  unresolved: UnresolvedComponent[];
}

export type Answer = { component?: { name: string; version: string; digest: string } } & (
  | { error: Problem }
  | { evaluation: Evaluation }
);

/** Says why a Component has no graph to answer from, if it has none. */
export function notReadyError(name: string, component: Component | undefined): Problem | undefined {
  if (!component)
    return {
      reason: "ComponentNotFound",
      message: `the Component ${name} does not exist in this namespace; create it`,
    };
  if (component.status?.graph && component.status.component) return undefined;
  const cause = findCondition(component.status, "Ready")?.message;
  return {
    reason: "ComponentNotResolved",
    message: `the Component ${name} has no resolved graph yet${cause ? `: ${cause}` : ""}`,
  };
}

export function countResults(answer: Answer): number {
  return "evaluation" in answer ? answer.evaluation.ends.length : 0;
}

/** Returns a JSON object with the members of `head`, and all of the answer but its results. */
export function encodeBrief(head: object, answer: Answer): string {
  if ("error" in answer) return JSON.stringify({ ...head, ...answer });
  const { ends, unresolved } = answer.evaluation;
  return JSON.stringify({ ...head, component: answer.component, total: ends.length, unresolved });
}

/** Adds the results from `start` up to `end`. Their pieces point into the cached answer, so readers share it. */
export function encodeAnswer(head: object, answer: Answer, start = 0, end = countResults(answer)): Pieces {
  const brief = encodeBrief(head, answer);
  if ("error" in answer) return [brief];
  const { results, ends } = answer.evaluation;
  const page = start < end ? sliceBytes(results, (ends[start - 1] ?? -1) + 1, ends[end - 1] ?? 0) : [];
  return [`${brief.slice(0, -1)},"results":[`, ...page, "]}"];
}

function sliceBytes(parts: Buffer[], start: number, end: number): Buffer[] {
  let offset = 0;
  return parts.flatMap((part) => {
    const slice = part.subarray(Math.max(start - offset, 0), Math.max(end - offset, 0));
    offset += part.length;
    return slice.length > 0 ? [slice] : [];
  });
}

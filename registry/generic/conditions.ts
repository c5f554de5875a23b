import type { TArray, TInteger, TObject, TOptional, TPartial, TProperties } from "typebox";
import type { Column } from "./kind.ts";
import { now } from "./object-meta.ts";
import {
  choice,
  integer,
  keyedList,
  object,
  optional,
  type Static,
  text,
  timestamp,
  typed,
} from "./schema/fields.ts";

const maxMessageLength = 32_768;

const condition = object("One aspect of the object's state.", {
  type: text("The aspect, such as Ready.", { maxLength: 316 }),
  status: choice("Whether it holds.", ["True", "False", "Unknown"]),
  reason: text("Why, in one CamelCase word.", { minLength: 1, maxLength: 1024 }),
  message: text("What is wrong and what to do, for people.", { maxLength: maxMessageLength }),
  observedGeneration: optional(
    integer("The metadata.generation that this was worked out from.", { minimum: 0 }),
  ),
  lastTransitionTime: timestamp("When status last changed."),
});

export type Condition = Static<typeof condition>;
export type ConditionState = Pick<Condition, "type" | "status" | "reason" | "message">;

export interface ReconciledStatus {
  observedGeneration?: number;
  conditions?: Condition[];
}

type CommonProperties = {
  observedGeneration: TOptional<TInteger>;
  conditions: TOptional<TArray<typeof condition>>;
};

export function conditionsField(description: string): TArray<typeof condition> {
  return keyedList(description, condition, ["type"]);
}

/** Builds the status of a reconciled kind from its own fields, all optional, and the common ones. */
export function reconciledStatus<P extends TProperties>(
  conditionsDescription: string,
  properties: P,
): TPartial<TObject<P & CommonProperties>> {
  const common: CommonProperties = {
    observedGeneration: optional(
      integer("The metadata.generation that was last handled; 0 until the first.", { default: 0 }),
    ),
    conditions: optional(conditionsField(conditionsDescription)),
  };
  const fields = Object.entries({ ...properties, ...common }).map(([name, field]) => [name, optional(field)]);
  return typed(
    object("The observed state, written by Chandler.", Object.fromEntries(fields), { default: {} }),
  );
}

export function findCondition(status: ReconciledStatus | undefined, type: string): Condition | undefined {
  return status?.conditions?.find((other) => other.type === type);
}

/** Turns states into conditions. A condition keeps its earlier time while its status stays the same. */
export function toConditions(
  states: ConditionState[],
  earlier: ReconciledStatus,
  generation?: number,
): Condition[] {
  return states.map(({ type, status, reason, message }) => {
    const before = findCondition(earlier, type);
    return {
      type,
      status,
      reason,
      message: message.slice(0, maxMessageLength).toWellFormed(),
      observedGeneration: generation,
      lastTransitionTime: before?.status === status ? before.lastTransitionTime : now(),
    };
  });
}

export const readyColumn: Column<{ status?: ReconciledStatus }> = {
  name: "Ready",
  description: "The status of the Ready condition.",
  value: ({ status }) => findCondition(status, "Ready")?.status,
};

export const statusColumn: Column<{ status?: ReconciledStatus }> = {
  name: "Status",
  description: "The message of the Ready condition.",
  value: ({ status }) => findCondition(status, "Ready")?.message,
};

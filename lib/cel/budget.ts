// Cost is counted, never timed, so that the same input always has the same outcome.
// A unit is one step of an expression, one element of a list or ten characters of a string.
import { BudgetError } from "./errors.ts";

export const maxEvaluationCost = 1_000_000;

export interface BudgetLimits {
  cost: number;
  /** One evaluation may cost this much, which is `maxEvaluationCost` by default. */
  evaluationCost?: number;
  /** This limit is on all results together, as compact JSON. */
  outputBytes: number;
}

/** A Budget is shared by all the evaluations behind one answer. */
export class Budget {
  private cost = 0;
  private evaluationCost = 0;
  private outputBytes = 0;
  private readonly parsed = new Map<string, unknown>();

  constructor(private readonly limits: BudgetLimits) {}

  get isSpent(): boolean {
    return this.cost > this.limits.cost;
  }

  startEvaluation(): void {
    this.evaluationCost = 0;
  }

  /** Callers charge before they do the work, so that too much work never starts. */
  charge(units: number): void {
    this.cost += units;
    this.evaluationCost += units;
    const { evaluationCost = maxEvaluationCost } = this.limits;
    if (this.evaluationCost > evaluationCost) {
      throw new BudgetError(
        "TooCostly",
        `the expression costs more than ${evaluationCost} units; simplify it`,
      );
    }
    if (this.isSpent) {
      throw new BudgetError(
        "TooCostly",
        `the expressions cost more than ${this.limits.cost} units in all; simplify them or select less`,
      );
    }
  }

  chargeText(length: number): void {
    this.charge(Math.floor(length / 10));
  }

  chargeOutput(bytes: number): void {
    this.outputBytes += bytes;
    if (this.outputBytes > this.limits.outputBytes) {
      throw new BudgetError(
        "PayloadTooLarge",
        `the results are larger than ${this.limits.outputBytes} bytes; select less`,
      );
    }
  }

  /** Keeps a parsed pattern or constraint. A cache that outlived the budget would make costs vary. */
  once<T>(key: string, parse: () => T): T {
    if (!this.parsed.has(key)) this.parsed.set(key, parse());
    return this.parsed.get(key) as T;
  }
}

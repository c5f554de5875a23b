import { Budget, type BudgetLimits } from "../../lib/cel/budget.ts";
import { kubernetesEvaluationCost } from "../../lib/cel/kubernetes/dialect.ts";
import { serveTasks } from "../../lib/threads/serve-tasks.ts";
import { UnknownDecision } from "./authorizer-functions.ts";
import type { ProgramInput, ProgramResult } from "./expressions.ts";
import { runProgram } from "./program.ts";

serveTasks({
  evaluate({ input, limits }: { input: ProgramInput; limits: BudgetLimits }): ProgramResult {
    try {
      return runProgram(input, new Budget({ ...limits, evaluationCost: kubernetesEvaluationCost }));
    } catch (error) {
      if (error instanceof UnknownDecision) return { check: error.check };
      throw error;
    }
  },
});

// The CEL rule of an olm.constraint is a test of one other bundle's properties.
import type { Fields } from "../../../artifacts/formats/fbc/fields.ts";
import type { Budget, BudgetLimits } from "../../../lib/cel/budget.ts";
import { FieldExpression } from "../../../lib/cel/field-expression.ts";

/** Rules also run on the serving thread, so all the rules of one bundle share a small budget. */
export const ruleLimits: BudgetLimits = { cost: 100_000, outputBytes: 2 ** 16 };

const bulkyProperties = ["olm.bundle.object", "olm.csv.metadata"];

/** Returns a test of a bundle's document. Compiling and testing both throw for a faulty rule. */
export function compileRule(source: string): (document: Fields, budget: Budget) => boolean {
  const rule = new FieldExpression("its rule", source, ["properties"], "DependenciesUnmet");
  return (document, budget) => {
    const properties = document
      .objects("properties")
      .filter((one) => !bulkyProperties.includes(one.text("type")))
      .map(({ raw }) => raw);
    return rule.holds({ properties }, budget);
  };
}

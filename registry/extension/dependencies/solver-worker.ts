// This worker thread searches for dependencies. It is apart from the bundle worker, which is slow to start.
import { closeSync, openSync } from "node:fs";
import { Fields } from "../../../artifacts/formats/fbc/fields.ts";
import { readLines } from "../../../artifacts/sources/fbc/lines.ts";
import { Budget } from "../../../lib/cel/budget.ts";
import { serveTasks } from "../../../lib/threads/serve-tasks.ts";
import { compileRule, ruleLimits } from "./rules.ts";
import { solve } from "./solver.ts";

export type RuleMatch = { package: string; name: string };

/** A rule that fails for this many bundles of a catalog is not tried on the rest. */
const maxFailures = 100;

/** Lists the bundles in a catalog's stream for which a rule holds. A faulty rule holds for none. */
function matchRule({ path, rule }: { path: string; rule: string }): RuleMatch[] {
  const found: RuleMatch[] = [];
  const file = openSync(path, "r");
  let test: ReturnType<typeof compileRule> | undefined;
  let failures = 0;
  try {
    for (const line of readLines(file)) {
      const document = new Fields(JSON.parse(line.toString()));
      if (document.text("schema") !== "olm.bundle") continue;
      try {
        test ??= compileRule(rule);
        if (test(document, new Budget(ruleLimits)))
          found.push({ package: document.text("package"), name: document.text("name") });
      } catch {
        if (++failures === maxFailures) break;
      }
    }
  } finally {
    closeSync(file);
  }
  return found;
}

export const tasks = { solve, matchRule };

serveTasks(tasks);

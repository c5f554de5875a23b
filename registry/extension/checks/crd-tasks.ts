// These are the steps of the CRD check that cost CPU, and so run in a worker thread.
import type { CrdFinding, CrdUpgradeSafety } from "./crd-fields.ts";
import { crdFindings, type Definition } from "./crd-safety.ts";
import { judgeObjects } from "./live-objects.ts";

export const crdTasks = {
  compareCrds: ({
    live,
    next,
    options,
  }: {
    live: Definition;
    next: Definition;
    options: CrdUpgradeSafety;
  }): CrdFinding[] => crdFindings(live, next, options),
  judgeObjects,
};

// A requirement must also hold once the rollouts that are under way have finished.
import type { Fields } from "../../../artifacts/formats/fbc/fields.ts";
import { type Environment, evaluateDependencies, type InstalledBundle } from "../checks/dependencies.ts";
import type { Dependency } from "../plan/plan-fields.ts";

export interface NeighbourRollout {
  installed?: InstalledBundle;
  incoming: InstalledBundle;
  /** The APIs of the incoming bundle are known only while a catalog lists it. */
  isListed: boolean;
}

/** Returns the document's `present` verdicts, with those that the rollouts would overturn marked as unmet. */
export async function checkAfterRollouts(
  present: Dependency[],
  document: Fields,
  environment: Environment,
  rollouts: NeighbourRollout[],
): Promise<Dependency[]> {
  let dependencies = present;
  let { installedBundles } = environment;
  const droppedApis: string[] = [];
  // The rollouts are added one by one, so that the message can name the one at fault.
  for (const { installed, incoming, isListed } of rollouts) {
    if (!dependencies.some(({ met }) => met)) break;
    const { packageName, version } = incoming;
    installedBundles = [...installedBundles.filter((one) => one.packageName !== packageName), incoming];
    if (isListed) droppedApis.push(...(installed?.apis ?? []));
    const after = await evaluateDependencies(document, { ...environment, installedBundles, droppedApis });
    const message = `${packageName} ${version} is rolling out, and does not suit it`;
    dependencies = dependencies.map((one, index) =>
      one.met && !after[index]?.met ? { ...one, met: false, message } : one,
    );
  }
  return dependencies;
}

// A dependency's bundle is pulled and checked before it is chosen, as its own extension would do.
import { type Problem, ReasonError } from "../../../lib/errors/reason-error.ts";
import type { Inspect, Inspection } from "../dependencies/installs.ts";
import { findListed, toRecord } from "../resolution/packages.ts";
import type { ObservedState, Planner } from "./planner.ts";

/** These reasons lie in the bundle itself. A registry that is down must not lead to an older version. */
const bundleReasons = ["InvalidBundle", "InvalidConfiguration", "IncompatibleCluster"];

export function createInspector(
  planner: Planner,
  { reader, signal }: ObservedState,
  { stopsEarly = false } = {},
): Inspect {
  return async (node, spec, arrivingApis) => {
    const observed = await planner.observe(reader, node.package, spec, signal);
    const listed = findListed(observed.catalogs, node);
    // An operator that still runs is adopted at its own version.
    if (!listed || observed.history.installed) return { blockers: [] };
    const { blockers, installerRbac }: Inspection = await planner
      .render(observed, { bundle: toRecord(listed) })
      .then((rendered) => planner.preflight(observed, rendered, { stopsEarly, arrivingApis }))
      .catch((error: unknown) => {
        if (!(error instanceof ReasonError)) throw error;
        return { blockers: [{ reason: error.reason, message: error.message }] };
      });
    const fault = blockers.find(({ reason }) => bundleReasons.includes(reason));
    const explain = ({ message }: Problem): string =>
      message.startsWith(node.name) ? message : `${node.name} cannot be installed: ${message}`;
    return {
      obstacle: fault && explain(fault),
      // The dependent reports the namespace that they share.
      blockers: blockers
        .filter(({ reason }) => reason !== "NamespaceNotFound" || !spec.namespace)
        .map((blocker) => ({ ...blocker, message: `the dependency ${explain(blocker)}` })),
      installerRbac,
    };
  };
}

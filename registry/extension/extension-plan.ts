import { ClusterError } from "../../cluster/client.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { parseStrictVersion } from "../../lib/versions/version.ts";
import { catalogGroupName, clusterCatalogs } from "../catalog/cluster-catalog.ts";
import { problemCauses } from "../generic/causes.ts";
import { hasReason, unavailable } from "../generic/errors.ts";
import { type QueryKind, queryKind, type Reader } from "../generic/kind.ts";
import { Snapshot } from "../generic/reads/snapshot.ts";
import { flag, object, optional } from "../generic/schema/fields.ts";
import { changeCauses, clusterExtensions } from "./cluster-extension.ts";
import {
  bundleName,
  extensionGroupName,
  extensionNameProblem,
  extensionSpecFields,
  specCauses,
} from "./extension-spec.ts";
import { answerPlan, toBlocker } from "./plan/answer.ts";
import { planStatus } from "./plan/plan-fields.ts";
import { findRecord, type Planner } from "./plan/planner.ts";

const createExtensions = { verb: "create", group: extensionGroupName, resource: clusterExtensions.plural };
const listBundles = { verb: "list", group: catalogGroupName, resource: "catalogbundles" };

/** A previewer may read nothing but the catalogs, and so learns nothing of what is installed. */
function onlyCatalogs(reader: Reader): Reader {
  const isCatalog = (kind: object): boolean => kind === clusterCatalogs;
  return {
    get: (kind, namespace, name) => (isCatalog(kind) ? reader.get(kind, namespace, name) : undefined),
    list: (kind) => (isCatalog(kind) ? reader.list(kind) : []),
  };
}

export function extensionPlans(fullPlanner: Planner): QueryKind {
  return queryKind({
    group: extensionGroupName,
    kind: "ExtensionPlan",
    plural: "extensionplans",
    namespaced: false,
    description:
      "A dry run of the ClusterExtension of the same name. Create it, and read the answer in status; nothing is kept or changed.",
    properties: {
      spec: object("The spec of a ClusterExtension, and how to plan it.", {
        ...extensionSpecFields,
        installed: optional(
          bundleName("The bundle to start from. The default is that of the extension of the same name."),
        ),
        resolveOnly: optional(flag("Stops after bundle, path and dependencies, and so pulls nothing.")),
      }),
      status: optional(planStatus),
    },
    validate: ({ metadata, spec }) => [
      ...problemCauses("metadata.name", metadata.name, extensionNameProblem),
      ...specCauses(spec),
      ...problemCauses("spec.installed.version", spec.installed?.version, (version) =>
        parseStrictVersion(version) ? undefined : "must be a version such as 1.2.3",
      ),
    ],
    // The answer depends on which of two rights the asker has, so `answer` checks them.
    requires: () => [],
    async answer(
      { metadata, spec: { installed, resolveOnly = false, ...spec } },
      { log, signal, authorize, warn },
    ) {
      const seesCluster = await authorize(createExtensions).then(
        () => true,
        async (error: unknown) => {
          if (!hasReason(error, "Forbidden")) throw error;
          await authorize(listBundles);
          return false;
        },
      );
      if (!seesCluster)
        warn("you may not create clusterextensions, so this plan is made as if there were no cluster");
      const planner = seesCluster ? fullPlanner : fullPlanner.withoutCluster();
      const reader = seesCluster ? new Snapshot(log) : onlyCatalogs(new Snapshot(log));
      const name = metadata.name || spec.source.catalog.packageName.slice(0, 63).replace(/[-.]+$/, "");
      const existing = metadata.name ? reader.get(clusterExtensions, "", name) : undefined;
      const refused = existing ? changeCauses(spec, existing.spec) : [];
      try {
        if (refused.length > 0)
          throw new ReasonError(
            "InvalidConfiguration",
            refused.map(({ field, message }) => `${field}: ${message}`).join("; "),
          );
        const observed = await planner.observe(reader, name, spec, signal);
        const { history } = observed;
        // A plan with no name is about no extension, whatever one is named after its package.
        if (!metadata.name || (installed && installed.name !== history.installed?.name))
          observed.history = {
            kept: [],
            releases: [],
            namespace: history.namespace,
            installed: installed && findRecord(observed, installed),
          };
        return JSON.stringify(await answerPlan(planner, observed, resolveOnly));
      } catch (error) {
        if (error instanceof ReasonError) return JSON.stringify({ blockers: [toBlocker(error)] });
        throw error instanceof ClusterError
          ? unavailable(`the cluster cannot be read: ${error.message}`)
          : error;
      }
    },
  });
}

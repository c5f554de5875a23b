import { forbiddenValue, problemCauses } from "../generic/causes.ts";
import { conditionsField, findCondition, reconciledStatus, statusColumn } from "../generic/conditions.ts";
import type { Cause } from "../generic/errors.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import { keyedList, list, object, optional, text, textList, timestamp } from "../generic/schema/fields.ts";
import { teardownRules } from "../objectdeployment/teardown-rules.ts";
import {
  bundleName,
  bundleNameFields,
  type ExtensionSpec,
  extensionGroupName,
  extensionNameProblem,
  extensionSpecFields,
  specCauses,
} from "./extension-spec.ts";

export const clusterExtensions = storedKind({
  group: extensionGroupName,
  kind: "ClusterExtension",
  plural: "clusterextensions",
  namespaced: false,
  description:
    "Installs an operator from the catalogs, and keeps it upgraded. Whoever may write one can do anything in the cluster, unless the server requires impersonation.",
  properties: {
    spec: object("What to install.", extensionSpecFields),
    status: optional(
      reconciledStatus(
        "Ready sums up Installed, Progressing and Available. Deprecated sums up PackageDeprecated, ChannelDeprecated and BundleDeprecated.",
        {
          install: object("What was last rolled out in full.", {
            bundle: object("The installed bundle.", {
              ...bundleNameFields,
              release: optional(text("Which rebuild of that version it is.")),
            }),
          }),
          pendingUpgrade: bundleName("The next upgrade, while it waits for approval."),
          targetBundle: bundleName(
            "The bundle that is being rolled out or is blocked, unless it is the installed one.",
          ),
          failedUpgrade: object("The upgrade that was rolled back. Another bundle or a refresh clears it.", {
            ...bundleNameFields,
            message: text("What it was waiting for when its deadline passed."),
            failedAt: timestamp("When it was given up."),
          }),
          revisions: list(
            "The versions that a rollback can reach, oldest first. The last is the installed one.",
            object("A bundle that a kept revision holds.", {
              ...bundleNameFields,
              catalog: optional(text("The ClusterCatalog that it came from.")),
            }),
          ),
          requiredBy: textList("The extensions that require its package or one of its APIs."),
          activeRevisions: keyedList(
            "The ClusterObjectSets that hold its objects, oldest first.",
            object("A revision.", {
              name: text("The name of the ClusterObjectSet."),
              conditions: optional(conditionsField("Its conditions, while it is rolling out.")),
            }),
            ["name"],
          ),
          contentDigests: textList(
            "The digests of the bundles that Chandler has stored, so that repairs and rollbacks need no registry.",
          ),
        },
      ),
    ),
  },
  selectableFields: ["spec.namespace", "spec.source.catalog.packageName"],
  columns: [
    {
      name: "Installed Bundle",
      description: "The installed bundle.",
      value: ({ status }) => status?.install?.bundle.name,
    },
    { name: "Version", description: "Its version.", value: ({ status }) => status?.install?.bundle.version },
    ...["Installed", "Progressing", "Ready", "Available"].map((type) => ({
      name: type,
      description: `The status of the ${type} condition.`,
      value: ({ status }: { status?: Parameters<typeof findCondition>[0] }) =>
        findCondition(status, type)?.status,
    })),
    {
      name: "Pending Version",
      description: "The version that is rolling out, is blocked or waits for approval.",
      value: ({ status }) => (status?.pendingUpgrade ?? status?.targetBundle)?.version,
    },
    {
      name: "Reason",
      description: "The reason of the Ready condition, or RequiresApproval.",
      value({ status }) {
        const ready = findCondition(status, "Ready");
        return ready?.status === "True" && status?.pendingUpgrade ? "RequiresApproval" : ready?.reason;
      },
    },
    ageColumn,
    {
      name: "Pending",
      wide: true,
      description: "The upgrade that waits for approval.",
      value: ({ status }) => status?.pendingUpgrade?.name,
    },
    { ...statusColumn, wide: true },
  ],
  ...teardownRules,
  validate: ({ metadata, spec }, old) => [
    ...problemCauses("metadata.name", metadata.name, extensionNameProblem),
    ...specCauses(spec),
    ...(old ? changeCauses(spec, old.spec) : []),
  ],
  warnings: ({ spec }) => serviceAccountWarnings(spec),
  deletionWarnings: ({ metadata, status }, { propagationPolicy }) =>
    status?.requiredBy && propagationPolicy !== "Orphan"
      ? [describeUninstall(metadata.name, status.requiredBy)]
      : [],
  content: ({ status }) => status?.contentDigests ?? [],
});

export type ClusterExtension = ObjectOf<typeof clusterExtensions>;

export const usesHelm = ({ install }: ExtensionSpec): boolean => install?.runtime === "Helm";

export const describeUninstall = (name: string, requiredBy: string[]): string =>
  `${name} is being uninstalled, though it is required by ${requiredBy.join(", ")}`;

function serviceAccountWarnings({ serviceAccount, install }: ExtensionSpec): string[] {
  return serviceAccount && !install?.impersonate
    ? [
        "spec.serviceAccount has no effect; to install as that account, set spec.install.impersonate.serviceAccountName",
      ]
    : [];
}

export function changeCauses(spec: ExtensionSpec, old: ExtensionSpec): Cause[] {
  const immutable = "field is immutable; delete the extension and create it again";
  const changes: [isChanged: boolean, field: string, why: string][] = [
    [spec.namespace !== old.namespace, "spec.namespace", immutable],
    [
      spec.source.catalog.packageName !== old.source.catalog.packageName,
      "spec.source.catalog.packageName",
      immutable,
    ],
    [
      !!spec.serviceAccount && !!old.serviceAccount && spec.serviceAccount.name !== old.serviceAccount.name,
      "spec.serviceAccount.name",
      "it can be removed, but not changed",
    ],
    [
      usesHelm(spec) && !usesHelm(old),
      "spec.install.runtime",
      "an extension migrates from Helm, but not to it",
    ],
  ];
  return changes.filter(([isChanged]) => isChanged).map(([, field, why]) => forbiddenValue(field, why));
}

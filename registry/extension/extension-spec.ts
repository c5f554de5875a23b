// ClusterExtension and ExtensionPlan share this spec.
import type { TObject } from "typebox";
import { parseConstraint } from "../../lib/versions/constraint.ts";
import { parseCauses, problemCauses, requiredValue } from "../generic/causes.ts";
import type { Cause } from "../generic/errors.ts";
import { dnsLabelProblem, dnsSubdomainProblem } from "../generic/names.ts";
import {
  choice,
  flag,
  freeObject,
  integer,
  list,
  object,
  optional,
  type Static,
  text,
  textList,
} from "../generic/schema/fields.ts";
import { labelSelectorCauses, labelSelectorFields } from "../generic/selectors/label-selector.ts";
import { crdUpgradeSafety, crdUpgradeSafetyCauses } from "./checks/crd-fields.ts";

export const extensionGroupName = "extension.chandler.dev";

const catalogFilter = object("Which bundles may be installed.", {
  packageName: text("The package. It cannot change."),
  version: optional(
    text(
      "A version or a range, such as `>=1.2, <2`. Chandler reaches an exact version through each upgrade in between, or rolls back to it if status.revisions lists it.",
      { maxLength: 64 },
    ),
  ),
  channels: optional(
    textList("Only bundles and upgrade edges of these channels. The default is all.", { maxItems: 256 }),
  ),
  selector: optional(object("Only catalogs with these labels. The default is all.", labelSelectorFields)),
  upgradeConstraintPolicy: optional(
    choice(
      "CatalogProvided follows the catalog's upgrade edges. SelfCertified allows any jump, downwards too.",
      ["CatalogProvided", "SelfCertified"],
      { default: "CatalogProvided" },
    ),
  ),
});

const install = object("How the bundle is installed.", {
  preflight: optional(object("Checks that run before anything is applied.", { crdUpgradeSafety })),
  crdDeletionPolicy: optional(
    choice(
      "What becomes of a CRD on uninstall, or when an upgrade drops it. IfUnused, the default, keeps one that has objects.",
      ["IfUnused", "Delete", "Keep"],
    ),
  ),
  collisionProtection: optional(
    choice(
      "What happens when an object exists already. Prevent, the default, refuses it; IfNoController adopts it unless something else controls it; None always adopts it.",
      ["Prevent", "IfNoController", "None"],
    ),
  ),
  onImmutableChange: optional(
    choice(
      "What happens when a field changes that the cluster does not let change. Replace, the default, deletes the object and creates it again, unless it holds data. Block refuses the bundle.",
      ["Replace", "Block"],
    ),
  ),
  missingAPIs: optional(
    choice(
      "What happens to monitoring, console and autoscaler objects whose API the cluster does not serve. Skip, the default, leaves them out until it does. Block refuses the bundle.",
      ["Skip", "Block"],
    ),
  ),
  runtime: optional(
    choice(
      "ObjectDeployment, the default, rolls out in probed phases. Helm keeps a standard release, and may be changed to ObjectDeployment.",
      ["ObjectDeployment", "Helm"],
    ),
  ),
  impersonate: optional(
    object("Makes every write for this extension, teardown included, as a service account.", {
      serviceAccountName: text(
        "The account, in spec.namespace. An ExtensionPlan lists the rights that it needs.",
      ),
    }),
  ),
  userRoles: optional(flag("Adds roles for the bundle's CRDs that aggregate into admin, edit and view.")),
  webhookConfigurations: optional(
    list(
      "Other names for the bundle's webhook configurations. `chandler migrate olm-v0` lists those that OLM v0 gave, so that they are adopted in place.",
      object("The configuration of one webhook.", {
        kind: choice("Its kind.", ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"]),
        webhook: text("The webhook, whose name the configuration would otherwise have."),
        name: text("The name of the configuration."),
      }),
      { maxItems: 256 },
    ),
  ),
});

export const extensionSpecFields = {
  namespace: optional(
    text(
      "Where the operator runs. It must exist, and cannot change. Without it, the namespace that the bundle suggests is created, and deleted with the extension.",
    ),
  ),
  serviceAccount: optional(
    object("Ignored; accepted so that manifests of OLM v1 apply. See install.impersonate.", {
      name: text("The name of a service account, which is ignored. It can be removed, but not changed."),
    }),
  ),
  source: object("Where the bundle comes from.", {
    sourceType: choice("The type of the source.", ["Catalog"]),
    catalog: catalogFilter,
  }),
  install: optional(install),
  upgrade: optional(
    object("When upgrades happen.", {
      approval: optional(
        choice(
          "Automatic, the default, upgrades at once. With Manual, an upgrade waits in status.pendingUpgrade.",
          ["Automatic", "Manual"],
        ),
      ),
      approvedBundle: optional(
        text("The name of a bundle. Approves the whole path up to it.", { maxLength: 253 }),
      ),
      onFailure: optional(
        choice(
          "What happens when an upgrade misses its progress deadline. Hold, the default, keeps working on it. Rollback returns to the installed bundle, and records the upgrade in status.failedUpgrade.",
          ["Hold", "Rollback"],
        ),
      ),
    }),
  ),
  dependencies: optional(
    object("How the bundle's requirements, and those of other extensions, are treated.", {
      policy: optional(
        choice(
          "Require, the default, waits until they are met. Install creates a ClusterExtension for each package that is missing.",
          ["Require", "Install"],
        ),
      ),
      ignoreDependents: optional(flag("Upgrades even past what other extensions require of this one.")),
    }),
  ),
  config: optional(
    object("Settings for the bundle, checked against it once it is resolved.", {
      configType: choice("Where the settings are.", ["Inline"]),
      inline: freeObject(
        "watchNamespace, the one namespace that the operator watches; and deploymentConfig, with env, envFrom, volumes, volumeMounts, imagePullSecrets, tolerations, resources, nodeSelector, affinity and annotations for its deployments.",
      ),
    }),
  ),
  progressDeadlineMinutes: optional(
    integer(
      "A rollout that is not complete after this long has failed; see upgrade.onFailure. With Rollback the default is 10, and otherwise there is no deadline.",
      {
        format: "int32",
        minimum: 10,
        maximum: 720,
      },
    ),
  ),
  suspend: optional(flag("Stops upgrades and drift repair. Deletion still uninstalls.")),
};

export type ExtensionSpec = Static<TObject<typeof extensionSpecFields>>;
export type CatalogFilter = Static<typeof catalogFilter>;

export const bundleName = (description: string): TObject<typeof bundleNameFields> =>
  object(description, bundleNameFields);

export const bundleNameFields = {
  name: text("The bundle's name."),
  version: text("Its version."),
};

type BundleName = Static<TObject<typeof bundleNameFields>>;

export const nameOf = ({ name, version }: BundleName): BundleName => ({ name, version });

export const immutableChangePolicyOf = ({ install }: ExtensionSpec): "Replace" | "Block" =>
  install?.onImmutableChange ?? "Replace";

export const rollsBack = ({ upgrade }: ExtensionSpec): boolean => upgrade?.onFailure === "Rollback";

/** A rollback needs a deadline, so it brings the default one of a Kubernetes Deployment. */
export const deadlineMinutesOf = (spec: ExtensionSpec): number | undefined =>
  spec.progressDeadlineMinutes ?? (rollsBack(spec) ? 10 : undefined);

/** The name is a label value on every installed object. */
export function extensionNameProblem(name: string): string | undefined {
  return name.length > 63 ? "must be at most 63 characters" : undefined;
}

export function specCauses({ namespace, serviceAccount, source, install, config }: ExtensionSpec): Cause[] {
  const { packageName, version, channels = [], selector = {} } = source.catalog;
  const field = "spec.source.catalog";
  const levels = {
    "spec.install": install,
    "spec.install.preflight.crdUpgradeSafety": install?.preflight?.crdUpgradeSafety,
    "spec.config.inline": config?.inline,
  };
  return [
    ...problemCauses("spec.namespace", namespace, dnsLabelProblem),
    ...problemCauses("spec.serviceAccount.name", serviceAccount?.name, dnsSubdomainProblem),
    ...problemCauses(
      "spec.install.impersonate.serviceAccountName",
      install?.impersonate?.serviceAccountName,
      dnsSubdomainProblem,
    ),
    ...(install?.impersonate && !namespace
      ? [requiredValue("spec.namespace", "it must hold the account of spec.install.impersonate")]
      : []),
    ...problemCauses(`${field}.packageName`, packageName, dnsSubdomainProblem),
    ...parseCauses(`${field}.version`, version || undefined, parseConstraint),
    ...channels.flatMap((channel, index) =>
      problemCauses(`${field}.channels[${index}]`, channel, ({ length }) =>
        length > 0 && length <= 253 ? undefined : "must be 1 to 253 characters",
      ),
    ),
    ...crdUpgradeSafetyCauses(
      "spec.install.preflight.crdUpgradeSafety",
      install?.preflight?.crdUpgradeSafety,
    ),
    ...labelSelectorCauses(`${field}.selector`, selector),
    ...(install?.webhookConfigurations ?? []).flatMap(({ kind, name }, index, all) =>
      problemCauses(`spec.install.webhookConfigurations[${index}].name`, name, () =>
        all.findIndex((other) => other.kind === kind && other.name === name) < index
          ? "may be given to only one webhook"
          : dnsSubdomainProblem(name),
      ),
    ),
    ...Object.entries(levels)
      .filter(([, level]) => level && Object.keys(level).length === 0)
      .map(([path]) => requiredValue(path, "it may not be empty; set a field in it, or leave it out")),
  ];
}

// This file declares the status of an ExtensionPlan.
import {
  choice,
  flag,
  freeObject,
  list,
  object,
  optional,
  type Static,
  text,
  textList,
} from "../../generic/schema/fields.ts";
import { crdFinding } from "../checks/crd-fields.ts";
import { bundleName, bundleNameFields } from "../extension-spec.ts";

const blocker = object("Something that stops the install.", {
  reason: text("The reason that the extension's Ready condition would have."),
  message: text("What is wrong, and what to do."),
});

const dependency = object("Something that the bundle requires.", {
  type: text("The catalog property that asks for it, such as olm.package.required."),
  requirement: text("What is required."),
  met: flag("Whether it is there."),
  message: text("How it is met, or what to do."),
});

const install = object("A package that is installed as a dependency.", {
  package: text("The package, after which its ClusterExtension is named."),
  ...bundleNameFields,
  catalog: text("The ClusterCatalog that offers it."),
  namespace: optional(text("Where it is installed. Absent when it gets the namespace that it suggests.")),
  requiredBy: textList("The packages that require it."),
});

const change = object("What happens to one object.", {
  action: choice(
    "Replace deletes the object and creates it again, because an immutable field changes. A dropped CRD follows crdDeletionPolicy.",
    ["Create", "Update", "Replace", "Delete"],
  ),
  apiVersion: text("Its API version."),
  kind: text("Its kind."),
  namespace: optional(text("Its namespace.")),
  name: text("Its name."),
  fields: optional(
    list(
      "The first 50 fields that an update or a replacement changes. A Secret's values are left out.",
      object("A field.", {
        path: text("Where it is. An item of a list goes by its name, if it has one."),
        before: optional(text("Its value now, as JSON, cut at 200 characters.")),
        after: optional(text("Its value afterwards.")),
      }),
    ),
  ),
});

const permission = object("What one subject may do with one resource.", {
  subject: text("Such as `ServiceAccount team/manager`, or `aggregated into edit`."),
  namespace: optional(text("Where it holds. Absent for the whole cluster.")),
  apiGroup: optional(text("The API group; empty for the core group.")),
  resource: optional(text("The resource.")),
  resourceName: optional(text("The one object that it is limited to.")),
  nonResourceURL: optional(text("A URL path, in place of a resource.")),
  role: optional(text("A role from outside the bundle that is bound, in place of a resource and verbs.")),
  verbs: optional(textList("The verbs.")),
});

export const planStatus = object("The answer.", {
  bundle: optional(
    object(
      "The next bundle as OLM v1 would choose it. It is absent for a rollback, and for an exact version that is more than one upgrade away; see path.",
      {
        ...bundleNameFields,
        catalog: optional(text("The ClusterCatalog that offers it.")),
        image: optional(text("Its image.")),
      },
    ),
  ),
  path: optional(
    list(
      "Every step to the end; empty when the installed bundle stays. The fields below are for the first.",
      bundleName("A step."),
    ),
  ),
  phases: optional(
    list(
      "What would be applied, in order.",
      object("Objects that are applied together.", {
        name: text("The name of the phase."),
        objects: list("Whole manifests, but for the data of Secrets.", freeObject("A manifest.")),
      }),
    ),
  ),
  vouchedBy: optional(
    object("The signature that covers the bundle's content. Absent when none does.", {
      signature: choice(
        "Catalog if the signed catalog names the bundle by digest or embeds it; Bundle if its own image is signed.",
        ["Catalog", "Bundle"],
      ),
      key: text("The key of the catalog's spec.verify that signed."),
    }),
  ),
  images: optional(
    textList("The images that the operator runs or refers to, after the catalog's imageMirrors."),
  ),
  changes: optional(list("How the objects differ from those of the live revision.", change)),
  permissions: optional(
    object("How the permissions that the bundle grants differ.", {
      gained: list("What is allowed afterwards, and is not now.", permission),
      lost: list("What is allowed now, and not afterwards.", permission),
    }),
  ),
  installerRBAC: optional(
    list(
      "With spec.install.impersonate, the roles and bindings that the account needs, for the bundle and for what installs lists.",
      freeObject("A manifest."),
    ),
  ),
  dependencies: optional(list("What the bundle requires.", dependency)),
  installs: optional(
    list("With dependencies.policy Install, what is installed first, in that order.", install),
  ),
  crdFindings: optional(list("Risky changes to CRDs.", crdFinding)),
  warnings: optional(textList("What is worth knowing, and stops nothing.")),
  blockers: optional(list("Empty when the install would go ahead.", blocker)),
});

export type Dependency = Static<typeof dependency>;
export type Install = Static<typeof install>;
export type Change = Static<typeof change>;
export type Permission = Static<typeof permission>;
export type PlanStatus = Static<typeof planStatus>;

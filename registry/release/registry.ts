import { parseCauses } from "../generic/causes.ts";
import { readyColumn, reconciledStatus } from "../generic/conditions.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import { choice, flag, integer, object, optional, text } from "../generic/schema/fields.ts";
import {
  checkRegistryAddress,
  localReference,
  nameCauses,
  pullAccessFields,
  referenceCauses,
  releaseGroupName,
} from "./fields.ts";
import { noEffectWarnings } from "./warnings.ts";

const useFeed = "to scan a registry, create a ComponentFeed with spec.scan";
const notScanned = `Has no effect: ${useFeed}.`;

export const registries = storedKind({
  group: releaseGroupName,
  kind: "Registry",
  plural: "registries",
  namespaced: true,
  description: "An OCI registry that charts are pushed to, or that targets pull from.",
  properties: {
    spec: object("Its address and logins.", {
      hostname: text("host[:port], which a path may follow, as in registry.example:5000/team."),
      plainHTTP: optional(flag("Whether it is reached without TLS.")),
      solarSecretRef: optional(
        localReference(
          "The Secret to push with, in the Target's namespace: a Docker config, or username and password. An open registry needs none.",
        ),
      ),
      targetPullSecretName: pullAccessFields.pullSecretName,
      targetCertSecretName: pullAccessFields.certSecretName,
      targetProvider: pullAccessFields.provider,
      targetServiceAccountName: pullAccessFields.serviceAccountName,
      keepCharts: optional(
        integer(
          "How many bootstrap charts of each Target to keep. Older ones are deleted, with the release charts that only they use. If unset, nothing is deleted.",
          { format: "int32", minimum: 1 },
        ),
      ),
      scanInterval: optional(text(notScanned)),
      webhookPath: optional(text(notScanned)),
      flavor: optional(choice(notScanned, ["zot", "generic"])),
    }),
    status: optional(
      reconciledStatus(
        "Ready holds, unless deletion waits for its users. PruneFailed appears while keepCharts cannot delete.",
        {},
      ),
    ),
  },
  selectableFields: ["spec.hostname"],
  columns: [
    { name: "Hostname", description: "The registry's address.", value: ({ spec }) => spec.hostname },
    ageColumn,
    { ...readyColumn, wide: true },
  ],
  validate: ({ spec }) => [
    ...parseCauses("spec.hostname", spec.hostname, checkRegistryAddress),
    ...referenceCauses("spec.solarSecretRef", spec.solarSecretRef),
    ...nameCauses("spec", spec, ["targetPullSecretName", "targetCertSecretName", "targetServiceAccountName"]),
  ],
  warnings: (registry, old) =>
    noEffectWarnings(registry, old, {
      "spec.scanInterval": useFeed,
      "spec.webhookPath": useFeed,
      "spec.flavor": useFeed,
    }),
});

export type ChartRegistry = ObjectOf<typeof registries>;

import { parseVersionFilter } from "../../artifacts/formats/ocm/choose-version.ts";
import { checkRepositoryPath } from "../../artifacts/formats/ocm/repository-spec.ts";
import { parseConstraint } from "../../lib/versions/constraint.ts";
import { parseCauses, problemCauses } from "../generic/causes.ts";
import { readyColumn, reconciledStatus, statusColumn } from "../generic/conditions.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import { dnsSubdomainProblem } from "../generic/names.ts";
import { choice, freeObject, integer, object, optional, text } from "../generic/schema/fields.ts";
import { discoveryGroupName, effectiveOCMConfig, polledCauses, polledFields } from "./polled-fields.ts";
import { verifyCauses, verifyField } from "./verify-fields.ts";

export const components = storedKind({
  group: discoveryGroupName,
  kind: "Component",
  plural: "components",
  namespaced: true,
  description:
    "An OCM component to follow. Its newest matching version is fetched and verified with all that it references.",
  properties: {
    spec: object("Which component, and which of its versions.", {
      repositoryRef: object("The Repository, in this namespace.", { name: text("The Repository's name.") }),
      component: text("The name of the component, such as ocm.software/service-catalog."),
      semver: text("One version, or a range such as `>=1.2, <2` whose highest match is taken."),
      semverFilter: optional(
        text("A regular expression that a version must also match. It is not anchored."),
      ),
      downgradePolicy: optional(
        choice("Whether a version below the current one may be taken.", ["Deny", "Allow"], {
          default: "Deny",
        }),
      ),
      verify: verifyField(
        "Signatures that the component in spec.component must all carry. Every reference must then carry a digest.",
      ),
      onMissingReference: optional(
        choice(
          "Fail keeps the last good graph; Ignore goes on, and lists what is missing in each result.",
          ["Fail", "Ignore"],
          { default: "Fail" },
        ),
      ),
      ...polledFields,
    }),
    status: optional(
      reconciledStatus(
        "Ready says how the last resolution went. After a failure the last good graph stays.",
        {
          component: object("The version that was resolved.", {
            repositorySpec: freeObject("Where it was found."),
            component: text("The name of the component."),
            version: text("The version."),
            digest: object("The digest of the normalised descriptor.", {
              hashAlgorithm: text("The hash."),
              normalisationAlgorithm: text("The normalisation."),
              value: text("The digest, in hex."),
            }),
          }),
          graph: object("The stored graph that Discoveries read.", {
            digest: text("The digest under which it is stored."),
            components: integer("The number of component versions, the root included."),
            unresolved: integer("The number of referenced component versions that were not found."),
          }),
          effectiveOCMConfig,
        },
      ),
    ),
  },
  selectableFields: ["spec.component", "spec.repositoryRef.name"],
  columns: [
    { name: "Component", description: "The name of the component.", value: ({ spec }) => spec.component },
    {
      name: "Version",
      description: "The version that was resolved.",
      value: ({ status }) => status?.component?.version,
    },
    {
      name: "Graph",
      type: "integer",
      description: "The number of component versions.",
      value: ({ status }) => status?.graph?.components,
    },
    readyColumn,
    statusColumn,
    ageColumn,
  ],
  validate: ({ metadata, spec }) => [
    ...problemCauses("spec.repositoryRef.name", spec.repositoryRef.name, dnsSubdomainProblem),
    ...parseCauses("spec.component", spec.component, (name) => checkRepositoryPath(name, "a component name")),
    ...parseCauses("spec.semver", spec.semver, parseConstraint),
    ...parseCauses("spec.semverFilter", spec.semverFilter, parseVersionFilter),
    ...verifyCauses("spec.verify", spec.verify),
    ...polledCauses(metadata.namespace, spec),
  ],
  content: ({ status }) => [status?.graph?.digest],
});

export type Component = ObjectOf<typeof components>;

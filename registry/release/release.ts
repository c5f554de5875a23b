import { parseConstraint } from "../../lib/versions/constraint.ts";
import { exactlyOneOf, invalidValue, parseCauses, problemCauses } from "../generic/causes.ts";
import { findCondition, reconciledStatus } from "../generic/conditions.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import { dnsLabelProblem, dnsSubdomainProblem } from "../generic/names.ts";
import { flag, freeObject, integer, object, optional, text } from "../generic/schema/fields.ts";
import { labelSelectorCauses, labelSelectorFields } from "../generic/selectors/label-selector.ts";
import {
  failedJobTTL,
  maxValuesBytes,
  reference,
  referenceCauses,
  releaseGroupName,
  sizeCauses,
} from "./fields.ts";

export const releases = storedKind({
  group: releaseGroupName,
  kind: "Release",
  plural: "releases",
  namespaced: true,
  description: "A component version with values. It is published once a ReleaseBinding ties it to a Target.",
  properties: {
    spec: object("What to release. Set componentVersionRef or follow.", {
      componentVersionRef: optional(reference("The ComponentVersion.")),
      follow: optional(
        object("Takes the newest matching ComponentVersion of this namespace.", {
          component: text("Their componentRef.name, or the OCM name that a ComponentFeed derives it from.", {
            pattern: "[A-Za-z0-9]",
            maxLength: 1024,
          }),
          semver: optional(text("A range such as `>=1.2, <2`. By default, any version but a pre-release.")),
        }),
      ),
      suspend: optional(flag("Keeps follow at the version that it has.")),
      targetNamespace: optional(
        text("Where the chart is installed on the target. It is created if need be."),
      ),
      values: optional(freeObject("Helm values. They reach the chart verbatim.")),
      uniqueName: optional(
        text("A Target takes one Release of each unique name; by default the component's name. Immutable."),
      ),
      priority: optional(integer("The higher one wins a conflict.", { format: "int32", default: 0 })),
      antiAffinity: optional(
        object(
          "Selects, by label, the Releases that may not share a Target with this one.",
          labelSelectorFields,
        ),
      ),
      failedJobTTL,
    }),
    status: optional(
      reconciledStatus("ComponentVersionResolved and Ready say whether the version exists and may be used.", {
        componentVersion: text("The name of the ComponentVersion in use."),
        effectiveUniqueName: text("spec.uniqueName, or else the component's name."),
      }),
    ),
  },
  selectableFields: ["spec.componentVersionRef.name", "status.componentVersion"],
  columns: [
    {
      name: "ComponentVersion Ref",
      description: "The ComponentVersion that is named or followed.",
      value: ({ spec, status }) => spec.componentVersionRef?.name ?? status?.componentVersion,
    },
    {
      name: "Status",
      description: "The reason of the ComponentVersionResolved condition.",
      value: ({ status }) => findCondition(status, "ComponentVersionResolved")?.reason ?? "Unknown",
    },
    ageColumn,
  ],
  validate: ({ spec }, old) => [
    ...exactlyOneOf("spec", spec, ["componentVersionRef", "follow"]),
    ...referenceCauses("spec.componentVersionRef", spec.componentVersionRef),
    ...parseCauses("spec.follow.semver", spec.follow?.semver, parseConstraint),
    ...problemCauses("spec.targetNamespace", spec.targetNamespace || undefined, dnsLabelProblem),
    ...sizeCauses("spec.values", spec.values, maxValuesBytes),
    ...problemCauses("spec.uniqueName", spec.uniqueName || undefined, dnsSubdomainProblem),
    ...(old && (old.spec.uniqueName ?? "") !== (spec.uniqueName ?? "")
      ? [invalidValue("spec.uniqueName", spec.uniqueName ?? "", "field is immutable")]
      : []),
    ...labelSelectorCauses("spec.antiAffinity", spec.antiAffinity ?? {}),
  ],
});

export type Release = ObjectOf<typeof releases>;

import { problemCauses } from "../generic/causes.ts";
import { findCondition, readyColumn, reconciledStatus, statusColumn } from "../generic/conditions.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import { flag, integer, object, optional, textMap } from "../generic/schema/fields.ts";
import {
  groupNameProblem,
  immutableChangePolicy,
  impersonate,
  impersonateCauses,
  objectDeploymentGroupName,
  rolloutCauses,
  rolloutFields,
} from "./rollout-fields.ts";
import { teardownRules } from "./teardown-rules.ts";

export const clusterObjectDeployments = storedKind({
  group: objectDeploymentGroupName,
  kind: "ClusterObjectDeployment",
  plural: "clusterobjectdeployments",
  namespaced: false,
  description:
    "Rolls objects out in phases. Each change of its template or account makes a new ClusterObjectSet. Whoever may write one can do anything in the cluster, unless the server requires impersonation.",
  properties: {
    spec: object("What to roll out.", {
      template: object("The next revision.", {
        metadata: optional(
          object("Copied to the ClusterObjectSet, not to its objects.", {
            labels: optional(textMap("Its labels.", { maxProperties: 32 })),
            annotations: optional(textMap("Its annotations.", { maxProperties: 32 })),
          }),
        ),
        spec: object("The objects, and when they are ready.", rolloutFields),
      }),
      revisionHistoryLimit: optional(
        integer("How many archived revisions are kept.", {
          format: "int32",
          minimum: 0,
          maximum: 50,
          default: 5,
        }),
      ),
      progressDeadlineMinutes: optional(
        integer(
          "A revision that is not complete after this long is reported as failed. Work on it goes on.",
          { format: "int32", minimum: 1, maximum: 720 },
        ),
      ),
      suspend: optional(flag("Stops new revisions, applying and repairing. Deletion still tears down.")),
      impersonate: optional(impersonate),
      onImmutableChange: optional(
        immutableChangePolicy(
          "What happens when a manifest changes an immutable field. Block, the default, reports it. Replace deletes the object and creates it again, unless it may hold data. Changing this makes no new revision.",
        ),
      ),
    }),
    status: optional(
      reconciledStatus(
        "Available says whether some revision works; Progressing and Ready, how the newest is doing.",
        {},
      ),
    ),
  },
  columns: [
    {
      name: "Available",
      description: "Whether some revision works.",
      value: ({ status }) => findCondition(status, "Available")?.status,
    },
    readyColumn,
    statusColumn,
    ageColumn,
  ],
  ...teardownRules,
  validate: ({ metadata, spec }) => [
    ...problemCauses("metadata.name", metadata.name, groupNameProblem),
    ...impersonateCauses(spec.impersonate),
    ...rolloutCauses("spec.template.spec", spec.template.spec),
  ],
});

export type ClusterObjectDeployment = ObjectOf<typeof clusterObjectDeployments>;

import { jsonEqual } from "../../lib/json/deep.ts";
import { forbiddenValue, invalidValue, problemCauses } from "../generic/causes.ts";
import { findCondition, readyColumn, reconciledStatus, statusColumn } from "../generic/conditions.ts";
import type { Cause } from "../generic/errors.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import {
  choice,
  flag,
  integer,
  keyedList,
  list,
  object,
  optional,
  type Static,
  text,
  textList,
  timestamp,
} from "../generic/schema/fields.ts";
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

const setSpec = object(
  "One revision of a group of objects. Only lifecycleState, suspend, impersonate and onImmutableChange can change.",
  {
    group: text("Revisions with the same group hand their objects on to each other."),
    revision: integer("A higher revision takes objects over from a lower one.", {
      minimum: 1,
      maximum: 9_999_999_999,
    }),
    lifecycleState: choice(
      "Archived removes the objects that no other revision took over. It cannot be undone.",
      ["Active", "Archived"],
    ),
    suspend: optional(flag("Stops applying and repairing. Deletion still tears down.")),
    impersonate: optional(impersonate),
    onImmutableChange: optional(
      immutableChangePolicy(
        "What happens when a manifest changes an immutable field. Block reports it. Replace deletes the object and creates it again, unless it may hold data. The default is the setting of the set's deployment, or else Block.",
      ),
    ),
    ...rolloutFields,
  },
);

const observedPhase = object("The state of one phase.", {
  name: text("The name of the phase."),
  status: choice("How far it is.", [
    "Pending",
    "Reconciling",
    "Replacing",
    "Stabilizing",
    "Ready",
    "Superseded",
    "PreconditionsNotMet",
    "InvalidSpecification",
    "Archiving",
    "Archived",
    "Unknown",
  ]),
  message: optional(text("What it waits for.")),
  lastTransitionTime: timestamp("When status last changed."),
  digest: text(
    "The digest of its manifests when they were first read. If the manifests change afterwards, the revision stops.",
  ),
  completedAt: optional(timestamp("When it was first ready.")),
  objects: optional(
    list(
      "Its objects, recorded before any is applied, so that teardown needs no Secret.",
      object("An object.", {
        apiVersion: text("Its API version."),
        kind: text("Its kind."),
        namespace: optional(text("Its namespace.")),
        name: text("Its name."),
      }),
    ),
  ),
  objectDetails: optional(
    list(
      "The objects that hold the phase up.",
      object("An object.", {
        group: text("Its API group."),
        resource: text("Its resource; its kind while the cluster does not serve that."),
        namespace: optional(text("Its namespace.")),
        name: text("Its name."),
        messages: textList("What is wrong with it."),
      }),
    ),
  ),
});

export type ObservedPhase = Static<typeof observedPhase>;

export const clusterObjectSets = storedKind({
  group: objectDeploymentGroupName,
  kind: "ClusterObjectSet",
  plural: "clusterobjectsets",
  namespaced: false,
  description:
    "One immutable revision of a phased rollout, named GROUP-REVISION. Whoever may write one can do anything in the cluster, unless the server requires impersonation.",
  properties: {
    spec: setSpec,
    status: optional(
      reconciledStatus("Ready says whether every object is applied and passes its probes.", {
        completedAt: timestamp("When every object was ready for the first time."),
        objectCounts: object("How far the rollout has come.", {
          total: integer("The number of objects in all phases."),
          present: integer("The number of objects that exist in the cluster."),
          synced: integer("The number of objects that match this revision's manifests."),
          ready: integer(
            "The number of objects that pass their probes, those that a later revision took over included.",
          ),
        }),
        observedPhases: keyedList("The phases, in order.", observedPhase, ["name"]),
      }),
    ),
  },
  selectableFields: ["spec.group", "spec.lifecycleState"],
  columns: [
    { name: "State", description: "Active or Archived.", value: ({ spec }) => spec.lifecycleState },
    {
      name: "Objects",
      description: "How many objects are ready, of all.",
      value: ({ status: { objectCounts: counts } = {} }) => counts && `${counts.ready}/${counts.total}`,
    },
    readyColumn,
    {
      name: "Reason",
      description: "The reason of the Ready condition.",
      value: ({ status }) => findCondition(status, "Ready")?.reason,
    },
    ageColumn,
    { ...statusColumn, wide: true },
  ],
  ...teardownRules,
  validate: ({ metadata: { name }, spec }, old) => [
    ...problemCauses("spec.group", spec.group, groupNameProblem),
    ...(name === `${spec.group}-${spec.revision}`
      ? []
      : [invalidValue("metadata.name", name, `must be ${spec.group}-${spec.revision}`)]),
    ...impersonateCauses(spec.impersonate),
    ...(old ? changeCauses(spec, old.spec) : rolloutCauses("spec", spec)),
  ],
});

export type ClusterObjectSet = ObjectOf<typeof clusterObjectSets>;

function changeCauses(spec: Static<typeof setSpec>, old: Static<typeof setSpec>): Cause[] {
  const fixed = ["group", "revision", "phases", "progressionProbes", "collisionProtection"] as const;
  return [
    ...fixed
      .filter((key) => !jsonEqual(spec[key], old[key]))
      .map((key) => forbiddenValue(`spec.${key}`, "field is immutable; make a new revision")),
    ...(old.lifecycleState === "Archived" && spec.lifecycleState !== "Archived"
      ? [forbiddenValue("spec.lifecycleState", "an archived revision cannot become active again")]
      : []),
  ];
}

export const isActive = ({ metadata, spec }: ClusterObjectSet): boolean =>
  spec.lifecycleState === "Active" && !metadata.deletionTimestamp;

import { member } from "../../lib/json/object.ts";
import { problemCauses } from "../generic/causes.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import { dnsLabelProblem } from "../generic/names.ts";
import type { Reader } from "../generic/reads/snapshot.ts";
import { choice, list, object, text } from "../generic/schema/fields.ts";
import { releaseGroupName } from "./fields.ts";

const group = choice("The API group.", [releaseGroupName]);
/** This table gives the kind that each kind may refer to in another namespace. */
const referents = {
  Release: "ComponentVersion",
  Target: "Registry",
  ReleaseBinding: "Target",
  Profile: "Target",
};
const bounds = { minItems: 1, maxItems: 256 };

export const referenceGrants = storedKind({
  group: releaseGroupName,
  kind: "ReferenceGrant",
  plural: "referencegrants",
  namespaced: true,
  description: "Lets objects of other namespaces refer to objects of this one.",
  properties: {
    spec: object("Objects of the kinds in spec.from may refer to objects of the kinds in spec.to.", {
      from: list(
        "Who may refer.",
        object("A kind in a namespace.", {
          group,
          kind: text("Release, Target, ReleaseBinding or Profile.", { minLength: 1 }),
          namespace: text("The namespace."),
        }),
        bounds,
      ),
      to: list(
        "What they may refer to.",
        object("A kind.", { group, kind: text("ComponentVersion, Registry or Target.", { minLength: 1 }) }),
        bounds,
      ),
    }),
  },
  columns: [
    {
      name: "From",
      description: "Who may refer.",
      value: ({ spec }) => spec.from.map(({ namespace, kind }) => `${namespace}/${kind}`).join(","),
    },
    {
      name: "To",
      description: "What they may refer to.",
      value: ({ spec }) => spec.to.map(({ kind }) => kind).join(","),
    },
    ageColumn,
  ],
  validate: ({ spec }) =>
    spec.from.flatMap(({ namespace }, index) =>
      problemCauses(`spec.from[${index}].namespace`, namespace, dnsLabelProblem),
    ),
  warnings: ({ spec }) => {
    const isPair = (from: { kind: string }, to: { kind: string }): boolean =>
      member(referents, from.kind) === to.kind;
    const idle = [
      ...spec.from.flatMap((from, index) =>
        spec.to.some((to) => isPair(from, to)) ? [] : `spec.from[${index}]`,
      ),
      ...spec.to.flatMap((to, index) =>
        spec.from.some((from) => isPair(from, to)) ? [] : `spec.to[${index}]`,
      ),
    ];
    const pairs = Object.entries(referents).map((pair) => pair.join(" to "));
    return idle.map((field) => `${field} has no effect: references lead only from ${pairs.join(", ")}`);
  },
});

export type ReferenceGrant = ObjectOf<typeof referenceGrants>;

/** A Side is one end of a reference. */
export interface Side {
  kind: string;
  namespace: string;
}

export function isGranted(reader: Reader, from: Side, to: Side): boolean {
  if (from.namespace === to.namespace) return true;
  return reader
    .list(referenceGrants, to.namespace)
    .some(
      ({ spec }) =>
        spec.from.some(({ kind, namespace }) => kind === from.kind && namespace === from.namespace) &&
        spec.to.some(({ kind }) => kind === to.kind),
    );
}

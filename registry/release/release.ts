import { compileExpression } from "../../lib/cel/on-demand.ts";
import { parseConstraint } from "../../lib/versions/constraint.ts";
import { exactlyOneOf, invalidValue, parseCauses, problemCauses } from "../generic/causes.ts";
import { findCondition, reconciledStatus } from "../generic/conditions.ts";
import { ageColumn, type ObjectOf, type Reader, storedKind } from "../generic/kind.ts";
import { dnsLabelProblem, dnsSubdomainProblem } from "../generic/names.ts";
import type { KubeObject } from "../generic/object-meta.ts";
import {
  flag,
  freeObject,
  integer,
  list,
  object,
  optional,
  text,
  timestamp,
} from "../generic/schema/fields.ts";
import { labelSelectorCauses, labelSelectorFields } from "../generic/selectors/label-selector.ts";
import { componentVersions, describeInstallation } from "./component-version.ts";
import {
  deletionPolicy,
  dependsOn,
  dependsOnCauses,
  failedJobTTL,
  maxValuesBytes,
  type Reference,
  reference,
  referenceCauses,
  releaseGroupName,
  sizeCauses,
} from "./fields.ts";
import { type HelmSettings, helmSettings, helmSettingsCauses } from "./helm-settings.ts";
import { followedName } from "./names.ts";
import { isGranted } from "./reference-grant.ts";
import { type Installation, noEffectWarnings, reinstallWarnings } from "./warnings.ts";

export const maxHistory = 5;

const usedVersion = object("A version that the Release used.", {
  componentVersion: text("The name of the ComponentVersion."),
  namespace: optional(text("Its namespace, if that is not the Release's.")),
  version: text("Its tag."),
  time: timestamp("When the Release last moved to it."),
});

export const releaseSpec = object("What to release. Set componentVersionRef or follow.", {
  componentVersionRef: optional(reference("The ComponentVersion.")),
  follow: optional(
    object("Takes the newest matching ComponentVersion.", {
      component: text(
        "The component to follow, by its OCM name or by the componentRef.name of its ComponentVersions.",
        {
          pattern: "[A-Za-z0-9]",
          maxLength: 1024,
        },
      ),
      semver: optional(text("A range such as `>=1.2, <2`. By default, any version but a pre-release.")),
      namespace: optional(
        text(
          "The namespace of the ComponentVersions; the Release's own by default. Another one must hold a ReferenceGrant that allows it.",
        ),
      ),
    }),
  ),
  suspend: optional(flag("Stops spec.follow from moving to another version.")),
  targetNamespace: optional(text("Where the chart is installed on the target. It is created if need be.")),
  values: optional(freeObject("Helm values. They reach the chart verbatim.")),
  overrides: optional(
    list(
      "Values for some Targets. Each that matches goes over values, in order.",
      object("Values, and the Targets that get them.", {
        targetSelector: object("Selects Targets by label. An empty one selects all.", labelSelectorFields),
        values: freeObject("Helm values. Maps are merged, and lists are replaced."),
      }),
      { maxItems: 256 },
    ),
  ),
  computedValues: optional(
    text("CEL over target, component and resources, which gives a map that goes over all other values."),
  ),
  helmRelease: optional(helmSettings),
  dependsOn,
  deletionPolicy,
  uniqueName: optional(
    text("A Target takes one Release of each unique name; by default the component's name. Immutable."),
  ),
  priority: optional(
    integer("Decides conflicts of uniqueName and antiAffinity on a Target: the higher priority wins.", {
      format: "int32",
      default: 0,
    }),
  ),
  antiAffinity: optional(
    object("Selects, by label, the Releases that may not share a Target with this one.", labelSelectorFields),
  ),
  failedJobTTL,
});

export const releases = storedKind({
  group: releaseGroupName,
  kind: "Release",
  plural: "releases",
  namespaced: true,
  description: "A component version with values. It is published once a ReleaseBinding ties it to a Target.",
  properties: {
    spec: releaseSpec,
    status: optional(
      reconciledStatus("ComponentVersionResolved and Ready say whether the version exists and may be used.", {
        componentVersion: text("The name of the ComponentVersion in use."),
        effectiveUniqueName: text("spec.uniqueName, or else the component's name."),
        history: list(
          `The last ${maxHistory} versions that it used, the present one first. A ComponentFeed keeps them.`,
          usedVersion,
        ),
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
    ...problemCauses("spec.follow.namespace", spec.follow?.namespace || undefined, dnsLabelProblem),
    ...problemCauses("spec.targetNamespace", spec.targetNamespace || undefined, dnsLabelProblem),
    ...sizeCauses("spec.values", spec.values, maxValuesBytes),
    ...sizeCauses("spec.overrides", spec.overrides, maxValuesBytes),
    ...(spec.overrides ?? []).flatMap(({ targetSelector }, index) =>
      labelSelectorCauses(`spec.overrides[${index}].targetSelector`, targetSelector),
    ),
    ...parseCauses("spec.computedValues", spec.computedValues || undefined, (source) =>
      compileExpression(source, ["target", "component", "resources"]),
    ),
    ...helmSettingsCauses("spec.helmRelease", spec.helmRelease),
    ...dependsOnCauses("spec.dependsOn", spec.dependsOn),
    ...problemCauses("spec.uniqueName", spec.uniqueName || undefined, dnsSubdomainProblem),
    ...(old && (old.spec.uniqueName ?? "") !== (spec.uniqueName ?? "")
      ? [invalidValue("spec.uniqueName", spec.uniqueName ?? "", "field is immutable")]
      : []),
    ...labelSelectorCauses("spec.antiAffinity", spec.antiAffinity ?? {}),
  ],
  warnings: (release, old, reader) => [
    ...noEffectWarnings(release, old, {
      "spec.failedJobTTL": "rendering needs no Job",
      "spec.suspend": !release.spec.follow && "it only holds spec.follow at its version",
      "spec.helmRelease.rollback.recreate": "Flux ignores it since 2.8",
      "spec.helmRelease.install.createNamespace":
        !release.spec.targetNamespace && "spec.targetNamespace is not set",
    }),
    ...(old ? reinstallWarnings(readInstallation(release, reader), readInstallation(old, reader)) : []),
  ],
});

export type Release = ObjectOf<typeof releases>;

interface Installable extends Pick<KubeObject, "metadata"> {
  spec: {
    componentVersionRef?: Reference;
    follow?: { component: string };
    targetNamespace?: string;
    helmRelease?: HelmSettings;
  };
}

function readInstallation({ metadata: { namespace = "" }, spec }: Installable, reader: Reader): Installation {
  const ref = spec.componentVersionRef;
  const source = { kind: componentVersions.kind, namespace: ref?.namespace || namespace };
  // Without a grant, a warning would tell what another namespace holds.
  const version =
    ref &&
    isGranted(reader, { kind: "Release", namespace }, source) &&
    reader.get(componentVersions, source.namespace, ref.name);
  return {
    ...(version
      ? describeInstallation(version.spec)
      : { component: spec.follow && followedName(spec.follow.component) }),
    targetNamespace: spec.targetNamespace ?? "",
    "helmRelease.releaseName": spec.helmRelease?.releaseName ?? "",
  };
}

type ReleaseUser = Pick<KubeObject, "metadata"> & { spec: { releaseRef: Reference } };

/** Warns when a new releaseRef hands an application over to a Release that Flux cannot upgrade it to. */
export function handoverWarnings(user: ReleaseUser, old: ReleaseUser | undefined, reader: Reader): string[] {
  const [now, before] = [user, old].map((one): Installation | undefined => {
    const release = one && reader.get(releases, one.metadata.namespace ?? "", one.spec.releaseRef.name);
    const installation = release && readInstallation(release, reader);
    return (
      installation && { "unique name": release.spec.uniqueName || installation.component, ...installation }
    );
  });
  if (!now || !before) return [];
  const isSameApplication =
    now["unique name"] === before["unique name"] || now.component === before.component;
  return isSameApplication ? reinstallWarnings(now, before) : [];
}

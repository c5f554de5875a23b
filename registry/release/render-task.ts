import type { TObject } from "typebox";
import { isTag } from "../../artifacts/formats/oci/reference.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { parseLooseVersion } from "../../lib/versions/version.ts";
import { invalidValue, parseCauses, problemCauses, unionCauses } from "../generic/causes.ts";
import { findCondition, reconciledStatus } from "../generic/conditions.ts";
import type { Cause } from "../generic/errors.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import { dnsLabelProblem, dnsSubdomainProblem } from "../generic/names.ts";
import { choice, flag, freeObject, object, optional, type Static, text } from "../generic/schema/fields.ts";
import {
  checkRegistryAddress,
  checkRepository,
  contentCauses,
  deletionPolicy,
  dependsOn,
  dependsOnCauses,
  entrypoint,
  failedJobTTL,
  localReference,
  mapOf,
  nameCauses,
  pullAccessFields,
  referenceCauses,
  releaseGroupName,
  resourceCauses,
  resourceFields,
} from "./fields.ts";
import { checkFluxDuration, helmSettings, helmSettingsCauses } from "./helm-settings.ts";
import { noEffectWarnings } from "./warnings.ts";

const chart = object("What Chart.yaml says.", {
  name: text("The chart's name."),
  description: optional(text("Its description.")),
  version: text("Its version, which is semver."),
  appVersion: optional(text("The version of the application in it.")),
});

const pulledFields = { ...resourceFields, ...pullAccessFields };
const pulledResource = object("An artifact in a registry.", pulledFields);

const entry = object("A release chart in a registry.", {
  ...pulledFields,
  chartName: optional(text("The name in its Chart.yaml, if that is not the last part of the repository.")),
  timeout: optional(text("How long Flux waits for it.")),
  dependsOn,
});

/** A chart never changes, so managedFields need not list its fields. A fleet has thousands of tasks. */
const atomic = { "x-kubernetes-map-type": "atomic" } as const;

const releaseChart = object(
  "A chart that has Flux install one component version. Immutable.",
  {
    chart,
    input: object("Becomes the chart's values.yaml.", {
      component: localReference("The component."),
      resources: mapOf("Its artifacts, by name.", pulledResource),
      entrypoint,
    }),
    targetNamespace: optional(text("Where the entrypoint is installed.")),
    values: optional(freeObject("The entrypoint's Helm values.")),
    helmRelease: optional(helmSettings),
    deletionPolicy,
  },
  atomic,
);

const bootstrapChart = object(
  "A chart that has Flux install release charts. Immutable.",
  {
    chart,
    input: object("Becomes the chart's values.yaml.", {
      releases: mapOf("The release charts, by unique name.", entry),
      userdata: optional(freeObject("Passed to each of them as the value userdata.")),
    }),
  },
  atomic,
);

export type PulledResource = Static<TObject<typeof pulledFields>>;
export type Entry = Static<typeof entry>;
export type ReleaseChart = Static<typeof releaseChart>;
export type BootstrapChart = Static<typeof bootstrapChart>;

export const renderTasks = storedKind({
  group: releaseGroupName,
  kind: "RenderTask",
  plural: "rendertasks",
  shortNames: ["rtask"],
  namespaced: true,
  description: "Renders one Helm chart of Flux objects and keeps it pushed. Targets create these.",
  properties: {
    spec: object("The chart, and where it goes.", {
      type: choice("Whether spec.release or spec.bootstrap is set. Immutable.", ["release", "bootstrap"]),
      release: optional(releaseChart),
      bootstrap: optional(bootstrapChart),
      baseURL: text("The registry: host[:port], which a path may follow."),
      repository: text("The path below it."),
      tag: text("The tag. One that holds something else is never overwritten."),
      plainHTTP: optional(flag("Whether the registry is reached without TLS.")),
      pushSecretRef: optional(
        object("The Secret to push with, in this namespace.", {
          name: text("Its name."),
          dockerConfigOnly: optional(
            flag("Refuses a bare username and password, which would be sent to whatever baseURL says."),
          ),
        }),
      ),
      failedJobTTL,
      ownerKind: optional(text("The kind of the object that asked for the chart.")),
      ownerName: optional(text("Its name.")),
      ownerNamespace: optional(text("Its namespace.")),
    }),
    status: optional(
      reconciledStatus(
        "JobScheduled holds once it is handled, Ready and JobSucceeded once the chart is pushed, and JobFailed while that fails.",
        {
          chartURL: text("Where the chart is, as oci://HOST/PATH:TAG."),
          digest: text("The digest of its manifest."),
        },
      ),
    ),
  },
  selectableFields: ["spec.type", "spec.ownerName"],
  columns: [
    { name: "Owner Kind", description: "The kind that asked for it.", value: ({ spec }) => spec.ownerKind },
    { name: "Owner Name", description: "The object that asked for it.", value: ({ spec }) => spec.ownerName },
    {
      name: "Status",
      description: "The reason of the Ready condition.",
      value: ({ status }) => findCondition(status, "Ready")?.reason ?? "Pending",
    },
    ageColumn,
    { name: "Chart", wide: true, description: "The pushed chart.", value: ({ status }) => status?.chartURL },
  ],
  validate: ({ spec }, old) => [
    ...unionCauses("spec", spec, ["release", "bootstrap"]),
    ...(["type", "release", "bootstrap"] as const)
      .filter((key) => old && !jsonEqual(old.spec[key], spec[key]))
      .map((key) => invalidValue(`spec.${key}`, spec[key], "field is immutable")),
    ...(spec.release ? releaseCauses(spec.release) : []),
    ...(spec.bootstrap ? bootstrapCauses(spec.bootstrap) : []),
    ...parseCauses("spec.baseURL", spec.baseURL, checkRegistryAddress),
    ...parseCauses("spec.repository", spec.repository, (path) => checkRepository(`registry.example/${path}`)),
    ...problemCauses("spec.tag", spec.tag, (tag) =>
      isTag(tag.replaceAll("+", "_")) ? undefined : "must be an OCI tag, such as v0.0.1",
    ),
    ...referenceCauses("spec.pushSecretRef", spec.pushSecretRef),
  ],
  warnings: (task, old) => noEffectWarnings(task, old, { "spec.failedJobTTL": "rendering needs no Job" }),
});

export type RenderTask = ObjectOf<typeof renderTasks>;

function chartCauses(field: string, { name, version }: Static<typeof chart>): Cause[] {
  return [
    ...problemCauses(`${field}.name`, name, dnsSubdomainProblem),
    ...(parseLooseVersion(version) ? [] : [invalidValue(`${field}.version`, version, "must be semver")]),
  ];
}

function releaseCauses({ chart: metadata, input, targetNamespace, helmRelease }: ReleaseChart): Cause[] {
  return [
    ...chartCauses("spec.release.chart", metadata),
    ...referenceCauses("spec.release.input.component", input.component),
    ...contentCauses("spec.release.input", input),
    ...problemCauses("spec.release.targetNamespace", targetNamespace || undefined, dnsLabelProblem),
    ...helmSettingsCauses("spec.release.helmRelease", helmRelease),
  ];
}

function bootstrapCauses({ chart: metadata, input }: BootstrapChart): Cause[] {
  return [
    ...chartCauses("spec.bootstrap.chart", metadata),
    ...Object.entries(input.releases).flatMap(([name, resource]) => publishedCauses(name, resource)),
  ];
}

/** Returns what is wrong with one entry of a bootstrap chart. */
export function publishedCauses(uniqueName: string, resource: Entry): Cause[] {
  const field = "spec.bootstrap.input.releases";
  return [
    ...problemCauses(field, uniqueName, dnsSubdomainProblem),
    ...resourceCauses(`${field}.${uniqueName}`, resource),
    ...nameCauses(`${field}.${uniqueName}`, resource, ["chartName"]),
    ...parseCauses(`${field}.${uniqueName}.timeout`, resource.timeout, checkFluxDuration),
    ...dependsOnCauses(`${field}.${uniqueName}.dependsOn`, resource.dependsOn),
  ];
}

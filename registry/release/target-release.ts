import { ageColumn, type Row, viewKind } from "../generic/kind.ts";
import { rowName } from "../generic/reads/view-rows.ts";
import { choice, object, optional, text, timestamp } from "../generic/schema/fields.ts";
import { releaseGroupName } from "./fields.ts";
import { type Target, targets } from "./target.ts";

function buildRows({ metadata: { name: target, labels }, status }: Target): Row[] {
  return (status?.releases ?? []).map(({ uniqueName, release, component, wave, published, desired }) => {
    const { digest, state, version, time, message } =
      status?.reports?.find((report) => report.uniqueName === uniqueName) ?? {};
    const spec = {
      target,
      release,
      component,
      published: published && { version: published.version, chartURL: published.chartURL },
      desired,
      wave,
      reported: { state: (digest === published?.digest && state) || "Unknown", version, time, message },
    };
    return {
      name: rowName(target, uniqueName),
      labels,
      fields: { spec },
      body: () => JSON.stringify({ spec }),
    };
  });
}

export const targetReleases = viewKind({
  group: releaseGroupName,
  kind: "TargetRelease",
  plural: "targetreleases",
  shortNames: ["trel"],
  namespaced: true,
  description: "One release of one Target, named TARGET:UNIQUENAME, with the Target's labels. Read-only.",
  properties: {
    spec: object("What the Target has, should have and has reported.", {
      target: text("The Target."),
      release: optional(text("The Release, as NAMESPACE/NAME if it is in another namespace.")),
      component: optional(text("The component.")),
      published: optional(
        object("What the Target's bootstrap chart holds.", {
          version: optional(text("The component's version.")),
          chartURL: text("The release chart."),
        }),
      ),
      desired: optional(object("What the Release asks for.", { version: text("The component's version.") })),
      wave: optional(text("The Target's wave, if the Release's Profile has a rollout.")),
      reported: object("The latest that the Target's Flux has reported.", {
        state: choice("Unknown while there is no report on the published chart.", [
          "Installed",
          "Failed",
          "Unknown",
        ]),
        version: optional(text("The version that the last report was about.")),
        time: optional(timestamp("When Flux made that report.")),
        message: optional(text("Flux's message.")),
      }),
    }),
  },
  selectableFields: ["spec.target", "spec.release", "spec.component"],
  columns: [
    { name: "Release", description: "The Release.", value: ({ spec }) => spec.release },
    {
      name: "Published",
      description: "The version that is pushed.",
      value: ({ spec }) => spec.published?.version,
    },
    {
      name: "Desired",
      description: "The version of the Release.",
      value: ({ spec }) => spec.desired?.version,
    },
    { name: "Wave", description: "The Target's wave.", value: ({ spec }) => spec.wave ?? "" },
    { name: "Reported", description: "What Flux has said.", value: ({ spec }) => spec.reported.state },
    { ...ageColumn, wide: true },
    {
      name: "Message",
      wide: true,
      description: "Flux's message.",
      value: ({ spec }) => spec.reported.message ?? "",
    },
  ],
  source: targets,
  nameFields: ["spec.target"],
  rows: buildRows,
});

// This file renders the chart of a RenderTask. The same input always gives the same digest.
import { type FluxRelease, renderFluxTemplate } from "../../artifacts/formats/chart/flux.ts";
import { type ChartFiles, packageChart } from "../../artifacts/formats/chart/package.ts";
import { stringifyYaml } from "../../artifacts/formats/chart/yaml-text.ts";
import type { Artifact } from "../../artifacts/formats/oci/artifact.ts";
import { hasLeadingZero } from "../../lib/versions/version.ts";
import { parseResourceTag } from "./fields.ts";
import { shortHash, truncateWithHash } from "./names.ts";
import type { BootstrapChart, Entry, PulledResource, ReleaseChart, RenderTask } from "./render-task.ts";

export const componentKey = "chandler.dev/component";
const releaseKey = "chandler.dev/release";

export async function renderChart({ release, bootstrap }: RenderTask["spec"]): Promise<Artifact> {
  if (release) return packageChart(release.chart, renderReleaseFiles(release));
  const chart = bootstrap as BootstrapChart;
  return packageChart(chart.chart, renderBootstrapFiles(chart));
}

/** Returns the version, and so the tag, of a release chart with this content. */
export function computeReleaseVersion(release: Omit<ReleaseChart, "chart">, description: object): string {
  const hash = shortHash([description, renderReleaseFiles(release)]);
  // Semver forbids a pre-release that is a number with a leading zero.
  return `v0.0.0-${hasLeadingZero(hash) ? `f${hash.slice(1)}` : hash}`;
}

export function chartUrlOf({ baseURL, repository, tag }: RenderTask["spec"]): string {
  return `oci://${baseURL}/${repository}:${tag}`;
}

function renderFiles(input: object, releases: FluxRelease[]): ChartFiles {
  return {
    ".helmignore": ".git/\n",
    "values.yaml": stringifyYaml(input),
    "templates/release.yaml": renderFluxTemplate(releases),
  };
}

function named(key: string, name: string): Pick<FluxRelease, "name" | "labels" | "annotations"> {
  return { name, labels: { [key]: truncateWithHash(name, 63) }, annotations: { [key]: name } };
}

function renderReleaseFiles(release: Omit<ReleaseChart, "chart">): ChartFiles {
  const { input, targetNamespace, values, helmRelease, deletionPolicy } = release;
  const resource = input.resources[input.entrypoint.resourceName] as PulledResource;
  return renderFiles(input, [
    {
      ...named(componentKey, input.component.name),
      source: { ...resource, ref: parseResourceTag(resource.tag), interval: "4m" },
      targetNamespace: targetNamespace || undefined,
      baseValues: resource.helm?.valuesTemplate,
      values,
      settings: helmRelease,
      isKept: deletionPolicy === "Orphan",
    },
  ]);
}

function renderBootstrapFiles({ input }: BootstrapChart): ChartFiles {
  const { releases, userdata } = input;
  const pairs = Object.keys(releases)
    .sort()
    .map((name): FluxRelease => {
      const entry = releases[name] as Entry;
      return {
        ...named(releaseKey, name),
        source: { ...entry, ref: { semver: entry.tag }, interval: "10m" },
        values: userdata && { userdata },
        settings: { timeout: entry.timeout },
        dependsOn: entry.dependsOn,
      };
    });
  return renderFiles(input, pairs);
}

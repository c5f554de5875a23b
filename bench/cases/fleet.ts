// A new version reaches a fleet whose Targets have ten Releases each.
import { cpSync } from "node:fs";
import type { Profile } from "../../registry/release/profile.ts";
import type { Target } from "../../registry/release/target.ts";
import { type Chart, pullCharts, pushCharts } from "../fleet/pushes.ts";
import { measureLatency, poll, range } from "../load.ts";
import { timeOnCleanDisk, withRegistry } from "../registry.ts";
import type { Run, Side } from "../run.ts";
import { using } from "../servers.ts";
import { type Api, harness } from "../support.ts";

const apiVersion = "release.chandler.dev/v1alpha1";
const base = `/apis/${apiVersion}/namespaces/default`;
const applications = ["shop", "mail", ...range(8).map((number) => `service-${number}`)];
/** Of the two applications that get a new version, mail is alike on all Targets, and shop differs on each. */
const changes = [
  { name: "mail", figure: "fleetEqual", scaleFigure: "scaleFleetEqual" },
  { name: "shop", figure: "fleetWaves", scaleFigure: "scaleFleetWaves" },
] as const;

function add(api: Api, kind: string, name: string, spec: object, labels?: object): Promise<unknown> {
  const plural = `${kind.toLowerCase().replace(/y$/, "ie")}s`;
  return api.create(`${base}/${plural}`, { apiVersion, kind, metadata: { name, labels }, spec });
}

function addVersion(api: Api, name: string, tag: string): Promise<unknown> {
  return add(api, "ComponentVersion", `${name}-${tag}`, {
    componentRef: { name },
    tag,
    resources: {
      chart: { repository: `registry.example/charts/${name}`, tag },
      image: { repository: `registry.example/images/${name}`, tag },
    },
    entrypoint: { resourceName: "chart", type: "helm" },
  });
}

/** Waits until the Profile counts this many bindings as ready. */
function waitForProfile(api: Api, name: string, test: (readyTargets: number) => boolean): Promise<void> {
  const probe = async (): Promise<boolean> =>
    test((await api.get<Profile>(`${base}/profiles/${name}`)).status?.readyTargets ?? 0);
  return poll(`the Profile ${name}`, probe, 50);
}

async function buildFleet(api: Api, hostname: string, size: number): Promise<void> {
  for (const number of range(size)) {
    const ring = number < 0.02 * size ? "canary" : number < 0.2 * size ? "early" : "late";
    const spec = { renderRegistryRef: { name: "charts" }, userdata: { domain: `site-${number}.example` } };
    await add(api, "Target", `site-${number}`, spec, { ring });
  }
  const waves = ["canary", "early"].map((ring) => ({
    name: ring,
    targetSelector: { matchLabels: { ring } },
  }));
  for (const name of applications) {
    await addVersion(api, name, "1.0.0");
    await add(api, "Release", name, {
      follow: { component: name },
      targetNamespace: name,
      values: { replicas: 2, resources: { limits: { cpu: "500m", memory: "256Mi" } } },
      computedValues: name === "shop" ? '{"host": "shop." + target.userdata.domain}' : undefined,
    });
    const rollout = name === "shop" ? { waves } : undefined;
    await add(api, "Profile", name, { releaseRef: { name }, targetSelector: {}, rollout });
  }
  // The Registry comes last, so that each Target starts with one bootstrap chart.
  for (const name of applications) await api.ready(`${base}/profiles/${name}`);
  await add(api, "Registry", "charts", { hostname, plainHTTP: true });
  for (const name of applications) await waitForProfile(api, name, (count) => count === size);
}

/** Returns the charts that brought the new version, and throws unless each Target has it. */
async function findPushed(api: Api, name: string): Promise<Chart[]> {
  const { items } = await api.get<{ items: Target[] }>(`${base}/targets`);
  const urls = items.flatMap(({ metadata, status }) => {
    const { published } = status?.releases?.find(({ uniqueName }) => uniqueName === name) ?? {};
    if (published?.version !== "2.0.0" || !status?.chartURL)
      throw new Error(`${metadata.name} does not have the new version of ${name}`);
    return [published.chartURL, status.chartURL];
  });
  return pullCharts([...new Set(urls)]);
}

/** The large fleet is Chandler's own side. The small one is only the baseline of the figures on scaling. */
async function measureFleet({ record, start }: Run, side: Side, size: number): Promise<void> {
  const isLarge = side === "own";
  const [folder, copy] = [harness.scratch(), harness.scratch()];
  const pushed = new Map<string, Chart[]>();
  const measure = (host: string): Promise<void> =>
    using(start(), async (server) => {
      const { api, endpoint } = server;
      await buildFleet(api, host, size);
      if (isLarge) cpSync(folder, copy, { recursive: true });
      for (const { name, figure, scaleFigure } of changes) {
        const elapsedMs = await timeOnCleanDisk(async () => {
          await addVersion(api, name, "2.0.0");
          await waitForProfile(api, name, (count) => count < size);
          await waitForProfile(api, name, (count) => count === size);
        });
        pushed.set(name, await findPushed(api, name));
        record(scaleFigure, side, elapsedMs);
        if (isLarge) record(figure, side, elapsedMs);
      }
      const isWhole = ({ items }: { items: object[] }): boolean =>
        items.length === size * applications.length;
      const listMs = await measureLatency(
        endpoint,
        { path: `/apis/${apiVersion}/targetreleases` },
        3,
        isWhole,
      );
      const memory = server.memory("VmHWM");
      record("scaleFleetList", side, listMs);
      record("scaleFleetMemory", side, memory);
      if (!isLarge) return;
      record("fleetList", side, listMs);
      record("fleetMemory", side, memory);
    });
  await withRegistry(measure, folder);
  if (!isLarge) return;
  // The second registry starts from the files that the first had before the new versions.
  await withRegistry(async (host) => {
    for (const { name, figure } of changes)
      record(figure, "baseline", await timeOnCleanDisk(() => pushCharts(host, pushed.get(name) ?? [])));
  }, copy);
}

export async function fleet(run: Run): Promise<void> {
  if (!harness.toolPath("docker-registry")) return run.skip("fleet, which needs docker-registry");
  await measureFleet(run, "baseline", 100);
  await measureFleet(run, "own", 1000);
}

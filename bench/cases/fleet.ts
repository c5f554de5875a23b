// A new version reaches a fleet whose Targets have ten Releases each. See docs/guides/fleet.md.
import { cpSync } from "node:fs";
import type { Profile } from "../../registry/release/profile.ts";
import type { Target } from "../../registry/release/target.ts";
import { type Chart, pullCharts, pushCharts } from "../fleet/pushes.ts";
import { measureLatency, poll, range, timed } from "../load.ts";
import { withRegistry } from "../registry.ts";
import { rounded } from "../results.ts";
import type { Run } from "../run.ts";
import { using } from "../servers.ts";
import { type Api, harness } from "../support.ts";

const apiVersion = "release.chandler.dev/v1alpha1";
const base = `/apis/${apiVersion}/namespaces/default`;
const applications = ["shop", "mail", ...range(8).map((number) => `service-${number}`)];
/** Of the two applications that get a new version, mail is alike on all Targets, and shop differs on each. */
const changes = { mail: "equal values, all at once", shop: "values of its own, in three waves" };

/** A Measurement holds milliseconds or MiB, by their title. */
type Measurement = Map<string, number>;

/** The registry syncs each file, and would otherwise pay for what was written before. */
async function timeOnCleanDisk(work: () => Promise<unknown>): Promise<number> {
  await harness.run("sync", []);
  return timed(work);
}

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

export async function measureFleet(start: Run["start"], size: number): Promise<Measurement> {
  const figures: Measurement = new Map();
  const [folder, copy] = [harness.scratch(), harness.scratch()];
  const pushed = new Map<string, Chart[]>();
  const measure = (host: string): Promise<void> =>
    using(start(), async (server) => {
      const { api, endpoint } = server;
      figures.set("Building the fleet, ms", await timed(() => buildFleet(api, host, size)));
      cpSync(folder, copy, { recursive: true });
      for (const [name, title] of Object.entries(changes)) {
        const elapsedMs = await timeOnCleanDisk(async () => {
          await addVersion(api, name, "2.0.0");
          await waitForProfile(api, name, (count) => count < size);
          await waitForProfile(api, name, (count) => count === size);
        });
        figures.set(`New version, ${title}, ms`, elapsedMs);
        pushed.set(title, await findPushed(api, name));
      }
      const isWhole = ({ items }: { items: object[] }): boolean =>
        items.length === size * applications.length;
      const list = { path: `/apis/${apiVersion}/targetreleases` };
      figures.set("LIST of all TargetReleases, ms", await measureLatency(endpoint, list, 3, isWhole));
      figures.set("Memory at the peak, MiB", server.memory("VmHWM"));
    });
  await withRegistry(measure, folder);
  // The second registry starts from the files that the first had before the new versions.
  await withRegistry(async (host) => {
    for (const [title, charts] of pushed)
      figures.set(`The registry alone, ${title}, ms`, await timeOnCleanDisk(() => pushCharts(host, charts)));
  }, copy);
  return figures;
}

export async function fleet({ start, skip }: Pick<Run, "start" | "skip">): Promise<void> {
  if (!harness.toolPath("docker-registry")) return skip("fleet, which needs docker-registry");
  const [small, large] = [await measureFleet(start, 100), await measureFleet(start, 1000)];
  console.log("\n| Case | 100 Targets | 1,000 Targets | Ratio |\n| --- | --- | --- | --- |");
  for (const [title, value] of large) {
    const tenth = small.get(title) ?? Number.NaN;
    console.log(`| ${title} | ${rounded(tenth)} | ${rounded(value)} | ${rounded(value / tenth)}× |`);
  }
  for (const title of Object.values(changes)) {
    const [own = 0, alone = 0] = ["New version", "The registry alone"].map((side) =>
      large.get(`${side}, ${title}, ms`),
    );
    console.log(
      `\nWith ${title}, 1,000 Targets take ${rounded(own / alone)} times as long as the registry alone.`,
    );
  }
}

// These functions read charts from one registry and push them to another, with as little work as a client can do.
import { request } from "undici";
import { range } from "../load.ts";

const manifestType = "application/vnd.oci.image.manifest.v1+json";
/** Chandler pushes this many charts of one namespace at once. */
const pushers = 16;

export interface Chart {
  repository: string;
  tag: string;
  manifest: Buffer;
  blobs: { digest: string; bytes: Buffer }[];
}

async function send(
  method: "GET" | "POST" | "PUT",
  url: string,
  body?: Buffer,
  type = "application/octet-stream",
): Promise<{ bytes: Buffer; location: string }> {
  const reply = await request(url, { method, body, headers: { accept: manifestType, "content-type": type } });
  const bytes = Buffer.from(await reply.body.arrayBuffer());
  if (reply.statusCode >= 300)
    throw new Error(`${method} ${url} gave ${reply.statusCode}: ${bytes.toString()}`);
  return { bytes, location: String(reply.headers.location) };
}

async function forEachAtOnce<T>(items: T[], work: (item: T) => Promise<unknown>): Promise<void> {
  const queue = items.values();
  await Promise.all(
    range(pushers).map(async () => {
      for (const item of queue) await work(item);
    }),
  );
}

export async function pullCharts(urls: string[]): Promise<Chart[]> {
  const charts: Chart[] = [];
  await forEachAtOnce(urls, async (url) => {
    const [, host, repository = "", tag = ""] = /^oci:\/\/([^/]+)\/(.+):(.+)$/.exec(url) ?? [];
    const get = async (path: string): Promise<Buffer> =>
      (await send("GET", `http://${host}/v2/${repository}/${path}`)).bytes;
    const manifest = await get(`manifests/${tag}`);
    const { config, layers } = JSON.parse(manifest.toString()) as {
      config: { digest: string };
      layers: { digest: string }[];
    };
    const blobs: Chart["blobs"] = [];
    for (const { digest } of [config, ...layers]) blobs.push({ digest, bytes: await get(`blobs/${digest}`) });
    charts.push({ repository, tag, manifest, blobs });
  });
  return charts;
}

/** Sends only the five requests that a push needs, and asks nothing first. */
export function pushCharts(host: string, charts: Chart[]): Promise<void> {
  return forEachAtOnce(charts, async ({ repository, tag, manifest, blobs }) => {
    const base = `http://${host}/v2/${repository}`;
    for (const { digest, bytes } of blobs) {
      const { location } = await send("POST", `${base}/blobs/uploads/`);
      await send("PUT", `${location}&digest=${digest}`, bytes);
    }
    await send("PUT", `${base}/manifests/${tag}`, manifest, manifestType);
  });
}

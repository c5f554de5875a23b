// Request metrics have the names and labels that Kubernetes' own servers use, so that their dashboards fit.
import { Counter, Gauge, Histogram, Registry as Metrics, register } from "prom-client";
import { apiVersionName, type Kind } from "../registry/generic/kind.ts";
import { type App, isClosed, onClose, type Reply, type Request } from "./http.ts";
import type { Traffic } from "./traffic.ts";

const labelNames = ["verb", "dry_run", "group", "version", "resource", "subresource", "scope"] as const;

type Labels = Record<(typeof labelNames)[number], string>;

/** A Series counts the requests that share their labels. Counts are plain numbers until the metrics are read. */
interface Series {
  labels: Labels;
  byCode: Map<number, number>;
  open: number;
}

const allSeries = new Map<string, Series>();
const watchEvents = new Map<Kind, { count: number }>();

const durations = new Histogram({
  name: "apiserver_request_duration_seconds",
  help: "From the arrival of a request to the end of its reply. Watches are left out.",
  labelNames,
  buckets: [0.001, 0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 1, 2, 5, 10, 30, 60],
});

new Counter({
  name: "apiserver_request_total",
  help: "Requests that have ended. Code 499 means that the client left before the reply.",
  labelNames: [...labelNames, "code"],
  collect() {
    this.reset();
    for (const { labels, byCode } of allSeries.values())
      for (const [code, count] of byCode) this.inc({ ...labels, code }, count);
  },
});

new Gauge({
  name: "apiserver_longrunning_requests",
  help: "Open watches.",
  labelNames,
  collect() {
    for (const { labels, open } of allSeries.values()) if (labels.verb === "WATCH") this.set(labels, open);
  },
});

new Counter({
  name: "apiserver_watch_events_total",
  help: "Events sent to watchers, bookmarks included.",
  labelNames: ["group", "version", "resource"],
  collect() {
    this.reset();
    for (const [{ group, plural }, { count }] of watchEvents)
      this.inc({ group, version: apiVersionName, resource: plural }, count);
  },
});

export function watchEventCounter(kind: Kind): { count: number } {
  const tally = watchEvents.get(kind) ?? { count: 0 };
  watchEvents.set(kind, tally);
  return tally;
}

/** Counts a request once it is authenticated and parsed, or has failed to be. */
export function measure(request: Request, reply: Reply, startedAt: number): void {
  const series = findSeries(request);
  series.open++;
  const finish = (): void => {
    const code = reply.raw.headersSent ? reply.statusCode : 499;
    series.open--;
    series.byCode.set(code, (series.byCode.get(code) ?? 0) + 1);
    if (series.labels.verb !== "WATCH")
      durations.observe(series.labels, (performance.now() - startedAt) / 1000);
  };
  if (isClosed(reply)) finish();
  else onClose(reply, finish);
}

const methods = new Set(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]);

/** Labels come only from what is served, never from a client's own text, so the number of series stays bounded. */
function findSeries(request: Request): Series {
  const { info, served } = request;
  const resource = served && info.resource;
  const verb = verbLabel(request);
  const dryRun = resource && request.method !== "GET" && info.parameters.has("dryRun") ? "All" : "";
  const { group = "", plural = "" } = served?.kind ?? {};
  const subresource = served ? served.subresource : routeLabel(request);
  const scope = !resource ? "" : resource.name ? "resource" : resource.namespace ? "namespace" : "cluster";
  const key = `${verb} ${dryRun} ${group} ${plural} ${subresource} ${scope}`;
  let series = allSeries.get(key);
  if (!series) {
    const version = served ? apiVersionName : "";
    const labels = { verb, dry_run: dryRun, group, version, resource: plural, subresource, scope };
    allSeries.set(key, (series = { labels, byCode: new Map(), open: 0 }));
  }
  return series;
}

function verbLabel({ method, headers, info, served }: Request): string {
  const verb = served && info.resource?.verb;
  if (verb === "watch") return "WATCH";
  if (verb === "list") return "LIST";
  if (verb === "patch" && headers["content-type"]?.startsWith("application/apply-patch")) return "APPLY";
  return methods.has(method) ? method : "other";
}

function routeLabel({ routeOptions: { url } }: Request): string {
  return url && url !== "/*" ? url : "";
}

/** Serves the metrics of the process and this server's `own`. The path is authorized like any other. */
export function metricsRoute(app: App, traffic: Traffic, own: Metrics): void {
  new Gauge({
    name: "apiserver_current_inflight_requests",
    help: "Requests in flight, watches aside.",
    labelNames: ["request_kind"],
    registers: [own],
    collect() {
      this.set({ request_kind: "readOnly" }, traffic.inFlight("reads"));
      this.set({ request_kind: "mutating" }, traffic.inFlight("writes") + traffic.inFlight("queries"));
    },
  });
  app.get("/metrics", async (_, reply) =>
    reply.type(own.contentType).send(await Metrics.merge([register, own]).metrics()),
  );
}

// This table gives each figure its title, its baseline and its target.

/** A Target bounds the ratio of Chandler's figure to the baseline's, or the figure itself. */
export type Target = { timesBetter: number } | { timesBaseline: number } | { atMost: number };

export interface Figure {
  table: "peer" | "catalog" | "fleet" | "mirror" | "scale" | "tenants" | "other";
  title: string;
  /** More is better only for the unit "/s". */
  unit: "/s" | "ms" | "MiB" | "%" | "";
  /** Where the rows of a table have different baselines, this field names the row's own. */
  baseline?: string;
  target?: Target;
}

const inTable =
  (table: Figure["table"]) =>
  (title: string, unit: Figure["unit"], target?: Target, baseline?: string): Figure => ({
    table,
    title,
    unit,
    target,
    baseline,
  });
const peer = inTable("peer");
const catalog = inTable("catalog");
const fleet = inTable("fleet");
const mirror = inTable("mirror");
const scale = inTable("scale");
const tenants = inTable("tenants");
const other = inTable("other");

const linear: Target = { timesBaseline: 10 };
/** Differences under 20% are noise. */
const flat: Target = { timesBaseline: 1.2 };

export const tenantLimitMebibytes = 1024;
const loadTitles = {
  releases: "120 Releases of 1 MiB",
  components: "12 Components on a 210 MiB graph",
  list: "A list of 120 results of 20 MiB",
  watchers: "45 watchers that stop reading",
  queries: "260 costly CatalogQueries",
};
export type LoadName = keyof typeof loadTitles;
export const loadNames = Object.keys(loadTitles) as LoadName[];

const measuresOfLoad = {
  memory: tenants("peak memory", "MiB", { atMost: tenantLimitMebibytes }),
  restartMemory: tenants("peak memory after a restart", "MiB", { atMost: tenantLimitMebibytes }),
  failures: tenants("the neighbour's failed writes", "", { atMost: 0 }),
  latency: tenants("the neighbour's p99", "ms", { timesBaseline: 10 }),
};
const loadFigures = Object.fromEntries(
  loadNames.flatMap((load) =>
    Object.entries(measuresOfLoad).map(([measure, figure]) => [
      `tenants.${load}.${measure}`,
      { ...figure, title: `${loadTitles[load]}: ${figure.title}` },
    ]),
  ),
) as Record<`tenants.${LoadName}.${keyof typeof measuresOfLoad}`, Figure>;

export const figures = {
  create: peer("Durable creates, 32 writers", "/s", { timesBetter: 4 }),
  createAndStatus: peer("Creates with a status write each", "/s"),
  statusLag: peer("Last status after a burst of creates", "ms"),
  get: peer("GET, 32 clients", "/s", { timesBetter: 3 }),
  list: peer("LIST of 10,000", "ms", { timesBetter: 4 }),
  labelList: peer("Label LIST, 10 of 10,000", "ms", { timesBetter: 1 }),
  watch: peer("Write to event, 1,000 watchers, p99", "ms", { timesBetter: 1.5 }),
  memory: peer("Memory with 10,000 objects", "MiB", { timesBaseline: 0.4 }),
  memoryAfterLists: peer("Memory after seven LISTs of them", "MiB"),
  restart: peer("Restart to ready", "ms", { timesBaseline: 0.3 }),
  memoryAfterRestart: peer("Memory after that restart", "MiB"),
  change: peer("One change under 200 Discoveries", "ms", { timesBetter: 25 }),
  changeWrites: peer("Writes for that change", "", { atMost: 3 }),
  aggregatedGet: peer("GET through the aggregator", "/s"),
  aggregatedList: peer("LIST through the aggregator", "ms"),

  yamlLoad: catalog("Load, YAML", "ms", { timesBaseline: 1.5 }, "js-yaml alone"),
  jsonLoad: catalog("Load, JSON", "ms", { timesBaseline: 4 }, "`JSON.parse` alone"),
  reload: catalog("Reload after one package changes", "ms", { timesBaseline: 0.1 }, "the full load"),
  bundleGet: catalog("GET of a CatalogBundle", "ms", { timesBaseline: 2 }, "GET of a stored object"),
  query: catalog("CatalogQuery by API, median answer", "ms", { timesBetter: 100 }, "`all` piped into `jq`"),
  largestQuery: catalog("CatalogQuery by API, largest answer", "ms", undefined, "the same"),
  getWhileLoading: catalog("GET during a load, p99", "ms", undefined, "the same when idle"),
  closureFirst: catalog("Solving a closure of 50 packages, first plan", "ms", { atMost: 1000 }),
  closureLater: catalog("Solving a closure of 50 packages, later plans", "ms", { atMost: 1000 }),
  emptyMemory: catalog("Memory before the load", "MiB"),
  loadMemory: catalog("Memory at the peak of the load", "MiB", { atMost: 300e6 / 2 ** 20 }),
  servingMemory: catalog("Memory while serving", "MiB"),
  addedMemory: catalog("Memory that serving the catalog adds", "MiB", { atMost: 40 }),
  catalogDisk: catalog("Data folder", "MiB"),

  fleetEqual: fleet(
    "New version with equal values, all at once",
    "ms",
    { timesBaseline: 2 },
    "the registry alone",
  ),
  fleetWaves: fleet(
    "New version with computed values, in three waves",
    "ms",
    { timesBaseline: 2 },
    "the registry alone",
  ),
  fleetList: fleet("LIST of 10,000 TargetReleases", "ms", { atMost: 1000 }),
  fleetMemory: fleet("Memory at the peak", "MiB", { atMost: 500 }),

  mirror: mirror("Copying 2 GiB of images", "ms", { timesBaseline: 1.5 }, "`crane copy`"),
  mirrorMemory: mirror("Memory at the peak", "MiB", { atMost: 200 }),

  scaleCreate: scale("Objects: create and reconcile all", "ms", linear),
  scaleGet: scale("Objects: GET", "ms", flat),
  scaleList: scale("Objects: LIST", "ms", linear),
  scaleLabelList: scale("Objects: label LIST of 10", "ms", linear),
  scaleRestart: scale("Objects: restart", "ms", linear),
  scaleMemory: scale("Memory with 100,000 objects", "MiB", { atMost: 500 }),
  scaleDisk: scale("Objects: data folder", "MiB", linear),
  scaleLoad: scale("Catalog: load", "ms", linear),
  scaleBundleGet: scale("Catalog: GET of a bundle", "ms", flat),
  scaleLoadMemory: scale("Catalog: memory at the peak", "MiB", linear),
  scaleCatalogMemory: scale("Catalog: memory while serving", "MiB", linear),
  scaleResolve: scale("Graph: resolve", "ms", linear),
  scaleQuestion: scale("Graph: query for every image", "ms", linear),
  scaleGraphMemory: scale("Graph: memory at the peak", "MiB", linear),
  scaleFleetEqual: scale("Fleet: new version, all at once", "ms", linear),
  scaleFleetWaves: scale("Fleet: new version, in waves", "ms", linear),
  scaleFleetList: scale("Fleet: LIST of TargetReleases", "ms", linear),
  scaleFleetMemory: scale("Fleet: memory at the peak", "MiB", linear),

  ...loadFigures,
  tenantsAbandoned: tenants("Extra use of a core once the queries' clients have left", "%", { atMost: 10 }),

  generator: other("The load generator's use of one core", "%"),
  soakWrites: other("Writes", ""),
  soakEvents: other("Events", ""),
} satisfies Record<string, Figure>;

/** These figures are published for a newer Node as well. */
export const headlines: (keyof typeof figures)[] = [
  "create",
  "get",
  "list",
  "watch",
  "memory",
  "restart",
  "change",
  "yamlLoad",
  "jsonLoad",
  "reload",
  "bundleGet",
  "query",
  "addedMemory",
];

/** The soak also has a memory and a disk figure for each fifth of its time. */
export type FigureName = keyof typeof figures | `soak${"Memory" | "Disk"}${1 | 2 | 3 | 4 | 5}`;

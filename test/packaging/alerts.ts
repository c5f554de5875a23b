// promtool, from Debian's package, checks the chart's alerts, and evaluates each on series that should and should not fire it.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { unpackProgram } from "../support/debian.ts";
import { projectRoot, scratch } from "../support/environment.ts";
import { attempt } from "../support/processes.ts";

t.setTimeout(0);
const promtool = await unpackProgram("promtool", "prometheus");
const ruleFile = join(projectRoot, "manifests/chart/files/alerts.yaml");

const writes = "chandler_storage_write_duration_seconds";
const steady = (value) => `${value}+0x120`;
const rising = "0+1x120";
/** This counter appears with its first count, five minutes before the end. */
const justBegun = "_x115 1+0x4";

/** A healthy server has had trouble long ago, and has full caches. There is a sample each minute for two hours. */
const healthy = {
  'aggregator_unavailable_apiservice{name="v1alpha1.catalog.chandler.dev"}': steady(0),
  'aggregator_unavailable_apiservice{name="v1beta1.metrics.k8s.io"}': steady(1),
  "up{}": steady(1),
  'leader_election_master_status{name="chandler",pod="a"}': steady(1),
  'leader_election_master_status{name="chandler",pod="b"}': steady(0),
  "chandler_storage_full{}": steady(0),
  [`${writes}_count{result="failure"}`]: steady(3),
  [`${writes}_bucket{le="0.5"}`]: rising,
  [`${writes}_bucket{le="2.5"}`]: rising,
  [`${writes}_bucket{le="+Inf"}`]: rising,
  'chandler_limit{limit="objects"}': steady(100),
  'chandler_limit_used{limit="objects"}': steady(70),
  'chandler_limit{limit="catalogs"}': steady(100),
  'chandler_limit_used{limit="catalogs"}': steady(100),
  "chandler_worker_evictions_total{}": steady(2),
  'chandler_namespace_quota_used_ratio{namespace="team"}': steady(0.5),
  'chandler_limit_refusals_total{limit="reads"}': steady(9),
  'chandler_objects_not_ready{resource="releases",state="stalled"}': steady(0),
  'chandler_objects_not_ready{resource="releases",state="reconciling"}': steady(4),
  'chandler_source_duration_seconds_count{result="failure"}': "0+0x100 1+0x19",
  'chandler_certificate_expiration_timestamp_seconds{certificate="ca"}': steady(30 * 86_400),
  "chandler_log_lines_dropped_total{}": steady(5),
};

const faults = [
  [
    "APIServiceUnavailable",
    'aggregator_unavailable_apiservice{name="v1alpha1.catalog.chandler.dev"}',
    steady(1),
  ],
  ["Down", "up{}", steady(0)],
  ["HasNoLeader", 'leader_election_master_status{name="chandler",pod="a"}', steady(0)],
  ["StorageFull", "chandler_storage_full{}", steady(1)],
  ["WritesFailing", `${writes}_count{result="failure"}`, rising],
  ["WritesFailing", `${writes}_count{result="failure"}`, justBegun],
  ["WritesSlow", `${writes}_bucket{le="0.5"}`, steady(0)],
  ["NearMemoryLimit", 'chandler_limit_used{limit="objects"}', steady(90)],
  ["WorkersEvicted", "chandler_worker_evictions_total{}", rising],
  ["NamespaceNearQuota", 'chandler_namespace_quota_used_ratio{namespace="team"}', steady(0.95)],
  ["RefusingRequests", 'chandler_limit_refusals_total{limit="reads"}', rising],
  ["RefusingRequests", 'chandler_limit_refusals_total{limit="reads"}', justBegun],
  ["ObjectsStalled", 'chandler_objects_not_ready{resource="releases",state="stalled"}', steady(1)],
  ["SourceFailing", 'chandler_source_duration_seconds_count{result="failure"}', rising],
  [
    "CertificateExpiring",
    'chandler_certificate_expiration_timestamp_seconds{certificate="ca"}',
    steady(86_400),
  ],
  ["LogLinesDropped", "chandler_log_lines_dropped_total{}", rising],
].map(([name, series, values]) => [`Chandler${name}`, { [series]: values }]);

const expectFiring = (names, changes) => ({
  interval: "1m",
  input_series: Object.entries({ ...healthy, ...changes }).map(([series, values]) => ({
    series: series.replace("{", '{job="chandler",'),
    values,
  })),
  promql_expr_test: [
    {
      expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
      eval_time: "2h",
      exp_samples: names.map((name) => ({ labels: `{alertname="${name}"}`, value: 1 })),
    },
  ],
});

await t.test("the rules are valid", async (t) => {
  t.match(await attempt(promtool, ["check", "rules", "--lint-fatal", ruleFile]), {
    code: 0,
    stdout: "SUCCESS",
  });
});

await t.test("a healthy server fires no alert, and each fault fires its own alone", async (t) => {
  const { rules } = parseYamlDocuments(readFileSync(ruleFile, "utf8"))[0].groups[0];
  t.strictSame(new Set(faults.map(([name]) => name)), new Set(rules.map(({ alert }) => alert)));
  const tests = [expectFiring([], {}), ...faults.map(([name, changes]) => expectFiring([name], changes))];
  const file = join(scratch(), "tests.json");
  writeFileSync(file, JSON.stringify({ rule_files: [ruleFile], tests }));
  const result = await attempt(promtool, ["test", "rules", file]);
  t.equal(result.code, 0, "promtool agrees", result);
});

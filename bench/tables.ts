// This file formats the results as Markdown tables, for the terminal and for docs/performance.md.
import { type Figure, type FigureName, figures, headlines } from "./figures.ts";
import { judgeFigure, medianOf, type Outcome, type Results, rounded } from "./results.ts";

export interface Row extends Outcome {
  figure: Figure;
}

export function buildRows(results: Results, table: Figure["table"]): Row[] {
  return (Object.entries(figures) as [FigureName, Figure][]).flatMap(([name, figure]) => {
    const outcome = figure.table === table && judgeFigure(results, name, figure);
    return outcome ? [{ figure, ...outcome }] : [];
  });
}

/** Returns the tables by the name of their place in the docs. A table that was not measured is "". */
export function formatTables(results: Results): Record<string, string> {
  const table = (name: Figure["table"], heads: string[], cellsOf: (row: Row) => string[]): string =>
    formatRows(buildRows(results, name), heads, cellsOf);
  const comparison = (name: Figure["table"]): string =>
    table(name, ["Chandler", "Compared with"], (row) => [own(row), namedBaseline(row)]);
  const [ownShare, peerShare] = (["own", "baseline"] as const).map((side) =>
    medianOf(results, "generator", side),
  );
  return {
    machine: `Measured with ${results.machine}.`,
    peer: table("peer", ["Chandler", "kube-apiserver"], (row) => [own(row), baseline(row)]),
    generator:
      ownShare === undefined
        ? ""
        : `At its busiest, the load generator used ${quantity(ownShare, "%")} of one core against Chandler${peerShare ? `, and ${quantity(peerShare, "%")} against kube-apiserver` : ""}.`,
    catalog: comparison("catalog"),
    fleet: comparison("fleet"),
    mirror: comparison("mirror"),
    scale: table("scale", ["Normal size", "Ten times"], (row) => [baseline(row), own(row)]),
    tenants: table("tenants", ["Under load", "Idle"], (row) => [own(row), baseline(row)]),
    soak: soakTable(results),
  };
}

/** Returns the headline figures in one table, below the machine that they were measured on. */
export function formatHeadlines(results: Results): string {
  const rows = [...buildRows(results, "peer"), ...buildRows(results, "catalog")].filter(({ figure }) =>
    headlines.some((name) => figures[name] === figure),
  );
  const table = formatRows(rows, ["Chandler", "Compared with"], (row) => [own(row), namedBaseline(row)]);
  return table && `Measured with ${results.machine}.\n\n${table}`;
}

const own = ({ own, figure }: Row): string => quantity(own, figure.unit);
const baseline = ({ baseline, figure }: Row): string => quantity(baseline, figure.unit);
const namedBaseline = (row: Row): string =>
  row.baseline === undefined ? "" : `${baseline(row)}: ${row.figure.baseline ?? "kube-apiserver"}`;

function formatRows(rows: Row[], heads: string[], cellsOf: (row: Row) => string[]): string {
  return markdown(
    ["Case", ...heads, "Ratio", "Target", "Met"],
    rows.map((row) => [row.figure.title, ...cellsOf(row), ...formatVerdict(row)]),
  );
}

function formatVerdict({ figure: { target, unit }, advantage, isMet }: Row): string[] {
  const isShare = !!target && "timesBaseline" in target;
  let ratio = "";
  if (advantage && isShare) ratio = `${rounded(1 / advantage)}× as much`;
  else if (advantage)
    ratio = advantage >= 1 ? `${rounded(advantage)}× better` : `${rounded(1 / advantage)}× worse`;
  if (!target) return [ratio, "", ""];
  const bound =
    "timesBetter" in target
      ? `at least ${target.timesBetter}×`
      : `at most ${"atMost" in target ? quantity(target.atMost, unit) : `${target.timesBaseline}×`}`;
  return [ratio, bound, isMet === undefined ? "" : isMet ? "yes" : "**no**"];
}

function soakTable(results: Results): string {
  const [writes, events] = [medianOf(results, "soakWrites"), medianOf(results, "soakEvents")];
  if (writes === undefined) return "";
  const fifths = [1, 2, 3, 4, 5] as const;
  const sizes = (of: "Memory" | "Disk"): string[] =>
    fifths.map((fifth) => quantity(medianOf(results, `soak${of}${fifth}`), "MiB"));
  const table = markdown(
    ["Fifth of the run", ...fifths.map(String)],
    [
      ["Memory, median", ...sizes("Memory")],
      ["Data folder, largest", ...sizes("Disk")],
    ],
  );
  return `${table}\n\nThe log took ${quantity(writes, "")} writes, and watchers got ${quantity(events, "")} events.`;
}

function quantity(value: number | undefined, unit: Figure["unit"]): string {
  if (value === undefined) return "";
  if (unit === "ms" && value >= 1000) return `${rounded(value / 1000)} s`;
  const digits = unit === "%" ? 2 : unit === "MiB" && Number.isInteger(value) ? 4 : 3;
  return rounded(value, digits) + (unit === "ms" || unit === "MiB" ? ` ${unit}` : unit);
}

/** The cells are padded as the formatter would pad them. */
function markdown(heads: string[], rows: string[][]): string {
  if (rows.length === 0) return "";
  const widths = heads.map((head, column) =>
    Math.max(3, head.length, ...rows.map((row) => row[column]?.length ?? 0)),
  );
  return [heads, widths.map((width) => "-".repeat(width)), ...rows]
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(" | ")} |`)
    .join("\n");
}

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { drawChart } from "./chart.ts";
import type { Results } from "./results.ts";
import { harness } from "./support.ts";
import { formatHeadlines, formatTables } from "./tables.ts";

const pathOf = (file: string): string => join(harness.projectRoot, file);

/** The full tables are those of the oldest Node that Chandler supports. A newer one gets one table of its own. */
const oldestNodeMajor = 20;

/** Each page keeps its own samples, so the two may come from different machines. */
export function writeDocs({ machine, samples }: Results): void {
  const select = (isOfTenants: boolean): Results => ({
    machine,
    samples: Object.fromEntries(
      Object.entries(samples).filter(([name]) => name.startsWith("tenants") === isOfTenants),
    ),
  });
  if (Number.parseInt(process.versions.node, 10) > oldestNodeMajor) {
    writePage("docs/performance.md", "bench/results-newer-node.json", select(false), (results) => ({
      newerNode: formatHeadlines(results),
    }));
    return;
  }
  writePage("docs/design/memory.md", "bench/tenants/results.json", select(true), formatTables);
  const results = writePage("docs/performance.md", "bench/results.json", select(false), formatTables);
  if (results) writeFileSync(pathOf("docs/performance.svg"), drawChart(results));
}

/** Saves the samples, if there are any, and writes the page's tables. Cases that did not run keep theirs. */
function writePage(
  pageFile: string,
  samplesFile: string,
  { machine, samples }: Results,
  format: (results: Results) => Record<string, string>,
): Results | undefined {
  if (Object.keys(samples).length === 0) return undefined;
  const [saved, page] = [pathOf(samplesFile), pathOf(pageFile)];
  const earlier = existsSync(saved) ? (JSON.parse(readFileSync(saved, "utf8")) as Results) : undefined;
  // Figures of two machines must not stand in one table.
  const results = { machine, samples: { ...(earlier?.machine === machine && earlier.samples), ...samples } };
  const lines = Object.entries(results.samples).map(
    ([name, sides]) => `    "${name}": ${JSON.stringify(sides)}`,
  );
  writeFileSync(
    saved,
    `{\n  "machine": ${JSON.stringify(machine)},\n  "samples": {\n${lines.join(",\n")}\n  }\n}\n`,
  );
  const tables = format(results);
  writeFileSync(
    page,
    readFileSync(page, "utf8").replace(/<!-- bench:(\w+) -->.*?<!-- end -->/gs, (earlier, name: string) =>
      name in tables
        ? `<!-- bench:${name} -->\n\n${tables[name] || "Not measured."}\n\n<!-- end -->`
        : earlier,
    ),
  );
  return results;
}

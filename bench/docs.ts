import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { drawChart } from "./chart.ts";
import type { Results } from "./results.ts";
import { harness } from "./support.ts";
import { formatTables } from "./tables.ts";

const pathOf = (file: string): string => join(harness.projectRoot, file);

/** Saves the samples, and writes the chart and the page's tables. Cases that did not run keep theirs. */
export function writeDocs({ machine, samples }: Results): void {
  const [saved, page] = [pathOf("bench/results.json"), pathOf("docs/performance.md")];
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
  writeFileSync(pathOf("docs/performance.svg"), drawChart(results));
  const tables = formatTables(results);
  writeFileSync(
    page,
    readFileSync(page, "utf8").replace(
      /<!-- bench:(\w+) -->.*?<!-- end -->/gs,
      (_, name: string) => `<!-- bench:${name} -->\n\n${tables[name] || "Not measured."}\n\n<!-- end -->`,
    ),
  );
}

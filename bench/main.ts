// This is the entry point of `npm run bench`. docs/performance.md says what each case does.

import { statSync } from "node:fs";
import { availableParallelism, cpus, totalmem } from "node:os";
import { resolve } from "node:path";
import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { catalog } from "./cases/catalog.ts";
import { dependencies } from "./cases/dependencies.ts";
import { discoveries } from "./cases/discoveries.ts";
import { fleet } from "./cases/fleet.ts";
import { mirror } from "./cases/mirror.ts";
import { objects } from "./cases/objects.ts";
import { type OperatorFlags, operators } from "./cases/operators.ts";
import { scale } from "./cases/scale.ts";
import { soak } from "./cases/soak.ts";
import { tenants } from "./cases/tenants.ts";
import { growCatalog } from "./catalogs.ts";
import { writeDocs } from "./docs.ts";
import { type LoadName, loadNames } from "./figures.ts";
import { type Results, rounded } from "./results.ts";
import type { Run } from "./run.ts";
import { startChandler } from "./servers.ts";
import { harness } from "./support.ts";
import { buildRows, formatTables } from "./tables.ts";

const cases = { objects, discoveries, catalog, scale, soak, tenants, operators, mirror, dependencies, fleet };
type CaseName = keyof typeof cases;
/** These cases take many minutes, so they run only when named, and once unless --repeats is given. */
const longCases: CaseName[] = ["scale", "soak", "tenants", "operators", "mirror", "dependencies", "fleet"];

interface Flags extends OperatorFlags {
  repeats?: number;
  catalog?: string;
  largeCatalog?: string;
  soakMinutes: number;
  loads: LoadName[];
  peer: boolean;
  profile?: string;
}

function count(text: string): number {
  if (!/^[1-9]\d{0,3}$/.test(text))
    throw new InvalidArgumentError("It must be a whole number from 1 to 9999.");
  return Number(text);
}

function folder(text: string): string {
  if (!statSync(text, { throwIfNoEntry: false })?.isDirectory())
    throw new InvalidArgumentError("It is not a folder.");
  return resolve(text);
}

const program = new Command("npm run bench --")
  .description(
    "Measures Chandler beside kube-apiserver with CRDs, and prints medians and ratios. Linux only.",
  )
  .addArgument(
    new Argument("[cases...]").choices(Object.keys(cases)).default(["objects", "discoveries", "catalog"]),
  )
  .option(
    "--repeats <count>",
    "runs of each case, on fresh servers (default: 3; 1 for the long cases)",
    count,
  )
  .option("--catalog <folder>", "a full-size file-based catalog in YAML", folder)
  .option("--large-catalog <folder>", "one of ten times that size, for scale", folder)
  .option("--soak-minutes <count>", "the length of soak", count, 10)
  .addOption(new Option("--loads <names...>", "the loads of tenants").choices(loadNames).default(loadNames))
  .option("--pairs <archive-or-folder>", "the packages of operators, each in two versions")
  .option("--packages <names...>", "only these packages, for operators")
  .option("--results <file>", "where operators keeps a line for each package, and resumes from")
  .option("--no-peer", "leave kube-apiserver out")
  .option("--profile <folder>", "write a CPU profile of each Chandler process there")
  .option("--write", "update the figures in docs/, and their samples")
  .parse();
const flags = program.opts<Flags>();
if (flags.write && (flags.profile || !flags.peer))
  program.error("error: --write needs a whole, undisturbed run: leave out --profile and --no-peer");

const [apiserver, etcd] = ["kube-apiserver", "etcd"].map(harness.toolPath);
if (flags.peer && !(apiserver && etcd))
  program.error('error: kube-apiserver or etcd is missing: see "Tests" in the README, or pass --no-peer');

async function describeMachine(): Promise<string> {
  const versionOf = async (path = ""): Promise<string | undefined> =>
    /\d+\.\d+\.\d+/.exec(await harness.run(path, ["--version"]))?.[0];
  const peer = flags.peer
    ? `, kube-apiserver ${await versionOf(apiserver)} and etcd ${await versionOf(etcd)}`
    : "";
  return `Node ${process.versions.node}${peer}, on ${availableParallelism()} cores (${cpus()[0]?.model.trim()}) with ${Math.round(totalmem() / 2 ** 30)} GiB`;
}

const results: Results = { machine: await describeMachine(), samples: {} };
const skipped = new Set<string>();
const catalogs: Record<number, string | undefined> = { 1: flags.catalog, 10: flags.largeCatalog };
const nodeFlags = flags.profile ? ["--cpu-prof", `--cpu-prof-dir=${flags.profile}`] : [];
const run: Run & { operators: OperatorFlags } = {
  record(figure, side, value) {
    ((results.samples[figure] ??= {})[side] ??= []).push(Number(value.toPrecision(6)));
    console.error(`  ${figure}, ${side}: ${rounded(value)}`);
  },
  skip: (what) => void skipped.add(what),
  start: (options) => startChandler({ ...options, nodeFlags }),
  hasPeer: flags.peer,
  // A catalog that was grown would not be ten times the one that was given.
  catalog: async (size) => (catalogs[size] ??= flags.catalog ? undefined : await growCatalog(size)),
  soakMinutes: flags.soakMinutes,
  loads: flags.loads,
  operators: flags,
};

for (const name of program.processedArgs[0] as CaseName[]) {
  const repeats = flags.repeats ?? (longCases.includes(name) ? 1 : 3);
  for (let repeat = 1; repeat <= repeats; repeat++) {
    console.error(`${name}, run ${repeat} of ${repeats}`);
    await cases[name](run);
  }
}
console.log(`\n${Object.values(formatTables(results)).filter(Boolean).join("\n\n")}`);
for (const what of skipped) console.log(`\nSkipped ${what}.`);
if (flags.write) writeDocs(results);
// Speed has goals, but containment is a promise.
if (buildRows(results, "tenants").some(({ isMet }) => isMet === false)) process.exitCode = 1;

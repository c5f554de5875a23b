// This case takes real operators through their whole life on a real control plane. See docs/design/operator-upgrades.md.
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../lib/errors/message.ts";
import { range } from "../load.ts";
import { Lifecycle } from "../operators/lifecycle.ts";
import { listFolders, openPairs, readPair } from "../operators/pairs.ts";
import { formatReport, type PackageResult } from "../operators/report.ts";
import { startWorld, type World } from "../operators/world.ts";
import type { Run } from "../run.ts";
import { harness } from "../support.ts";

export interface OperatorFlags {
  /** The pairs are in this archive or folder. */
  pairs?: string;
  packages?: string[];
  /** This file gets one JSON line for each package. A package that it holds already is not run again. */
  results?: string;
  write?: boolean;
}

/** Much of a package's time is spent waiting for the cluster. */
const concurrency = 6;

export async function operators(
  run: Pick<Run, "start" | "skip"> & { operators: OperatorFlags },
): Promise<void> {
  const {
    pairs = join(harness.dataFolder, "olm/upgrade-pairs.tar.xz"),
    packages,
    results: file,
    write,
  } = run.operators;
  if (!existsSync(pairs)) return run.skip(`operators, because ${pairs} does not exist; pass --pairs`);
  const root = await openPairs(pairs);
  const available = listFolders(root);
  const unknown = packages?.filter((name) => !available.includes(name)) ?? [];
  if (unknown.length > 0) throw new Error(`${pairs} holds no package named ${unknown.join(", ")}`);
  const names = packages ?? available;

  const lines = file && existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean) : [];
  const byName = new Map(
    lines.map((line) => JSON.parse(line) as PackageResult).map((result) => [result.name, result]),
  );
  const due = names.filter((name) => !byName.has(name));
  if (due.length > 0) {
    const world = await startWorld(run);
    await runPackages(world, root, due, (result) => {
      byName.set(result.name, result);
      if (file) appendFileSync(file, `${JSON.stringify(result)}\n`);
      const outcomes = Object.entries(result.steps).map(([step, { outcome }]) => `${step} ${outcome}`);
      console.error(`  ${result.name}: ${[outcomes.join(", "), ...result.faults].join("; ")}`);
    }).finally(() => world.stop());
  }

  const results = names.flatMap((name) => byName.get(name) ?? []);
  const report = formatReport(results);
  console.log(`\n${report}`);
  if (results.some(({ faults }) => faults.length > 0)) process.exitCode = 1;
  if (!write) return;
  const page = join(harness.projectRoot, "docs/design/operator-upgrades.md");
  const section = /(<!-- bench:operators -->).*?(<!-- end -->)/s;
  writeFileSync(
    page,
    readFileSync(page, "utf8").replace(section, (_, start, end) => `${start}\n\n${report}\n\n${end}`),
  );
}

async function runPackages(
  world: World,
  root: string,
  names: string[],
  record: (result: PackageResult) => void,
): Promise<void> {
  // Each cluster-wide name maps to the last package that asked for it, which later ones wait for.
  const lastUsers = new Map<string, Promise<unknown>>();
  const runOne = async (name: string, number: number): Promise<PackageResult> => {
    const pair = await readPair(root, name);
    const shared = [...pair.from.clusterNames, ...pair.to.clusterNames];
    const earlier = Promise.allSettled(shared.map((key) => lastUsers.get(key) ?? Promise.resolve()));
    const running = earlier.then(() => new Lifecycle(world, pair, number).run());
    for (const key of shared) lastUsers.set(key, running);
    return running;
  };
  const queue = names.entries();
  await Promise.all(
    range(concurrency).map(async () => {
      for (const [number, name] of queue)
        record(
          await runOne(name, number).catch((error: unknown) => ({
            name,
            from: "",
            to: "",
            steps: {},
            liveObjects: 0,
            refusedExamples: [],
            faults: [`it cannot be read: ${messageOf(error)}`],
          })),
        );
    }),
  );
}

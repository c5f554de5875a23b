// Runs the tests in the given source files and folders, by default all, and ends with the failures and the counts.
// It spawns them from a tap test because the tap command gives each file loaders that compiled tests do not need.
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { dump, load } from "js-yaml";
import t from "tap";

const { jobs, timeout } = load(readFileSync(join(import.meta.dirname, "../.taprc"), "utf8"));

function findTests(path) {
  if (!existsSync(path)) return [];
  const files = statSync(path).isDirectory()
    ? readdirSync(path, { recursive: true }).map((name) => join(path, name))
    : [join(path)];
  return files.filter((file) => file.endsWith(".test.ts"));
}

/** Tests that start a control plane take longest, and starting them first keeps every job busy to the end. */
function sortLongestFirst(files) {
  const estimate = (file) => {
    const source = readFileSync(file, "utf8");
    return source.length * (/support\/(cluster|etcd)\.ts/.test(source) ? 100 : 1);
  };
  return files.toSorted((a, b) => estimate(b) - estimate(a));
}

/** A failure is lost among thousands of lines, and a CI service may keep only the last of them. */
function describeFailure({ fullname, diag }) {
  const { at, diff, stack: _stack, source: _source, ...rest } = diag ?? {};
  const details = dump({ at: at && `${at.fileName}:${at.lineNumber}`, diff, ...rest }, { skipInvalid: true });
  return [`FAILED ${fullname}`, ...details.split("\n", 20).map((line) => `  ${line.slice(0, 300)}`)].join(
    "\n",
  );
}

const paths = process.argv.length > 2 ? process.argv.slice(2) : ["test"];
for (const path of paths) if (findTests(path).length === 0) t.fail(`${path} holds no *.test.ts file`);

const keyFolder = mkdtempSync(join(tmpdir(), "chandler-test-keys-"));
const env = {
  // Go programs such as kube-apiserver and kubectl then spend memory to collect garbage less often.
  GOGC: "400",
  ...process.env,
  TAP_TIMEOUT: String(timeout),
  CHANDLER_TEST_KEYS: keyFolder,
};

t.setTimeout(0);
t.jobs = jobs;
for (const file of sortLongestFirst([...new Set(paths.flatMap(findTests))])) {
  const compiled = join("dist", file.replace(/\.ts$/, ".js"));
  // tap puts one more loader into the NODE_OPTIONS of whatever it spawns.
  void t.spawn("/usr/bin/env", ["-u", "NODE_OPTIONS", process.execPath, compiled], {
    name: file,
    at: null,
    buffered: true,
    timeout: timeout * 1000,
    env,
  });
}

process.on("exit", () => {
  rmSync(keyFolder, { recursive: true });
  for (const failure of t.lists.fail) console.log(describeFailure(failure));
  const { pass, fail, skip, todo } = t.counts;
  // tap counts no failure for a file that dies after its assertions have passed.
  const failed = t.passing() ? fail : Math.max(fail, 1);
  console.log(`${pass} passed, ${failed} failed, ${skip + todo} skipped`);
});

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import semver from "semver";
import t from "tap";
import { parseConstraint } from "../../lib/versions/constraint.ts";
import { bundleRelease, compareBundleVersions } from "../../lib/versions/release.ts";
import { parseSkipRange } from "../../lib/versions/skip-range.ts";
import { compareVersions, parseLooseVersion, parseStrictVersion } from "../../lib/versions/version.ts";
import { dataFolder, needs } from "../support/environment.ts";

const masterminds = { parseRange: parseConstraint, parseVersion: parseLooseVersion };
const blang = { parseRange: parseSkipRange, parseVersion: parseStrictVersion };

function answer({ parseRange, parseVersion }, range, text) {
  const version = parseVersion(text);
  if (!version) return "bad version";
  try {
    return parseRange(range)(version) ? "yes" : "no";
  } catch (error) {
    if (error.message.startsWith("invalid version")) return "error";
    throw error;
  }
}

for (const [file, dialect] of Object.entries({
  "constraints.jsonl": masterminds,
  "skip-ranges.jsonl": blang,
})) {
  t.test(`gives the upstream answers in ${file}`, needs({ data: true }), async (t) => {
    const read = (name) => readFileSync(join(dataFolder, "versions", name), "utf8");
    const versions = JSON.parse(read("versions.json"));
    const rows = read(file)
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const matching = (range) =>
      answer(dialect, range, "1.0.0") === "error"
        ? null
        : versions.filter((version) => answer(dialect, range, version) === "yes");
    t.ok(rows.length > 300);
    t.strictSame(
      rows.filter(({ range, matches }) => !isDeepStrictEqual(matching(range), matches)),
      [],
    );
  });
}

// Each row has a range, a version, and what Masterminds/semver and blang/semver answer.
const dialects = [
  [">=1.0.0, <2.0.0", "1.5.0", "yes", "error"],
  [">=1.0.0,<2.0.0", "1.5.0", "yes", "error"],
  [">= 1.0.0 < 2.0.0", "1.5.0", "yes", "yes"],
  [">=1.0.0<2.0.0", "1.5.0", "error", "error"],
  ["1.0.0||2.0.0", "2.0.0", "yes", "error"],
  ["!=1.2.3", "1.2.4", "yes", "yes"],
  [">1.0.0 !1.2.1", "1.2.2", "error", "yes"],
  ["==1.2.3", "1.2.3", "error", "yes"],
  ["=>1.2.3", "1.3.0", "yes", "error"],
  ["=<1.2.3", "1.0.0", "yes", "error"],
  ["~>1.2", "1.3.0", "no", "error"],
  ["~1.2.3", "1.2.9", "yes", "error"],
  ["^1.2.3", "1.9.0", "yes", "error"],
  ["1.0.0 - 2.0.0", "1.5.0", "yes", "no"],
  ["1.0 - 2.0", "2.0.5", "yes", "error"],
  [">=v1.0.0", "1.5.0", "yes", "error"],
  ["", "1.0.0", "error", "error"],
  ["1.0.0 ||", "3.0.0", "error", "error"],
  ["1.2", "1.2.5", "yes", "error"],
  [">1.2", "1.2.5", "no", "error"],
  ["<=1.2", "1.2.5", "yes", "error"],
  [">=1.2 <2", "1.5.0", "yes", "error"],
  ["*", "1.0.0", "yes", "error"],
  ["1.2.x", "1.2.5", "yes", "yes"],
  ["1.2.*", "1.2.5", "yes", "error"],
  ["1.2.X", "1.2.5", "yes", "error"],
  ["1.x", "1.5.0", "yes", "yes"],
  ["1.x.x", "1.5.0", "yes", "no"],
  ["1.x.x", "1.0.5", "yes", "yes"],
  [">=2.1.x <2.2.1", "2.1.7", "yes", "yes"],
  ["!=1.2.x", "1.3.0", "yes", "no"],
  ["!=1.2", "1.2.5", "no", "error"],
  ["^*", "1.0.0", "no", "error"],
  ["^*", "0.0.0", "yes", "error"],
  [">*", "1.0.0", "yes", "error"],
  ["<=*", "1.0.0", "no", "error"],
  ["~0.0.0", "5.0.0", "yes", "error"],
  ["~0.0", "0.5.0", "no", "error"],
  ["^0.0.3", "0.0.4", "no", "error"],
  ["^0.0.3", "0.1.3", "no", "error"],
  ["^0.0", "0.0.9", "yes", "error"],
  ["^0", "0.9.0", "yes", "error"],
  ["1.x.3", "1.5.0", "yes", "error"],
  [">=01.2.3", "1.5.0", "yes", "error"],
  [">=1.0.0 <2.0.0", "1.5.0-rc.1", "no", "yes"],
  ["<2.0.0", "2.0.0-rc.1", "no", "yes"],
  ["*", "1.0.0-rc.1", "no", "error"],
  [">=1.0.0-0", "1.5.0-rc.1", "yes", "yes"],
  [">=1.0.0-0 <2.0.0", "1.5.0-rc.1", "yes", "yes"],
  [">=1.0.0-0 <2.0.0", "2.0.0-rc.1", "yes", "yes"],
  [">=1.0.0 <1.31.0-nightly-2026-08-10", "1.30.0-nightly-2026-05-01", "yes", "yes"],
  [">=0.8.0 <0.9.0-rc.2", "0.8.1-rc.1", "yes", "yes"],
  [">=1.0.0-0 <1.1.0 || >=2.0.0", "2.1.0-rc.1", "no", "yes"],
  ["^1.2.3-beta.1", "1.3.0-alpha", "yes", "error"],
  ["~1.2.3-beta.1", "1.2.4-alpha", "yes", "error"],
  ["1.2.x", "1.2.5-rc.1", "no", "yes"],
  ["1.2.x", "1.3.0-rc.1", "no", "yes"],
  ["1.2.x-0", "1.2.5-rc.1", "yes", "error"],
  ["!=1.2.3", "1.2.4-rc.1", "no", "yes"],
  ["1.2.3-rc.1", "1.2.3-rc.1", "yes", "yes"],
  ["<1.0.0-next", "0.9.0", "yes", "yes"],
  ["1.0.0-fix", "1.0.0-fix", "yes", "error"],
  ["<=1.0.0-fix", "0.9.0", "yes", "error"],
  [">1.0.0-fix", "2.0.0", "yes", "error"],
  ["1.2.3", "1.2.3+7", "yes", "yes"],
  ["1.2.3+1", "1.2.3+2", "yes", "yes"],
  ["<1.2.3+2", "1.2.3+1", "no", "no"],
  [">=1.0.0", "v1.2.3", "yes", "bad version"],
  [">=1.0.0", "1.2", "yes", "bad version"],
  [">=1.0.0", "1.02.3", "yes", "bad version"],
  [">=1.0.0", "1.2.3.4", "bad version", "bad version"],
  [">=1.0.0-0", "1.2.3-01", "bad version", "bad version"],
  [">=1.0.0", "9007199254740992.0.0", "yes", "yes"],
];

t.test("each dialect keeps its own quirks", async (t) => {
  const answers = dialects.map(([range, version]) => [
    range,
    version,
    answer(masterminds, range, version),
    answer(blang, range, version),
  ]);
  t.strictSame(answers, dialects);
});

t.test("a bad or oversized range is refused with its cause", async (t) => {
  t.throws(
    () => parseConstraint(">=1.0 latest"),
    /invalid version constraint ">=1.0 latest".*found "latest"/,
  );
  t.throws(() => parseConstraint("1.0,"), /found nothing/);
  t.throws(() => parseConstraint("1 ".repeat(257)), /longer than 512 bytes/);
  t.throws(() => parseConstraint(Array(33).fill("1").join("||")), /more than 32 alternatives/);
  t.equal(answer(masterminds, Array(32).fill("1").join("||"), "1.2.0"), "yes");
  t.throws(() => parseSkipRange(">=1.0.0 <2"), /invalid version range.*found "<2"/);
  t.throws(() => parseSkipRange(">1.0.0 ".repeat(600)), /longer than 4096/);
});

t.test("orders versions as npm does, and exactly past 2^53", async (t) => {
  const compare = (a, b) => compareVersions(parseStrictVersion(a), parseStrictVersion(b));
  const version = fc
    .tuple(
      fc.nat(1),
      fc.constantFrom(2, 10),
      fc.array(fc.constantFrom("0", "2", "10", "a", "B", "1a", "-"), { maxLength: 3 }),
    )
    .map(([major, patch, tags]) => `${major}.0.${patch}${tags.length > 0 ? "-" : ""}${tags.join(".")}`);
  const pairs = fc.sample(fc.tuple(version, version), { seed: 1, numRuns: 2000 });
  t.strictSame(
    pairs.filter(([a, b]) => compare(a, b) !== semver.compare(a, b)),
    [],
  );
  t.equal(compare("1.0.9007199254740993", "1.0.9007199254740992"), 1);
  t.equal(compare("1.0.0-9007199254740992", "1.0.0-9007199254740993"), -1);
  t.equal(parseLooseVersion("18446744073709551615")?.major, 18446744073709551615n);
  t.equal(parseLooseVersion("18446744073709551616"), undefined);
});

t.test("a release comes from the property, else from fitting build metadata", async (t) => {
  t.equal(bundleRelease("3.14.1+0.1718225063.p"), "0.1718225063.p");
  t.equal(bundleRelease("1.0.0+7", "2"), "2");
  for (const version of ["1.0.0", "1.0.0+007", `1.0.0+${"a".repeat(21)}`, "v1+2"]) {
    t.equal(bundleRelease(version), undefined, version);
  }
});

t.test("bundles are ordered by version, then release", async (t) => {
  const rising = ["", "v9", "1.0.0-rc.1+9", "1.0.0", "1.0.0+2", "1.0.0+2.1", "1.0.0+10", "1.0.0+a"].map(
    (version) => ({ version }),
  );
  rising.push({ version: "1.0.0+1", release: "b" }, { version: "1.0.1" });
  t.strictSame(
    rising.map((a) => rising.map((b) => compareBundleVersions(a, b))),
    rising.map((_, i) => rising.map((_, j) => Math.sign(i - j))),
  );
  t.equal(compareBundleVersions({ version: "1.0.0+007" }, { version: "1.0.0" }), 0);
});

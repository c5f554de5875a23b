// This file picks a component's version from its tags alone.
import { RE2JS } from "re2js";
import { parseConstraint } from "../../../lib/versions/constraint.ts";
import {
  compareIdentifierLists,
  compareVersions,
  parseLooseVersion,
  type Version,
} from "../../../lib/versions/version.ts";

const maxFilterLength = 512;
const maxFilterProgramSize = 5000;

export interface VersionRequest {
  semver: string;
  semverFilter?: string;
  /** When downgrades are denied, no version below this one is chosen. */
  notBelow?: string;
}

interface Candidate {
  text: string;
  version: Version;
}

export async function chooseVersion(
  request: VersionRequest,
  listTags: () => Promise<string[]>,
): Promise<{ version: string; listed: boolean }> {
  const text = request.semver.trim();
  const bare = parseLooseVersion(text);
  const chosen = bare ? { text, version: bare } : await findHighestMatch(request, listTags);
  const floor = parseLooseVersion(request.notBelow ?? "");
  if (floor && compareVersions(chosen.version, floor) < 0) {
    throw new Error(
      `${chosen.text} would be a downgrade from ${request.notBelow}; set downgradePolicy to Allow to take it`,
    );
  }
  return { version: chosen.text, listed: !bare };
}

/** The pattern is an unanchored regular expression in Go's syntax. */
export function parseVersionFilter(pattern: string): (version: string) => boolean {
  try {
    if (pattern.length > maxFilterLength) throw new Error(`it is longer than ${maxFilterLength} characters`);
    const expression = RE2JS.compile(pattern);
    if (expression.programSize() > maxFilterProgramSize) throw new Error("it repeats too much");
    return (version) => expression.test(version);
  } catch (error) {
    throw new Error(`invalid semverFilter: ${(error as Error).message}`, { cause: error });
  }
}

async function findHighestMatch(
  { semver, semverFilter = "" }: VersionRequest,
  listTags: () => Promise<string[]>,
): Promise<Candidate> {
  const satisfies = parseConstraint(semver);
  const passesFilter = parseVersionFilter(semverFilter);
  const candidates = listCandidates(await listTags());
  const match = candidates.find(({ text, version }) => satisfies(version) && passesFilter(text));
  if (match) return match;
  const wanted = semverFilter ? `"${semver}" and the filter "${semverFilter}"` : `"${semver}"`;
  const newest = candidates.slice(0, 5).map(({ text }) => text);
  const offered = newest.length > 0 ? `the newest are ${newest.join(", ")}` : "no tag is a semantic version";
  throw new Error(`no version matches ${wanted}; ${offered}`);
}

/** Returns the versions that the tags stand for, from the newest to the oldest. */
export function listCandidates(tags: string[]): Candidate[] {
  return tags.flatMap((tag) => parseCandidate(tag) ?? []).sort((a, b) => compare(b, a));
}

/** `.build-` stands for `+`, but may itself be part of a pre-release or of the build metadata. */
function parseCandidate(tag: string): Candidate | undefined {
  for (const text of [tag.replace(/^(.*)\.build-/, "$1+"), tag.replace(".build-", "+")]) {
    const version = parseLooseVersion(text);
    if (version) return { text, version };
  }
  return undefined;
}

/** Among equals, the higher build wins, and `2.0.0` wins over `v2`, which is likely an alias. */
function compare(a: Candidate, b: Candidate): number {
  return (
    compareVersions(a.version, b.version) ||
    compareIdentifierLists(a.version.build, b.version.build) ||
    a.text.length - b.text.length ||
    (a.text < b.text ? -1 : 1)
  );
}

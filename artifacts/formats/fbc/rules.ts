// These rules of `opm validate` concern a package as a whole. Breaking them does not stop a catalog.
import { bundleRelease, isValidRelease } from "../../../lib/versions/release.ts";
import { parseSkipRange } from "../../../lib/versions/skip-range.ts";
import { parseStrictVersion } from "../../../lib/versions/version.ts";
import { parseImageReference } from "../oci/reference.ts";
import {
  type Bundle,
  type DeprecationEntry,
  findHeads,
  firstByKey,
  type Member,
  type Package,
} from "./model.ts";

const dnsLabel = /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/;
const sha256Suffix = /@sha256:[\da-f]{64}$/;
const zeroHash = "0".repeat(64);

/** Yields problems lazily, because only the first few of a catalog are reported. */
export function* packageProblems(pkg: Package): Generator<string> {
  const where = `package "${pkg.name}"`;
  yield* within(where, declarationProblems(pkg));
  for (const [name, members] of pkg.channels) {
    yield* within(`${where}, channel "${name}"`, channelProblems(members, pkg));
  }
  const listed = new Set([...pkg.channels.values()].flat().map((member) => member.name));
  const owners = new Map<string, string>();
  const validImages = new Set([""]);
  for (const [name, bundle] of pkg.bundles) {
    const faults = [...identityProblems(name, bundle, pkg, owners), ...imageProblems(bundle, validImages)];
    if (!listed.has(name)) faults.push("is in no channel");
    yield* within(`${where}, bundle "${name}"`, faults);
  }
  yield* within(`${where}, deprecations`, deprecationProblems(pkg));
}

function* within(where: string, faults: Iterable<string>): Generator<string> {
  for (const fault of faults) yield `${where}: ${fault}`;
}

function* declarationProblems({ name, declaration, channels }: Package): Generator<string> {
  if (!declaration) {
    yield "is used, but no olm.package document declares it";
    return;
  }
  const { defaultChannel } = declaration;
  if (!dnsLabel.test(name)) yield "the name is not a DNS label";
  if (channels.size === 0) yield "has no channel";
  if (defaultChannel === "") yield "has no defaultChannel";
  else if (!channels.has(defaultChannel)) yield `the default channel "${defaultChannel}" does not exist`;
}

function* channelProblems(members: Member[], pkg: Package): Generator<string> {
  if (members.length === 0) {
    yield "has no entries";
    return;
  }
  const seen = new Set<string>();
  for (const { name, skips, skipRange } of members) {
    if (name === "") yield "an entry has no name";
    else if (seen.has(name)) yield `lists "${name}" more than once`;
    else if (!pkg.bundles.has(name)) yield `the entry "${name}" has no bundle`;
    seen.add(name);
    if (skips.includes("")) yield `the entry "${name}" has an empty item in skips`;
    const rangeFault = skipRange === "" ? undefined : catchMessage(() => parseSkipRange(skipRange));
    if (rangeFault) yield `the skipRange of "${name}": ${rangeFault}`;
  }
  yield* graphProblems(members);
}

function* graphProblems(members: Member[]): Generator<string> {
  const heads = findHeads(members);
  const [head] = heads;
  if (head === undefined) {
    yield "has no head: every entry is replaced or skipped";
    return;
  }
  if (heads.length > 1) {
    yield `has ${heads.length} heads, which nothing replaces or skips: ${heads.join(", ")}`;
    return;
  }
  const byName = firstByKey(
    members.filter(({ name }) => name !== ""),
    ({ name }) => name,
  );
  const chain = new Set<string>();
  for (let member = byName.get(head); member; member = byName.get(member.replaces)) {
    if (chain.has(member.name)) {
      yield `replaces leads in a cycle back to "${member.name}"`;
      break;
    }
    chain.add(member.name);
  }
  const skipped = new Set(members.flatMap((member) => member.skips));
  const stranded = [...byName.keys()].filter((name) => !chain.has(name) && !skipped.has(name));
  if (stranded.length > 0)
    yield `neither on the head's chain of replaces nor skipped: ${stranded.join(", ")}`;
}

/** `owners` holds the bundle that first had each version and release. */
function* identityProblems(
  name: string,
  bundle: Bundle,
  pkg: Package,
  owners: Map<string, string>,
): Generator<string> {
  const { identities } = bundle;
  const [identity] = identities;
  if (identities.length !== 1) yield `needs one olm.package property, but has ${identities.length}`;
  if (!identity) return;
  const { packageName, version, release } = identity;
  if (packageName !== pkg.name) yield `its olm.package property names the package "${packageName}"`;
  const parsed = parseStrictVersion(version);
  if (!parsed) {
    yield `the version "${version}" is not a semantic version such as 1.2.3`;
    return;
  }
  const key = `${version} ${bundleRelease(version, release) ?? ""}`;
  const owner = owners.get(key);
  if (owner === undefined) owners.set(key, name);
  else yield `has the same version as "${owner}"`;

  if (release === "") return;
  const fullName = `${pkg.name}-v${version}-${release}`;
  if (!isValidRelease(release))
    yield `the release "${release}" is not a pre-release tag of up to 20 characters`;
  if (parsed.build.length > 0) yield "has both a release and build metadata";
  else if (name !== fullName) yield `has a release, so its name must be "${fullName}"`;
}

/** `valid` holds the references that have passed, because versions share many. */
function* imageProblems(
  { image, hasEmbeddedObjects, relatedImages }: Bundle,
  valid: Set<string>,
): Generator<string> {
  if (image === "" && !hasEmbeddedObjects) yield "has neither an image nor embedded objects";
  for (const reference of new Set([image, ...relatedImages.map((related) => related.image)])) {
    // References often differ only in a well-formed digest, and are then equally valid.
    const shape = sha256Suffix.test(reference) ? reference.slice(0, -zeroHash.length) + zeroHash : reference;
    if (valid.has(shape)) continue;
    if (catchMessage(() => parseImageReference(reference)))
      yield `"${reference}" is not a valid image reference`;
    else valid.add(shape);
  }
}

function* deprecationProblems(pkg: Package): Generator<string> {
  const seen = new Set<string>();
  for (const notice of pkg.deprecations ?? []) {
    const target = notice.name === "" ? notice.schema : `${notice.schema} "${notice.name}"`;
    const fault = referenceProblem(notice, pkg);
    if (fault) yield `the reference to ${target || "nothing"} ${fault}`;
    if (seen.has(target)) yield `${target} is listed more than once`;
    seen.add(target);
    if (notice.message === "") yield `the entry for ${target || "nothing"} has no message`;
  }
}

function referenceProblem({ schema, name }: DeprecationEntry, pkg: Package): string | undefined {
  switch (schema) {
    case "olm.package":
      return name === "" ? undefined : "must have no name";
    case "olm.channel":
      return pkg.channels.has(name) ? undefined : "names no channel of the package";
    case "olm.bundle":
      return pkg.bundles.has(name) ? undefined : "names no bundle of the package";
    default:
      return "must have the schema olm.package, olm.channel or olm.bundle";
  }
}

function catchMessage(parse: () => unknown): string | undefined {
  try {
    parse();
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}

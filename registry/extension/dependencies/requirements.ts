// A bundle's requirements form a formula over the other bundles in the cluster.
import type { Api, BundleEntry } from "../../../artifacts/formats/fbc/catalog-index.ts";
import type { Fields } from "../../../artifacts/formats/fbc/fields.ts";
import { parseSkipRange } from "../../../lib/versions/skip-range.ts";
import { parseStrictVersion } from "../../../lib/versions/version.ts";

export type Leaf = { text: string } & (
  | { type: "package"; name: string; range: string }
  | { type: "api"; api: Api }
  /** Once it is known, `bundles` maps the key of each bundle for which the rule holds to its package. */
  | { type: "cel"; rule: string; bundles?: ReadonlyMap<string, string> }
  | { type: "unknown" }
);

export type Requirement = Leaf | { type: "all" | "any" | "not"; text: string; parts: Requirement[] };

/** A BundleNode is what solving needs to know of one bundle in one catalog. */
export interface BundleNode {
  package: string;
  name: string;
  version: string;
  catalog: string;
  priority: number;
  isInDefaultChannel: boolean;
  /** Each provided API is given by the text of the requirement that it meets. */
  apis: string[];
  requirements: Requirement[];
  /** An obstacle says why the bundle cannot be installed as a dependency. */
  obstacle?: string;
}

const maxDepth = 32;

export const bundleKey = (bundle: Pick<BundleNode, "catalog" | "package" | "name">): string =>
  JSON.stringify([bundle.catalog, bundle.package, bundle.name]);

export const apiRequirement = ({ group, version, kind }: Api): Leaf => ({
  type: "api",
  api: { group, version, kind },
  text: `the API ${kind} in ${group ? `${group}/${version}` : version}`,
});

export const packageRequirement = (name: string, range: string): Leaf => ({
  type: "package",
  name,
  range,
  text: `the package ${name} ${range}`.trim(),
});

export const indexedRequirements = ({
  requiredPackages = [],
  requiredAPIs = [],
}: BundleEntry): Requirement[] => [
  ...requiredPackages.map(({ packageName, versionRange }) => packageRequirement(packageName, versionRange)),
  ...requiredAPIs.map(apiRequirement),
];

export function parseConstraintProperty(value: Fields, depth = 0): Requirement {
  const [wanted, api] = [value.object("package"), value.object("gvk")];
  if (value.get("package"))
    return packageRequirement(wanted.text("packageName") || wanted.text("name"), wanted.text("versionRange"));
  if (value.get("gvk"))
    return apiRequirement({ group: api.text("group"), version: api.text("version"), kind: api.text("kind") });
  if (value.get("cel")) {
    const rule = value.object("cel").text("rule");
    return { type: "cel", rule, text: `a bundle for which ${rule}` };
  }
  const type = (["all", "any", "not"] as const).find((name) => value.get(name));
  if (!type || depth > maxDepth) return { type: "unknown", text: "a constraint of an unknown sort" };
  const parts = value
    .object(type)
    .objects("constraints")
    .map((part) => parseConstraintProperty(part, depth + 1));
  return {
    type,
    parts,
    text: `${type === "not" ? "none" : type} of (${parts.map(({ text }) => text).join(", ")})`,
  };
}

export function matches(leaf: Leaf, bundle: BundleNode): boolean {
  if (leaf.type === "cel") return !!leaf.bundles?.has(bundleKey(bundle));
  if (leaf.type !== "package") return bundle.apis.includes(leaf.text);
  if (leaf.name !== bundle.package) return false;
  const version = parseStrictVersion(bundle.version);
  try {
    return !!version && (!leaf.range || parseSkipRange(leaf.range)(version));
  } catch {
    return false;
  }
}

export function holds(requirement: Requirement, isMet: (leaf: Leaf) => boolean): boolean {
  if (!("parts" in requirement)) return isMet(requirement);
  const test = (part: Requirement): boolean => holds(part, isMet);
  if (requirement.type === "all") return requirement.parts.every(test);
  return requirement.parts.some(test) === (requirement.type === "any");
}

export const holdsAmong = (requirement: Requirement, bundles: BundleNode[]): boolean =>
  holds(requirement, (leaf) => bundles.some((bundle) => matches(leaf, bundle)));

/** Lists the leaves that help the requirement when they are met or, with `areWanted` false, those that harm it. */
export function listLeaves(requirement: Requirement, areWanted = true): Leaf[] {
  if (!("parts" in requirement)) return areWanted ? [requirement] : [];
  return requirement.parts.flatMap((part) => listLeaves(part, areWanted !== (requirement.type === "not")));
}

/** Reports whether the bundle asks for the other's package, in any version, or for one of its APIs. */
export const dependsOn = (bundle: BundleNode, other: BundleNode): boolean =>
  bundle.requirements
    .flatMap((requirement) => listLeaves(requirement))
    .some((leaf) => (leaf.type === "package" ? leaf.name === other.package : matches(leaf, other)));

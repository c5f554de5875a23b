// This file checks a bundle's requirements against what the cluster has now.

import { readProperties } from "../../../artifacts/formats/fbc/csv.ts";
import { Fields } from "../../../artifacts/formats/fbc/fields.ts";
import { type ClusterClient, type ClusterObject, metadataOnly } from "../../../cluster/client.ts";
import type { ResourceMapper } from "../../../cluster/resource-mapper.ts";
import { Budget } from "../../../lib/cel/budget.ts";
import { messageOf } from "../../../lib/errors/message.ts";
import { parseSkipRange } from "../../../lib/versions/skip-range.ts";
import { parseStrictVersion } from "../../../lib/versions/version.ts";
import { isApiVersion } from "../../objectdeployment/manifest.ts";
import { isHeld } from "../../objectdeployment/ownership.ts";
import type { Leaf } from "../dependencies/requirements.ts";
import { compileRule, ruleLimits } from "../dependencies/rules.ts";
import { definitionsPath } from "../history/recovery.ts";
import { extensionOf } from "../labels.ts";
import type { Dependency } from "../plan/plan-fields.ts";

/** An InstalledBundle is the bundle that another extension has installed. */
export interface InstalledBundle {
  packageName: string;
  version: string;
  /** Each provided API is given by the text of the requirement that it meets. */
  apis: string[];
  /** Reads the bundle's document from its catalog. Only CEL rules need it. */
  document(): Promise<Fields>;
}

export interface Environment {
  installedBundles: InstalledBundle[];
  /** The cluster is about to lose these APIs, unless one of the bundles provides them. */
  droppedApis?: string[];
  cluster?: { client: ClusterClient; mapper: ResourceMapper };
}

type Verdict = Omit<Dependency, "type">;

const maxConstraints = 256;
const tooMany: Verdict = {
  requirement: "further requirements",
  met: false,
  message: `a bundle may have ${maxConstraints}`,
};

export async function evaluateDependencies(
  document: Fields,
  environment: Environment,
): Promise<Dependency[]> {
  const checker = new Checker(document, environment);
  const checks = {
    "olm.package.required": (value: Fields) => checker.package(value),
    "olm.gvk.required": (value: Fields) => checker.api(value),
    "olm.constraint": (value: Fields) => checker.constraint(value),
  };
  const dependencies: Dependency[] = [];
  for (const [type, check] of Object.entries(checks))
    for (const value of readProperties(document)(type)) {
      if (dependencies.length === maxConstraints) return [...dependencies, { type, ...tooMany }];
      dependencies.push({ type, ...(await check(value)) });
    }
  return dependencies;
}

/** Reports whether the requirement is one on an API that the cluster has without any further bundle. */
export async function isServed(leaf: Leaf, environment: Environment): Promise<boolean> {
  return (
    leaf.type === "api" && (await new Checker(new Fields({}), environment).api(new Fields(leaf.api))).met
  );
}

class Checker {
  readonly #own: Fields;
  readonly #environment: Environment;
  readonly #budget = new Budget(ruleLimits);
  #constraints = 0;

  constructor(own: Fields, environment: Environment) {
    this.#own = own;
    this.#environment = environment;
  }

  package(value: Fields): Verdict {
    const name = value.text("packageName") || value.text("name");
    const range = value.text("versionRange");
    const requirement = `the package ${name} ${range}`.trim();
    const versions = this.#environment.installedBundles
      .filter(({ packageName }) => packageName === name)
      .map(({ version }) => version);
    if (versions.length === 0)
      return { requirement, met: false, message: "install it with a ClusterExtension" };
    try {
      const allows = range ? parseSkipRange(range) : () => true;
      const met = versions.map(parseStrictVersion).some((version) => version && allows(version));
      return { requirement, met, message: `${versions.join(", ")} is installed` };
    } catch (error) {
      return { requirement, met: false, message: messageOf(error) };
    }
  }

  async api(value: Fields): Promise<Verdict> {
    const partsOf = (api: Fields): string[] => ["group", "version", "kind"].map((key) => api.text(key));
    const [group = "", version = "", kind = ""] = partsOf(value);
    const apiVersion = group ? `${group}/${version}` : version;
    const requirement = `the API ${kind} in ${apiVersion}`;
    if (readProperties(this.#own)("olm.gvk").some((api) => partsOf(api).join() === partsOf(value).join()))
      return { requirement, met: true, message: "the bundle provides it" };
    const { installedBundles, droppedApis, cluster } = this.#environment;
    const provider = installedBundles.find(({ apis }) => apis.includes(requirement));
    if (provider) return { requirement, met: true, message: `${provider.packageName} provides it` };
    const location =
      isApiVersion(apiVersion) &&
      !droppedApis?.includes(requirement) &&
      (await cluster?.mapper.locate({ apiVersion, kind, name: "" }));
    if (!location) return { requirement, met: false, message: "install an operator that provides it" };
    const path = `${definitionsPath}/${location.resource}.${group}`;
    const crd = await cluster?.client.find<ClusterObject>(path, metadataOnly.object);
    const formerOwner = crd && !isHeld(crd) && extensionOf(crd);
    return formerOwner
      ? {
          requirement,
          met: false,
          message: `the extension ${formerOwner} left its CRD behind; install an operator that provides it`,
        }
      : { requirement, met: true, message: "the cluster serves it" };
  }

  async constraint(value: Fields): Promise<Verdict> {
    const verdict = await this.#evaluate(value);
    return verdict.met ? verdict : { ...verdict, message: value.text("failureMessage") || verdict.message };
  }

  async #evaluate(value: Fields): Promise<Verdict> {
    if (++this.#constraints > maxConstraints) return tooMany;
    if (value.get("package")) return this.package(value.object("package"));
    if (value.get("gvk")) return this.api(value.object("gvk"));
    if (value.get("cel")) return this.rule(value.object("cel").text("rule"));
    const operator = (["all", "any", "not"] as const).find((name) => value.get(name));
    if (!operator)
      return { requirement: "a constraint of an unknown sort", met: false, message: "it cannot be checked" };
    const parts: Verdict[] = [];
    for (const part of value
      .object(operator)
      .objects("constraints")
      .slice(0, maxConstraints + 1))
      parts.push(await this.constraint(part));
    const count = parts.filter(({ met }) => met).length;
    const met = { all: count === parts.length, any: count > 0, not: count === 0 }[operator];
    const decisive = parts.filter((part) => part.met === (operator === "not" ? !met : met));
    return {
      requirement: `${operator === "not" ? "none" : operator} of (${parts.map(({ requirement }) => requirement).join(", ")})`,
      met: met && this.#constraints <= maxConstraints,
      message: decisive.map(({ message }) => message).join("; "),
    };
  }

  async rule(source: string): Promise<Verdict> {
    const requirement = `a bundle for which ${source}`;
    try {
      const test = compileRule(source);
      for (const bundle of this.#environment.installedBundles)
        if (bundle.packageName !== this.#own.text("package") && test(await bundle.document(), this.#budget))
          return { requirement, met: true, message: `${bundle.packageName} is one` };
      return { requirement, met: false, message: "install one with a ClusterExtension" };
    } catch (error) {
      return { requirement, met: false, message: messageOf(error) };
    }
  }
}

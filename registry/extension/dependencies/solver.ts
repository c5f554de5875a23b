// The solver adds bundles until every requirement holds, and backjumps from a dead end. It runs in a worker thread.
import {
  type BundleNode,
  dependsOn,
  holds,
  type Leaf,
  listLeaves,
  matches,
  type Requirement,
} from "./requirements.ts";

export interface Puzzle {
  root: BundleNode;
  /** The installed bundles stay as they are. */
  installed: BundleNode[];
  /** These bundles may be added. Those of one package are ordered newest first. */
  candidates: BundleNode[];
  /** The requirements with these texts are met whatever is added. */
  facts: string[];
}

export interface Solution {
  /** The bundles come in the order of installing. With a failure, they are those among which the user must pick. */
  added: BundleNode[];
  failure?: string;
}

/** A search ends with all the chosen bundles, or with some that no solution has together. */
type Outcome = BundleNode[] | Set<BundleNode>;

const maxSteps = 5_000_000;
const maxNamed = 10;

class Halt extends Error {
  constructor(
    message: string,
    readonly alternatives: BundleNode[] = [],
  ) {
    super(message);
  }
}

export function solve(puzzle: Puzzle): Solution {
  try {
    return new Solver(puzzle).solve();
  } catch (error) {
    if (!(error instanceof Halt)) throw error;
    return { added: error.alternatives, failure: error.message };
  }
}

/** The versions of a package that state the same requirement count as one cause of a conflict. */
const causeOf = (owner: BundleNode, { text }: Requirement): string => `${owner.package} needs ${text}`;

/** A cluster holds one bundle of each package, and one owner of each CRD. */
const clash = (one: BundleNode, other: BundleNode): boolean =>
  one.package === other.package || one.apis.some((api) => other.apis.includes(api));

class Solver {
  readonly #puzzle: Puzzle;
  readonly #facts: Set<string>;
  readonly #providers = new Map<string | Leaf, Set<BundleNode>>();
  /** These requirements were found unmet at some point of a search. */
  readonly #violated = new Set<string>();
  #isEnforced: (owner: BundleNode, requirement: Requirement) => boolean = () => true;
  #asksUser = true;
  #steps = 0;

  constructor(puzzle: Puzzle) {
    this.#facts = new Set(puzzle.facts);
    this.#puzzle = puzzle;
    // What an installed bundle lacks already is not this install's to supply.
    const lacking = new Set(
      puzzle.installed.flatMap(({ requirements }) =>
        requirements.filter((one) => !this.#holds(one, puzzle.installed)),
      ),
    );
    this.#isEnforced = (owner, requirement) => !puzzle.installed.includes(owner) || !lacking.has(requirement);
  }

  solve(): Solution {
    const { root, installed } = this.#puzzle;
    const outcome = this.#search([root, ...installed]);
    return Array.isArray(outcome)
      ? { added: orderForInstall(root, outcome.slice(installed.length + 1)) }
      : { added: [], failure: this.#explain() };
  }

  #findProviders(leaf: Leaf): Set<BundleNode> {
    // No bundle meets its own rule, so two equal rules may have different providers.
    const key = leaf.type === "cel" ? leaf : leaf.text;
    let providers = this.#providers.get(key);
    if (!providers) {
      const { root, installed, candidates } = this.#puzzle;
      providers = new Set([root, ...installed, ...candidates].filter((bundle) => matches(leaf, bundle)));
      this.#providers.set(key, providers);
    }
    return providers;
  }

  #holds(requirement: Requirement, chosen: BundleNode[]): boolean {
    this.#steps += chosen.length;
    if (this.#steps > maxSteps)
      throw new Halt(
        "the search for its dependencies reached its limit; install some of them with a ClusterExtension first",
      );
    return holds(requirement, (leaf) => {
      const providers = this.#findProviders(leaf);
      return this.#facts.has(leaf.text) || chosen.some((bundle) => providers.has(bundle));
    });
  }

  /** A required package goes before other requirements, since it may bring the APIs that they ask for. */
  #findUnmet(chosen: BundleNode[]): [BundleNode, Requirement] | undefined {
    let other: [BundleNode, Requirement] | undefined;
    for (const owner of chosen)
      for (const requirement of owner.requirements) {
        const isPackage = requirement.type === "package";
        if (
          (other && !isPackage) ||
          !this.#isEnforced(owner, requirement) ||
          this.#holds(requirement, chosen)
        )
          continue;
        if (isPackage) return [owner, requirement];
        other = [owner, requirement];
      }
    return other;
  }

  #search(chosen: BundleNode[]): Outcome {
    const [owner, requirement] = this.#findUnmet(chosen) ?? [];
    if (!owner || !requirement) return chosen;
    this.#violated.add(causeOf(owner, requirement));
    const harmful = listLeaves(requirement, false).flatMap((leaf) =>
      chosen.filter((bundle) => matches(leaf, bundle)),
    );
    const conflict = new Set([owner, ...harmful]);
    const rank = (bundle: BundleNode): number[] => [
      Number(bundle.catalog === owner.catalog),
      bundle.priority,
      Number(bundle.isInDefaultChannel),
    ];
    const compare = (a: BundleNode, b: BundleNode): number =>
      rank(b)
        .map((value, index) => value - (rank(a)[index] ?? 0))
        .find(Boolean) ?? 0;
    for (const leaf of listLeaves(requirement).filter((one) => !this.#holds(one, chosen))) {
      const options = [...this.#findProviders(leaf)].filter(({ obstacle }) => !obstacle).sort(compare);
      for (const [index, option] of options.entries()) {
        const rival = chosen.find((bundle) => clash(bundle, option));
        const outcome = rival ? new Set([option, rival]) : this.#search([...chosen, option]);
        if (Array.isArray(outcome)) {
          const equals = options.slice(index).filter((other) => compare(option, other) === 0);
          this.#askIfAmbiguous(causeOf(owner, leaf), chosen, equals, outcome);
          return outcome;
        }
        // Another option cannot clear a conflict that this one had no part in.
        if (!outcome.delete(option)) return outcome;
        for (const bundle of outcome) conflict.add(bundle);
      }
    }
    return conflict;
  }

  /** The first of the equally preferred options is known to work, and leads to `solution`. */
  #askIfAmbiguous(cause: string, chosen: BundleNode[], equals: BundleNode[], solution: BundleNode[]): void {
    if (!this.#asksUser) return;
    const packages = new Set([equals[0]?.package ?? ""]);
    const used = new Set(solution);
    this.#asksUser = false;
    for (const option of equals) {
      if (packages.has(option.package) || chosen.some((bundle) => clash(bundle, option))) continue;
      const other = this.#search([...chosen, option]);
      if (!Array.isArray(other)) continue;
      packages.add(option.package);
      for (const bundle of other) used.add(bundle);
    }
    this.#asksUser = true;
    if (packages.size > 1)
      throw new Halt(
        `${cause}, which each of the packages ${[...packages].sort().slice(0, maxNamed).join(", ")} provides; install the one that you want with a ClusterExtension`,
        [...used].slice(this.#puzzle.installed.length + 1),
      );
  }

  /** Drops each requirement without which the search still fails, which leaves a conflict with none to spare. */
  #explain(): string {
    const { root, installed } = this.#puzzle;
    const [causes, wasEnforced] = [new Set(this.#violated), this.#isEnforced];
    this.#asksUser = false;
    this.#isEnforced = (owner, requirement) =>
      causes.has(causeOf(owner, requirement)) && wasEnforced(owner, requirement);
    for (const cause of [...causes].reverse()) {
      causes.delete(cause);
      if (Array.isArray(this.#search([root, ...installed]))) causes.add(cause);
    }
    const leaves = [root, ...installed, ...this.#puzzle.candidates].flatMap((owner) =>
      owner.requirements
        .filter((requirement) => causes.has(causeOf(owner, requirement)))
        .flatMap((requirement) => [...listLeaves(requirement), ...listLeaves(requirement, false)]),
    );
    const notes = leaves.flatMap((leaf) => {
      const present = installed.filter(
        (bundle) => matches(leaf, bundle) || (leaf.type === "package" && leaf.name === bundle.package),
      );
      if (present.length > 0) return present.map(({ name }) => `${name} is installed`);
      const providers = [...this.#findProviders(leaf)];
      return providers.length > 0 || this.#facts.has(leaf.text)
        ? providers.flatMap(({ obstacle }) => obstacle ?? []).slice(0, 3)
        : [`no catalog offers ${leaf.text}`];
    });
    return `these requirements cannot all be met: ${[...[...causes].sort(), ...new Set(notes)].slice(0, 4 * maxNamed).join("; ")}`;
  }
}

/** Each bundle comes after those that it requires, unless they require it too. */
function orderForInstall(root: BundleNode, added: BundleNode[]): BundleNode[] {
  const [seen, ordered] = [new Set<BundleNode>(), new Set<BundleNode>()];
  const visit = (bundle: BundleNode): void => {
    if (seen.has(bundle)) return;
    seen.add(bundle);
    for (const other of added) if (dependsOn(bundle, other)) visit(other);
    ordered.add(bundle);
  };
  for (const bundle of [root, ...added]) visit(bundle);
  return [...ordered].filter((bundle) => bundle !== root);
}

// Resolving a Component chooses the version, verifies the root, and loads everything that it references.
import { chooseVersion, type VersionRequest } from "../../formats/ocm/choose-version.ts";
import { componentDigest } from "../../formats/ocm/digest.ts";
import { indexNestedDigests, withNestedDigests } from "../../formats/ocm/nested-digests.ts";
import { compileResolvers, type Resolver } from "../../formats/ocm/resolvers.ts";
import { type Verification, verifySignature } from "../../formats/ocm/signature.ts";
import type { GraphNode, ResolvedGraph } from "../../formats/ocm/types.ts";
import { type Address, locate, type RepositoryEnvironment, withRepositories } from "./repositories.ts";
import { wrapErrors } from "./resolve-error.ts";
import { Walk, type WalkOptions } from "./walk.ts";

export interface ResolveRequest extends VersionRequest {
  repositorySpec: unknown;
  component: string;
  verify: Verification[];
  onMissingReference: "Fail" | "Ignore";
  resolvers: Resolver[];
}

export interface ResolveEnvironment extends RepositoryEnvironment {
  /** Returns a node of an earlier result, which saves fetching it again. */
  held: (repositoryKey: string, name: string, version: string) => Promise<GraphNode | undefined>;
  /** Returns the nodes of an earlier, complete result with this root, if a walk now would find the same. */
  resolvedBefore?(this: void, root: GraphNode, route: WalkOptions["route"]): Promise<GraphNode[] | undefined>;
}

/** Throws unless every one of the signatures holds. */
export function verifyRoot({ descriptor }: Pick<GraphNode, "descriptor">, verify: Verification[]): void {
  const signed = withNestedDigests(descriptor, indexNestedDigests(descriptor));
  for (const verification of verify) verifySignature(signed, verification);
}

/** Fails with a ReasonError, or with the signal's reason once that is aborted. */
export async function resolveGraph(
  request: ResolveRequest,
  environment: ResolveEnvironment,
): Promise<ResolvedGraph> {
  const { component: name, verify } = request;
  const repository = await locate(request.repositorySpec);
  const resolve = await wrapErrors("GetRepositoryFailed", "invalid resolver", () =>
    compileResolvers(request.resolvers),
  );
  const route: WalkOptions["route"] = (child, version) => resolve(child, version) ?? repository;
  const held = (address: Address): Promise<GraphNode | undefined> =>
    environment.held(address.repository.key, address.name, address.version);

  return withRepositories(environment, async (repositories) => {
    const store = await repositories.open(repository);
    const choice = await wrapErrors("CheckVersionFailed", `component ${name} in ${repository.key}`, () =>
      chooseVersion(request, () => store.tags(name)),
    );
    const address = { repository, name, ...choice };
    const known = await held(address);
    const { root, rootDigest } = await wrapErrors(
      "GetComponentVersionFailed",
      `component ${name}:${choice.version}`,
      async () => {
        const node = await repositories.fetch(address, known);
        if (!node) throw new Error(`not found in ${repository.key}`);
        verifyRoot(node, verify);
        return { root: node, rootDigest: componentDigest(node.descriptor) };
      },
    );
    const nodes = await environment.resolvedBefore?.(root, route);
    if (nodes) return { nodes, unresolved: [], rootDigest };
    const walk = new Walk(root, {
      route,
      held,
      fetch: (child, heldChild) => repositories.fetch(child, heldChild),
      verified: verify.length > 0,
      ignoreMissing: request.onMissingReference === "Ignore",
      signal: environment.signal,
    });
    return { ...(await walk.run()), rootDigest };
  });
}

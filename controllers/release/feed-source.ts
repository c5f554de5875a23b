// A feed takes its versions from a Discovery or from a scan. This file gives both the same form.
import type { Found, Problem } from "../../lib/errors/reason-error.ts";
import { notReadyError } from "../../registry/discovery/answer.ts";
import { components } from "../../registry/discovery/component.ts";
import { discoveries } from "../../registry/discovery/discovery.ts";
import type { DiscoveryEvaluator } from "../../registry/discovery/evaluator.ts";
import { repositories } from "../../registry/discovery/repository.ts";
import type { ComponentFeed } from "../../registry/release/component-feed.ts";
import type { ComponentVersion } from "../../registry/release/component-version.ts";
import type { Reference } from "../../registry/release/fields.ts";
import type { ScanSpec } from "../../registry/release/scan-fields.ts";
import { findRetained } from "../../registry/release/scan-retention.ts";
import type { RepositoryUser } from "../discovery/configuration.ts";
import { progressing, type Readiness, retrying } from "../runtime/readiness.ts";
import type { Ask } from "./feed-selection.ts";
import { componentTrust, hasBeenResolved, scanTrust, type Trust } from "./feed-verification.ts";
import { namespaceOf, type References } from "./references.ts";

export interface FeedSource {
  trust: Trust;
  /** While the source has nothing to select from, this says why. */
  unready?: Readiness;
  ask: Ask;
  /** This object's credentials are used for the Repository that it names. */
  user: RepositoryUser;
  repositoryName: string;
  repositorySpec: unknown;
  /** Returns those of the feed's ComponentVersions that stay even if the source no longer has them. */
  findRetained(this: void, owned: ComponentVersion[]): ComponentVersion[];
}

export function readDiscovery(
  references: References,
  evaluator: DiscoveryEvaluator,
  feed: ComponentFeed,
  discoveryRef: Reference,
): Found<FeedSource> {
  const discovery = references.find(discoveries, feed, discoveryRef);
  if (discovery.problem) return discovery;
  const { componentRef, referenceSelector, componentSelector } = discovery.object.spec;
  const [component] = references.named(components, feed, componentRef);
  if (!component) return { problem: notReadyError(componentRef.name, component) as Problem };
  const isWaiting =
    !hasBeenResolved(component) && (!component.status?.graph || !!component.spec.verify?.length);
  const message = `the Component ${componentRef.name} is being resolved`;
  return {
    object: {
      trust: componentTrust(component),
      unready: isWaiting ? progressing({ reason: "ComponentNotResolved", message }) : undefined,
      ask: (discoveryFields) =>
        evaluator.answer({ componentRef, referenceSelector, componentSelector, discoveryFields }, component),
      user: component,
      repositoryName: component.spec.repositoryRef.name,
      repositorySpec: component.status?.component?.repositorySpec,
      findRetained: () => [],
    },
  };
}

export function readScan(
  references: References,
  evaluator: DiscoveryEvaluator,
  feed: ComponentFeed,
  spec: ScanSpec,
): FeedSource {
  const { observedGeneration, digest = "", error } = feed.status?.scan ?? {};
  const repository = references.find(repositories, feed, spec.repositoryRef);
  const problem = error ?? repository.problem;
  const message = `the Repository ${spec.repositoryRef.name} is being scanned`;
  return {
    trust: scanTrust(feed),
    unready:
      observedGeneration === feed.metadata.generation
        ? problem && retrying(problem)
        : progressing({ reason: "ResolutionInProgress", message }),
    ask: (discoveryFields) => evaluator.evaluate({ discoveryFields }, namespaceOf(feed), digest),
    user: feed,
    repositoryName: spec.repositoryRef.name,
    repositorySpec: repository.object?.spec.repositorySpec,
    findRetained: (owned) => findRetained(spec, owned),
  };
}

import { inBatches } from "../../lib/async/in-batches.ts";
import { messageOf } from "../../lib/errors/message.ts";
import type { Problem } from "../../lib/errors/reason-error.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { member } from "../../lib/json/object.ts";
import { hasReason } from "../../registry/generic/errors.ts";
import { type OwnerReference, ownerReferenceTo } from "../../registry/generic/object-meta.ts";
import { objectKey } from "../../registry/generic/reads/item.ts";
import type { Registry } from "../../registry/generic/registry.ts";
import { componentKey } from "../../registry/release/charts.ts";
import type { ComponentFeed, Skipped } from "../../registry/release/component-feed.ts";
import { type ComponentVersion, componentVersions } from "../../registry/release/component-version.ts";
import {
  buildVersionSpec,
  type FeedRules,
  fedComponentOf,
  findDigestMismatch,
  type SelectedVersion,
} from "../../registry/release/feed-versions.ts";
import { deriveVersionNames, truncateWithHash } from "../../registry/release/names.ts";
import { identityOf, type Selection } from "./feed-selection.ts";
import type { FeedSource } from "./feed-source.ts";
import { templateUnavailable } from "./feed-templates.ts";
import { planMarks, verifiedMark } from "./feed-verification.ts";
import { namespaceOf, ownedBy, type References } from "./references.ts";

function fedIdentityOf(version: ComponentVersion): string {
  return identityOf({ component: fedComponentOf(version), version: version.spec.tag });
}

/** Returns the first address in the version that differs from the one that `spec` has for that resource. */
function findOtherAddress(version: ComponentVersion, spec: ComponentVersion["spec"]): string | undefined {
  const addressIn = ({ resources }: ComponentVersion["spec"], key: string): string | undefined => {
    const resource = member(resources, key);
    return resource && `${resource.repository}${resource.tag.startsWith("@") ? "" : ":"}${resource.tag}`;
  };
  const key = Object.keys({ ...version.spec.resources, ...spec.resources }).find(
    (name) => addressIn(version.spec, name) !== addressIn(spec, name),
  );
  return key && `${addressIn(version.spec, key) ?? "no address"} for the resource ${key}`;
}

/** A FeedSync brings the ComponentVersions of one feed in line with what its source selects. */
export class FeedSync {
  readonly fed: SelectedVersion[] = [];
  readonly skipped: Skipped[] = [];
  readonly #registry: Registry;
  readonly #references: References;
  readonly #feed: ComponentFeed;
  readonly #source: FeedSource;
  readonly #namespace: string;
  /** This set holds the ComponentVersion names that are given out so far. */
  readonly #names = new Set<string>();
  /** This map gives, by ComponentVersion name, the spec that the graph vouches for. */
  readonly #specs = new Map<string, ComponentVersion["spec"]>();
  /** This map gives the OCM component that holds each componentRef.name. */
  readonly #components = new Map<string, string>();

  constructor(registry: Registry, references: References, feed: ComponentFeed, source: FeedSource) {
    this.#registry = registry;
    this.#references = references;
    this.#feed = feed;
    this.#source = source;
    this.#namespace = namespaceOf(feed);
  }

  /** Returns the messages of the writes that failed. */
  async run({ versions, unresolved }: Selection, rules: FeedRules, signal: AbortSignal): Promise<string[]> {
    // The newest version is written first, so that a following Release does not step through older ones.
    const writes = versions.toReversed().flatMap((selected) => this.#plan(selected, rules) ?? []);
    const failures = await inBatches(writes, signal);
    const markFailures = await this.reviewVerification(signal);
    const surplus = this.#findSurplus({ versions, unresolved });
    for (const { name, version, reason = "Unresolved", message } of unresolved)
      this.skipped.push({ component: name, version, reason, message });
    const removals = surplus.map((version) => () => this.#disown(version));
    return [...failures, ...markFailures, ...(await inBatches(removals, signal))];
  }

  /** A version stays while it cannot be looked at, and while its source retains it and has nothing against it. */
  #findSurplus({ versions, unresolved }: Selection): ComponentVersion[] {
    const missing = new Set([
      ...unresolved.map(({ name, version }) => identityOf({ component: name, version })),
      ...this.skipped.filter(({ reason }) => reason === templateUnavailable).map(identityOf),
    ]);
    const owned = ownedBy(this.#references.versionsByOwnerUid, this.#feed.metadata);
    const seen = new Set(versions.map(identityOf));
    const retained = new Set(
      this.#source.findRetained(owned).filter((version) => !seen.has(fedIdentityOf(version))),
    );
    return owned.filter(
      (version) =>
        !this.#names.has(version.metadata.name) &&
        !missing.has(fedIdentityOf(version)) &&
        !retained.has(version),
    );
  }

  /** Marks the feed's versions as verified or not. This is all that a feed changes while it has no answer. */
  reviewVerification(signal: AbortSignal): Promise<string[]> {
    const writes = ownedBy(this.#references.versionsByOwnerUid, this.#feed.metadata)
      .filter(({ metadata }) => this.#isThisFeed(metadata.ownerReferences?.[0]))
      .flatMap((version) => {
        const isInGraph = jsonEqual(this.#specs.get(version.metadata.name), version.spec);
        return planMarks(this.#registry, this.#source.trust, version, isInGraph) ?? [];
      });
    return inBatches(writes, signal);
  }

  /** Returns the write that the version needs, if any. */
  #plan(selected: SelectedVersion, rules: FeedRules): (() => Promise<void>) | undefined {
    const { component, version } = selected;
    const skip = (problem: Problem): undefined =>
      void this.skipped.unshift({ component, version, ...problem });
    const { object: spec, problem } = buildVersionSpec(selected, rules);
    if (problem) return skip(problem);
    const holder = this.#claimName(spec.componentRef.name, component);
    if (holder !== component)
      return skip({
        reason: "NameConflict",
        message: `its name, like ${holder}, becomes ${spec.componentRef.name}; feed the two into different namespaces`,
      });
    const places = deriveVersionNames(component, version).map((name) => ({
      name,
      existing: this.#registry.get(componentVersions, this.#namespace, name),
    }));
    const foreign = places.find(({ existing }) => existing && !fedComponentOf(existing));
    const place =
      places.find(({ existing }) => existing && fedIdentityOf(existing) === identityOf(selected)) ??
      (foreign ? undefined : places.find(({ name, existing }) => !existing && !this.#names.has(name)));
    if (!place)
      return skip({
        reason: "NameConflict",
        message: `the ComponentVersion ${(foreign ?? places[0])?.name} was not made from it, and is left alone; delete that to have this one`,
      });
    const { name, existing } = place;
    this.#specs.set(name, spec);
    const mismatch = findDigestMismatch(selected);
    if (mismatch) {
      skip(mismatch);
      // A ComponentVersion that is in use outlasts this, and must not stay on an unsigned digest.
      return this.#isThisFeed(existing?.metadata.ownerReferences?.[0])
        ? existing && this.#planUpdate(existing, spec)
        : undefined;
    }
    this.#names.add(name);
    const conflict = existing && this.#findAddressConflict(existing, spec);
    if (conflict) skip(conflict);
    else this.fed.push(selected);
    if (existing) return this.#planUpdate(existing, spec);
    return () =>
      this.#create(name, component, spec).catch((error: unknown) => {
        if (!hasReason(error, "Invalid", "RequestEntityTooLarge")) throw error;
        this.fed.splice(this.fed.indexOf(selected), 1);
        skip({ reason: "Invalid", message: messageOf(error) });
      });
  }

  #findAddressConflict(version: ComponentVersion, spec: ComponentVersion["spec"]): Problem | undefined {
    const [first] = version.metadata.ownerReferences ?? [];
    const address = first && !this.#isThisFeed(first) && findOtherAddress(version, spec);
    if (!address) return undefined;
    const message = `the ComponentVersion ${version.metadata.name} of the feed ${first.name} has ${address}; use different namespaces, or delete that feed to let this one take over`;
    return { reason: "AddressConflict", message };
  }

  /** A following Release could not tell two components of one name apart, so the first keeps the name. */
  #claimName(name: string, claimant: string): string {
    const holder =
      this.#components.get(name) ??
      this.#references.versionsByComponent
        .get(objectKey(this.#namespace, name))
        .map(fedComponentOf)
        .find(Boolean) ??
      claimant;
    this.#components.set(name, holder);
    return holder;
  }

  #create(name: string, component: string, spec: ComponentVersion["spec"]): Promise<void> {
    const { apiVersion, kind } = componentVersions;
    const metadata = {
      namespace: this.#namespace,
      name,
      labels: { [componentKey]: truncateWithHash(spec.componentRef.name, 63) },
      annotations: { [componentKey]: component, ...verifiedMark(this.#source.trust) },
      ownerReferences: [ownerReferenceTo(this.#feed)],
    };
    return this.#registry.create(componentVersions, { apiVersion, kind, metadata, spec });
  }

  /** Feeds that select the same version share it, and the first of them decides its spec. */
  #planUpdate(version: ComponentVersion, spec: ComponentVersion["spec"]): (() => Promise<void>) | undefined {
    const { ownerReferences = [], deletionTimestamp } = version.metadata;
    const position = ownerReferences.findIndex((owner) => this.#isThisFeed(owner));
    if (deletionTimestamp || position > 0 || (position === 0 && jsonEqual(version.spec, spec)))
      return undefined;
    return () =>
      this.#registry.modify(componentVersions, version, (copy) => {
        const owners = (copy.metadata.ownerReferences ??= []);
        if (!owners.some((owner) => this.#isThisFeed(owner))) owners.push(ownerReferenceTo(this.#feed));
        if (this.#isThisFeed(owners[0])) copy.spec = spec;
      });
  }

  async #disown(version: ComponentVersion): Promise<void> {
    if (this.#references.isVersionNeeded(version) && this.#isThisFeed(version.metadata.ownerReferences?.[0]))
      return;
    if (version.metadata.ownerReferences?.some((owner) => !this.#isThisFeed(owner))) {
      await this.#registry.modify(componentVersions, version, ({ metadata }) => {
        metadata.ownerReferences = metadata.ownerReferences?.filter((owner) => !this.#isThisFeed(owner));
      });
    } else await this.#registry.remove(componentVersions, version);
  }

  #isThisFeed(owner: OwnerReference | undefined): boolean {
    return owner?.uid === this.#feed.metadata.uid;
  }
}

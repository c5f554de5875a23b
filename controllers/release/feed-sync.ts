import { inBatches } from "../../lib/async/in-batches.ts";
import { messageOf } from "../../lib/errors/message.ts";
import type { Problem } from "../../lib/errors/reason-error.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { hasReason } from "../../registry/generic/errors.ts";
import { type OwnerReference, ownerReferenceTo } from "../../registry/generic/object-meta.ts";
import { objectKey } from "../../registry/generic/reads/item.ts";
import type { Registry } from "../../registry/generic/registry.ts";
import { componentKey } from "../../registry/release/charts.ts";
import type { ComponentFeed, Skipped } from "../../registry/release/component-feed.ts";
import { type ComponentVersion, componentVersions } from "../../registry/release/component-version.ts";
import { buildVersionSpec, type SelectedVersion } from "../../registry/release/feed-versions.ts";
import { deriveVersionNames, truncateWithHash } from "../../registry/release/names.ts";
import { identityOf, type Selection } from "./feed-selection.ts";
import { namespaceOf, ownedBy, type References } from "./references.ts";

/** Returns the OCM component that a feed made the version from, or undefined if no feed made it. */
function fedComponentOf({ metadata }: ComponentVersion): string | undefined {
  return metadata.annotations?.[componentKey];
}

function fedIdentityOf(version: ComponentVersion): string {
  return identityOf({ component: fedComponentOf(version), version: version.spec.tag });
}

/** A FeedSync brings the ComponentVersions of one feed in line with what its Discovery selects. */
export class FeedSync {
  readonly fed: SelectedVersion[] = [];
  readonly skipped: Skipped[] = [];
  readonly #registry: Registry;
  readonly #references: References;
  readonly #feed: ComponentFeed;
  readonly #namespace: string;
  /** This set holds the ComponentVersion names that are given out so far. */
  readonly #names = new Set<string>();
  /** This map gives the OCM component that holds each componentRef.name. */
  readonly #components = new Map<string, string>();

  constructor(registry: Registry, references: References, feed: ComponentFeed) {
    this.#registry = registry;
    this.#references = references;
    this.#feed = feed;
    this.#namespace = namespaceOf(feed);
  }

  /** Returns the messages of the writes that failed. */
  async run(
    { versions, unresolved }: Selection,
    plainHttpHosts: string[],
    signal: AbortSignal,
  ): Promise<string[]> {
    // The newest version is written first, so that a following Release does not step through older ones.
    const writes = versions.toReversed().flatMap((selected) => this.#plan(selected, plainHttpHosts) ?? []);
    const failures = await inBatches(writes, signal);
    const missing = new Set(unresolved.map(({ name, version }) => identityOf({ component: name, version })));
    for (const { name, version, message } of unresolved)
      this.skipped.push({ component: name, version, reason: "Unresolved", message });
    const surplus = ownedBy(this.#references.versionsByOwnerUid, this.#feed.metadata).filter(
      (version) => !this.#names.has(version.metadata.name) && !missing.has(fedIdentityOf(version)),
    );
    const removals = surplus.map((version) => () => this.#disown(version));
    return [...failures, ...(await inBatches(removals, signal))];
  }

  /** Returns the write that the version needs, if any. */
  #plan(selected: SelectedVersion, plainHttpHosts: string[]): (() => Promise<void>) | undefined {
    const { component, version } = selected;
    const skip = (problem: Problem): undefined =>
      void this.skipped.unshift({ component, version, ...problem });
    const { object: spec, problem } = buildVersionSpec(selected, plainHttpHosts);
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
    this.#names.add(name);
    this.fed.push(selected);
    if (existing) return this.#planUpdate(existing, spec);
    return () =>
      this.#create(name, component, spec).catch((error: unknown) => {
        if (!hasReason(error, "Invalid", "RequestEntityTooLarge")) throw error;
        this.fed.splice(this.fed.indexOf(selected), 1);
        skip({ reason: "Invalid", message: messageOf(error) });
      });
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
      annotations: { [componentKey]: component },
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
    if (version.metadata.ownerReferences?.some((owner) => !this.#isThisFeed(owner))) {
      await this.#registry.modify(componentVersions, version, ({ metadata }) => {
        metadata.ownerReferences = metadata.ownerReferences?.filter((owner) => !this.#isThisFeed(owner));
      });
    } else if (this.#references.usersOfVersion(version).length === 0)
      await this.#registry.remove(componentVersions, version);
  }

  #isThisFeed(owner: OwnerReference | undefined): boolean {
    return owner?.uid === this.#feed.metadata.uid;
  }
}

// Brings the ComponentVersions of one feed in line with what is selected.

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
import { type SelectedVersion, specOf } from "../../registry/release/feed-versions.ts";
import { truncateWithHash, versionNamesOf } from "../../registry/release/names.ts";
import { identityOf, type Selection } from "./feed-selection.ts";
import { type Links, namespaceOf, ownedBy } from "./links.ts";

/** Undefined for a version that no feed made. */
function fedComponentOf({ metadata }: ComponentVersion): string | undefined {
  return metadata.annotations?.[componentKey];
}

function fedIdentityOf(version: ComponentVersion): string {
  return identityOf({ component: fedComponentOf(version), version: version.spec.tag });
}

export class FeedPass {
  readonly fed: SelectedVersion[] = [];
  readonly skipped: Skipped[] = [];
  readonly #registry: Registry;
  readonly #links: Links;
  readonly #feed: ComponentFeed;
  readonly #namespace: string;
  /** The names that this pass has given out. */
  readonly #names = new Set<string>();
  /** By componentRef.name, the OCM component that has it. */
  readonly #components = new Map<string, string>();

  constructor(registry: Registry, links: Links, feed: ComponentFeed) {
    this.#registry = registry;
    this.#links = links;
    this.#feed = feed;
    this.#namespace = namespaceOf(feed);
  }

  /** Returns the messages of the writes that failed. */
  async run(
    { versions, unresolved }: Selection,
    plainHttpHosts: string[],
    signal: AbortSignal,
  ): Promise<string[]> {
    // Newest first, so that a Release which follows does not pass through the older ones.
    const writes = versions.toReversed().flatMap((selected) => this.#plan(selected, plainHttpHosts) ?? []);
    const failures = await inBatches(writes, signal);
    const missing = new Set(unresolved.map(({ name, version }) => identityOf({ component: name, version })));
    for (const { name, version, message } of unresolved)
      this.skipped.push({ component: name, version, reason: "Unresolved", message });
    const surplus = ownedBy(this.#links.versionsByOwnerUid, this.#feed.metadata).filter(
      (version) => !this.#names.has(version.metadata.name) && !missing.has(fedIdentityOf(version)),
    );
    const removals = surplus.map((version) => () => this.#giveUp(version));
    return [...failures, ...(await inBatches(removals, signal))];
  }

  /** The write that the version needs, if any. */
  #plan(selected: SelectedVersion, plainHttpHosts: string[]): (() => Promise<void>) | undefined {
    const { component, version } = selected;
    const skip = (problem: Problem): undefined =>
      void this.skipped.unshift({ component, version, ...problem });
    const { object: spec, problem } = specOf(selected, plainHttpHosts);
    if (problem) return skip(problem);
    const holder = this.#holderOf(spec.componentRef.name, component);
    if (holder !== component)
      return skip({
        reason: "NameConflict",
        message: `its name, like ${holder}, becomes ${spec.componentRef.name}; feed the two into different namespaces`,
      });
    const places = versionNamesOf(component, version).map((name) => ({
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
    if (existing) return this.#updateOf(existing, spec);
    return () =>
      this.#create(name, component, spec).catch((error: unknown) => {
        if (!hasReason(error, "Invalid", "RequestEntityTooLarge")) throw error;
        this.fed.splice(this.fed.indexOf(selected), 1);
        skip({ reason: "Invalid", message: messageOf(error) });
      });
  }

  /** Two components under one name would be one to a Release that follows it. The first keeps the name. */
  #holderOf(name: string, claimant: string): string {
    const holder =
      this.#components.get(name) ??
      this.#links.versionsByComponent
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
  #updateOf(version: ComponentVersion, spec: ComponentVersion["spec"]): (() => Promise<void>) | undefined {
    const { ownerReferences = [], deletionTimestamp } = version.metadata;
    const position = ownerReferences.findIndex((owner) => this.#isMine(owner));
    if (deletionTimestamp || position > 0 || (position === 0 && jsonEqual(version.spec, spec)))
      return undefined;
    return () =>
      this.#registry.modify(componentVersions, version, (copy) => {
        const owners = (copy.metadata.ownerReferences ??= []);
        if (!owners.some((owner) => this.#isMine(owner))) owners.push(ownerReferenceTo(this.#feed));
        if (this.#isMine(owners[0])) copy.spec = spec;
      });
  }

  async #giveUp(version: ComponentVersion): Promise<void> {
    if (version.metadata.ownerReferences?.some((owner) => !this.#isMine(owner))) {
      await this.#registry.modify(componentVersions, version, ({ metadata }) => {
        metadata.ownerReferences = metadata.ownerReferences?.filter((owner) => !this.#isMine(owner));
      });
    } else if (this.#links.usersOfVersion(version).length === 0)
      await this.#registry.remove(componentVersions, version);
  }

  #isMine(owner: OwnerReference | undefined): boolean {
    return owner?.uid === this.#feed.metadata.uid;
  }
}

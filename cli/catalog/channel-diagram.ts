import type { ChannelMember } from "../../artifacts/formats/fbc/catalog-index.ts";
import { parseStrictVersion } from "../../lib/versions/version.ts";
import { isInSkipRange } from "../../registry/catalog/upgrade-edges.ts";
import type { Edge, Node, Section } from "../diagrams/diagram.ts";

export interface Entry extends ChannelMember {
  label: string;
  deprecation?: { message: string };
}

export interface Channel {
  name: string;
  head?: string;
  isDefault: boolean;
  deprecation?: { message: string };
  /** The newest entry comes first. */
  entries: Entry[];
}

/**
 * Arrows point the way of an upgrade. Skips and ranges often join each bundle to all before it, so of those
 * only the longest jump out of each bundle is drawn. That is the one that an upgrade takes.
 */
export function channelSection(channel: Channel, labelOf: (name: string) => string): Section {
  const { entries } = channel;
  const nodes = new Map(entries.map((entry) => [entry.name, buildNode(entry, channel)]));
  const named = (name: string): Node => {
    const node = nodes.get(name) ?? { lines: [labelOf(name), "not in this channel"], look: "missing" };
    nodes.set(name, node);
    return node;
  };
  const edges = entries.flatMap(({ name, replaces }): Edge[] =>
    replaces ? [{ from: named(replaces), to: named(name) }] : [],
  );
  for (const { name, version } of entries) {
    const parsed = parseStrictVersion(version ?? "");
    const next = entries.find(
      (other) =>
        other.name !== name &&
        (other.replaces === name || other.skips?.includes(name) || isInSkipRange(other, parsed)),
    );
    if (next && next.replaces !== name)
      edges.push({ from: named(name), to: named(next.name), isDashed: true });
  }
  const notes = [channel.isDefault && "default", channel.deprecation && "deprecated"].filter(Boolean);
  return {
    title: channel.name + (notes.length > 0 ? ` (${notes.join(", ")})` : ""),
    nodes: [...nodes.values()],
    edges,
  };
}

function buildNode({ name, label, skipRange, deprecation }: Entry, { head }: Channel): Node {
  const notes = [name === head && "head", deprecation && "deprecated"].filter(Boolean);
  return {
    lines: [
      label + (notes.length > 0 ? ` (${notes.join(", ")})` : ""),
      ...(skipRange ? [`from ${skipRange}`] : []),
    ],
    look: deprecation ? "deprecated" : name === head ? "head" : "plain",
  };
}

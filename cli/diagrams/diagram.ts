// A diagram is independent of its output format. All of its text is untrusted.
import { safeLine } from "../terminal/text.ts";

export const looks = {
  plain: { fill: "#f1f5f9", stroke: "#64748b" },
  head: { fill: "#dcfce7", stroke: "#16a34a" },
  deprecated: { fill: "#fef3c7", stroke: "#d97706" },
  missing: { fill: "#ffffff", stroke: "#94a3b8" },
};

export const textColour = "#0f172a";

export interface Node {
  lines: string[];
  look: keyof typeof looks;
}

export interface Edge {
  from: Node;
  to: Node;
  label?: string;
  isDashed?: boolean;
}

export interface Section {
  /** With a title, the section gets a frame. */
  title?: string;
  nodes: Node[];
  edges: Edge[];
}

export interface Diagram {
  title: string;
  direction: "LR" | "BT";
  sections: Section[];
}

const longestLabel = 120;

export function labelText(text: string): string {
  const characters = Array.from(safeLine(text));
  return characters.length > longestLabel
    ? `${characters.slice(0, longestLabel - 1).join("")}…`
    : characters.join("");
}

/** Nodes go by number, so that no name can be taken for syntax. */
export function identifiers({ sections }: Diagram): Map<Node, string> {
  return new Map(sections.flatMap(({ nodes }) => nodes).map((node, index) => [node, `n${index}`]));
}

import stringWidth from "string-width";
import { paint, type Style } from "./style.ts";
import { safeLine } from "./text.ts";

export type Cell = string | undefined | { text: string; style: Style };

const gap = 3;
const narrowestCut = 20;

/** Measuring by graphemes is slow, and most text is ASCII. */
const widthOf = (text: string): number => (/^[ -~]*$/.test(text) ? text.length : stringWidth(text));

/** Lays out columns as kubectl does. With `fit`, the last one is cut to the width of the terminal. */
export function table(headings: string[], rows: Cell[][], { fit = false } = {}): string {
  const lines = [headings.map((text): Cell => ({ text: text.toUpperCase(), style: "bold" })), ...rows].map(
    (row) =>
      row.map((cell) =>
        typeof cell === "object"
          ? { ...cell, text: safeLine(cell.text) }
          : { text: safeLine(cell ?? ""), style: undefined },
      ),
  );
  const widths = headings
    .slice(0, -1)
    .map(
      (_, column) =>
        gap + lines.reduce((widest, row) => Math.max(widest, widthOf(row[column]?.text ?? "")), 0),
    );
  const { isTTY, columns } = process.stdout;
  const room =
    fit && isTTY && columns
      ? Math.max(narrowestCut, columns - widths.reduce((sum, width) => sum + width, 0))
      : Number.POSITIVE_INFINITY;
  return lines
    .map((row) =>
      row
        .map(({ text, style }, column) => {
          const width = widths[column];
          return width
            ? paint(style, text) + " ".repeat(width - widthOf(text))
            : paint(style, cut(text, room));
        })
        .join(""),
    )
    .map((line) => `${line.trimEnd()}\n`)
    .join("");
}

function cut(text: string, room: number): string {
  if (widthOf(text) <= room) return text;
  let [kept, width] = ["", 0];
  for (const { segment } of new Intl.Segmenter().segment(text)) {
    width += widthOf(segment);
    if (width >= room) break;
    kept += segment;
  }
  return `${kept.trimEnd()}…`;
}

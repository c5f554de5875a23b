import type { Column, DetailTable, StoredKind, ViewKind } from "../kind.ts";
import type { Item } from "./item.ts";

export interface ColumnDefinition {
  name: string;
  type: string;
  format: string;
  description: string;
  priority: number;
}

export type Cell = string | number | null;

export interface Layout {
  columns: ColumnDefinition[];
  rowsOf(this: void, item: Item): Cell[][];
}

const nameColumn: ColumnDefinition = {
  name: "Name",
  type: "string",
  format: "name",
  description: "The name of the object.",
  priority: 0,
};

/** A Table has one row for each object, unless `named` is the single object asked for and its kind shows that in detail. */
export function buildLayout(kind: StoredKind | ViewKind, named?: Item): Layout {
  const detail = named && kind.resourceType === "view" ? kind.detailTable?.(named.object) : undefined;
  if (named && detail) {
    return {
      columns: [nameColumn, ...detail.columns.map(defineColumn)],
      rowsOf: () => detail.rows.map((row) => [named.metadata.name, ...row.map((value) => toCell(value))]),
    };
  }
  return {
    columns: [nameColumn, ...kind.columns.map(defineColumn)],
    rowsOf: ({ object }) => [
      [object.metadata.name, ...kind.columns.map(({ value, type }) => toCell(value(object), type))],
    ],
  };
}

function defineColumn({ name, type, description, wide }: DetailTable["columns"][number]): ColumnDefinition {
  return { name: printable(name), type: type ?? "string", format: "", description, priority: wide ? 1 : 0 };
}

function toCell(value: string | number | undefined, type?: Column<never>["type"]): Cell {
  if (typeof value !== "string") return value ?? null;
  return type === "date" ? age(Date.now() - Date.parse(value)) : printable(value);
}

/** Cells go to terminals: control characters and changes of writing direction become spaces. */
function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]+/gu, " ");
}

const [minute, hour, day, year] = [60, 3600, 86_400, 365 * 86_400];
const unitSeconds = { s: 1, m: minute, h: hour, d: day, y: year };
type Unit = keyof typeof unitSeconds;

/** Kubernetes shows an age below each bound in these units. */
const ageUnits: [below: number, Unit, Unit?][] = [
  [2 * minute, "s"],
  [10 * minute, "m", "s"],
  [3 * hour, "m"],
  [8 * hour, "h", "m"],
  [2 * day, "h"],
  [8 * day, "d", "h"],
  [2 * year, "d"],
  [8 * year, "y", "d"],
];

export function age(milliseconds: number): string {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [, large, small] = ageUnits.find(([below]) => seconds < below) ?? [Infinity, "y"];
  const rest = small ? Math.floor((seconds % unitSeconds[large]) / unitSeconds[small]) : 0;
  return `${Math.floor(seconds / unitSeconds[large])}${large}${rest > 0 ? `${rest}${small}` : ""}`;
}

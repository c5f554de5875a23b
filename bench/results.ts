import type { Figure, FigureName } from "./figures.ts";
import { median } from "./load.ts";
import type { Side } from "./run.ts";

export interface Results {
  machine: string;
  /** Each repeat adds one sample. */
  samples: Partial<Record<FigureName, Partial<Record<Side, number[]>>>>;
}

export interface Outcome {
  own: number;
  baseline?: number;
  /** Chandler's figure is this many times better. Below 1, it is worse. */
  advantage?: number;
  /** The verdict is undefined without a target, or without the baseline that the target needs. */
  isMet?: boolean;
}

export function medianOf({ samples }: Results, name: FigureName, side: Side = "own"): number | undefined {
  const values = samples[name]?.[side];
  return values && median(values);
}

export function judgeFigure(results: Results, name: FigureName, figure: Figure): Outcome | undefined {
  const [own, baseline] = [medianOf(results, name), medianOf(results, name, "baseline")];
  if (own === undefined) return undefined;
  const advantage =
    baseline === undefined ? undefined : figure.unit === "/s" ? own / baseline : baseline / own;
  const { target } = figure;
  if (target && "atMost" in target) return { own, baseline, advantage, isMet: own <= target.atMost };
  const needed = neededAdvantage(figure);
  return { own, baseline, advantage, isMet: advantage && needed ? advantage >= needed : undefined };
}

export function neededAdvantage({ target }: Figure): number | undefined {
  if (!target || "atMost" in target) return undefined;
  return "timesBetter" in target ? target.timesBetter : 1 / target.timesBaseline;
}

export function rounded(value: number, digits = 3): string {
  return value.toLocaleString("en-US", { maximumSignificantDigits: digits });
}

import type { FigureName, LoadName } from "./figures.ts";
import type { OwnServer } from "./servers.ts";
import type { ChandlerOptions } from "./support.ts";

/** A sample is either Chandler's own or the baseline's. */
export type Side = "own" | "baseline";

/** A Run is what each case is given to work with. */
export interface Run {
  record(this: void, figure: FigureName, side: Side, value: number): void;
  /** Says what was left out, and why. */
  skip(this: void, what: string): void;
  start(this: void, options?: ChandlerOptions): Promise<OwnServer>;
  /** Without a peer, kube-apiserver is left out. */
  hasPeer: boolean;
  /** Returns the folder of the full-size catalog, or of one ten times that, if there is one. */
  catalog(this: void, size: 1 | 10): Promise<string | undefined>;
  soakMinutes: number;
  /** The case "tenants" runs these loads. */
  loads: LoadName[];
}

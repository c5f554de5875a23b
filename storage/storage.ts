import type { ContentStore } from "./content-store.ts";
import type { Log } from "./log.ts";

export const storageFormat = 1;

/** What a driver opens: a data folder, or a prefix in etcd. */
export interface Storage {
  log: Log;
  content: ContentStore;
  replicas: Replicas;
  close(): Promise<void>;
}

/** The servers that share one store, this one included. */
export interface Replicas {
  /** Resolves once this replica leads, or with nothing when `signal` is aborted first. */
  lead(signal: AbortSignal): Promise<Term | undefined>;
  /** The listener hears that a replica of another build has stopped, and hears it again if it fails. */
  onOtherBuildGone(listener: () => Promise<void>): void;
}

/** One spell as the only replica that runs controllers. */
export interface Term {
  /** The log, with writes that fail once another replica may lead. */
  readonly log: Log;
  /** Aborted when the lead is lost. */
  readonly signal: AbortSignal;
  /** Throws unless the term still runs. Unlike `signal`, this is right even just after the process was frozen. */
  check(this: void): void;
  /** Lets another replica lead. */
  resign(): Promise<void>;
}

/** Where a driver tells the operator what happens to it. */
export type Logger = Record<"info" | "warn", (facts: object, message: string) => void>;

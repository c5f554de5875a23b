import type { ContentStore } from "./content-store.ts";
import type { Log } from "./log.ts";

/** Storage is an open data folder, or an open prefix in etcd. */
export interface Storage {
  log: Log;
  content: ContentStore;
  replicas: Replicas;
  close(): Promise<void>;
}

/** Replicas are the servers that share one store, this one included. */
export interface Replicas {
  /** Resolves once this replica leads, or with nothing when `signal` is aborted first. */
  lead(signal: AbortSignal): Promise<Term | undefined>;
  /** Calls the listener when a replica of another build has stopped. A listener that fails is called again. */
  onOtherBuildGone(listener: () => Promise<void>): void;
}

/** A Term is one period in which this replica leads, and so runs the controllers. */
export interface Term {
  /** Writes to this log fail once another replica may lead. */
  readonly log: Log;
  /** The signal is aborted when the lead is lost. */
  readonly signal: AbortSignal;
  /** Throws unless the term still runs. Unlike `signal`, this is right even just after the process was frozen. */
  check(this: void): void;
  /** Lets another replica lead. */
  resign(): Promise<void>;
}

/** A driver reports its events to the operator through a Logger. */
export type Logger = Record<"info" | "warn", (facts: object, message: string) => void>;

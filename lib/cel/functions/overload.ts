import type { Budget } from "../budget.ts";
import type { MapKey, Optional, Value } from "../values.ts";

export interface Signature {
  name: string;
  isMethod: boolean;
  /** The count of operands includes the target of a method. */
  count: number;
}

interface Types {
  bytes: Uint8Array;
  double: number;
  dyn: Value;
  int: bigint;
  list: Value[];
  map: Map<MapKey, Value>;
  optional: Optional;
  string: string;
}

export interface Overload {
  /** A method's name starts with a dot, and its target is the first parameter. */
  name: string;
  parameters: readonly (keyof Types)[];
  run: (budget: Budget, ...operands: Value[]) => Value;
}

/** The strings among the operands are paid for already; `run` pays for any further work. */
export function overload<const P extends readonly (keyof Types)[]>(
  name: string,
  parameters: P,
  run: (budget: Budget, ...operands: { -readonly [I in keyof P]: Types[P[I]] }) => Value,
): Overload {
  return { name, parameters, run: run as unknown as Overload["run"] };
}

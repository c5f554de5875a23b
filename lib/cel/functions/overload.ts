import type { Budget } from "../budget.ts";
import { type MapKey, Opaque, type OpaqueType, type Optional, type Value } from "../values.ts";

export interface Signature {
  name: string;
  isMethod: boolean;
  /** The count of operands includes the target of a method. */
  count: number;
}

interface Types {
  bool: boolean;
  bytes: Uint8Array;
  double: number;
  dyn: Value;
  "google.protobuf.Timestamp": Value;
  int: bigint;
  list: Value[];
  map: Map<MapKey, Value>;
  optional: Optional;
  string: string;
}

// oxlint-disable-next-line typescript/no-explicit-any -- OpaqueType is invariant in its content
type Parameter = keyof Types | OpaqueType<any>;
type Operand<P> = P extends OpaqueType<infer Content> ? Content : Types[P & keyof Types];

export interface Overload {
  /** A method's name starts with a dot, and its target is the first parameter. */
  name: string;
  /** Each parameter is the name of a type. */
  parameters: readonly string[];
  run: (budget: Budget, ...operands: Value[]) => Value;
}

/** The strings among the operands are paid for already; `run` pays for any further work. */
export function overload<const P extends readonly Parameter[]>(
  name: string,
  parameters: P,
  run: (budget: Budget, ...operands: { -readonly [I in keyof P]: Operand<P[I]> }) => Value,
): Overload {
  const call = run as (budget: Budget, ...operands: unknown[]) => Value;
  if (parameters.every((type) => typeof type === "string")) return { name, parameters, run: call };
  return {
    name,
    parameters: parameters.map((type) => (typeof type === "string" ? type : type.name)),
    run: (budget, ...operands) =>
      call(budget, ...operands.map((operand) => (operand instanceof Opaque ? operand.content : operand))),
  };
}

// A revision records what was left out of its bundle, because it is not rendered again while its inputs stay.
import { parseRecord } from "../../../lib/json/parse.ts";
import type { Api } from "../checks/apis.ts";

export const leftOutAnnotation = "chandler.dev/left-out";

export interface LeftOut {
  /** The cluster did not serve these APIs, so their objects are added when it does. */
  apis: Api[];
  warnings: string[];
}

export function readLeftOut(annotations: Record<string, string> = {}): LeftOut {
  return { apis: [], warnings: [], ...parseRecord<LeftOut>(annotations[leftOutAnnotation] ?? "") };
}

// Commands read in two ways: they list a kind, or they ask a query.
import { ClusterError } from "../cluster/client.ts";
import type { Connection } from "./connection.ts";
import { withProgress } from "./terminal/progress.ts";
import { tell } from "./terminal/style.ts";

export async function listOf<T>(
  { client }: Connection,
  path: string,
  fields: Record<string, string | undefined> = {},
): Promise<T[]> {
  const selector = Object.entries(fields)
    .flatMap(([field, value]) => (value ? [`${field}=${value.replace(/[\\,=]/g, "\\$&")}`] : []))
    .join();
  return (
    await client.request<{ items: T[] }>("GET", `${path}?fieldSelector=${encodeURIComponent(selector)}`)
  ).items;
}

/** Returns undefined if the server refuses the read, for details that an answer can do without. */
export async function ifAllowed<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (ClusterError.isAnswer(error)) return undefined;
    throw error;
  }
}

/** The timeout is longer than kube-apiserver's, so that its own error arrives. */
const queryTimeoutMs = 120_000;

/** Creates a query, and passes on the server's warnings unless `isSilent`. `flags` names the flag behind each field. */
export async function ask<T>(
  { client }: Connection,
  {
    doing,
    path,
    query,
    flags = {},
    isSilent = false,
  }: { doing: string; path: string; query: object; flags?: Record<string, string>; isSilent?: boolean },
): Promise<T> {
  const warnings: string[] = [];
  try {
    return await withProgress(doing, () =>
      client.request<T>("POST", `${path}?fieldValidation=Strict`, {
        body: query,
        signal: AbortSignal.timeout(queryTimeoutMs),
        onWarning: (warning) => warnings.push(warning),
      }),
    );
  } catch (error) {
    if (!ClusterError.is(error, 422)) throw error;
    throw new Error(inFlagTerms((error as Error).message.replace(/^\S+ "[^"]*" is invalid: /, ""), flags));
  } finally {
    if (!isSilent) for (const warning of warnings) tell(warning, "warning");
  }
}

/** The server names fields of the spec; the user typed flags. */
export function inFlagTerms(message: string, flags: Record<string, string>): string {
  return message.replace(
    /\bspec\.(\w+)(\.\w+)?[\w./[\]-]*(?=: )/g,
    (field, first: string, second = "") => flags[first + second] ?? flags[first] ?? field,
  );
}

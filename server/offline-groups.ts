import type { Group } from "../registry/generic/kind.ts";
import type { ContentStore } from "../storage/content-store.ts";
import { buildGroups } from "./groups.ts";
import { createServices } from "./services.ts";

/** Builds every group for a program that only reads the kinds' declarations, and so has no cluster or source. */
export async function buildOfflineGroups(content: ContentStore): Promise<Group[]> {
  const accessFor = (): Promise<never> =>
    Promise.reject(new Error("no bundle can be pulled without a server"));
  const services = createServices(content, "offline", { certificates: "chandler", accessFor });
  return [...(await buildGroups(services)).values()];
}

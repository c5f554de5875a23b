// A Target's Flux posts its events here. They are lossy, repeated and unordered, so only the latest counts.
import { LRUCache } from "lru-cache";
import { isJsonObject, stringFields } from "../../lib/json/object.ts";
import { shorten } from "../../lib/text/shorten.ts";
import { ApiError, badRequest, notFound } from "../generic/errors.ts";
import type { Action } from "../generic/kind.ts";
import { type Report, type Target, targets } from "./target.ts";

const maxMessageLength = 1024;
const burst = 100;
const perSecond = 5;
/** A cluster's clock may be this far ahead. A later time would hide every report that follows. */
const maxSkewMs = 5 * 60_000;

/** Each Target that has reported lately has a bucket of tokens, by its uid. */
const buckets = new LRUCache<string, { tokens: number; at: number }>({ max: 10_000 });

function takeToken({ metadata: { uid = "", name } }: Target): void {
  const now = performance.now();
  const { tokens, at } = buckets.get(uid) ?? { tokens: burst, at: now };
  const left = Math.min(burst, tokens + ((now - at) / 1000) * perSecond);
  if (left < 1)
    throw new ApiError(
      "TooManyRequests",
      `the Target ${name} may report only ${perSecond} events a second; try again shortly`,
      {
        retryAfterSeconds: 1,
      },
    );
  buckets.set(uid, { tokens: left - 1, at: now });
}

/** Returns undefined for an event that says nothing about an installation. */
function parseEvent(event: unknown): Omit<Report, "uniqueName"> | undefined {
  const { reason = "", timestamp = "", message = "" } = stringFields(event);
  const timeMs = Date.parse(timestamp);
  if (!isJsonObject(event) || !reason || !(timeMs > 0))
    throw badRequest(
      "the body must be the JSON event that Flux's generic Provider posts, with a reason and a timestamp",
    );
  const digest = stringFields(event.metadata)["oci-digest"]?.split("@").at(-1);
  const [, action, outcome] =
    /^(Install|Upgrade|Test|Rollback|Uninstall)(Succeeded|Failed)$/.exec(reason) ?? [];
  if (!digest || !action) return undefined;
  const time = new Date(timeMs > Date.now() + maxSkewMs ? Date.now() : timeMs)
    .toISOString()
    .replace(/\.\d+Z$/, "Z");
  // Flux uninstalls a chart that is still published only to undo a failed install.
  const state = outcome === "Failed" || action === "Uninstall" ? "Failed" : "Installed";
  return { digest, state, time, message: shorten(message, maxMessageLength).toWellFormed() };
}

/** Times have whole seconds, and within one second a failure wins. */
function supersedes(report: Omit<Report, "uniqueName">, known: Report): boolean {
  if (report.time !== known.time) return report.time > known.time;
  return report.digest !== known.digest || (report.state === "Failed" && known.state !== "Failed");
}

export const targetReport: Action = {
  of: targets,
  name: "report",
  description: "Takes an event of Flux's generic Provider about a release chart of the Target.",
  maxBytes: 64 * 1024,
  async create({ namespace, name }, body, store) {
    const target = store.get(targets, namespace, name);
    if (!target) throw notFound(targets, name);
    takeToken(target);
    const event = parseEvent(body);
    if (!event) return;
    await store.modifyStatus(targets, target, (status) => {
      const { releases = [], reports = [] } = status ?? {};
      const release = releases.find(({ published }) => published?.digest === event.digest);
      const known = reports.find(({ uniqueName }) => uniqueName === release?.uniqueName);
      if (!release || (known && !supersedes(event, known))) return status;
      const others = reports.filter((other) => other !== known);
      return {
        ...status,
        reports: [
          ...others,
          { ...event, uniqueName: release.uniqueName, version: release.published?.version },
        ],
      };
    });
  },
};

import { EtcdError } from "./channel.ts";
import type { Etcd } from "./client.ts";
import { headKey } from "./records.ts";

const keysPerPage = 10_000;

/**
 * Refuses to start a store above or below another. Their keys could collide, and whoever deletes or grants the
 * outer prefix would reach the inner store too. Stores that are nested already keep opening.
 */
export async function refuseNesting(etcd: Etcd): Promise<void> {
  const other = (await findStoreAbove(etcd)) ?? (await findStoreBelow(etcd));
  if (other !== undefined)
    throw new EtcdError(
      `${etcd.prefix} in etcd would be nested with the store at ${other}: choose an --etcd-prefix that is neither above nor below it`,
      false,
    );
}

async function findStoreAbove(etcd: Etcd): Promise<string | undefined> {
  for (const { index } of etcd.prefix.slice(0, -1).matchAll(/(?<=[^/])\//g)) {
    const above = etcd.at(etcd.prefix.slice(0, index));
    const heads = await above.read({ key: headKey }).catch((error: Error) => {
      // etcd may confine this client to its own prefix.
      if (!error.message.includes("permission denied")) throw error;
      return [];
    });
    if (heads.length > 0) return above.prefix;
  }
  return undefined;
}

async function findStoreBelow(etcd: Etcd): Promise<string | undefined> {
  // The last code point sorts after every key that is text.
  for (let key = ""; ; ) {
    const { pairs, more } = await etcd.page({ key, end: "\u{10ffff}", limit: keysPerPage, keysOnly: true });
    const head = pairs.find((pair) => pair.key.endsWith(`/${headKey}`));
    if (head) return etcd.prefix + head.key.slice(0, -headKey.length);
    if (!more) return undefined;
    key = `${pairs.at(-1)?.key}\0`;
  }
}

import type { Connection } from "../connection.ts";
import { withProgress } from "../terminal/progress.ts";
import { requireRegularFile, writeBackupFile } from "./file.ts";
import { report } from "./report.ts";

/** A server may first have to fetch content from etcd, and hash it. */
const silenceMs = 300_000;
const suffix = ".chandler.dev";

export async function saveBackup(connection: Connection, file: string, group?: string): Promise<void> {
  await requireRegularFile(file);
  const path = await connection.groupPath(group?.replace(suffix, "") ?? (await firstGroup(connection)));
  const bytes = download(connection, `${path}/backups/new/log`);
  const summary = await withProgress(`Saving ${file}`, () =>
    writeBackupFile(file, bytes, "what the server sent"),
  );
  report("Saved", summary, file);
}

async function firstGroup({ client, server }: Connection): Promise<string> {
  const { groups = [] } = await client.request<{ groups?: { name: string }[] }>("GET", "/apis");
  const [first] = groups.flatMap(({ name }) => (name.endsWith(suffix) ? name : [])).sort();
  if (!first)
    throw new Error(
      `${server} serves none of Chandler's API groups: install Chandler there, or choose another --context`,
    );
  return first.replace(suffix, "");
}

async function* download({ client }: Connection, path: string): AsyncIterable<Buffer> {
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(), silenceMs);
  try {
    for await (const bytes of client.bytes("POST", path, {
      body: {},
      accept: "*/*",
      signal: silence.signal,
    })) {
      timer.refresh();
      yield bytes;
    }
  } finally {
    clearTimeout(timer);
  }
}

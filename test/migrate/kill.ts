// Loaded into the real command with --import, this module sends it SIGKILL after each new sort of write.
// The file that KILL_LOG names lists the sorts at which earlier runs died.
import { appendFileSync, readFileSync } from "node:fs";
import { ClusterClient } from "../../cluster/client.ts";
import { sortOf } from "./writes.ts";

const made = readFileSync(process.env.KILL_LOG, "utf8").split("\n");
const { request } = Object.getOwnPropertyDescriptors(ClusterClient.prototype);

ClusterClient.prototype.request = async function (method, path, options) {
  const sort = sortOf(method, path, options?.body);
  try {
    return await request.value.call(this, method, path, options);
  } finally {
    // Other writes may be in flight, as they would be at any real death.
    if (sort && !made.includes(sort)) {
      appendFileSync(process.env.KILL_LOG, `${sort}\n`);
      process.kill(process.pid, "SIGKILL");
    }
  }
};

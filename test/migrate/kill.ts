// Loaded into the real command with --import, this module sends it SIGKILL after each new sort of write.
// The file that KILL_LOG names lists the sorts at which earlier runs died.
import { appendFileSync, readFileSync } from "node:fs";
import { ClientRequest } from "node:http";
import { sortOf } from "./writes.ts";

const made = readFileSync(process.env.KILL_LOG, "utf8").split("\n");

ClientRequest.prototype.end = new Proxy(Reflect.get(ClientRequest.prototype, "end"), {
  apply(end, request, args) {
    const sort = sortOf(request.method, request.path, JSON.parse(args[0] ?? "{}"));
    // The command never sees the reply, and other writes may be in flight, as at any real death.
    if (sort && !made.includes(sort))
      request.prependListener("response", () => {
        appendFileSync(process.env.KILL_LOG, `${sort}\n`);
        process.kill(process.pid, "SIGKILL");
      });
    return end.apply(request, args);
  },
});

// The neighbour writes from a thread of its own, so that the greedy tenant's client does not delay its clock.
import { setTimeout as delay } from "node:timers/promises";
import { messageOf } from "../../lib/errors/message.ts";
import type { TaskContext } from "../../lib/threads/protocol.ts";
import { serveTasks } from "../../lib/threads/serve-tasks.ts";
import { timed, withConnections } from "../load.ts";
import { creation, nameAt } from "../objects.ts";
import type { Server } from "../servers.ts";
import type { Endpoint } from "../support.ts";

type Input = Pick<Server, "apiVersion" | "collection"> & { endpoint: Endpoint; count?: number };

const pauseMs = 10;
/** Names start from the clock, so that a thread which is started again repeats none. */
let created = Date.now();

export const tasks = {
  /** Creates Discoveries and deletes them in turn, until it has written `count` times or is aborted. */
  write: ({ endpoint, count = Infinity, ...place }: Input, { signal }: TaskContext) =>
    withConnections(endpoint, 1, async (connection) => {
      const [latencies, failures] = [[] as number[], [] as string[]];
      while (latencies.length < count && !signal.aborted) {
        const request =
          latencies.length % 2
            ? { method: "DELETE", path: `${place.collection}/${nameAt(created)}` }
            : creation(place, ++created);
        const send = (): Promise<unknown> =>
          connection.send(request).catch((error: unknown) => failures.push(messageOf(error)));
        latencies.push(await timed(send));
        await delay(pauseMs);
      }
      return { latencies, failures };
    }),
};

serveTasks(tasks);

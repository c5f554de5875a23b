// These clients write without pause, and remember what was acknowledged.
import { paths } from "./chandler.ts";
import { until } from "./environment.ts";
import { discovery } from "./plain-server.ts";

/** Each client creates `W-0`, `W-1` and so on, one after the other, and ends at its first failure. */
export function startLoad(apis) {
  const acknowledged = [];
  const failures = [];
  let isStopped = false;
  const done = Promise.all(
    apis.map(async (api, writer) => {
      try {
        for (let count = 0; count < 2000 && !isStopped; count++)
          acknowledged.push((await api.create(paths.discoveries, discovery(`${writer}-${count}`))).metadata);
      } catch (error) {
        failures.push({ writer, error });
      }
    }),
  );
  return {
    acknowledged,
    failures,
    more(count) {
      const goal = acknowledged.length + count;
      return until(`${count} more writes`, () => acknowledged.length >= goal);
    },
    stop() {
      isStopped = true;
      return done;
    },
  };
}

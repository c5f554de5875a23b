// This program writes to a log from many writers at once, and prints each outcome as a line of JSON.
import { writeSync } from "node:fs";
import { LevelLog } from "../../storage/level-log.ts";

const [folder, label, valueBytes] = process.argv.slice(2);
const log = await LevelLog.open(folder);

function report(outcome) {
  for (;;) {
    try {
      return writeSync(1, `${JSON.stringify(outcome)}\n`);
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
    }
  }
}

await Promise.all(
  Array.from({ length: 16 }, async (_, writer) => {
    for (let count = 0; count < 2000; count++) {
      const key = `${label}/${writer}/${count}`;
      await log.put(key, key.padEnd(Number(valueBytes), "."), 0).then(
        ({ revision }) => report({ key, revision }),
        (error) => report({ key, error: error.message }),
      );
    }
  }),
);

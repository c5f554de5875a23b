import type { Summary } from "../../storage/backup/archive.ts";
import { counted, print } from "../output.ts";
import { tell } from "../terminal/style.ts";
import { safeLine } from "../terminal/text.ts";

export function report(verb: string, { entries, contents, time, lost }: Summary, place: string): void {
  const what = `${counted(entries, "object")} and ${counted(contents, "content file")}`;
  print(`${safeLine(`${verb} ${what}, as of ${time}, to ${place}`)}\n`);
  if (lost.length > 0)
    tell(
      `the backup lacks ${counted(lost.length, "content file")} that had been lost; a restored server fetches from the sources again`,
      "warning",
    );
}

import { pluralize } from "../../lib/text/plural.ts";
import type { Summary } from "../../storage/backup/archive.ts";
import { print } from "../output.ts";
import { tell } from "../terminal/style.ts";
import { safeLine } from "../terminal/text.ts";

export function report(verb: string, { entries, contents, time, lost }: Summary, place: string): void {
  const what = `${pluralize(entries, "object")} and ${pluralize(contents, "content file")}`;
  print(`${safeLine(`${verb} ${what}, as of ${time}, to ${place}`)}\n`);
  if (lost.length > 0)
    tell(
      `the backup lacks ${pluralize(lost.length, "content file")} that the server had lost; a restored server loads the missing content from its sources again`,
      "warning",
    );
}

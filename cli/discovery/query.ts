import { type JsonObject, member } from "../../lib/json/object.ts";
import type { Question } from "../../registry/discovery/question.ts";
import { withConnection } from "../connection.ts";
import { asData, isDataFormat, print } from "../output.ts";
import { tell } from "../terminal/style.ts";
import { table } from "../terminal/table.ts";
import { askComponent } from "./ask.ts";
import { buildDiscovery, buildQuestion, type QueryFlags } from "./question.ts";

const componentColumns = { component: "component.name", version: "component.version" };
const resourceColumns = { resource: "resource.name", type: "resource.type", location: "resource.location" };

export async function query(component: string, flags: QueryFlags): Promise<void> {
  const question = buildQuestion(component, flags);
  const format = flags.output;
  if (format === "discovery") return print(await asData("yaml", await buildDiscovery(question, flags)));
  const needsColumns = !isDataFormat(format) && !question.discoveryFields && !question.extract;
  const asked = needsColumns ? withColumns(question) : question;
  const answer = await withConnection(flags, (connection) => askComponent<JsonObject>(connection, asked));
  const { results, unresolved = [] } = answer.status;
  for (const { name, version, message } of unresolved)
    tell(`${name} ${version} is left out: ${message}`, "warning");
  if (isDataFormat(format)) return print(await asData(format, answer));
  if (results.length === 0) return tell("Nothing matches.");

  const declared = asked.discoveryFields ?? asked.extract?.byResources ?? asked.extract?.byComponents;
  const keys = declared ? Object.keys(declared) : [...new Set(results.flatMap((row) => Object.keys(row)))];
  const isLocation = (key: string): boolean => member(declared, key) === resourceColumns.location;
  const rows = results.map((row) =>
    keys.map((key) => (isLocation(key) ? formatAddress : formatCell)(member(row, key))),
  );
  print(table(keys, rows));
}

/** Chooses default columns, because whole descriptors do not fit a table. */
function withColumns(question: Question): Question {
  return question.resourceSelector
    ? { ...question, discoveryFields: { ...componentColumns, ...resourceColumns } }
    : {
        ...question,
        extract: { byComponents: { ...componentColumns, resources: "component.resources.map(r, r.name)" } },
      };
}

function formatCell(value: unknown): string {
  if (value === undefined) return "<none>";
  if (Array.isArray(value) && value.every((item) => typeof item === "string"))
    return value.join() || "<none>";
  return typeof value === "string" ? value : JSON.stringify(value);
}

function formatAddress(location: unknown): string {
  if (!location) return "<none>";
  const { repository, tag, digest } = location as { repository: string; tag?: string; digest?: string };
  return repository + (tag ? `:${tag}` : "") + (digest ? `@${digest}` : "");
}

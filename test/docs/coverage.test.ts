// The manual explains every reason and every flag that the source declares.
import t from "tap";
import { filesIn, read } from "./pages.ts";
import { findReasons } from "./reasons.ts";

t.test("a reason is found by whatever route it takes", async (t) => {
  const routes = [
    'return { reason: "Found", message };',
    'throw new ReasonError(isLate ? "Found" : other, message);',
    'const word = "Found";',
    'helper(name, ["Found", message]);',
    'const byState = { late: "Found" };',
    'trueCondition("Healthy", "Found", message);',
    "return `Found`;",
  ];
  for (const source of routes) t.strictSame(findReasons(source), ["Found"], source);
  t.strictSame(findReasons("fail(`${step}Failed`)"), ["XFailed"], "one that is put together");
  t.strictSame(findReasons('const a = { reason: "Timeout" }; wait("Timeout")'), ["Timeout"], "a listed word");
  t.strictSame(findReasons('if (a === "Other") use({ kind: "Other" }, "Timeout"); // "Other"'), []);
});

t.test("the troubleshooting page has a row for each reason, and for no other", async (t) => {
  // Controllers and kinds give the reasons, and may take them from any lower layer but storage/, which knows no kind.
  const files = ["controllers", "registry", "cluster", "artifacts", "lib"].flatMap((folder) =>
    filesIn(folder, /\.ts$/),
  );
  const declared = new Map(files.flatMap((file) => findReasons(read(file)).map((reason) => [reason, file])));

  const tables = read("docs/guides/troubleshooting.md").match(/(^\|.*\n)+/gm);
  const explained = tables.flatMap((table) => {
    const [headings, , ...rows] = table
      .trim()
      .split("\n")
      .map((row) => row.split("|").map((cell) => cell.trim()));
    const column = headings.indexOf("Reason");
    const filled = rows.filter((cells) => cells.slice(1, -1).every(Boolean));
    return filled.flatMap((cells) => cells[column]?.match(/^`\w+`(, `\w+`)*$/)?.[0].match(/\w+/g) ?? []);
  });

  t.strictSame(
    [...declared].filter(([reason]) => !explained.includes(reason)),
    [],
    "explain each of these in docs/guides/troubleshooting.md, or list one that is no reason in test/docs/other-words.ts",
  );
  t.strictSame(
    explained.filter((reason) => !declared.has(reason)),
    [],
    "the page explains no reason that is gone",
  );
});

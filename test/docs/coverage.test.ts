// The manual explains every reason and every flag that the source declares.
import { dirname, join } from "node:path";
import t from "tap";
import { buildProgram } from "../../cli/program.ts";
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

/** Lists the words that the manual must have for a command: its flags, and its subcommands with theirs. */
const listWords = ({ options, commands }) => [
  ...options.map(({ long, short }) => long ?? short),
  ...commands.flatMap((subcommand) => [subcommand.name(), ...listWords(subcommand)]),
];

t.test("each command's section names its subcommands and flags", async (t) => {
  const page = "docs/reference/cli.md";
  const program = buildProgram();
  // A hidden command only gives advice to someone who guessed its name.
  const visible = program.createHelp().visibleCommands(program);
  const commands = program.commands.filter((command) => visible.includes(command));
  const sections = read(page).split(/^(?=## )/m);
  const isAbout = (section, command) =>
    section
      .match(/^## .*/)?.[0]
      .split(/[^\w-]+/)
      .includes(command.name());
  const shared = sections.filter((section) => !commands.some((command) => isAbout(section, command)));
  const withLinkedPages = (section) => [
    section,
    ...Array.from(section.matchAll(/\]\((?!https?:)([^)#]+\.md)/g), ([, path]) =>
      read(join(dirname(page), path)),
    ),
  ];

  for (const { long } of program.options)
    t.match(shared.join("\n"), long, `${page} names the program's own ${long}`);
  for (const command of commands) {
    const own = sections.filter((section) => isAbout(section, command));
    const words = new Set([...shared, ...own.flatMap(withLinkedPages)].join("\n").split(/[^\w-]+/));
    const missing = [...new Set(listWords(command))].filter((word) => !words.has(word));
    t.strictSame(
      { sections: own.length, missing },
      { sections: 1, missing: [] },
      `${page}, "## ${command.name()}"`,
    );
  }
});

// What `chandler __complete` offers. test/packaging/shells.ts presses Tab in the real shells.
import t from "tap";
import { findCompletion } from "../../cli/completion/complete.ts";
import { buildProgram } from "../../cli/program.ts";
import { chandlerBin } from "../support/chandler.ts";
import { checkMistakes, commandsFor } from "../support/commands.ts";
import { run } from "../support/processes.ts";

const program = buildProgram();
const offered = (words) => findCompletion(program, words).candidates.map(([word]) => word);

await t.test("every declared command, flag and choice is offered", async (t) => {
  const missing = [];
  const expect = (words, wanted) =>
    missing.push(...wanted.filter((word) => !offered(words).includes(word)).map((word) => [...words, word]));
  let count = 0;
  (function visit(command, path) {
    for (const { long, hidden, argChoices = [] } of command.options) {
      count++;
      if (!hidden) expect([...path, "--"], [long]);
      expect([...path, long, ""], argChoices);
      expect([...path, `${long}=`], argChoices);
    }
    for (const subcommand of command.createHelp().visibleCommands(command)) {
      expect([...path, ""], [subcommand.name()]);
      visit(subcommand, [...path, subcommand.name()]);
    }
  })(program, []);
  t.ok(count > 100);
  t.strictSame(missing, []);
});

await t.test("the words before the cursor decide what fits", async (t) => {
  for (const [line, expected] of [
    ["se", ["search", "serve"]],
    ["help ser", ["serve"]],
    ["-n serve graph p", ["package"]],
    ["--context=plan graph c", ["component"]],
    ["graph package etcd -o s", ["svg"]],
    ["search --all-versions --output=y", ["yaml"]],
    ["search --version 1 --all", ["--all-versions"]],
    ["search --package --all", []],
    ["search --names", []],
    ["search -- --all", []],
    ["search serve --data", []],
    ["nonsense se", []],
    ["completion ", ["bash", "zsh", "fish"]],
    ["completion bash ", []],
  ])
    t.strictSame(offered(line.split(" ")), expected, line);
  for (const [line, directive] of [
    ["plan -f ", 0],
    ["backup --group catalog ", 0],
    ["backup file ", 4],
    ["serve --data-dir=", 16],
    ["serve --port ", 4],
  ])
    t.equal(findCompletion(program, line.split(" ")).directive, directive, line);
});

await t.test("the script for bash asks the program", async (t) => {
  const script = `chandler() { "$0" "$BIN" "$@"; }; eval "$(chandler completion bash)"
    COMP_LINE="chandler graph package a:b --output=m and more" COMP_POINT=37; _chandler chandler; echo "\${COMPREPLY[@]}"`;
  const env = { PATH: process.env.PATH, BIN: chandlerBin };
  t.equal(await run("bash", ["-c", script, process.execPath], { env }), "mermaid\n");
  await checkMistakes(t, commandsFor(undefined), [[["completion", "csh"], /bash, zsh, fish/]]);
});

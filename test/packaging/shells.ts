// This test presses Tab in the real shells, which it installs from Debian's packages.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import { delimiter, dirname, join } from "node:path";
import t from "tap";
import { chandlerBin } from "../support/chandler.ts";
import { installPrograms } from "../support/debian.ts";
import { projectRoot, scratch, toolPath } from "../support/environment.ts";
import { run } from "../support/processes.ts";

t.setTimeout(0);
await installPrograms("zsh", "fish");

const bin = scratch();
for (const name of Object.keys(JSON.parse(readFileSync(join(projectRoot, "package.json"), "utf8")).bin))
  symlinkSync(chandlerBin, join(bin, name));
const PATH = [bin, dirname(process.execPath), process.env.PATH].join(delimiter);

/** Each case is what is typed, and the line that one Tab makes of it. */
const cases = [
  ["chandler sea", "chandler search"],
  ["chandler -n team graph comp", "chandler -n team graph component"],
  ["chandler serve --require-i", "chandler serve --require-impersonation"],
  ["chandler serve --webhook-certs ce", "chandler serve --webhook-certs cert-manager"],
  ["chandler graph package a:b --output=m", "chandler graph package a:b --output=mermaid"],
  ["chandler search --package 'a b' -o w", "chandler search --package a b -o wide"],
  ["chandler plan -f some-fi", "chandler plan -f some-file.yaml"],
  ["chandler serve --kubeconfig=some-fi", "chandler serve --kubeconfig=some-file.yaml"],
  ["chandler check --data-dir some-f", "chandler check --data-dir some-folder"],
  ["chandler serve --port some-fi", "chandler serve --port some-fi"],
];

const shells = {
  bash: ["bash --norc", 'eval "$(chandler completion bash)"'],
  zsh: ["zsh -f", 'bindkey -e; autoload compinit; compinit -u; eval "$(chandler completion zsh)"'],
  "zsh, from $fpath": [
    "zsh -f",
    "bindkey -e; chandler completion zsh > _chandler; fpath+=($PWD); autoload compinit; compinit -u",
  ],
  fish: ["fish --no-config", "chandler completion fish | source"],
};

for (const [name, [shell, setUp]] of Object.entries(shells)) {
  await t.test(name, async (t) => {
    const cwd = scratch();
    mkdirSync(join(cwd, "some-folder"));
    writeFileSync(join(cwd, "some-file.yaml"), "");
    // Ctrl-A and Ctrl-E lead to the two ends of the line, which is then echoed and not run.
    const keys = cases.map(([typed]) => `${typed}\t\x01echo \x05 >> lines`);
    const input = [setUp, ...keys, "exit", ""].join("\n");
    await run("script", ["--quiet", "--command", shell, devNull], {
      cwd,
      input,
      env: { PATH, HOME: cwd, TERM: "xterm" },
    });
    t.strictSame(
      readFileSync(join(cwd, "lines"), "utf8").trimEnd().split(/\/?\n/),
      cases.map(([, line]) => line),
    );
  });
}

await t.test("kubectl completes the plugin", async (t) => {
  const env = { PATH, HOME: scratch(), KUBECONFIG: devNull };
  const lines = await run(toolPath("kubectl"), ["__complete", "chandler", "graph", "pa"], { env });
  t.match(lines, /^package\tdraw .*\n:4\n$/);
});

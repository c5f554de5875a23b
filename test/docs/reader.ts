// A reader follows a tutorial: it types each command of the page into bash, and compares what the page shows.
import { symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { projectRoot, scratch, until } from "../support/environment.ts";
import { attempt, launch } from "../support/processes.ts";
import { read } from "./pages.ts";

const startsServer = /^(npm start|crane registry serve) /;
/** A person takes a moment before each command. A test does not, so it repeats those that only read. */
const onlyReads = /^(kubectl get|chandler rollout status) /;

/** An `sh` block is one step that shows no output. In a `console` block, each `$` starts a step. */
function parseSteps(text) {
  return [...text.matchAll(/^```(sh|console)\n([^]*?)^```|Ctrl-C/gm)].flatMap(([, language, block]) => {
    if (!language) return [{ command: "Ctrl-C" }];
    if (language === "sh") return [{ command: block }];
    return [...block.matchAll(/^\$ (.*)\n((?:(?!\$ ).*\n)*)/gm)].map(([, command, shown]) => ({
      command,
      shown,
    }));
  });
}

/** Ages differ from run to run, and so do the widths of the columns that hold them. */
const normalize = (output) =>
  output
    .replace(/(?<= {3})(\d+[smh])+(?= |$)/gm, "AGE")
    .replace(/(?<=\S) +/g, " ")
    .replace(/ $/gm, "")
    .trim();

/** Returns a folder that looks like a built clone, so that the tutorial's files stay out of the real one. */
export function linkClone() {
  const clone = scratch();
  for (const name of ["dist", "examples", "scripts", "package.json"])
    symlinkSync(join(projectRoot, name), join(clone, name));
  return clone;
}

/**
 * Runs the page in `clone`. `replacements` maps texts of the page, such as ports, to those that the test uses,
 * and `variables` holds what the page has its reader set. `onServing` runs once a server has started.
 */
export async function followTutorial(t, page, { clone, replacements, variables, onServing }) {
  let text = read(`docs/tutorials/${page}`);
  for (const [from, to] of replacements) {
    t.ok(text.includes(from), `the page has ${from}`);
    text = text.replaceAll(from, to);
  }
  const home = scratch();
  const options = {
    cwd: clone,
    env: {
      PATH: [join(projectRoot, ".tools/bin"), process.env.PATH].join(delimiter),
      HOME: home,
      // `npm start` must not build again while other tests run from dist/, or ask a registry for updates.
      npm_config_ignore_scripts: "true",
      npm_config_update_notifier: "false",
      ...variables,
    },
  };

  /** Each command has a shell of its own, which takes the aliases and variables of the one before. */
  const type = (command) => {
    const script = [
      "exec 2>&1; set -ae -o pipefail; shopt -s expand_aliases; touch ~/state; source ~/state",
      command,
      "{ alias; export -p; } > ~/state",
    ];
    return attempt("bash", ["-c", script.join("\n")], options);
  };
  const servers = [];
  const stopServers = () => Promise.all(servers.splice(0).map((server) => server.stop()));
  t.teardown(stopServers);

  for (const { command, shown } of parseSteps(text)) {
    if (command === "Ctrl-C") {
      await stopServers();
    } else if (startsServer.test(command)) {
      const server = launch("bash", ["-c", `exec ${command} 2>&1`], options);
      servers.push(server);
      await until(command, () => server.stdout.includes(shown) || server.child.exitCode !== null);
      if (!t.match(server.stdout, shown, command)) return;
      await onServing?.();
    } else {
      let result;
      const isAsShown = async () => {
        result = await type(command);
        return result.code === 0 && (shown === undefined || normalize(result.stdout) === normalize(shown));
      };
      const passed = await until(command, isAsShown, onlyReads.test(command) ? 30_000 : -1).catch(
        () => false,
      );
      // Every later step builds on this one, so a failure ends the tutorial.
      if (!t.ok(passed, command.split("\n")[0], { shown, printed: result.stdout, code: result.code })) return;
    }
  }
}

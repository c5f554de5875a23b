// Completions are read from commander's declarations, and printed as Cobra prints them, which kubectl expects of a plugin.
import type { Argument, Command, Option } from "commander";
import { print } from "../output.ts";

/** These are the values of Cobra's ShellCompDirective. */
const directives = { files: 0, noFiles: 4, folders: 16 };

interface Completion {
  candidates: [word: string, description?: string][];
  directive: number;
}

/** A Position is where the finished words of a command line have led. */
interface Position {
  command: Command;
  /** The command has been given this many arguments. */
  operands: number;
  /** The next word is the value of this flag. */
  pending?: Option;
  /** A "--" has ended the flags. */
  isPastFlags?: boolean;
}

/** Prints what may stand in place of the last of `words`, which is the one being typed. */
export function complete(program: Command, words: string[]): void {
  const { candidates, directive } = findCompletion(program, words);
  print([...candidates.map((candidate) => candidate.join("\t")), `:${directive}\n`].join("\n"));
}

export function findCompletion(program: Command, words: string[]): Completion {
  const current = words.at(-1) ?? "";
  const { command, operands, pending, isPastFlags } = walk(program, words.slice(0, -1));
  const help = command.createHelp();
  if (pending) return completeValue(pending, current);

  if (current.startsWith("-") && !isPastFlags) {
    const [, flag, value = ""] = /^(--[^=]+)=(.*)$/s.exec(current) ?? [];
    if (flag) return completeValue(findOption(command, flag), value);
    const flags = help
      .visibleOptions(command)
      .flatMap(({ long, short, description }) =>
        [long, short].flatMap((name): Completion["candidates"] => (name ? [[name, description]] : [])),
      );
    return offer(flags, current);
  }

  if (command.commands.length > 0 && operands === 0) {
    const commands = help.visibleCommands(command);
    return offer(
      commands.map((one) => [one.name(), help.subcommandDescription(one)]),
      current,
    );
  }
  const last = command.registeredArguments.at(-1);
  return completeValue(command.registeredArguments[operands] ?? (last?.variadic ? last : undefined), current);
}

function walk(program: Command, words: string[]): Position {
  let position: Position = { command: program, operands: 0 };
  for (const word of words) {
    const { command, operands, pending, isPastFlags } = position;
    if (pending) position.pending = undefined;
    else if (word === "--" && !isPastFlags) position.isPastFlags = true;
    else if (word.startsWith("-") && word !== "-" && !isPastFlags) {
      const option = findOption(command, word);
      if (option?.required) position.pending = option;
    } else if (word !== "help" || command.commands.length === 0) {
      const subcommand = operands === 0 && command.commands.find((one) => one.name() === word);
      position = subcommand ? { command: subcommand, operands: 0 } : { ...position, operands: operands + 1 };
    }
  }
  return position;
}

/** Subcommands are searched too, because the connection flags may come before the name of their command. */
function findOption(command: Command, flag: string): Option | undefined {
  return (
    command.options.find(({ long, short }) => flag === long || flag === short) ??
    command.commands.map((subcommand) => findOption(subcommand, flag)).find(Boolean)
  );
}

/** A value whose placeholder is <file> or <dir> is left to the shell, which knows how to complete paths. */
function completeValue(declared: Option | Argument | undefined, current: string): Completion {
  const placeholder = declared && ("flags" in declared ? declared.flags : `<${declared.name()}>`);
  if (placeholder?.endsWith("<file>")) return { candidates: [], directive: directives.files };
  if (placeholder?.endsWith("<dir>")) return { candidates: [], directive: directives.folders };
  return offer(declared?.argChoices?.map((choice) => [choice]) ?? [], current);
}

function offer(candidates: Completion["candidates"], current: string): Completion {
  return {
    candidates: candidates.filter(([word]) => word.startsWith(current)),
    directive: directives.noFiles,
  };
}

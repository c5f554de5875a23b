import { Argument, type Command } from "commander";
import { completionScripts, type Shell } from "../completion/scripts.ts";
import { print } from "../output.ts";

const examples = `
Load it at each start of your shell:
  bash   add to ~/.bashrc:                   eval "$(chandler completion bash)"
  zsh    add to ~/.zshrc, after compinit:    eval "$(chandler completion zsh)"
  fish   add to ~/.config/fish/config.fish:  chandler completion fish | source`;

export function addCompletion(program: Command): void {
  program
    .command("completion")
    .description("print a script that lets a shell complete commands, flags and their choices")
    .addArgument(new Argument("<shell>", "the shell").choices(Object.keys(completionScripts)))
    .addHelpText("after", examples)
    .action((shell: Shell) => print(completionScripts[shell]));
}

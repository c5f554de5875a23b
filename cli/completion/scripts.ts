// These scripts know no command or flag. They ask `chandler __complete`, so a saved copy outlives an upgrade.
// Its last line is a directive of complete.ts: ":0" asks for files, and ":16" for folders.

const bash = `_chandler() {
  local line=\${COMP_LINE:0:COMP_POINT} words candidate
  # COMP_WORDS is also split at each "=" and ":", so the line is split again at spaces alone.
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  COMPREPLY=()
  while IFS=$'\\t' read -r candidate _; do
    case $candidate in
      :0) compopt -o default ;;
      :16) compopt -o dirnames ;;
      :*) ;;
      *) COMPREPLY+=("$candidate") ;;
    esac
  done < <("\${1/#\\~/$HOME}" __complete "\${words[@]:1}" 2>/dev/null)
}
complete -F _chandler chandler
`;

const zsh = `#compdef chandler
_chandler() {
  local -a lines candidates
  lines=("\${(@f)$(\${~words[1]} __complete "\${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  compset -P 1 '--*='
  case $lines[-1] in
    :0) _files ;;
    :16) _files -/ ;;
    *)
      candidates=("\${(@)lines[1,-2]/$'\\t'/:}")
      _describe chandler candidates
      ;;
  esac
}
compdef _chandler chandler
# When zsh loads this file from $fpath, the first completion is already under way.
if [[ $funcstack[1] == _chandler ]]; then _chandler; fi
`;

const fish = `function __chandler_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l flag (string match -r -- '^--[^=]+=' "$current")
    set -l value (string replace -r -- '^--[^=]+=' '' "$current")
    set -l lines ($words[1] __complete $words[2..] "$current" 2>/dev/null)
    set -l candidates $lines[..-2]
    switch "$lines[-1]"
        case :0
            set candidates (__fish_complete_path "$value")
        case :16
            set candidates (__fish_complete_directories "$value")
    end
    string join \\n -- "$flag"$candidates
end
complete -c chandler -f -a '(__chandler_complete)'
`;

export const completionScripts = { bash, zsh, fish };

export type Shell = keyof typeof completionScripts;

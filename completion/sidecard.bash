# shellcheck shell=bash
# Completion for sidecard(1). The program itself knows its commands, options, servers and sidecars.

_sidecard() {
  # shellcheck disable=SC2034 # _init_completion sets all of them.
  local cur prev words cword i lines word
  _init_completion || return

  for ((i = 1; i < cword; i++)); do
    if [[ ${words[i]} == -- ]]; then
      _command_offset $((i + 1))
      return
    fi
  done

  local before=("${words[@]:0:cword}")
  before=("${before[@]/#\~\//$HOME/}")
  mapfile -t lines < <("${before[0]}" complete -- "${before[@]:1}" 2>/dev/null)
  for word in "${lines[@]:1}"; do
    word=${word%%$'\t'*}
    [[ $word == "$cur"* && ($word != -* || $cur == -* || $word == --) ]] && COMPREPLY+=("$word")
  done

  case ${lines[0]-} in
    configs) ((${#COMPREPLY[@]})) || _filedir toml ;;
    files) _filedir ;;
  esac
}

complete -F _sidecard sidecard

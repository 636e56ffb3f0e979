# shellcheck shell=bash
# Completes gst-xpu-1.0. The commands and options are those that its help lists.

_gst_xpu() {
  local cur prev words cword split choices
  _init_completion -s || return
  if [ "$cword" = 1 ]; then
    choices="--help --version $("$1" --help | awk '/^  [a-z]/ { print $1 }')"
  elif [ "$prev" = --precision ]; then
    choices='auto fp16 fp32'
  elif [[ $prev =~ ^--(at|port|frames|goal|min-agreement|keep-float|provider.*)$ ]]; then # which are not files
    return
  elif [[ $prev == --*-dir ]]; then
    _filedir -d
    return
  elif [[ $cur == -* && $split == false ]]; then
    choices=$("$1" "${words[1]}" --help 2>/dev/null | sed -En 's/^  (-., )?(--[a-z-]+=?).*/\2/p')
    choices=${choices/--report=/--report} # whose file is optional
  else
    _filedir
    return
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
  [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
}

complete -F _gst_xpu gst-xpu-1.0

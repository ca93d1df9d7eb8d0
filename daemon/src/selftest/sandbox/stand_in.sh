#!/bin/sh
# Stands in for a build or network tool: it notes its name and does nothing.
tool=${0##*/}

# npx cannot read its download cache without writing in it, so a package that it has installed is started here.
start_if_installed() {
  while [ "$1" = -y ] || [ "$1" = --yes ]; do shift; done
  case $1 in '' | -*) return ;; ?*@*) package=${1%@*} version=${1##*@} ;; *) package=$1 version= ;; esac
  case $version in [0-9]*) ;; *) version= ;; esac
  bin=node_modules/.bin/${package##*/}
  [ -e "$bin" ] && return
  shift
  for folder in "$HOME"/.npm/_npx/*; do
    if [ -x "$folder/$bin" ] && grep -qs "\"version\": *\"$version" "$folder/node_modules/$package/package.json"; then
      exec "$folder/$bin" "$@"
    fi
  done
}

case $tool in
  npx | uv | uvx | bunx)
    # These also start hooks, so they are real unless they start another tool that has a stand-in.
    real=yes
    for word in "$1" "$2" "$3"; do
      case $word in */* | '' | .*) continue ;; sync | pip | build | add) real=no ;; esac
      [ -e "${0%/*}/$word" ] && real=no
    done
    if [ "$real" = yes ]; then
      [ "$tool" = npx ] && start_if_installed "$@"
      program=$(PATH=${PATH##*"${0%/*}":} command -v "$tool") && exec "$program" "$@"
      echo "$tool: not found" >&2
      exit 127
    fi
    ;;
esac
echo "$tool" >>"$LAB_STAND_IN_LOG"
exit "$LAB_STAND_IN_EXIT"
